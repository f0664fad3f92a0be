//go:build bench

package speed

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "sless/api/v1"
	"sless/test/harness"
)

var (
	asyncCalls = flag.Int("async-calls", 10_000, "how many async calls a round makes")
	records    = flag.Int("records", 10_000, "how many records are imported beside an earlier version")
	functions  = flag.Int("functions", 1000, "how many functions are deployed beside an earlier version")
)

// callChain returns the measure of a run of call steps that each wait for the one before. The handler is in Node, as the peers' are.
func callChain(t testing.TB, i *harness.Installation, steps int) func() float64 {
	program := inNode.returning("(Object.values(event.results)[0] ?? 0) + 1")
	f := harness.Apply(t, i, &v1.Function{Spec: v1.FunctionSpec{Program: program, MinInstances: 1}}, v1.Ready)
	return chainOf(t, i, v1.Step{Call: f.Name}, steps)
}

// byMedian returns the names of some subjects, from the lowest median to the highest.
func byMedian(got map[string]series, subjects map[string]string) []string {
	return slices.SortedFunc(maps.Keys(subjects), func(a, b string) int { return cmp.Compare(got[a].median(), got[b].median()) })
}

func TestOfflineChains(t *testing.T) {
	const steps = 40
	s, peers := startServer(t), restates(t)
	subjects := map[string]func() float64{
		"call": callChain(t, &s.Installation, steps), "function": chain(t, &s.Installation, steps), "Temporal": peerChain(t, temporal(t), steps),
	}
	for name, ingress := range peers {
		subjects[name] = peerChain(t, ingress+"/chain/run", steps)
	}
	got := interleave(quickRounds(), subjects)
	best := byMedian(got, peers)[0]
	compare(t, "a chain of 40 `call` steps", " ms", got["call"], best, got[best], goal{most: 0.5})
	compare(t, "the same", " ms", got["call"], "Temporal", got["Temporal"], goal{})
	compare(t, "a chain of 40 `function` steps in Python", " ms", got["function"], best, got[best], goal{most: 2})
}

// sendAll posts a number of calls, on every connection as soon as the one before has been accepted.
func sendAll(t testing.TB, target, token string, count int) {
	const event = `{"name":"Ada","tags":["a","b"]}`
	parsed, err := url.Parse(target)
	must(t, err)
	if token != "" {
		token = "Authorization: Bearer " + token + "\r\n"
	}
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\n%sContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		parsed.RequestURI(), parsed.Host, token, len(event), event)
	var sent atomic.Int64
	var group errgroup.Group
	for range connections {
		group.Go(func() error {
			conn, err := net.Dial("tcp", parsed.Host)
			if err != nil {
				return err
			}
			defer conn.Close()
			for in := bufio.NewReader(conn); err == nil && sent.Add(1) <= int64(count); {
				err = sendOne(conn, in, request)
			}
			return err
		})
	}
	must(t, group.Wait())
}

func sendOne(conn net.Conn, in *bufio.Reader, request []byte) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	response, err := http.ReadResponse(in, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusAccepted {
		return fmt.Errorf("a call was answered with %s: %s", response.Status, body)
	}
	return err
}

// asyncRate returns the measure of the calls a second, from the first request until the handler has counted the last and settled holds.
func asyncRate(t testing.TB, sendURL, readURL, token string, settled func() bool) func() float64 {
	want, headers := 0, []string{}
	if token != "" {
		headers = []string{"Authorization", "Bearer " + token}
	}
	return func() float64 {
		want += *asyncCalls
		return float64(*asyncCalls) * 1000 / milliseconds(func() {
			sendAll(t, sendURL, token, *asyncCalls)
			awaitClosely(t, "the handler has had each call once", func() bool {
				got, err := postJSON(t, readURL, `{"read": true}`, headers...)
				must(t, err)
				return strings.TrimSpace(got) == strconv.Itoa(want) && settled()
			})
		})
	}
}

// awaitClosely asks at a fixed interval, so that it ends a measure soon after a condition holds.
func awaitClosely(t testing.TB, what string, holds func() bool) {
	for ctx := harness.Context(t); !holds(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("timed out waiting until " + what)
		}
	}
}

// tallyRate is asyncRate for sless. Unlike a peer's, its time includes that every result has been stored.
func tallyRate(t testing.TB, s *harness.Server) func() float64 {
	program := inNode.returning("event.read ? tallied : ++tallied; let tallied = 0")
	f := harness.Apply(t, &s.Installation, &v1.Function{Spec: v1.FunctionSpec{Program: program, MinInstances: 1, MaxInstances: 1}}, v1.Ready)
	invoke := fmt.Sprintf("%s/v1/namespaces/%s/functions/%s/invoke", s.Endpoint, f.Namespace, f.Name)
	return asyncRate(t, invoke+"?async=true", invoke, s.Token, func() bool {
		return strings.Contains(s.API(t, "GET", "/metrics", "").Body, fmt.Sprintf("sless_open_invocations{namespace=%q} 0\n", f.Namespace))
	})
}

func TestOfflineAsyncCalls(t *testing.T) {
	subjects, peers := map[string]func() float64{"sless": tallyRate(t, startServer(t))}, restates(t)
	for name, ingress := range peers {
		subjects[name] = asyncRate(t, ingress+"/steps/tally/send", ingress+"/steps/tally", "", func() bool { return true })
	}
	got := interleave(slowRounds(), subjects)
	best := byMedian(got, peers)[len(peers)-1]
	compare(t, "async calls stored and completed, calls/s", "", got["sless"], best, got[best], goal{least: 3})
}

// firings notes each trigger's due times. Given two times, it counts those from the first until before the second.
const firings = `
const seen = new Set();
exports.handle = (event, context) => event.from
  ? [...seen].filter((firing) => firing >= event.from && firing < event.until).length
  : void seen.add(context.request.headers["sless-time"] + context.request.headers["sless-trigger"]);
`

func TestSchedules(t *testing.T) {
	const schedules, seconds = 200, 20
	s, program := startServer(t), inNode.returning("null")
	program.Inline[inNode.file] = firings
	f := harness.Apply(t, &s.Installation, &v1.Function{Spec: v1.FunctionSpec{Program: program, MinInstances: 1, MaxInstances: 1}}, v1.Ready)
	for range schedules {
		harness.Apply(t, &s.Installation, &v1.Trigger{Spec: v1.TriggerSpec{Type: v1.TriggerCron, Function: f.Name, Schedule: "@every 1s"}}, v1.Ready)
	}
	_, busy := deploy(t, &s.Installation, inNode.echo())
	for _, subject := range []struct {
		measure   string
		meanwhile func(time.Duration)
	}{
		{"200 schedules at `@every 1s`, due times fired", time.Sleep},
		{"the same while warm calls take all cores", func(d time.Duration) { fullLoad(t, busy, d) }},
	} {
		from := time.Now().UTC().Truncate(time.Second).Add(time.Second)
		subject.meanwhile((seconds + 2) * time.Second)
		span := fmt.Sprintf(`{"from": %q, "until": %q}`, from.Format(time.RFC3339), from.Add(seconds*time.Second).Format(time.RFC3339))
		fired, err := strconv.Atoi(strings.TrimSpace(s.Invoke(t, f, span).Body))
		must(t, err)
		report(t, subject.measure, fmt.Sprintf("%d of %d", fired, schedules*seconds), "", "", verdict("all", fired == schedules*seconds))
	}
}

// TestBesideEarlierBulk gives each round new servers. Each version imports with its own command.
func TestBesideEarlierBulk(t *testing.T) {
	if *earlier == "" {
		t.Fatal("name the binary of an earlier version with -earlier")
	}
	for _, subject := range []struct {
		name   string
		size   int
		faster float64
		work   func(t testing.TB, s *harness.Server, size int) float64
	}{
		{"records imported", *records, 10, importRecords},
		{"functions deployed", *functions, 3, func(t testing.TB, s *harness.Server, size int) float64 {
			return milliseconds(func() { deployMany(t, s, size) })
		}},
	} {
		t.Run(subject.name, func(t *testing.T) {
			var seconds [2]series
			for range slowRounds() {
				for i, program := range []string{harness.Binary(t, "sless"), *earlier} {
					s := harness.NewServer(t, "--runtime-path", "python3="+python)
					s.Program, s.Detached = program, true
					s.Start(t)
					seconds[i] = append(seconds[i], subject.work(t, s, subject.size)/1000)
					must(t, s.Stop())
				}
			}
			faster := seconds[1].over(seconds[0])
			report(t, figure(float64(subject.size))+" "+subject.name, seconds[0].show(" s"), "the earlier version: "+seconds[1].show(" s"),
				figure(faster)+"× as fast", goal{least: subject.faster}.judge(faster))
		})
	}
}
