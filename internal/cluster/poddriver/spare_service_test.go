package poddriver

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sless/internal/cluster/link"
)

func TestASpareIsOneOfAServicesInstances(t *testing.T) {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}}}
	for _, c := range []struct {
		count, replicas int32
		spare           string
	}{{1, 0, "spare"}, {3, 2, "spare"}, {3, 3, ""}, {0, 0, ""}} {
		setInstances(deployment, c.count, c.spare)
		if *deployment.Spec.Replicas != c.replicas || instancesOf(deployment) != int(c.count) || spareOf(deployment) != c.spare {
			t.Errorf("%+v gives %d replicas and %v", c, *deployment.Spec.Replicas, deployment.Annotations)
		}
	}
}

func TestAServiceKeepsItsSpareOnlyWhileThatServes(t *testing.T) {
	ended := corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled"}}}
	for name, c := range map[string]struct {
		change       func(*workload, *pod)
		first, later bool
	}{
		"it serves":            {func(*workload, *pod) {}, true, true},
		"it was never claimed": {func(w *workload, _ *pod) { clear(w.pods) }, true, false},
		"it is silent":         {func(_ *workload, p *pod) { p.link = nil }, true, false},
		"it is evicted":        {func(_ *workload, p *pod) { p.DeletionTimestamp = new(metav1.Now()) }, false, false},
		"it has ended":         {func(_ *workload, p *pod) { p.Status.ContainerStatuses = []corev1.ContainerStatus{ended} }, false, false},
		"of a rollout restart": {func(w *workload, _ *pod) { w.deployment.Spec.Template.Annotations = map[string]string{"a": "b"} }, false, false},
	} {
		spare := &pod{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "spare"}}, link: link.NewClient(nil)}
		w := &workload{deployment: &appsv1.Deployment{}, pods: map[types.UID]*pod{"": spare}}
		w.deployment.Annotations = map[string]string{}
		setInstances(w.deployment, 1, spare.Name)
		c.change(w, spare)
		now := time.Now()
		if first, later := w.spareHolds(now), w.spareHolds(now.Add(spareTimeout)); first != c.first || later != c.later {
			t.Errorf("when %s, it holds: %t at first, and %t later", name, first, later)
		}
	}
}
