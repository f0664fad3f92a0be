//go:build bench

package speed

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"sless/test/harness"
)

func testCluster(t testing.TB) *harness.Installation {
	if os.Getenv("SLESS_TEST_NAMESPACE") == "" { // it must never fall back on the user's own
		t.Fatal("this needs the test cluster: run make bench")
	}
	return harness.Shared(t)
}

func TestKubernetesChain(t *testing.T) {
	const steps = 20
	i := testCluster(t)
	got := interleave(slowRounds(), map[string]func() float64{
		"native": chain(t, &startServer(t).Installation, steps), "argo": chain(t, i, steps), "call": callChain(t, i, steps),
	})
	faster := got["argo"].over(got["native"])
	report(t, "a chain of 20 `function` steps on one machine", got["native"].show(" ms"), "Argo: "+got["argo"].show(" ms"), figure(faster)+"× as fast", goal{least: 100}.judge(faster))
	compare(t, "a chain of 20 `call` steps on Kubernetes", " ms", got["call"], "steps in Argo's pods", got["argo"], goal{most: 0.2})
}

// podsOfCode are those in the namespace of workloads.
type podsOfCode struct{ typed.PodInterface }

func newPodsOfCode(t testing.TB) podsOfCode {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	must(t, err)
	config.QPS = -1
	api, err := typed.NewForConfig(config)
	must(t, err)
	return podsOfCode{api.Pods("sless-fn-" + harness.Namespace)}
}

// alone returns a measure that begins once the last pod with code has gone, and the spares that were taken have been replaced.
// The kubelet looks at its pods once a second, so it begins at a random point of that.
func (pods podsOfCode) alone(t testing.TB, spares int, measure func() float64) func() float64 {
	return func() float64 {
		harness.Eventually(t, func() error {
			left, err := pods.List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase!=Succeeded"})
			if err != nil {
				return err
			}
			return settled(left.Items, spares)
		})
		time.Sleep(rand.N(time.Second))
		return measure()
	}
}

// settled returns nil if all pods are spares that wait for work, and there are enough of them.
func settled(pods []corev1.Pod, spares int) error {
	for _, pod := range pods {
		if statuses := pod.Status.ContainerStatuses; pod.Labels["sless.internal/spare"] == "" || len(statuses) == 0 || !statuses[0].Ready {
			return fmt.Errorf("the pod %s is starting, or is left", pod.Name)
		}
	}
	if len(pods) < spares {
		return fmt.Errorf("there are %d spares, want %d", len(pods), spares)
	}
	return nil
}

func TestKubernetesStarts(t *testing.T) {
	const bare = "a bare pod's start and answer"
	i, pods := testCluster(t), newPodsOfCode(t)
	script := func(name string) string {
		text, err := os.ReadFile(source(name))
		must(t, err)
		return string(text)
	}
	for n, l := range []interpreter{
		{language: inPython, server: []string{"python3", "-c", script("server.py"), "8080", "0.0.0.0"}},
		{language: inNode, server: []string{"node", "-e", script("server.cjs"), "server.cjs", "8080", "0.0.0.0"}},
	} {
		f := l.echo()
		f.Spec.IdleTimeoutSec = 1
		f, url := deploy(t, i, f)
		// The first job has a spare kept for the next. Each language has one for functions and one for jobs.
		noOpJob(t, i, l.language)()
		spares := 2 * (n + 1)
		got := interleave(quickRounds(), map[string]func() float64{
			"call": pods.alone(t, spares, func() float64 { return milliseconds(func() { callOnce(t, url) }) }),
			"job":  pods.alone(t, spares, noOpJob(t, i, l.language)),
			"bare": pods.alone(t, spares, func() float64 { return pods.startBare(t, f.Status.ImageRef, l.server) }),
		})
		compare(t, l.name+", first call at zero instances on Kubernetes", " ms", got["call"], bare, got["bare"], goal{most: 0.2})
		compare(t, l.name+", no-op job on Kubernetes", " ms", got["job"], "the same", got["bare"], goal{most: 0.5})
	}
}

// startBare runs a server in an image that the node has, and calls it as soon as the pod has an address.
func (pods podsOfCode) startBare(t testing.TB, image string, server []string) float64 {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: harness.Name(t)}, Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(1)),
		Containers: []corev1.Container{{
			Name: "bare", Image: image, Command: server,
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
		ImagePullSecrets: []corev1.LocalObjectReference{{Name: "sless-registry-auth"}},
	}}
	changes, err := pods.Watch(harness.Context(t), metav1.SingleObject(pod.ObjectMeta))
	must(t, err)
	defer changes.Stop()
	defer func() { must(t, pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{})) }()
	return milliseconds(func() {
		_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
		must(t, err)
		for change := range changes.ResultChan() {
			if now, ok := change.Object.(*corev1.Pod); ok && now.Status.PodIP != "" {
				c := newCaller(t, "http://"+now.Status.PodIP+":8080/")
				defer c.close()
				for ctx := harness.Context(t); c.call() != nil; time.Sleep(5 * time.Millisecond) {
					must(t, ctx.Err())
				}
				return
			}
		}
		t.Fatal("the bare pod got no address")
	})
}
