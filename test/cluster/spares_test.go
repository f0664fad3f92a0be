//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "sless/api/v1"
	"sless/test/harness"
)

// These tests run one at a time, since an installation keeps spares for only a few kinds.

// awaitSpare returns a namespace's spare for a "service" or a "task", once that can be claimed.
func awaitSpare(t testing.TB, namespace, purpose string) (spare corev1.Pod) {
	t.Helper()
	selector := "--selector=sless.internal/spare,sless.internal/spare-for=" + purpose
	harness.Eventually(t, func() error {
		for _, spare = range get[corev1.PodList](t, "pods", "--namespace=sless-fn-"+namespace, selector).Items {
			for _, c := range spare.Status.Conditions {
				if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && spare.DeletionTimestamp == nil {
					return nil
				}
			}
		}
		return errors.New("no spare is Ready")
	})
	return spare
}

// brokenSpare returns a spare that is Ready, but will fail to take its code.
func brokenSpare(t testing.TB, namespace, purpose string) (spare corev1.Pod) {
	t.Helper()
	if !harness.KillContainer(awaitSpare(t, namespace, purpose).Status.InitContainerStatuses[0].ContainerID) {
		t.Fatal("the spare's second container has no process")
	}
	harness.Eventually(t, func() error {
		spare = awaitSpare(t, namespace, purpose)
		if spare.Status.InitContainerStatuses[0].RestartCount == 0 {
			return errors.New("it has not been restarted")
		}
		return nil
	})
	return spare
}

func idleFunction(t testing.TB, f *v1.Function) (_ *v1.Function, url string) {
	t.Helper()
	f.Spec.IdleTimeoutSec = 2
	f = harness.Apply(t, harness.Shared(t), f, v1.Ready)
	url = harness.Shared(t).Expose(t, f)
	gone(t, of(f, "pods")...)
	return f, url
}

func TestASpareServesOneFunctionAsItsOwnPodWould(t *testing.T) {
	i, namespace := harness.Shared(t), harness.Name(t)
	harness.Put(t, i, harness.Secret(namespace, "db", "password", "correct-horse"))
	f := function(namespace, `import os, socket
def handle(event):
    print("the password is", os.environ["PASSWORD"])
    facts = [os.environ["PASSWORD"], os.environ["WORD"], os.getuid(), os.path.getsize(os.environ["SLESS_TOKEN_FILE"]) > 0,
             bool(os.statvfs(".").f_flag & os.ST_RDONLY), os.stat(__file__).st_mtime, sorted(os.listdir("."))]
    return f"{socket.gethostname()} {facts}"`)
	f.Spec.Env, f.Spec.SecretEnv = map[string]string{"WORD": "plain"}, map[string]string{"PASSWORD": "db/password"}
	f.Spec.MaxInstances = 1
	f, url := idleFunction(t, f)
	const facts = " ['correct-horse', 'plain', 65532, True, True, 0.0, ['handler.py']]"
	zoned := function(namespace, "import os, socket, time\ndef handle(event): return f\"{socket.gethostname()} {time.timezone} {'PASSWORD' in os.environ}\"")
	zoned.Spec.Env = map[string]string{"TZ": "JST-9"}
	zoned, zonedURL := idleFunction(t, zoned)

	spare := awaitSpare(t, namespace, "service")
	leader, other := replicas(t)
	var waits []func() harness.Reply
	for _, r := range []replica{leader, other} {
		waits = append(waits, harness.Begin(t, "GET", strings.Replace(url, i.Endpoint, r.Endpoint, 1), ""))
	}
	for _, wait := range waits {
		if got := wait().Body; got != spare.Name+facts {
			t.Errorf("a first call gave %s, want %s", got, spare.Name+facts)
		}
	}
	if pods := get[corev1.PodList](t, of(f, "pods")...).Items; len(pods) > 1 {
		t.Errorf("one instance took %d pods", len(pods))
	}
	harness.Eventually(t, func() error { return harness.Lacks(i.Logs(t, f), "the password is ***") })

	next := awaitSpare(t, namespace, "service")
	if got := harness.Do(t, "GET", zonedURL, "").Body; got != next.Name+" -32400 False" || next.Name == spare.Name {
		t.Errorf("another function gave %s, with the spares %s and %s", got, spare.Name, next.Name)
	}
	gone(t, "pods", spare.Name, next.Name, "--namespace", spare.Namespace)

	if err := evict(t, awaitSpare(t, namespace, "service")); err != nil {
		t.Fatal(err)
	}
	awaitSpare(t, namespace, "service")
	remove(t, f)
	remove(t, zoned)
	gone(t, "pods,jobs,secrets", "--namespace", spare.Namespace, "--selector=sless.internal/spare-for")
}

func TestASpareLoadsDependencies(t *testing.T) {
	namespace := harness.Name(t)
	f := function(namespace, "")
	f.Spec.Program = v1.Program{Runtime: "nodejs", Entrypoint: "index.handle", Inline: map[string]string{
		"index.js":         `exports.handle = () => require("os").hostname() + require("lib")`,
		"lib/index.js":     `module.exports = " has it"`,
		"package.json":     `{"dependencies": {"lib": "file:lib"}}`,
		"lib/package.json": `{"name": "lib", "version": "1.0.0"}`,
	}}
	f, url := idleFunction(t, f)
	spare := awaitSpare(t, namespace, "service")
	if got := harness.Do(t, "GET", url, "").Body; got != spare.Name+" has it" {
		t.Errorf("with the spare %s, a first call gave %s", spare.Name, got)
	}
	remove(t, f)
}

func TestAFunctionWhoseSpareFailsGetsAPodOfItsOwn(t *testing.T) {
	i, namespace := harness.Shared(t), harness.Name(t)
	gate := harness.NewGate(t, i)
	f := function(namespace, fmt.Sprintf(`import socket
def handle(event):
    if event.get("hoard"): return len(b"x" * (1 << 30))
    if event.get("wait"): socket.create_connection((%q, %d)).recv(1)
    return socket.gethostname()`, gate.Host, gate.Port))
	f.Spec.TimeoutSec, f.Spec.MaxInstances = 200, 1
	f, url := idleFunction(t, f)
	wantOwnPod := func(when string) {
		t.Helper()
		if reply := harness.Do(t, "POST", url, "{}"); !strings.HasPrefix(reply.Body, "fn-") {
			t.Errorf("%s, a call gave %d %s", when, reply.Status, reply.Body)
		}
	}

	brokenSpare(t, namespace, "service")
	wantOwnPod("with a broken spare")
	gone(t, of(f, "pods")...)

	spare := awaitSpare(t, namespace, "service")
	inFlight := harness.Begin(t, "POST", url, `{"wait": true}`)
	finish := gate.Arrival(t)
	if own := get[appsv1.DeploymentList](t, of(f, "deployments")...).Items[0].Spec.Replicas; *own != 0 {
		t.Errorf("beside the spare, the Deployment has %d replicas", *own)
	}
	if err := evict(t, spare); err != nil {
		t.Fatal(err)
	}
	wantOwnPod("after an eviction")
	finish()
	if reply := inFlight(); reply.Body != spare.Name {
		t.Errorf("the call in the evicted spare gave %d %s", reply.Status, reply.Body)
	}
	gone(t, of(f, "pods")...)

	awaitSpare(t, namespace, "service")
	harness.Shows(t, harness.Do(t, "POST", url, `{"hoard": true}`).Body, "memory")

	awaitSpare(t, namespace, "service")
	kubectl(t, "", "create", "quota", "few", "--hard=pods=10", "--namespace", spare.Namespace)
	gone(t, "pods", "--namespace", spare.Namespace)
	wantOwnPod("under a quota")
	remove(t, f)
}

func TestAJobRunsInASpareAtMostOnce(t *testing.T) {
	i, namespace := harness.Shared(t), harness.Name(t)
	gate := harness.NewGate(t, i)
	start := func() (_ *v1.FunctionJob, finish func()) {
		t.Helper()
		j := job(namespace, fmt.Sprintf(`import socket
def handle(event):
    print("began")
    socket.create_connection((%q, %d)).recv(1)
    return socket.gethostname()`, gate.Host, gate.Port))
		j.Spec.TimeoutSec = 600
		j = harness.Put(t, i, j)
		return j, gate.Arrival(t)
	}
	harness.Apply(t, i, job(namespace, returning("has a spare kept")), v1.Succeeded)

	brokenSpare(t, namespace, "task")
	fallen, finish := start()
	finish()
	harness.Shows(t, harness.Await(t, i, fallen, v1.Succeeded).Status.Message, `"fn-`)

	spare := awaitSpare(t, namespace, "task")
	cancelled, _ := start()
	must(i.Client(t).Cancel(t.Context(), cancelled.ObjectKey()))(t)
	harness.Await(t, i, cancelled, v1.Cancelled)
	gone(t, "pod", spare.Name, "--namespace", spare.Namespace)

	spare = awaitSpare(t, namespace, "task")
	evicted, _ := start()
	if err := evict(t, spare); err != nil {
		t.Fatal(err)
	}
	harness.Shows(t, harness.Await(t, i, evicted, v1.Failed).Status.Message, "the run was lost")

	spare = awaitSpare(t, namespace, "task")
	killed, _ := start()
	if !harness.KillContainer(spare.Status.ContainerStatuses[0].ContainerID) {
		t.Fatal("the spare has no process")
	}
	harness.Shows(t, harness.Await(t, i, killed, v1.Failed).Status.Message, "the run was lost")

	spare = awaitSpare(t, namespace, "task")
	outlasting, finish := start()
	leader, _ := replicas(t)
	leader.kill(t)
	kubectl(t, "", "delete", "pod", leader.Name, "--namespace", operatorNamespace(), "--wait=false") // or it would lead again at once
	replicas(t)
	finish()
	harness.Shows(t, harness.Await(t, i, outlasting, v1.Succeeded).Status.Message, spare.Name)
	for _, j := range []*v1.FunctionJob{fallen, cancelled, evicted, outlasting} {
		if log := i.Logs(t, j); strings.Count(log, "began") != 1 {
			t.Errorf("%s logged %q", j.Name, log)
		}
	}

	harness.Apply(t, i, job(namespace, returning("has the new leader keep a spare")), v1.Succeeded)
	awaitSpare(t, namespace, "task")
	kubectl(t, "", "delete", "namespace", namespace, "--wait=false")
	gone(t, "namespace", spare.Namespace)
}
