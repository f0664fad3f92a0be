package poddriver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/driver"
	"sless/internal/backend/wire"
	"sless/internal/cluster/kube"
	"sless/internal/cluster/podapi"
)

// A task's state is in annotations of its Job. Each is set once, by compare-and-swap.
const (
	// claimAnnotation holds the podapi.Claim of the one pod that may run the task.
	claimAnnotation = kube.Prefix + "claim"
	stopAnnotation  = kube.Prefix + "stop"
	// outcomeAnnotation holds the driver's own verdict, or says that the agent's report is among the task's blobs.
	outcomeAnnotation = kube.Prefix + "outcome"
	reported          = "reported"
)

// A task's blobs.
const (
	eventBlob   = "event"
	resultBlob  = "result"
	outcomeBlob = "outcome"
)

func blobKey(id driver.ID, name string) string {
	return blob.TaskPrefix + id.Owner.Namespace + "/" + keyOf(id).Name + "/" + name
}

func (d *Driver) readBlob(ctx context.Context, id driver.ID, name string) ([]byte, error) {
	return blob.Read(ctx, d.Blobs, blobKey(id, name))
}

// StartTask implements driver.Driver. It retries through a short outage itself, since its caller has already claimed the run.
func (d *Driver) StartTask(ctx context.Context, w driver.Workload, event []byte) (err error) {
	if view(d, w.ID, func(known *workload) bool { return known.job != nil }) {
		return nil
	}
	_ = wait.PollUntilContextTimeout(ctx, time.Second, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		err = kube.Refusal(d.startTask(ctx, w, event))
		_, refused := errors.AsType[*driver.RefusedError](err)
		return err == nil || refused, d.life.Err()
	})
	if err == nil {
		d.catchUp(ctx, w.ID, func(known *workload) bool { return known.job != nil })
	}
	return err
}

func (d *Driver) startTask(ctx context.Context, w driver.Workload, event []byte) error {
	if err := d.Namespaces.Ensure(ctx, w.ID.Owner.Namespace); err != nil {
		return err
	}
	if err := d.Blobs.Put(ctx, blobKey(w.ID, eventBlob), bytes.NewReader(event)); err != nil {
		return err
	}
	meta, spec := metaOf(w.ID), d.Callbacks.NewSpec(purposeWorkload, w.ID)
	spec.Task, spec.Secrets, spec.Identity = new(limitsOf(w)), w.Secrets, d.Callbacks.Identity(w)
	spec.NetworkToken = d.Callbacks.NetworkToken(w.ID.Owner.Namespace)
	pod, err := d.podOf(ctx, w, podapi.TaskGrace)
	if err != nil {
		return err
	}
	job := pod.Job(meta.Namespace)
	// An evicted pod is replaced, so a drain does not fail a task that has not begun. The claim keeps one that has from running again.
	job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
		Action:          batchv1.PodFailurePolicyActionIgnore,
		OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
	}}}
	if shape, fits := shapeOf(w, pod, forTask); fits {
		return d.startWithSpare(ctx, w.ID, demand{w.ID.Owner.Namespace, w.Image, shape, time.Now()}, job, spec)
	}
	return d.Cluster.StartJob(ctx, job, spec)
}

// changeJob lets change alter the Job as the API server has it, and returns it as it is then.
func (d *Driver) changeJob(ctx context.Context, id driver.ID, change func(*batchv1.Job) error) (*batchv1.Job, error) {
	for {
		job := &batchv1.Job{}
		if err := d.Cluster.Get(ctx, keyOf(id), job); apierrors.IsNotFound(err) {
			return nil, driver.ErrNotFound
		} else if err != nil {
			return nil, err
		}
		before := job.DeepCopy()
		if err := change(job); err != nil || len(job.Annotations) == len(before.Annotations) {
			return job, err
		}
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		if err := d.Cluster.Patch(ctx, job, patch); !apierrors.IsConflict(err) {
			return job, err
		}
	}
}

func setOnce(job *batchv1.Job, annotation, value string) {
	if job.Annotations[annotation] == "" {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, annotation, value)
	}
}

func asJSON(value any) string {
	data, _ := json.Marshal(value) // plain data always encodes
	return string(data)
}

// Task implements driver.Driver.
func (d *Driver) Task(ctx context.Context, id driver.ID) (state driver.Task, err error) {
	var pods []corev1.Pod
	job := view(d, id, func(w *workload) *batchv1.Job {
		for _, p := range w.pods {
			pods = append(pods, *p.Pod)
		}
		return w.job
	})
	if job != nil && awaitsSpare(job) && time.Since(job.CreationTimestamp.Time) > spareTimeout {
		return state, d.startOwnPod(ctx, id)
	}
	if job != nil && job.Annotations[outcomeAnnotation] == "" {
		state, err = d.judge(ctx, job, pods)
		if err != nil || state.Outcome == nil {
			return state, err
		}
	}
	if job == nil || job.Annotations[outcomeAnnotation] == "" { // a failure is confirmed with the API server, never taken from the cache
		job, err = d.changeJob(ctx, id, func(job *batchv1.Job) error {
			pods, err := d.podsOfTask(ctx, job)
			if err == nil {
				state, err = d.judge(ctx, job, pods)
			}
			if state.Outcome != nil {
				setOnce(job, outcomeAnnotation, asJSON(state.Outcome))
			}
			return err
		})
		if err != nil || job.Annotations[outcomeAnnotation] == "" {
			return state, err
		}
	}
	outcome, err := d.outcome(ctx, id, job)
	return driver.Task{Outcome: outcome}, err
}

const lost = "the run was lost: its pod ended without an outcome, as when it is evicted or its node fails. It may have done part of its work"

// judge gives an outcome to a task that will never report one.
func (d *Driver) judge(ctx context.Context, job *batchv1.Job, pods []corev1.Pod) (driver.Task, error) {
	now := time.Now()
	failure := &wire.Failure{Cause: wire.Crashed, Message: lost}
	var claim podapi.Claim
	if json.Unmarshal([]byte(job.Annotations[claimAnnotation]), &claim) == nil {
		for _, p := range pods {
			if p.Name == claim.Pod && !kube.Ended(&p, now) {
				return waitingForNode(&p), nil
			} else if p.Name == claim.Pod {
				failure = failureOfPod(&p, lost)
			}
		}
	} else if job.Annotations[stopAnnotation] == "" {
		pods = slices.DeleteFunc(pods, func(p corev1.Pod) bool { return isSpare(&p) })
		blocker, err := d.Cluster.JobBlocker(ctx, job, pods)
		if reason := kube.JobFailure(job); reason != "" {
			blocker = kube.Blocker{Text: reason}
			if len(pods) > 0 {
				blocker.Text = kube.Ending(&pods[0])
			}
		} else if err != nil || !blocker.Exceeds(d.PendingTimeout, now) {
			return waitingFor(blocker), err
		}
		failure = &wire.Failure{Cause: wire.NoLoad, Message: strings.TrimSuffix("the run's pod did not start: "+blocker.Text, ": ")}
	}
	if job.Annotations[stopAnnotation] != "" {
		return driver.Task{Outcome: &driver.Outcome{Stopped: true, Ended: now}}, nil
	}
	return driver.Task{Outcome: &driver.Outcome{Failure: failure, Ended: now}}, nil
}

// waitingForNode says if a running pod's node is silent. Kubernetes then marks the pod as not ready, and leaves its containers as they were.
func waitingForNode(p *corev1.Pod) driver.Task {
	if !kube.HasCondition(p, corev1.ContainersReady, corev1.ConditionTrue) || !kube.HasCondition(p, corev1.PodReady, corev1.ConditionFalse) {
		return driver.Task{}
	}
	return waitingFor(kube.Blocker{Text: "its node " + p.Spec.NodeName + " does not answer. The run goes on if that is only cut off, " +
		"and fails once the node has restarted or Kubernetes evicts the pod, by default after 5 minutes"})
}

func waitingFor(blocker kube.Blocker) driver.Task {
	if blocker.Text == "" {
		return driver.Task{}
	}
	return driver.Task{Waiting: blocker.Text, WaitReason: v1.ReasonWaitingForPod}
}

func (d *Driver) outcome(ctx context.Context, id driver.ID, job *batchv1.Job) (_ *driver.Outcome, err error) {
	data := []byte(job.Annotations[outcomeAnnotation])
	if string(data) == reported {
		data, err = d.readBlob(ctx, id, outcomeBlob)
		if err != nil {
			return nil, err
		}
	}
	outcome := &driver.Outcome{}
	if readable := json.Unmarshal(data, outcome) == nil; !readable || outcome.Stopped && job.Annotations[stopAnnotation] == "" {
		return &driver.Outcome{Ended: time.Now(), Failure: &wire.Failure{
			Cause:   wire.Crashed,
			Message: "the run was lost: its pod was stopped, as when it is evicted or deleted. It may have done part of its work",
		}}, nil
	}
	return outcome, nil
}

// Result implements driver.Driver.
func (d *Driver) Result(ctx context.Context, id driver.ID) ([]byte, error) {
	if view(d, id, func(w *workload) bool { return w.job == nil }) {
		return nil, driver.ErrNotFound
	}
	return d.readBlob(ctx, id, resultBlob)
}

// StopTask implements driver.Driver. Kubernetes stops the pod of a Job that is suspended, and starts no other.
func (d *Driver) StopTask(ctx context.Context, id driver.ID) error {
	_, err := d.changeJob(ctx, id, func(job *batchv1.Job) error {
		if job.Annotations[outcomeAnnotation] == "" {
			setOnce(job, stopAnnotation, "asked")
			job.Spec.Suspend = new(true)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.releaseSpares(ctx, id, "")
}

// removeTask deletes the Job last, since only the Job shows that the blobs exist.
func (d *Driver) removeTask(ctx context.Context, id driver.ID) error {
	if err := d.StopTask(ctx, id); err != nil && !errors.Is(err, driver.ErrNotFound) {
		return err
	}
	err := driver.Await(ctx, d, id, func() (bool, error) {
		state, err := d.Task(ctx, id)
		return state.Outcome != nil, err
	})
	// An outcome whose blob is gone was half removed before.
	if err != nil && !errors.Is(err, driver.ErrNotFound) && !errors.Is(err, blob.ErrNotFound) {
		return err
	}
	for _, name := range []string{eventBlob, resultBlob, outcomeBlob} {
		if err := d.Blobs.Delete(ctx, blobKey(id, name)); err != nil {
			return err
		}
	}
	return d.Cluster.RemoveJob(ctx, keyOf(id))
}
