package argo

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/wire"
	"sless/internal/cluster/kube"
	"sless/internal/service/workflow"
)

// applyPod gives a local task the state of its latest attempt.
func (f *follower) applyPod(ctx context.Context, s *stage, t *workflow.Task) error {
	state := f.run.State(t)
	if state.Phase.Settled() && (state.Phase != v1.Succeeded || !t.IsService()) { // only a service can still end
		return nil
	}
	last, number := s.lastAttempt(t.ID(), t.Retries)
	attempt := state.EarlierAttempts + number + 1
	switch {
	case last.Phase == succeeded || last.Daemoned:
		if state.Phase != v1.Succeeded || state.Attempts < attempt { // a service may have restarted unseen
			f.run.Report(t, attempt, "")
			return f.run.Succeed(ctx, t, nil)
		}
	case last.failed():
		reason, err := f.reason(ctx, s, t, last, number)
		if err != nil {
			return err
		}
		f.run.Report(t, attempt, "attempt "+strconv.Itoa(int(attempt))+" failed: "+reason)
		if s.byName[t.ID()].failed() {
			f.run.Fail(t, reason)
		}
	case last.Phase == pending:
		return f.applyWaiting(ctx, t, last, number)
	default:
		f.run.Report(t, attempt, "")
	}
	return nil
}

// pods returns the run's pods from the cache. They are not copies, so they must not be changed.
func (f *follower) pods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := f.Cluster.Cache.List(ctx, &pods, client.InNamespace(kube.WorkloadNamespace(f.in.Ref.Namespace)),
		client.MatchingLabels{runLabel: f.in.label()}, client.UnsafeDisableDeepCopy)
	return pods.Items, err
}

// dropStranded force-deletes the terminating pods of a lost node, and abandoned pods. Argo waits for their steps until they are gone.
func (f *follower) dropStranded(ctx context.Context) error {
	pods, err := f.pods(ctx)
	for _, pod := range pods {
		grace := pod.DeletionGracePeriodSeconds
		onLostNode := grace != nil && *grace > 0 && kube.Ended(&pod, time.Now()) &&
			pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
		if onLostNode || kube.Abandoned(&pod) {
			dropping := f.Cluster.Delete(ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
			if !apierrors.IsConflict(dropping) { // Argo has recreated it
				err = errors.Join(err, client.IgnoreNotFound(dropping))
			}
		}
	}
	return err
}

// applyWaiting says what a pod waits for, and gives up on one that will not start: Argo would wait until the run's deadline.
func (f *follower) applyWaiting(ctx context.Context, t *workflow.Task, n node, number int32) error {
	pods, err := f.pods(ctx)
	if err != nil {
		return err
	}
	problem, waiting, busy := kube.Blocker{}, n.Message, time.Since(f.removed) < reuseTime
	for _, pod := range pods {
		if kube.Abandoned(&pod) { // dropStranded has it replaced
			continue
		}
		if pod.Labels[taskLabel] == f.in.taskName(t) && pod.Status.Phase == corev1.PodPending {
			problem = kube.PodBlocker(&pod)
			waiting = problem.Text
		} else if !isService(&pod) && pod.Spec.NodeName != "" && kube.PodBlocker(&pod).Text == "" {
			busy = busy || !kube.Ended(&pod, time.Now()) || recentlyEnded(&pod)
		}
	}
	f.run.Report(t, f.run.State(t).EarlierAttempts+number+1, waiting)
	// Wait at least a minute, since a volume may have to be provisioned. Keep waiting for a node while the run's other steps may free one.
	if !problem.Exceeds(max(f.PendingTimeout, time.Minute), time.Now()) || busy && strings.HasPrefix(problem.Text, corev1.PodReasonUnschedulable) {
		return nil
	}
	return f.withdraw(ctx, t, number, problem.Text)
}

// withdraw fails a task whose pod does not start. It claims the remaining attempts, so that the pod runs nothing if it starts after all.
func (f *follower) withdraw(ctx context.Context, t *workflow.Task, number int32, cause string) error {
	const withdrawn = "withdrawn"
	message := "the step's pod did not start: " + cause
	for ; number <= t.Retries; number++ {
		holder, err := f.Blobs.PutIfAbsent(ctx, f.in.token(t).key(number, claimBlob), []byte(withdrawn))
		if err != nil {
			return err
		}
		if string(holder) != withdrawn {
			message = "the step was lost and may have done part of its work, and its new pod did not start: " + cause
		}
	}
	f.run.Log(t, message)
	f.run.Fail(t, message)
	return nil
}

func isService(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.ReadinessProbe != nil })
}

// reuseTime lets the scheduler reuse the resources of a pod that has ended.
const reuseTime = time.Minute

func recentlyEnded(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Terminated != nil && time.Since(c.State.Terminated.FinishedAt.Time) < reuseTime
	})
}

// reason says why an attempt failed: as the agent reported it, or else as Argo did, which it then adds to the log.
func (f *follower) reason(ctx context.Context, s *stage, t *workflow.Task, n node, number int32) (string, error) {
	if reason, known := s.reasons[n.ID]; known {
		return reason, nil
	}
	reason, err := f.read(ctx, f.in.token(t).key(number, failureBlob))
	if errors.Is(err, blob.ErrNotFound) {
		reason = explain(t, n.Message)
		f.run.Log(t, reason)
	} else if err != nil {
		return "", err
	}
	s.reasons[n.ID] = reason
	return reason, nil
}

var (
	containerFailure = regexp.MustCompile(`(?s)^(\w+): (\w+) \(exit code \d+\):? ?(.*)`)
	inputFailure     = regexp.MustCompile(`(?s)artifact input-(\d+) failed to load: (.*)`)
	// missingContainer is how Kubernetes refuses a pod whose patch names a container that Argo has not made.
	missingContainer = regexp.MustCompile(`spec\.(initC|c)ontainers\[\d+\]\.image: Required value`)
)

// explain turns Argo's message about a pod whose agent did not report into the native engine's wording.
func explain(t *workflow.Task, message string) string {
	if missingContainer.MatchString(message) {
		return "the step did not start, because this Argo makes pods without its containers init and wait: " +
			"an admin must turn off initlessPod in Argo's settings, or give sless a controller of its own with the chart's argo.install"
	}
	if match := inputFailure.FindStringSubmatch(message); match != nil {
		if i, err := strconv.Atoi(match[1]); err == nil && i < len(t.Inputs) {
			cause := strings.Replace(match[2], "The specified key does not exist.",
				"it holds no file of that name and none below it. Check the key, and that the step that writes it is in after", 1)
			return fmt.Sprintf("the input %s cannot be fetched from the storage %s: %s", t.Inputs[i].Key, t.Inputs[i].Storage, cause)
		}
	}
	switch match := containerFailure.FindStringSubmatch(message); {
	case match == nil:
	case match[1] == mainContainer && match[2] == kube.OOMKilled:
		return wire.OutOfMemory(int(t.MemoryMB)).Message
	case match[1] == waitContainer && len(t.Outputs) > 0:
		return "the outputs cannot be stored: " + match[3]
	case match[1] == fetchContainer && match[3] != "":
		return match[3]
	}
	return "the step was lost, as when its pod is evicted or its node fails. It may have done part of its work\n" + message
}
