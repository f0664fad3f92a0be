package argo

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/cluster/kube"
)

// The test cluster has no node to lose, so these two stand in for it.
type (
	cachedPods struct {
		cache.Cache
		pods []corev1.Pod
	}
	deletions struct {
		client.Client
		made []string
	}
)

func (c cachedPods) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*corev1.PodList).Items = c.pods
	return nil
}

func (d *deletions) Delete(_ context.Context, obj client.Object, options ...client.DeleteOption) error {
	d.made = append(d.made, fmt.Sprint(obj.GetName(), " ", *new(client.DeleteOptions).ApplyOptions(options).GracePeriodSeconds))
	return nil
}

func TestOnlyThePodsOfALostOrRestartedNodeAreDropped(t *testing.T) {
	t.Parallel()
	deleted := func(name string, phase corev1.PodPhase, overdue time.Duration, grace int64) corev1.Pod {
		return corev1.Pod{Status: corev1.PodStatus{Phase: phase}, ObjectMeta: metav1.ObjectMeta{
			Name: name, DeletionTimestamp: new(metav1.NewTime(time.Now().Add(-overdue))), DeletionGracePeriodSeconds: &grace,
		}}
	}
	d := &deletions{}
	f := &follower{Engine: &Engine{Config: Config{Cluster: &kube.Cluster{Client: d, Cache: cachedPods{pods: []corev1.Pod{
		{Status: corev1.PodStatus{Phase: corev1.PodRunning}},
		deleted("stopping", corev1.PodRunning, -time.Hour, 30),
		deleted("ended", corev1.PodSucceeded, time.Hour, 30),
		deleted("held by a finalizer", corev1.PodRunning, time.Hour, 0),
		deleted("stranded", corev1.PodRunning, time.Hour, 30),
		{ObjectMeta: metav1.ObjectMeta{Name: "abandoned"}, Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}, Status: corev1.PodStatus{
			Phase:                 corev1.PodPending,
			Conditions:            []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse}},
			InitContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}},
		}},
	}}}}}}
	if err := f.dropStranded(t.Context()); err != nil || !slices.Equal(d.made, []string{"stranded 0", "abandoned 0"}) {
		t.Errorf("deleted %q (%v)", d.made, err)
	}
}
