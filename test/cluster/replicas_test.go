//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "sless/api/v1"
	"sless/test/harness"
)

func TestKillingTheLeaderLosesAndRepeatsNothing(t *testing.T) {
	i, namespace, writes := harness.Shared(t), harness.Name(t), audit(t)
	leader, other := replicas(t)

	busy := harness.Apply(t, i, function(namespace, returning("served")), v1.Ready)
	url := strings.Replace(i.Expose(t, busy), i.Endpoint, other.Endpoint, 1)
	answers(t, url, "served")

	runGate, buildGate := harness.NewGate(t, i), harness.NewGate(t, i)
	running := job(namespace, fmt.Sprintf(`import socket
def handle(event):
    print("began")
    socket.create_connection((%q, %d)).recv(1)
    return "once"`, runGate.Host, runGate.Port))
	running.Spec.TimeoutSec = 600
	running = harness.Put(t, i, running)
	building := function(namespace, "")
	building.Spec.Program = v1.Program{Runtime: "nodejs", Entrypoint: "index.handle", Inline: map[string]string{
		"index.js":          `exports.handle = () => "built"`,
		"slow/wait.js":      fmt.Sprintf(`require("net").connect(%d, %q).resume()`, buildGate.Port, buildGate.Host),
		"package.json":      `{"dependencies": {"slow": "file:slow"}}`,
		"slow/package.json": `{"name": "slow", "version": "1.0.0", "scripts": {"install": "node wait.js"}}`,
	}}
	building = harness.Put(t, i, building)
	finishRun, finishBuild := runGate.Arrival(t), buildGate.Arrival(t)

	traffic := harness.StartTraffic(t, url, 2)
	traffic.Await(t, "served")
	leader.kill(t)
	kubectl(t, "", "delete", "pod", leader.Name, "--namespace", operatorNamespace(), "--wait=false") // or it would lead again at once
	replicas(t)
	traffic.Await(t, "served")
	traffic.Stop()

	finishRun()
	finishBuild()
	if ended := harness.Await(t, i, running, v1.Succeeded); ended.Status.Message != `"once"` || strings.Count(i.Logs(t, running), "began") != 1 {
		t.Errorf("the job gave %s and logged %s", ended.Status.Message, i.Logs(t, running))
	}
	answers(t, i.Expose(t, harness.Await(t, i, building, v1.Ready)), "built")
	if builds, runs := created(writes(), "jobs", buildsOf(namespace)), created(writes(), "jobs", "sless-fn-"+namespace+"/fn-"); builds != 1 || runs != 1 {
		t.Errorf("there were %d builds and %d runs", builds, runs)
	}
}

func TestAFirstCallAtZeroInstancesWorksThroughEitherReplica(t *testing.T) {
	t.Parallel()
	i := harness.Shared(t)
	f := function(harness.Namespace, returning("awake"))
	f.Spec.IdleTimeoutSec = 1
	f = harness.Apply(t, i, f, v1.Ready)
	leader, other := replicas(t)
	for _, r := range []replica{other, leader} {
		gone(t, of(f, "pods")...)
		if result, err := r.Client(t).Invoke(harness.Context(t), f.Namespace, f.Name, []byte("{}")); string(result) != `"awake"` {
			t.Errorf("%s gave %s (error: %v)", r.Name, result, err)
		}
	}
}

func TestTwoReplicasTogetherKeepToAnInstancesConcurrency(t *testing.T) {
	t.Parallel()
	i := harness.Shared(t)
	gate := harness.NewGate(t, i)
	f := function(harness.Namespace, fmt.Sprintf(`import socket
def handle(event):
    socket.create_connection((%q, %d)).recv(1)
    return socket.gethostname()`, gate.Host, gate.Port))
	f.Spec.TimeoutSec = 600
	f = harness.Apply(t, i, f, v1.Ready)
	url := i.Expose(t, f)
	leader, other := replicas(t)
	var waits []func() harness.Reply
	var releases []func()
	for _, r := range []replica{leader, other} {
		waits = append(waits, harness.Begin(t, "POST", strings.Replace(url, i.Endpoint, r.Endpoint, 1), "{}"))
		releases = append(releases, gate.Arrival(t))
	}
	for _, release := range releases {
		release()
	}
	if first, second := waits[0](), waits[1](); first.Status != 200 || second.Status != 200 || first.Body == second.Body {
		t.Errorf("the calls ran in %q and %q", first.Body, second.Body)
	}
	if pods := get[corev1.PodList](t, of(f, "pods")...).Items; len(pods) != 2 {
		t.Errorf("two calls took %d pods", len(pods))
	}
}

func TestASettledOperatorMakesNoWrites(t *testing.T) {
	i, namespace := harness.Shared(t), harness.Name(t)
	f := function(namespace, returning("still"))
	f.Spec.MinInstances = 1
	ran := harness.Put(t, i, job(namespace, returning("done")))
	f = harness.Apply(t, i, f, v1.Ready)
	answers(t, i.Expose(t, f), "still")
	harness.Await(t, i, ran, v1.Succeeded)
	gone(t, of(ran, "jobs,pods")...)
	awaitSpare(t, namespace, "task")

	// The leader renews its lease every two seconds, which is the test's clock. Each periodic pass comes within ten.
	writes := audit(t)
	var others []write
	harness.Eventually(t, func() error {
		renewals := 0
		others = nil
		for _, w := range writes() {
			clearsEarlierTest := w.Verb == "delete" && w.ResponseStatus.Code == http.StatusOK
			isOperators := w.ObjectRef.Resource != "leases" && strings.HasPrefix(w.ObjectRef.Namespace, operatorNamespace())
			if w.ObjectRef.Name == "sless-leader" {
				renewals++
			} else if strings.Contains(w.ObjectRef.Namespace+w.ObjectRef.Name, namespace) || isOperators && !clearsEarlierTest {
				others = append(others, w)
			}
		}
		if renewals < 7 {
			return fmt.Errorf("only %d renewals", renewals)
		}
		return nil
	})
	if len(others) > 0 {
		t.Errorf("it wrote %+v", others)
	}
}
