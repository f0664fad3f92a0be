//go:build bench

package speed

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "sless/api/v1"
	"sless/test/harness"
)

var keptResults = flag.Int("results", 17_100, "how many results of 63 KB the flood of results leaves before the measurement")

// team is one namespace of a server.
type team struct {
	*harness.Server
	t         *testing.T
	namespace string
}

func (n team) deploy(spec v1.FunctionSpec) *v1.Function {
	f := &v1.Function{Spec: spec}
	f.Namespace = n.namespace
	return harness.Apply(n.t, &n.Installation, f, v1.Ready)
}

func (n team) workflow(f *v1.Function, steps int) *v1.Workflow {
	w := &v1.Workflow{Spec: v1.WorkflowSpec{Steps: map[string]v1.Step{}}}
	w.Namespace = n.namespace
	for i := range steps {
		w.Spec.Steps[fmt.Sprint("s", i)] = v1.Step{Function: f.Name}
	}
	return harness.Apply(n.t, &n.Installation, w, v1.Ready)
}

// callAsync returns the id of the invocation, or "" if it was refused.
func (n team) callAsync(ctx context.Context, f *v1.Function, headers ...string) string {
	url := fmt.Sprintf("%s/v1/namespaces/%s/functions/%s/invoke?async=true", n.Endpoint, n.namespace, f.Name)
	reply, _ := harness.Fetch(ctx, "POST", url, "{}", append(headers, "Authorization", "Bearer "+n.Token)...)
	var receipt v1.Receipt
	_ = json.Unmarshal([]byte(reply.Body), &receipt) // a refusal has no id
	return receipt.ID
}

func (n team) awaitInvocation(id string) {
	reply := n.API(n.t, "GET", "/v1/namespaces/"+n.namespace+"/invocations/"+id+"?wait=60", "")
	harness.Shows(n.t, reply.Body, string(v1.Succeeded))
}

// withInstall returns a program that differs from all others, and whose install runs a script.
func withInstall(script string) v1.Program {
	program := inNode.returning("event")
	program.Inline["package.json"], program.Inline[".npmrc"] = `{"dependencies":{"a":"file:a"}}`, "offline=true"
	program.Inline["a/package.json"] = fmt.Sprintf(`{"name":"a","version":"1.0.0","scripts":{"postinstall":"%s # %s"}}`, script, rand.Text())
	return program
}

// measures returns what a quiet namespace does, each in milliseconds.
func (n team) measures(installs bool) map[string]func() float64 {
	f := n.deploy(inPython.echo().Spec)
	url, edited, flow := n.Expose(n.t, f), n.deploy(inPython.echo().Spec), n.workflow(f, 1)
	// The mean, so that a few slow ones count.
	meanOf := func(count int, work func()) func() float64 {
		return func() (mean float64) {
			for range count {
				time.Sleep(10 * time.Millisecond)
				mean += milliseconds(work) / float64(count)
			}
			return mean
		}
	}
	return map[string]func() float64{
		"call":       meanOf(20, func() { callOnce(n.t, url) }),
		"async call": meanOf(10, func() { n.awaitInvocation(n.callAsync(n.t.Context(), f)) }),
		"step":       meanOf(1, func() { harness.Apply(n.t, &n.Installation, harness.RunOf(flow), v1.Succeeded) }),
		"deploy": meanOf(1, func() {
			edited.Spec.Program = inPython.returning(strconv.Quote(rand.Text()))
			if installs {
				edited.Spec.Program = withInstall("true")
			}
			edited = harness.Apply(n.t, &n.Installation, edited, v1.Ready)
		}),
	}
}

// repeat has some callers do work until the test ends. One whose work was refused pauses for a second, as Retry-After asks.
func (n team) repeat(callers int, work func(context.Context) (accepted bool)) {
	ctx := n.t.Context()
	var running sync.WaitGroup
	n.t.Cleanup(running.Wait)
	for range callers {
		running.Go(func() {
			for ctx.Err() == nil {
				if !work(ctx) {
					time.Sleep(time.Second)
				}
			}
		})
	}
}

func (n team) callRepeatedly(callers int, spec v1.FunctionSpec, body string) {
	url := n.Expose(n.t, n.deploy(spec))
	n.repeat(callers, func(ctx context.Context) bool {
		reply, _ := harness.Fetch(ctx, "POST", url, body)
		return reply.Status == 200
	})
}

// awaitUse waits until the namespace has reached a value of a metric of capacity, which proves that the flood is one.
func (n team) awaitUse(metric, resource string, least float64) {
	prefix := fmt.Sprintf("\nsless_capacity_%s{namespace=%q,resource=%q} ", metric, n.namespace, resource)
	harness.Eventually(n.t, func() error {
		_, rest, _ := strings.Cut(n.API(n.t, "GET", "/metrics", "").Body, prefix)
		text, _, _ := strings.Cut(rest, "\n")
		if value, _ := strconv.ParseFloat(text, 64); value < least {
			return fmt.Errorf("%sis %g, want %g", prefix, value, least)
		}
		return nil
	})
}

func sleeping(seconds float64) v1.Program {
	program := inPython.returning(fmt.Sprintf("__import__('time').sleep(%g)", seconds))
	program.TimeoutSec = 600
	return program
}

var floods = []struct {
	resource string
	begin    func(a team)
}{
	{"memory", func(a team) {
		a.callRepeatedly(100, v1.FunctionSpec{Program: sleeping(0.5), MaxInstances: 100}, "{}")
		for range 30 {
			job := &v1.FunctionJob{Spec: v1.JobSpec{Program: sleeping(20), RunID: 1}}
			job.Namespace = a.namespace
			harness.Put(a.t, &a.Installation, job)
		}
		a.awaitUse("waiting", "memory_bytes", 10)
	}},
	{"CPU", func(a team) {
		a.callRepeatedly(8, v1.FunctionSpec{Program: inPython.returning("sum(range(10**7))"), MaxInstances: 8}, "{}")
		a.awaitUse("used", "memory_bytes", 8<<27)
	}},
	{"steps", func(a team) {
		flow := a.workflow(a.deploy(v1.FunctionSpec{Program: sleeping(2)}), 200)
		for range 5 {
			harness.Put(a.t, &a.Installation, harness.RunOf(flow))
		}
		a.awaitUse("waiting", "steps", 10)
	}},
	{"builds", func(a team) {
		for range 10 + runtime.NumCPU() {
			f := &v1.Function{Spec: v1.FunctionSpec{Program: withInstall("sleep 600")}}
			f.Namespace = a.namespace
			harness.Put(a.t, &a.Installation, f)
		}
		a.awaitUse("waiting", "builds", 10)
	}},
	{"bodies", func(a team) {
		body := strconv.Quote(strings.Repeat("x", 10<<20))
		for range 5 {
			a.callRepeatedly(25, v1.FunctionSpec{Program: sleeping(500), MaxInstances: 1}, body)
		}
		a.awaitUse("used", "body_bytes", 700<<20)
	}},
	{"deliveries", func(a team) {
		f := a.deploy(inNode.echo().Spec)
		a.repeat(64, func(ctx context.Context) bool { return a.callAsync(ctx, f) != "" })
		a.awaitUse("used", "queue_requests", 10)
	}},
	{"results", func(a team) {
		f := a.deploy(v1.FunctionSpec{Program: inNode.returning(`"x".repeat(63000)`)})
		var left atomic.Int64
		left.Store(int64(*keptResults))
		a.repeat(16, func(ctx context.Context) bool {
			id := a.callAsync(ctx, f)
			_, _ = harness.Fetch(ctx, "GET", a.Endpoint+"/v1/namespaces/a/invocations/"+id+"?wait=60", "", "Authorization", "Bearer "+a.Token)
			left.Add(-1)
			return id != ""
		})
		for left.Load() > 0 {
			time.Sleep(100 * time.Millisecond)
		}
	}},
}

// TestFlood has the namespace a flood each shared resource in turn, and compares b's times with those that it had alone.
func TestFlood(t *testing.T) {
	for _, flood := range floods {
		t.Run(flood.resource, func(t *testing.T) {
			s := startServer(t, "--max-memory-mb=2048", "--max-steps=8", "--drain-timeout=1s")
			a, b := team{s, t, "a"}, team{s, t, "b"}
			measures, keyed := b.measures(flood.resource == "builds"), b.deploy(inPython.echo().Spec)
			id := b.callAsync(t.Context(), keyed, "Idempotency-Key", "order-1")
			alone := interleave(*rounds, measures)
			flood.begin(a)
			beside := interleave(*rounds, measures)
			for _, name := range []string{"call", "async call", "step", "deploy"} {
				compare(t, name+" beside a flood of "+flood.resource, " ms", beside[name], "alone", alone[name], goal{most: 3})
			}
			b.awaitInvocation(id)
			if again := b.callAsync(t.Context(), keyed, "Idempotency-Key", "order-1"); again != id {
				t.Errorf("b's idempotency key now gives %q, and not %q", again, id)
			}
		})
	}
}
