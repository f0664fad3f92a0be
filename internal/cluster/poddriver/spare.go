package poddriver

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/backend/driver"
	"sless/internal/cluster/kube"
	"sless/internal/cluster/podapi"
)

// A spare is the one pod of a Job of its own. A workload takes it in three steps:
//
//  1. The workload's Deployment or Job names the pod, so a workload has one spare at most.
//  2. The pod is claimed: it loses kube.SpareLabel and gets the workload's labels, so a spare has one workload at most.
//  3. The pod is sent the workload's code, spec and secrets.
//
// If a step fails or is never taken, the workload starts a pod of its own. A claimed spare that its workload does not name is deleted.

const (
	// spareAnnotation is on the Deployment or the Job that has taken a spare, and begins with the pod's name.
	spareAnnotation = kube.Prefix + "spare"
	// spareOfLabel replaces workloadLabel on a claimed spare, so that the selectors of a Deployment and its budget do not match it.
	spareOfLabel = kube.Prefix + "spare-of"
	// shapeLabel is a hash of a spare's shape. purposeLabel is forService or forTask.
	shapeLabel   = kube.Prefix + "shape"
	purposeLabel = kube.Prefix + "spare-for"

	forService = "service"
	forTask    = "task"

	// purposeSpare is that of a spare's key.
	purposeSpare = "spare"
)

const (
	// spareTimeout is how long a spare may stay silent before its workload starts a pod of its own.
	spareTimeout = 5 * time.Second
	// fetchTimeout is how long a start waits for the registry before it goes on without a spare.
	fetchTimeout = 500 * time.Millisecond
	// minSpareGrace lets functions with different time limits share spares. An agent exits as soon as its calls have ended.
	minSpareGrace = 5*time.Minute + podapi.ServiceGrace
	// A spare reserves what its workload would, so large workloads get none.
	maxSpareMemoryMB = 1024
	maxSpareCPU      = 1
)

// Images takes workloads' images apart for spares.
type Images interface {
	// SpareBase returns a key that is the same for all images that one spare can run, or "" if none can run this one.
	SpareBase(ctx context.Context, image string) (string, error)
	// SpareImage returns the image of such a spare.
	SpareImage(ctx context.Context, namespace, image string) (string, error)
	// CodeLayers returns what that lacks of the workload's image.
	CodeLayers(ctx context.Context, image string) ([][]byte, error)
}

// shape holds what is fixed at a pod's start, apart from its namespace and its image.
type shape struct {
	Purpose  string               `json:"purpose"`
	MemoryMB int                  `json:"memoryMB"`
	CPU      float64              `json:"cpu,omitempty"`
	CPULimit float64              `json:"cpuLimit,omitempty"`
	Grace    time.Duration        `json:"grace"`
	DNS      *corev1.PodDNSConfig `json:"dns,omitempty"`
}

// shapeOf returns the shape of a spare that can stand in for a workload's pod, if any can.
func shapeOf(w driver.Workload, pod kube.Pod, purpose string) (_ shape, fits bool) {
	s := shape{Purpose: purpose, MemoryMB: pod.MemoryMB, CPU: pod.CPU, CPULimit: pod.CPULimit, Grace: pod.Grace, DNS: pod.DNS}
	if purpose == forService {
		s.Grace = max(s.Grace, minSpareGrace)
	}
	return s, w.Profile == nil && len(w.Secrets.Files) == 0 && w.MemoryMB <= maxSpareMemoryMB && w.CPU <= maxSpareCPU
}

// demand says that a workload could use a spare, and when it last could.
type demand struct {
	namespace, image string
	shape            shape
	at               time.Time
}

// kind is the same for all demands that one spare can meet. base is what Images.SpareBase returns.
func (w demand) kind(base string) string { return hashOf([]any{w.namespace, w.shape, base}) }

// hashOf returns a value for a label.
func hashOf(value any) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(asJSON(value)))) }

// isSpare reports whether a pod began as a spare.
func isSpare(p *corev1.Pod) bool { return p.Labels[purposeLabel] != "" }

// spareOf returns the name of the pod that a Deployment or a Job has taken, or "".
func spareOf(workload client.Object) string {
	name, _, _ := strings.Cut(workload.GetAnnotations()[spareAnnotation], " ")
	return name
}

// isOnOffer reports whether a spare can be claimed.
func isOnOffer(p *corev1.Pod) bool {
	return p.Labels[kube.SpareLabel] != "" && p.DeletionTimestamp == nil && kube.HasCondition(p, corev1.PodReady, corev1.ConditionTrue)
}

// offer is a spare that fits a workload, and the workload's code.
type offer struct {
	pod    *corev1.Pod
	layers [][]byte
}

// findSpare returns nil if no spare is on offer for a demand, or the code cannot be had in time.
func (d *Driver) findSpare(ctx context.Context, wanted demand) *offer {
	var pods corev1.PodList
	within, alike := client.InNamespace(kube.WorkloadNamespace(wanted.namespace)), client.MatchingLabels{shapeLabel: hashOf(wanted.shape)}
	if d.Spares == 0 || d.Cluster.Cache.List(ctx, &pods, within, alike) != nil {
		return nil
	}
	candidates := slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return !isOnOffer(&p) })
	if len(candidates) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	base, err := d.Images.SpareBase(ctx, wanted.image)
	i := slices.IndexFunc(candidates, func(p corev1.Pod) bool { return p.Labels[kube.SpareLabel] == wanted.kind(base) })
	if err != nil || i < 0 {
		return nil
	}
	layers, err := d.Images.CodeLayers(ctx, wanted.image)
	if err != nil {
		return nil
	}
	return &offer{&candidates[i], layers}
}

// assign claims a spare that a workload names, and sends it the work. own is the spec of the workload's own pods.
// If it returns false, the spare may still have begun.
func (d *Driver) assign(ctx context.Context, id driver.ID, spare *offer, own corev1.PodSpec) bool {
	ctx, cancel := context.WithTimeout(ctx, spareTimeout)
	defer cancel()
	labels := metaOf(id).Labels
	labels[spareOfLabel] = id.Name
	delete(labels, workloadLabel)
	var annotations map[string]string
	if !takesCalls(spare.pod) {
		annotations = kube.Undisturbed()
	}
	err := d.claimSpare(ctx, spare.pod, labels, annotations)
	if err == nil {
		err = d.sendWork(ctx, id, spare, own)
	}
	if err != nil && d.life.Err() == nil {
		slog.Info("a spare could not be used, so a new pod is started", "object", id.Owner.String(), "pod", spare.pod.Name, "error", err)
	}
	return err == nil
}

// claimSpare takes a spare off offer, and adds labels and annotations. Of all who try, one succeeds.
func (d *Driver) claimSpare(ctx context.Context, p *corev1.Pod, labels, annotations map[string]string) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value"`
	}
	path := func(field, name string) string {
		return "/metadata/" + field + "/" + strings.ReplaceAll(name, "/", "~1")
	}
	// A lock on the pod's version would also fail for each change of its status.
	patch := []operation{
		{"test", path("labels", kube.SpareLabel), p.Labels[kube.SpareLabel]}, {Op: "remove", Path: path("labels", kube.SpareLabel)},
	}
	for name, value := range labels {
		patch = append(patch, operation{"add", path("labels", name), value})
	}
	for name, value := range annotations {
		patch = append(patch, operation{"add", path("annotations", name), value})
	}
	return d.Cluster.Patch(ctx, p.DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(asJSON(patch))))
}

func (d *Driver) sendWork(ctx context.Context, id driver.ID, spare *offer, own corev1.PodSpec) error {
	spec, secrets, err := d.Cluster.StoredSpec(ctx, keyOf(id), own)
	if err != nil {
		return err
	}
	conn, err := d.connect(ctx, spare.pod, podapi.SparePort, d.spareKey(jobOfSpare(spare.pod)))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return podapi.Request(conn, podapi.Assignment{Spec: spec, Secrets: secrets, Layers: spare.layers})
}

func jobOfSpare(p *corev1.Pod) client.ObjectKey {
	return client.ObjectKey{Namespace: p.Namespace, Name: p.Labels[batchv1.JobNameLabel]}
}

func (d *Driver) spareKey(job client.ObjectKey) []byte {
	return d.Callbacks.Derive(purposeSpare, []byte(job.String()))
}

// releaseSpares stops a workload's spare, which finishes its calls or reports its task as stopped. If name is set, it stops only that pod.
func (d *Driver) releaseSpares(ctx context.Context, id driver.ID, name string) error {
	jobs := view(d, id, func(w *workload) (jobs []client.ObjectKey) {
		for _, p := range w.pods {
			if isSpare(p.Pod) && p.DeletionTimestamp == nil && (name == "" || p.Name == name) {
				jobs = append(jobs, jobOfSpare(p.Pod))
			}
		}
		return jobs
	})
	for _, job := range jobs {
		if err := d.removeSpare(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// removeSpare deletes a spare's Job, and with it the pod and the Secret.
func (d *Driver) removeSpare(ctx context.Context, job client.ObjectKey) error {
	return d.Cluster.Remove(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name}})
}
