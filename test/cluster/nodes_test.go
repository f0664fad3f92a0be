//go:build cluster && nodes

package cluster

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "sless/api/v1"
	"sless/test/harness"
)

// awaitTwoNodes returns once a function's two pods run on different nodes.
func awaitTwoNodes(t *testing.T, f *v1.Function) (nodes []string) {
	t.Helper()
	harness.Eventually(t, func() error {
		nodes = nil
		for _, pod := range get[corev1.PodList](t, of(f, "pods")...).Items {
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
				nodes = append(nodes, pod.Spec.NodeName)
			}
		}
		if len(nodes) != 2 || nodes[0] == nodes[1] {
			return fmt.Errorf("its pods run on %v", nodes)
		}
		return nil
	})
	return nodes
}

// Each node is drained in turn, so the operator's replicas move too.
func TestDrainingEachNodeFailsNoCallToAFunctionWithTwoInstances(t *testing.T) {
	i, nodes := harness.Shared(t), harness.Nodes(t)
	f := function(harness.Name(t), "import time\ndef handle(event):\n    time.sleep(0.2)\n    return 'served'")
	f.Spec.MinInstances, f.Spec.MaxInstances = 2, 2
	f = harness.Apply(t, i, f, v1.Ready)
	url, calls, evicted := i.Expose(t, f), 0, 0
	for _, node := range nodes {
		t.Cleanup(func() { kubectl(t, "", "uncordon", node) })
		replicas(t)
		if slices.Contains(awaitTwoNodes(t, f), node) {
			evicted++
		}
		traffic := harness.StartTraffic(t, url, 4)
		traffic.Await(t, "served")
		if out, err := harness.DrainCommand(t, node).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		if now := awaitTwoNodes(t, f); slices.Contains(now, node) {
			t.Errorf("%s is drained, and the pods run on %v", node, now)
		}
		traffic.Await(t, "served")
		calls += traffic.Stop()["served"]
		kubectl(t, "", "uncordon", node)
	}
	replicas(t)
	t.Logf("%d calls were answered while %d of the function's pods were evicted", calls, evicted)
}

// allowNodes gives a namespace a profile for each node, and returns their names.
func allowNodes(t *testing.T, i *harness.Installation, namespace string, nodes ...string) []string {
	t.Helper()
	policy := v1.PolicyKey(namespace).New().(*v1.Policy)
	for _, node := range nodes {
		profile := v1.ProfileKey(harness.Name(t)).New().(*v1.Profile)
		profile.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
		policy.Spec.Profiles = append(policy.Spec.Profiles, harness.Apply(t, i, profile, v1.Ready).Name)
	}
	return harness.Apply(t, i, policy, v1.Ready).Spec.Profiles
}

// during gives a part of the test cluster one order before f, and another after it.
func during(t *testing.T, part, begin, end string, f func()) {
	t.Helper()
	order := func(verb string) {
		if out, err := exec.Command(harness.Tool(t, "cluster"), verb, part).CombinedOutput(); err != nil {
			t.Errorf("cluster %s %s: %v: %s", verb, part, err, out)
		}
	}
	order(begin)
	defer order(end)
	f()
}

func TestAJobOnANodeThatIsCutOffSaysSoAndThenEnds(t *testing.T) {
	i, namespace, node := harness.Shared(t), harness.Name(t), harness.Nodes(t)[2]
	gate, profiles := harness.NewGate(t, i), allowNodes(t, i, namespace, node)
	j := job(namespace, fmt.Sprintf("import socket\ndef handle(event): socket.create_connection((%q, %d)).recv(1)", gate.Host, gate.Port))
	j.Spec.Profile, j.Spec.TimeoutSec = profiles[0], int32(harness.Timeout.Seconds())
	j = harness.Put(t, i, j)
	release := gate.Arrival(t)
	kubectl(t, "", of(j, "wait", "pods", "--for=condition=Ready", "--timeout="+harness.Timeout.String())...)
	during(t, node, "disconnect", "connect", func() { says(t, j, "its node "+node+" does not answer") })
	release()
	harness.Await(t, i, j, v1.Succeeded)
	kubectl(t, "", "wait", "--for=condition=Ready", "node/"+node, "--timeout="+harness.Timeout.String())
	replicas(t)
}

// The second step's image is on another node alone, so its pod stops after Argo's init container while the registry is down.
func TestAStepWhoseNodeRestartsAsItStartsGetsAnotherPod(t *testing.T) {
	i, namespace, nodes := harness.Shared(t), harness.Name(t), harness.Nodes(t)
	gate, profiles := harness.NewGate(t, i), allowNodes(t, i, namespace, nodes[1], nodes[2])
	late := function(namespace, returning(namespace))
	late.Spec.Profile = profiles[0]
	declare(t, i, namespace, "late", late)
	declare(t, i, namespace, "step", harness.StepFunction())
	declare(t, i, namespace, "w", harness.Workflow(t, `
steps:
  hold: {function: step, profile: $PROFILE, env: {NAME: hold, GATE: "$GATE"}}
  late: {function: late, profile: $PROFILE, after: [hold]}`, "$PROFILE", profiles[1], "$GATE", gate.Address()))
	run := startRun(t, i, namespace, "w")
	held := gate.Step(t, "hold")
	during(t, "registry", "stop", "start", func() {
		held.Succeed()
		harness.Eventually(t, func() error {
			return harness.Lacks(kubectl(t, "", "get", "pods", "--namespace=sless-fn-"+namespace), " ImagePullBackOff ")
		})
		during(t, nodes[2], "stop", "start", func() {})
	})
	harness.Shows(t, resultOf(t, i, run), namespace)
	replicas(t)
}

// The service's node is made the scheduler's last choice, so a step goes there only if it must.
func TestAStepFollowsTheServiceWhoseVolumeItSharesAndOthersReachItFromAnyNode(t *testing.T) {
	i, namespace := harness.Shared(t), harness.Name(t)
	harness.Nodes(t)
	gate := harness.NewGate(t, i)
	declare(t, i, namespace, "disk", &v1.Storage{Spec: v1.StorageSpec{Type: v1.StorageVolume, SizeMB: 16}})
	declare(t, i, namespace, "step", harness.StepFunction())
	declare(t, i, namespace, "w", harness.Workflow(t, `
steps:
  web: {image: $IMAGE, service: {ports: [8080]}, volumes: {/disk: disk}, command: [httpd, -f, -p, "8080", -h, /disk]}
  hold: {function: step, after: [web], env: {NAME: hold, GATE: "$GATE"}}
  write:
    image: $IMAGE
    after: [hold]
    volumes: {/disk: disk}
    command: [sh, -ec, 'echo 42 >/disk/answer']
  read:
    image: $IMAGE
    after: [write]
    command: [sh, -ec, 'wget -q -O "$SLESS_RESULT_FILE" "http://$SLESS_SERVICE_WEB/answer"']
  end: {function: step, after: [read], env: {NAME: end, GATE: "$GATE", RETURN: 'event["results"]["read"]'}}`,
		"$IMAGE", harness.Busybox(t), "$GATE", gate.Address()))
	run := startRun(t, i, namespace, "w")
	nodeOf := func(word string) string {
		t.Helper()
		for _, pod := range get[corev1.PodList](t, "pods", "--namespace=sless-fn-"+namespace).Items {
			if strings.Contains(fmt.Sprint(pod.Spec.Containers), word) {
				return pod.Spec.NodeName
			}
		}
		t.Fatalf("no pod runs %s", word)
		return ""
	}

	held := gate.Step(t, "hold")
	serviceNode := nodeOf("httpd")
	kubectl(t, "", "taint", "node", serviceNode, "test=busy:PreferNoSchedule")
	defer kubectl(t, "", "taint", "node", serviceNode, "test-")
	held.Succeed()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(i.Logs(t, run))
		}
	})
	held = gate.Step(t, "end")
	if writer, reader := nodeOf("echo 42"), nodeOf("wget"); writer != serviceNode || reader == serviceNode {
		t.Errorf("the service ran on %s, the step with its volume on %s, and the one without on %s", serviceNode, writer, reader)
	}
	held.Succeed()
	if got := resultOf(t, i, run); got != `{"end":42}` {
		t.Errorf("got %s", got)
	}
}
