// Package poddriver runs workloads as pods: a service as a Deployment, and a task as a
// Job. Every replica of the operator has a Driver. All of them call and scale
// services; only the leader's is asked to make and remove workloads.
// A service's first instance, or a task, may run in a spare: a pod that was started before it was needed.
package poddriver

import (
	"cmp"
	"context"
	"net"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/driver"
	"sless/internal/backend/store"
	"sless/internal/cluster/kube"
	"sless/internal/lib/notify"
)

// Config is what a Driver works with.
type Config struct {
	Cluster    *kube.Cluster
	Namespaces *kube.Namespaces
	Replicas   *kube.Replicas
	Callbacks  *kube.Callbacks
	// Jobs, if set, is where a task's job is looked up before a pod may claim the task.
	Jobs store.Store
	// Blobs holds tasks' events and results while the tasks exist.
	Blobs blob.Store
	Logs  kube.Logs
	// Dial connects to a port of a pod.
	Dial func(ctx context.Context, pod *corev1.Pod, port int) (net.Conn, error)
	// PendingTimeout is how long a pod may wait for a node, a quota or its registry before its start has failed.
	PendingTimeout time.Duration
	// Version tells this operator from those of other versions.
	Version string
	// Spares is for how many kinds of pod one is kept started ahead of its use. If it is above 0, Images must be set.
	Spares int
	Images Images
}

// Driver implements driver.Driver.
type Driver struct {
	notify.Hub[driver.ID]
	Config

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	unwatch []func()
	// scaling holds the services whose Deployment may not have the replicas that it should.
	scaling workqueue.TypedRateLimitingInterface[driver.ID]

	mu        sync.Mutex
	workloads map[v1.Key]map[driver.ID]*workload
	// crowded holds the namespaces whose quota has no room for a pod, and "" while the nodes have none.
	crowded map[string]bool
	// recentTasks holds the demands of the tasks that were started last, oldest first.
	recentTasks []demand
}

// workload holds the cached objects of one workload, and this replica's own state for it.
// It is guarded by the Driver's mutex.
type workload struct {
	deployment *appsv1.Deployment
	service    *corev1.Service
	job        *batchv1.Job
	pods       map[types.UID]*pod
	// want is what this replica last asked for, or nil if it has not yet.
	want *int
	// applied is the workload as the API server last returned it to ApplyService, with its defaults.
	applied *applied
	// spareHeard is when this replica last had a link to the service's spare, or first learned of it.
	spareHeard struct {
		name string
		at   time.Time
	}
}

// New returns a Driver that knows all workloads, and adds its routes to the callbacks. The cluster's cache must be running.
func New(ctx context.Context, config Config) (*Driver, error) {
	d := &Driver{
		Config: config, workloads: map[v1.Key]map[driver.ID]*workload{},
		scaling: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[driver.ID](5*time.Millisecond, 5*time.Second)),
	}
	d.life, d.end = context.WithCancel(context.WithoutCancel(ctx))
	for _, kind := range []client.Object{&appsv1.Deployment{}, &corev1.Service{}, &batchv1.Job{}, &corev1.Pod{}} {
		stop, err := d.Cluster.OnChange(ctx, kind, d.observe)
		if err != nil {
			d.Close()
			return nil, err
		}
		d.unwatch = append(d.unwatch, stop)
	}
	for range 4 {
		d.running.Go(d.scaleAll)
	}
	d.running.Go(d.watchClock)
	d.serveAgents()
	return d, nil
}

// Close ends the links to all pods. The pods go on.
func (d *Driver) Close() {
	for _, stop := range d.unwatch {
		stop()
	}
	d.mu.Lock()
	d.end()
	d.mu.Unlock()
	d.scaling.ShutDown()
	d.running.Wait()
}

// The labels that give an object's ID, together with its namespace.
const (
	kindLabel     = kube.Prefix + "kind"
	ownerLabel    = kube.Prefix + "name"
	uidLabel      = kube.Prefix + "uid"
	workloadLabel = kube.Prefix + "workload"
)

// metaOf names a workload's Deployment or Job, and its Secret and Service.
func metaOf(id driver.ID) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: kube.WorkloadNamespace(id.Owner.Namespace), Name: kube.Name("fn-"+id.Owner.Name, id),
		Labels: kube.Labels(kindLabel, string(id.Owner.Kind), ownerLabel, id.Owner.Name, uidLabel, string(id.UID), workloadLabel, id.Name),
	}
}

func keyOf(id driver.ID) client.ObjectKey {
	meta := metaOf(id)
	return client.ObjectKey{Namespace: meta.Namespace, Name: meta.Name}
}

func idOf(obj client.Object) (driver.ID, bool) {
	namespace, ok := kube.NamespaceOf(obj.GetNamespace())
	labels := obj.GetLabels()
	owner := v1.Key{Kind: v1.Kind(labels[kindLabel]), Namespace: namespace, Name: labels[ownerLabel]}
	id := driver.ID{Owner: owner, UID: types.UID(labels[uidLabel]), Name: cmp.Or(labels[workloadLabel], labels[spareOfLabel])}
	if _, isPod := obj.(*corev1.Pod); !isPod { // a copy under another name is not ours
		ok = ok && obj.GetName() == keyOf(id).Name
	}
	return id, ok && id.UID != "" && owner.Kind.New() != nil
}

// observe applies a change of the cache.
func (d *Driver) observe(obj client.Object, gone bool) {
	id, ok := idOf(obj)
	if !ok {
		return
	}
	defer d.Send(id)
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.workloads[id.Owner][id]
	if w == nil {
		w = &workload{pods: map[types.UID]*pod{}}
		if d.workloads[id.Owner] == nil {
			d.workloads[id.Owner] = map[driver.ID]*workload{}
		}
		d.workloads[id.Owner][id] = w
	}
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		w.deployment = present(obj, gone)
		d.scaling.Add(id)
	case *corev1.Service:
		w.service = present(obj, gone)
	case *batchv1.Job:
		w.job = present(obj, gone)
	case *corev1.Pod:
		d.observePod(id, w, obj, gone)
		if isSpare(obj) && w.deployment != nil { // it may have to be replaced
			d.scaling.Add(id)
		}
	}
	if w.deployment == nil && w.service == nil && w.job == nil && len(w.pods) == 0 {
		delete(d.workloads[id.Owner], id)
		if len(d.workloads[id.Owner]) == 0 {
			delete(d.workloads, id.Owner)
		}
	}
}

func present[T any](obj *T, gone bool) *T {
	if gone {
		return nil
	}
	return obj
}

// view calls read with a workload, which is empty if nothing is known of it.
func view[T any](d *Driver, id driver.ID, read func(*workload) T) T {
	d.mu.Lock()
	defer d.mu.Unlock()
	if w := d.workloads[id.Owner][id]; w != nil {
		return read(w)
	}
	return read(&workload{})
}

// catchUp waits for the cache to show a write, so that the next read sees it. It gives up after a while,
// since another write may have undone this one.
func (d *Driver) catchUp(ctx context.Context, id driver.ID, shown func(*workload) bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = driver.Await(ctx, d, id, func() (bool, error) { return view(d, id, shown), nil })
}

// watchClock reports the workloads whose state may change with time alone.
func (d *Driver) watchClock() {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-d.life.Done():
			return
		case <-tick:
		}
		var waiting []driver.ID
		d.mu.Lock()
		d.crowded = map[string]bool{}
		for _, owned := range d.workloads {
			for id, w := range owned {
				d.noteCrowding(id, w)
				if w.unsettled() {
					waiting = append(waiting, id)
				}
				if w.deployment != nil && instancesOf(w.deployment) > 0 { // a replica that asked for them may be gone
					d.scaling.Add(id)
				}
			}
		}
		d.mu.Unlock()
		for _, id := range waiting {
			d.Send(id)
		}
	}
}

// noteCrowding needs d.mu.
func (d *Driver) noteCrowding(id driver.ID, w *workload) {
	for _, p := range w.pods {
		if p.Status.Phase == corev1.PodPending && kube.PodBlocker(p.Pod).LacksRoom() {
			d.crowded[""] = true
		}
	}
	if w.deployment != nil && kube.DeploymentBlocker(w.deployment).LacksRoom() {
		d.crowded[id.Owner.Namespace] = true
	}
}

func (w *workload) unsettled() bool {
	for _, p := range w.pods {
		if p.Status.Phase == corev1.PodPending || p.DeletionTimestamp != nil && w.job != nil {
			return true
		}
	}
	return w.job != nil && (len(w.pods) == 0 || awaitsSpare(w.job)) || w.deployment != nil && kube.DeploymentBlocker(w.deployment).Text != ""
}

// List implements driver.Driver.
func (d *Driver) List(_ context.Context, owner v1.Key) (ids []driver.ID, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, w := range d.workloads[owner] {
		if w.deployment != nil || w.job != nil {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Remove implements driver.Driver.
func (d *Driver) Remove(ctx context.Context, id driver.ID) (err error) {
	if view(d, id, func(w *workload) bool { return w.job != nil }) {
		err = d.removeTask(ctx, id)
	} else if view(d, id, func(w *workload) bool { return w.deployment != nil }) {
		err = d.Cluster.Remove(ctx, &appsv1.Deployment{ObjectMeta: metaOf(id)})
	}
	if err == nil {
		err = d.releaseSpares(ctx, id, "")
	}
	if err == nil {
		d.catchUp(ctx, id, func(w *workload) bool { return w.deployment == nil && w.job == nil })
	}
	return err
}

// Capabilities implements driver.Driver. A Job that somebody deletes leaves no trace, so tasks do not count as recorded.
func (*Driver) Capabilities() driver.Capabilities {
	return driver.Capabilities{KeepsServices: true, SecretFiles: true, Placement: true}
}
