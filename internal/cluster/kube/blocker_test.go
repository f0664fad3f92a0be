package kube

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sless/internal/backend/driver"
)

func TestAPodThatLostItsSandboxAsItStartedIsGivenUpAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*corev1.Pod)
		givenUp bool
	}{
		"after its init container": {func(*corev1.Pod) {}, true},
		"before any container":     {func(p *corev1.Pod) { p.Status.InitContainerStatuses = nil }, false},
		"with its sandbox":         {func(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionTrue }, false},
		"of a Deployment":          {func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyAlways }, false},
		"evicted":                  {func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, false},
		"succeeded":                {func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }, false},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}, Status: corev1.PodStatus{
			Phase:                 corev1.PodPending,
			Conditions:            []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse}},
			InitContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}},
		}}
		c.change(pod)
		if got := PodBlocker(pod).Exceeds(time.Hour, time.Now()); got != c.givenUp {
			t.Errorf("%s: given up is %v", name, got)
		}
	}
}

func TestARefusalIsToldFromAnOutage(t *testing.T) {
	for _, c := range []struct {
		code    int32
		message string
		refused bool
	}{
		{400, `admission webhook "policy.test" denied the request: no team label`, true},
		{403, `admission webhook "policy.test" denied the request: no team label`, true},
		{422, `ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no team label`, true},
		{403, `jobs.batch "j" is forbidden: exceeded quota: q`, true},
		{403, `persistentvolumeclaims "v" is forbidden: maximum storage usage per PersistentVolumeClaim is 1Gi, but request is 2Gi`, true},
		{500, `Internal error occurred: failed calling webhook "policy.test": connection refused`, false},
		{403, `jobs.batch is forbidden: User "u" cannot create resource "jobs"`, false},
		{403, `jobs.batch "j" is forbidden: status unknown for quota: q`, false},
	} {
		err := Refusal(&apierrors.StatusError{ErrStatus: metav1.Status{Code: c.code, Message: c.message}})
		if _, refused := errors.AsType[*driver.RefusedError](err); refused != c.refused {
			t.Errorf("%d %s: refused is %v", c.code, c.message, refused)
		}
	}
}
