package poddriver

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/cluster/kube"
	"sless/internal/cluster/podapi"
	"sless/internal/lib/timers"
)

const (
	// poolInterval is the time between passes. It also keeps a spare's start out of the way of the call that took the last.
	poolInterval = time.Second
	// poolBackoff is how long a kind gets no spare after one has failed, and no kind gets one after a pod has lacked room.
	poolBackoff = time.Minute
	// spareStart is how long a spare has to become Ready.
	spareStart = 5 * time.Minute
	// spareAge is when a spare is replaced, well before it would exit by itself.
	spareAge = podapi.SpareLifetime / 2
	// taskDemandAge is how long a spare is kept after a task.
	taskDemandAge = 10 * time.Minute
	// maxDemands is how many of the latest demands are looked at, since each may take a request to the registry.
	maxDemands = 64
	// quotaAge is how long the pool goes on with what it has read of a namespace's quotas.
	quotaAge = 10 * time.Second
)

// pool is the state of KeepSpares. Whatever matters to a new leader is in the cluster.
type pool struct {
	*Driver
	// paused says until when a kind gets no spare, or an image is not read. The key "" stands for all kinds.
	paused map[string]time.Time
	// quotas holds what was last read of each workload namespace.
	quotas map[string]quotaReading
}

type quotaReading struct {
	exists bool
	at     time.Time
}

func newPool(d *Driver) *pool {
	return &pool{Driver: d, paused: map[string]time.Time{}, quotas: map[string]quotaReading{}}
}

// KeepSpares keeps one spare for each of the kinds that were needed last, and deletes all others, until ctx ends. Only the leader runs it.
func (d *Driver) KeepSpares(ctx context.Context) {
	p := newPool(d)
	for timers.Sleep(ctx, poolInterval) {
		pass, cancel := context.WithTimeout(ctx, time.Minute)
		if err := p.pass(pass, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("the spares could not be kept; this will be retried", "error", err)
		}
		cancel()
	}
}

func (p *pool) pass(ctx context.Context, now time.Time) error {
	maps.DeleteFunc(p.paused, func(_ string, until time.Time) bool { return now.After(until) })
	maps.DeleteFunc(p.quotas, func(_ string, r quotaReading) bool { return now.Sub(r.at) > quotaAge })
	var jobs batchv1.JobList
	if err := p.Cluster.Cache.List(ctx, &jobs, client.HasLabels{kube.SpareLabel}); err != nil {
		return err
	}
	missing := p.wantedKinds(ctx, now)
	var failures error
	for _, job := range jobs.Items {
		pods, err := kube.JobPods(ctx, p.Cluster.Cache, &job)
		if err != nil {
			return err
		}
		kind := job.Labels[kube.SpareLabel]
		_, wanted := missing[kind]
		switch {
		case len(pods) > 0 && pods[0].Labels[kube.SpareLabel] == "":
			if held, err := isHeld(ctx, p.Cluster.Cache, &pods[0]); held || err != nil {
				continue
			}
		case wasEvicted(&job, pods): // it is replaced at once
		case hasFailed(&job, pods, now):
			p.paused[kind] = now.Add(poolBackoff)
			delete(missing, kind)
		case wanted && now.Sub(job.CreationTimestamp.Time) < spareAge:
			delete(missing, kind)
			continue
		}
		failures = errors.Join(failures, p.discard(ctx, &job))
	}
	for kind, wanted := range missing {
		if err := p.start(ctx, kind, wanted); err != nil {
			p.paused[kind] = now.Add(poolBackoff)
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// demands returns those of idle services and of recent tasks, the latest first, and whether any pod lacks room.
func (d *Driver) demands(now time.Time) (all []demand, crowded bool) {
	var deployments []*appsv1.Deployment
	d.mu.Lock()
	for _, owned := range d.workloads {
		for _, w := range owned {
			if w.deployment != nil {
				deployments = append(deployments, w.deployment)
			}
		}
	}
	all, crowded = slices.Clone(d.recentTasks), d.crowded[""]
	d.mu.Unlock()
	all = slices.DeleteFunc(all, func(task demand) bool { return now.Sub(task.at) > taskDemandAge })
	for _, deployment := range deployments {
		if wanted, ok := demandOf(deployment); ok {
			all = append(all, wanted)
		}
	}
	slices.SortFunc(all, func(a, b demand) int { return b.at.Compare(a.at) })
	return all[:min(len(all), max(maxDemands, d.Spares))], crowded
}

// wantedKinds returns the kinds that should have a spare, each with its latest demand.
func (p *pool) wantedKinds(ctx context.Context, now time.Time) map[string]demand {
	kinds := map[string]demand{}
	demands, crowded := p.demands(now)
	if crowded {
		p.paused[""] = now.Add(poolBackoff)
	}
	for _, wanted := range demands {
		if len(kinds) == p.Spares || p.isPaused("") {
			break
		}
		// No later task can take a spare with outdated DNS settings, and it would keep the pods of a deleted DNS server.
		if wanted.shape.Purpose == forTask && !equality.Semantic.DeepEqual(wanted.shape.DNS, p.Cluster.PodDNS(ctx, wanted.namespace)) {
			continue
		}
		base := p.baseOf(ctx, wanted.image, now)
		kind := wanted.kind(base)
		if _, known := kinds[kind]; !known && base != "" && !p.isPaused(kind) && p.admits(ctx, wanted.namespace, now) {
			kinds[kind] = wanted
		}
	}
	return kinds
}

func (p *pool) isPaused(key string) bool { return !p.paused[key].IsZero() }

// baseOf returns "" for an image that no spare can run, or that cannot be read.
func (p *pool) baseOf(ctx context.Context, image string, now time.Time) string {
	if p.isPaused(image) {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, spareTimeout)
	defer cancel()
	base, err := p.Images.SpareBase(ctx, image)
	if err != nil {
		p.paused[image] = now.Add(poolBackoff)
		return ""
	}
	return base
}

// admits reports whether a namespace may have spares. One with a ResourceQuota may not, since they would use it up.
func (p *pool) admits(ctx context.Context, namespace string, now time.Time) bool {
	name := kube.WorkloadNamespace(namespace)
	var ns corev1.Namespace
	if p.Cluster.Cache.Get(ctx, client.ObjectKey{Name: name}, &ns) != nil || ns.DeletionTimestamp != nil {
		return false
	}
	if _, known := p.quotas[name]; !known {
		exists, err := p.Cluster.HasQuota(ctx, name)
		p.quotas[name] = quotaReading{exists || err != nil, now}
	}
	return !p.quotas[name].exists
}

// wasEvicted reports whether somebody has deleted a spare's pod.
func wasEvicted(job *batchv1.Job, pods []corev1.Pod) bool {
	if len(pods) > 0 {
		return pods[0].DeletionTimestamp != nil
	}
	return job.Status.Succeeded+job.Status.Failed > 0
}

// hasFailed reports whether a spare that nobody has claimed will never be of use.
func hasFailed(job *batchv1.Job, pods []corev1.Pod, now time.Time) bool {
	if kube.JobFailure(job) != "" {
		return true
	}
	if len(pods) > 0 && (kube.Ended(&pods[0], now) || kube.PodBlocker(&pods[0]).Text != "") {
		return true
	}
	return (len(pods) == 0 || !isOnOffer(&pods[0])) && now.Sub(job.CreationTimestamp.Time) > spareStart
}

// isHeld reports whether the workload that has claimed a spare still needs it.
func isHeld(ctx context.Context, reader client.Reader, spare *corev1.Pod) (bool, error) {
	id, claimed := idOf(spare)
	if !claimed {
		return false, nil
	}
	var holder client.Object = &batchv1.Job{}
	if takesCalls(spare) {
		holder = &appsv1.Deployment{}
	}
	if err := reader.Get(ctx, keyOf(id), holder); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return spareOf(holder) == spare.Name && holder.GetAnnotations()[stopAnnotation]+holder.GetAnnotations()[outcomeAnnotation] == "", nil
}

// discard deletes a spare, unless the API server says that a workload has it. It first claims one that is on offer, so that no workload can.
func (p *pool) discard(ctx context.Context, job *batchv1.Job) error {
	pods, err := kube.JobPods(ctx, p.Cluster, job)
	if err != nil {
		return err
	}
	for _, spare := range pods {
		if spare.Labels[kube.SpareLabel] != "" {
			// An operator that may not patch pods cannot have given this one to a workload either.
			if err := p.claimSpare(ctx, &spare, nil, nil); apierrors.IsInvalid(err) { // a workload was quicker
				return nil
			} else if client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
				return err
			}
		} else if held, err := isHeld(ctx, p.Cluster, &spare); held || err != nil {
			return err
		}
	}
	return p.removeSpare(ctx, client.ObjectKeyFromObject(job))
}

// start makes a spare.
func (p *pool) start(ctx context.Context, kind string, wanted demand) error {
	image, err := p.Images.SpareImage(ctx, wanted.namespace, wanted.image)
	if err != nil {
		return err
	}
	s := wanted.shape
	job := kube.Pod{
		Name: "spare-" + strings.ToLower(rand.Text()[:16]), Image: image,
		Labels:   kube.Labels(kube.SpareLabel, kind, shapeLabel, hashOf(s), purposeLabel, s.Purpose),
		MemoryMB: s.MemoryMB, CPU: s.CPU, CPULimit: s.CPULimit, Grace: s.Grace, DNS: s.DNS,
	}.SpareJob(kube.WorkloadNamespace(wanted.namespace))
	if s.Purpose == forService {
		kube.LeaveLostNodes(&job.Spec.Template.Spec)
	}
	spec := p.Callbacks.NewSpec(purposeSpare, nil)
	spec.Token = "" // it calls no route before it has a workload
	spec.NetworkToken = p.Callbacks.NetworkToken(wanted.namespace)
	spec.Spare = &podapi.Spare{MemoryMB: s.MemoryMB, Key: p.spareKey(client.ObjectKeyFromObject(job))}
	// The Job comes first and owns the Secret from the start, so a crash leaves no Secret behind.
	if err := p.Cluster.Create(ctx, job); err != nil {
		return err
	}
	return p.Cluster.PutSpec(ctx, job, spec)
}
