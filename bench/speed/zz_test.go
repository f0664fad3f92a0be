//go:build bench

package speed

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"sless/test/harness"
)

func under(t *testing.T, pid int, work func()) {
	if line := os.Getenv("ZZ"); line != "" {
		cmd := exec.Command("sh", "-c", strings.ReplaceAll(line, "PID", fmt.Sprint(pid)))
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
		must(t, cmd.Start())
		defer cmd.Wait()
	}
	work()
}

func TestZZChain(t *testing.T) {
	s := startServer(t)
	m := chain(t, &s.Installation, 40)
	m()
	under(t, s.Pid(), func() {
		for range 5 {
			fmt.Println(m())
		}
	})
}

func TestZZWarm(t *testing.T) {
	s := startServer(t)
	f := map[string]language{"go": inGo, "py": inPython, "": inNode}[os.Getenv("L")].echo()
	if os.Getenv("L") == "py" {
		f.Spec.MaxInstances = 2
	}
	_, url := deploy(t, &s.Installation, f)
	fullLoad(t, url, time.Second)
	under(t, s.Pid(), func() {
		for range 3 {
			all := family(s.Pid())
			a, b, c := cpuSeconds([]int{s.Pid()}), cpuSeconds(all), cpuSeconds([]int{os.Getpid()})
			rate := fullLoad(t, url, 2*time.Second)
			a, b, c = cpuSeconds([]int{s.Pid()})-a, cpuSeconds(all)-b, cpuSeconds([]int{os.Getpid()})-c
			fmt.Printf("%.0f/s server %.1f us handler %.1f us client %.1f us\n", rate, a/rate/2*1e6, (b-a)/rate/2*1e6, c/rate/2*1e6)
		}
	})
	if os.Getenv("P99") != "" {
		for range 5 {
			fmt.Println("p99", p99(t, url, 13000))
		}
	}
}

func TestZZTail(t *testing.T) {
	l := map[string]language{"go": inGo, "": inNode}[os.Getenv("L")]
	subjects := map[string]func() float64{}
	add := func(name, url string) {
		fullLoad(t, url, time.Second)
		subjects[name] = func() float64 { return p99(t, url, 15000) }
	}
	for _, v := range strings.Fields(os.Getenv("V")) {
		s := harness.NewServer(t)
		name, env, _ := strings.Cut(v, ":")
		s.Program, s.Detached = "/tmp/team/v-"+name+"/sless", true
		if env != "" {
			s.Env = append(s.Env, strings.Split(env, ",")...)
		}
		s.Start(t)
		_, url := deploy(t, &s.Installation, l.echo())
		add(v, url)
	}
	add("nginx", behindNginx(t, "auto", "node", source("server.cjs")))
	for name, s := range interleave(5, subjects) {
		fmt.Println(name, s.show(" ms"))
	}
}
