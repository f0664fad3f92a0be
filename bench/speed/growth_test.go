//go:build bench

package speed

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "sless/api/v1"
	"sless/test/harness"
)

// deployMany deploys functions with code of their own, ten at a time as Terraform does.
func deployMany(t testing.TB, s *harness.Server, count int) (all []*v1.Function) {
	c := s.Client(t)
	var group errgroup.Group
	group.SetLimit(10)
	for n := range count {
		f := &v1.Function{Spec: v1.FunctionSpec{Program: inPython.returning(strconv.Itoa(n)), IdleTimeoutSec: 1}}
		f.Namespace, f.Name = harness.Namespace, fmt.Sprint("f", n)
		all = append(all, f)
		group.Go(func() error {
			stored, err := c.Put(t.Context(), f)
			if err == nil {
				stored, err = c.Wait(t.Context(), stored, nil)
			}
			if err != nil {
				return err
			}
			if result, err := c.Invoke(t.Context(), f.Namespace, f.Name, nil); string(result) != strconv.Itoa(n) {
				return fmt.Errorf("%s is %s and answers %q (error: %v)", f.Name, stored.Common().Phase, result, err) //nolint:errorlint // it may be nil
			}
			return nil
		})
	}
	must(t, group.Wait())
	return all
}

// chain returns the measure of a run of function steps that each wait for the one before.
func chain(t testing.TB, i *harness.Installation, steps int) func() float64 {
	f := harness.Apply(t, i, &v1.Function{Spec: v1.FunctionSpec{Program: inPython.returning(`sum(event["results"].values()) + 1`)}}, v1.Ready)
	return chainOf(t, i, v1.Step{Function: f.Name}, steps)
}

// chainOf returns the measure of a run that repeats a step, which must add 1 to the result before it.
func chainOf(t testing.TB, i *harness.Installation, step v1.Step, steps int) func() float64 {
	w := &v1.Workflow{Spec: v1.WorkflowSpec{Steps: map[string]v1.Step{"s1": step}}}
	for n := 2; n <= steps; n++ {
		step.After = []string{fmt.Sprint("s", n-1)}
		w.Spec.Steps[fmt.Sprint("s", n)] = step
	}
	w = harness.Apply(t, i, w, v1.Ready)
	return func() float64 {
		run := harness.RunOf(w)
		took := milliseconds(func() { run = harness.Apply(t, i, run, v1.Succeeded) })
		i.WantResult(t, run, map[string]int{fmt.Sprint("s", steps): steps})
		return took
	}
}

func importRecords(t testing.TB, s *harness.Server, count int) float64 {
	server := harness.Apply(t, &s.Installation, harness.DNSServer(harness.Namespace, "main"), v1.Ready)
	zone := harness.Apply(t, &s.Installation, harness.DNSZone(server, "corp.internal"), v1.Ready)
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, "host%d A 10.0.%d.%d\n", n, n/256, n%256)
	}
	dir := t.TempDir()
	harness.WriteFiles(t, dir, map[string]string{"zone": text.String()})
	cli := s.CLI(t, harness.Namespace)
	cli.Program = s.Program
	took := milliseconds(func() { cli.OK(t, "dns", "import", filepath.Join(dir, "zone"), "--zone", zone.Name) })
	last := count - 1
	harness.WantDig(t, server.Status.Address, fmt.Sprintf("host%d.corp.internal", last), fmt.Sprintf("10.0.%d.%d", last/256, last%256))
	return took
}

func printAndRead(t testing.TB, s *harness.Server, lines int) float64 {
	f := harness.Apply(t, &s.Installation, &v1.Function{Spec: v1.FunctionSpec{
		Program: harness.Python("def handle(lines):\n for n in range(lines): print(f'this is line {n}')"),
	}}, v1.Ready)
	return milliseconds(func() {
		_, err := s.Client(t).Invoke(t.Context(), f.Namespace, f.Name, []byte(strconv.Itoa(lines)))
		must(t, err)
		if got := strings.Count(s.Logs(t, f), " this is line "); got != lines {
			t.Fatalf("the log has %d of %d lines", got, lines)
		}
	})
}

// TestGrowth gives each size a new server. Memory is that server's peak.
func TestGrowth(t *testing.T) {
	for _, subject := range []struct {
		name  string
		small int
		work  func(t testing.TB, s *harness.Server, size int) float64
	}{
		{"functions deployed", 100, func(t testing.TB, s *harness.Server, size int) float64 {
			return milliseconds(func() { deployMany(t, s, size) })
		}},
		{"records imported", 1000, importRecords},
		{"steps run", 50, func(t testing.TB, s *harness.Server, size int) float64 { return chain(t, &s.Installation, size)() }},
		{"items called", 1000, loop},
		{"log lines written and read", 50_000, printAndRead},
	} {
		t.Run(subject.name, func(t *testing.T) {
			var seconds, memory [2]series
			for range slowRounds() {
				for i, size := range []int{subject.small, subject.small * 10} {
					s := startServer(t)
					seconds[i] = append(seconds[i], subject.work(t, s, size)/1000)
					memory[i] = append(memory[i], mebibytes(s.Pid(), "status", "VmHWM:"))
					must(t, s.Stop())
				}
			}
			measure := figure(float64(subject.small*10)) + " " + subject.name
			compare(t, measure+", time", " s", seconds[1], "a tenth", seconds[0], goal{most: 12})
			compare(t, measure+", memory", " MiB", memory[1], "a tenth", memory[0], goal{most: 12})
		})
	}
}

func TestIdleFunctions(t *testing.T) {
	const watched = 30 * time.Second
	many, one := startServer(t), startServer(t)
	for _, f := range deployMany(t, many, 1000) {
		awaitZero(t, &many.Installation, f)
	}
	time.Sleep(watched / 2) // for the spares of a busy time to go
	before := cpuSeconds(family(many.Pid()))
	time.Sleep(watched)
	processes := family(many.Pid())
	share, memory, loaded := (cpuSeconds(processes)-before)/watched.Seconds()*100, 0.0, 0
	for _, pid := range processes {
		memory += mebibytes(pid, "smaps_rollup", "\nPss:")
		if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/var/task/%s", pid, inPython.file)); err == nil {
			loaded++
		}
	}
	report(t, "1,000 idle functions, processes", fmt.Sprintf("%d with a function's code, and %d for spares", loaded, len(processes)-1-loaded), "", "", verdict("none of a function", loaded == 0))
	report(t, "1,000 idle functions, memory in all", figure(memory)+" MiB", "", "", verdict("< 150 MiB", memory < 150))
	report(t, "1,000 idle functions, CPU in all", figure(share)+"% of a core", "", "", verdict("< 1%", share < 1))

	_, crowded := deploy(t, &many.Installation, inNode.echo())
	_, alone := deploy(t, &one.Installation, inNode.echo())
	beside, without := closeThroughputs(t, crowded, alone)
	compare(t, "Node, warm, calls/s beside them", "", beside, "the only function", without, goal{least: 0.95})
}

// family returns a process and all below it.
func family(pid int) []int {
	all := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)) // the pattern is valid
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			all = append(all, family(child)...)
		}
	}
	return all
}

// numbers returns those that follow a text in a process's file. One that has ended has none.
func numbers(pid int, file, after string) (all []float64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), after)
	for word := range strings.FieldsSeq(rest) {
		number, _ := strconv.ParseFloat(word, 64)
		all = append(all, number)
	}
	return all
}

func mebibytes(pid int, file, field string) float64 { return numbers(pid, file, field)[0] / 1024 }

// cpuSeconds includes the children that have ended.
func cpuSeconds(pids []int) (seconds float64) {
	const firstTime, ticks = 11, 100 // of the fields after the name, see proc_pid_stat(5)
	for _, pid := range pids {
		if fields := numbers(pid, "stat", ") "); len(fields) > 0 { // else its parent has its time
			for _, spent := range fields[firstTime : firstTime+4] {
				seconds += spent / ticks
			}
		}
	}
	return seconds
}
