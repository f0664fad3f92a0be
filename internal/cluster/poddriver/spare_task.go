package poddriver

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/backend/driver"
	"sless/internal/cluster/kube"
	"sless/internal/cluster/podapi"
)

// A task that takes a spare has its Job as any other does, but suspended. The spare claims the run in that Job as the
// Job's own pod would. So the Job can be resumed whenever the spare is in doubt, and only one of the two runs the task.

// resumedAnnotation is on a Job that has stopped waiting for its spare.
const resumedAnnotation = kube.Prefix + "resumed"

// startWithSpare starts a task's Job, in a spare if one is on offer.
func (d *Driver) startWithSpare(ctx context.Context, id driver.ID, wanted demand, job *batchv1.Job, spec podapi.Spec) error {
	d.noteTask(wanted)
	spare := d.findSpare(ctx, wanted)
	if spare == nil {
		return d.Cluster.StartJob(ctx, job, spec)
	}
	job.Spec.Suspend = new(true)
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, spareAnnotation, spare.pod.Name)
	if err := d.Cluster.StartJob(ctx, job, spec); err != nil || job.UID == "" { // without a UID, an earlier attempt has made it
		return err
	}
	if d.assign(ctx, id, spare, job.Spec.Template.Spec) {
		return nil
	}
	return d.startOwnPod(ctx, id)
}

// noteTask has a spare kept for the next task like this one.
func (d *Driver) noteTask(wanted demand) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.recentTasks = slices.DeleteFunc(d.recentTasks, func(old demand) bool {
		return old.image == wanted.image && hashOf(old.shape) == hashOf(wanted.shape)
	})
	d.recentTasks = append(d.recentTasks[max(len(d.recentTasks)+1-maxDemands, 0):], wanted)
}

// awaitsSpare reports whether a task has taken a spare, and nothing has happened to it since.
func awaitsSpare(job *batchv1.Job) bool {
	a := job.Annotations
	return spareOf(job) != "" && a[claimAnnotation]+a[stopAnnotation]+a[outcomeAnnotation]+a[resumedAnnotation] == ""
}

// startOwnPod resumes a Job whose spare has not claimed the run.
func (d *Driver) startOwnPod(ctx context.Context, id driver.ID) error {
	_, err := d.changeJob(ctx, id, func(job *batchv1.Job) error {
		if awaitsSpare(job) {
			setOnce(job, resumedAnnotation, "true")
			job.Spec.Suspend = new(false)
		}
		return nil
	})
	return err
}

// podsOfTask returns a Job's own pods and its spare, as the API server has them.
func (d *Driver) podsOfTask(ctx context.Context, job *batchv1.Job) ([]corev1.Pod, error) {
	pods, err := kube.JobPods(ctx, d.Cluster, job)
	if err != nil || spareOf(job) == "" {
		return pods, err
	}
	var spare corev1.Pod
	if err := d.Cluster.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: spareOf(job)}, &spare); err != nil {
		return pods, client.IgnoreNotFound(err)
	}
	return append(pods, spare), nil
}
