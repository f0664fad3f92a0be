package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/backend/driver"
)

// Blocker is Kubernetes's reason why a pod does not run. The zero value means that there is none.
type Blocker struct {
	// Text begins with Kubernetes's own word for the cause, which is what users search for.
	Text string
	// Since is when a transient blocker began. It is zero for a permanent one.
	Since time.Time
}

// Exceeds reports whether to give up on the pod: the blocker is permanent, or has lasted for timeout.
func (b Blocker) Exceeds(timeout time.Duration, now time.Time) bool {
	return b.Text != "" && now.Sub(b.Since) >= timeout
}

// LacksRoom reports whether the pod would start if others ended.
func (b Blocker) LacksRoom() bool {
	return strings.HasPrefix(b.Text, corev1.PodReasonUnschedulable) || strings.Contains(b.Text, "exceeded quota")
}

// LacksImage reports whether a node has failed to pull the pod's image.
func (b Blocker) LacksImage() bool { return strings.HasPrefix(b.Text, "ImagePullBackOff") }

// PodBlocker returns why a pod has not started, or keeps ending.
func PodBlocker(pod *corev1.Pod) Blocker {
	if Abandoned(pod) {
		return Blocker{Text: "Unknown: its node restarted while it was starting"}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			text := fmt.Sprintf("Unschedulable: %s. It starts once a node has room for it", strings.TrimSuffix(c.Message, "."))
			return Blocker{text, pod.CreationTimestamp.Time}
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		if waiting == nil {
			continue
		}
		switch text := waiting.Reason + ": " + waiting.Message; waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff": // the kubelet shows the two in turn
			text = fmt.Sprintf("ImagePullBackOff: %s. Check that the nodes reach the registry, and the Secret %s", waiting.Message, PullSecret)
			return Blocker{text, pod.CreationTimestamp.Time}
		case "CrashLoopBackOff", "RunContainerError":
			if last := status.LastTerminationState.Terminated; last != nil {
				text = waiting.Reason + ": " + describe(last)
			}
			return Blocker{Text: text}
		case "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError", "CreateContainerError":
			return Blocker{text, pod.CreationTimestamp.Time}
		}
	}
	return Blocker{}
}

// HasCondition reports whether a pod has a condition with that status.
func HasCondition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == status })
}

// Abandoned reports whether a pod will stay Pending for ever, as when its node restarts after its init container has run.
// The kubelet makes no second sandbox for a pod that is never restarted, and fails none of which a container has yet to start.
func Abandoned(pod *corev1.Pod) bool {
	hasRun := func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }
	return pod.Status.Phase == corev1.PodPending && pod.Spec.RestartPolicy == corev1.RestartPolicyNever && pod.DeletionTimestamp == nil &&
		HasCondition(pod, corev1.PodReadyToStartContainers, corev1.ConditionFalse) &&
		slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), hasRun)
}

// OOMKilled is the reason of a container that the kernel killed at its memory limit.
const OOMKilled = "OOMKilled"

// Ending returns how a pod's container has ended, now or before its last restart, or "".
func Ending(pod *corev1.Pod) string {
	if pod.Status.Reason != "" && pod.Status.Phase == corev1.PodFailed { // such as an eviction
		return pod.Status.Reason + ": " + pod.Status.Message
	}
	for _, status := range pod.Status.ContainerStatuses {
		for _, state := range []corev1.ContainerState{status.State, status.LastTerminationState} {
			if state.Terminated != nil {
				return describe(state.Terminated)
			}
		}
	}
	return ""
}

func describe(end *corev1.ContainerStateTerminated) string {
	return strings.TrimSpace(fmt.Sprintf("%s (exit status %d)\n%s", end.Reason, end.ExitCode, end.Message))
}

// Ended reports whether a pod will run no more. A pod that is still there a minute after its deletion is on a lost node.
func Ended(pod *corev1.Pod, now time.Time) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
		pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > time.Minute
}

const refusedPod = "the cluster refuses the pod: "

// DeploymentBlocker returns why a Deployment's pods cannot be made, as when a quota is used up.
func DeploymentBlocker(d *appsv1.Deployment) Blocker {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return Blocker{refusedPod + c.Message, c.LastTransitionTime.Time}
		}
	}
	return Blocker{}
}

// JobBlocker returns why a Job has no running pod.
func (c *Cluster) JobBlocker(ctx context.Context, job *batchv1.Job, pods []corev1.Pod) (Blocker, error) {
	if i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Status.Phase != corev1.PodFailed }); i >= 0 {
		return PodBlocker(&pods[i]), nil
	}
	if time.Since(job.CreationTimestamp.Time) < 2*time.Second {
		return Blocker{}, nil
	}
	// A refused pod shows only as an event.
	var events corev1.EventList
	failedCreate := client.MatchingFields{"involvedObject.uid": string(job.UID), "reason": "FailedCreate"}
	err := c.List(ctx, &events, client.InNamespace(job.Namespace), failedCreate)
	if err != nil || len(events.Items) == 0 {
		return Blocker{}, err
	}
	return Blocker{refusedPod + events.Items[len(events.Items)-1].Message, job.CreationTimestamp.Time}, nil
}

// JobPods returns a Job's pods as the reader knows them.
func JobPods(ctx context.Context, reader client.Reader, job *batchv1.Job) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := reader.List(ctx, &pods, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	return pods.Items, err
}

// JobFailure returns Kubernetes's reason for giving a Job up, or "".
func JobFailure(job *batchv1.Job) string {
	for _, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget) && c.Status == corev1.ConditionTrue {
			return c.Reason
		}
	}
	return ""
}

// Refusal turns the error of a write that a quota or a policy has refused into a *driver.RefusedError.
func Refusal(err error) error {
	says := func(words string) bool { return err != nil && strings.Contains(err.Error(), words) }
	// A webhook chooses its own status, which by default is 400. A LimitRange's message says "usage per".
	if apierrors.IsInvalid(err) || says("denied the request") ||
		apierrors.IsForbidden(err) && (says("exceeded quota") || says("usage per") || says("denied")) {
		return &driver.RefusedError{Reason: "the cluster refuses the workload: " + err.Error()}
	}
	return err
}
