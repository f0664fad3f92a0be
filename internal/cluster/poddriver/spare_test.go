package poddriver

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	v1 "sless/api/v1"
	"sless/internal/backend/driver"
	"sless/internal/cluster/kube"
	"sless/internal/cluster/podapi"
)

// currentCache never lags behind the API server.
type currentCache struct {
	cache.Informers
	client.Reader
}

// namedImages gives each image its own name as its base.
type namedImages struct{}

func (namedImages) SpareBase(_ context.Context, image string) (string, error)     { return image, nil }
func (namedImages) SpareImage(_ context.Context, _, image string) (string, error) { return image, nil }
func (namedImages) CodeLayers(context.Context, string) ([][]byte, error)          { return nil, nil }

// world is a pool over a fake API server, in which no pod can be reached.
type world struct {
	*pool
	t   *testing.T
	now time.Time
}

const space = "sless-fn-shop"

func newWorld(t *testing.T, spares int) *world {
	w := &world{t: t, now: time.Now()}
	stamp := func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.CreateOption) error {
		obj.SetUID(types.UID(obj.GetName()))
		obj.SetCreationTimestamp(metav1.NewTime(w.now))
		return c.Create(ctx, obj, options...)
	}
	api := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{Create: stamp}).Build()
	w.pool = newPool(&Driver{life: t.Context(), Config: Config{
		Cluster: &kube.Cluster{Client: api, Cache: currentCache{Reader: api}}, Spares: spares, Images: namedImages{},
		Callbacks: &kube.Callbacks{URL: "https://operator:1", Key: []byte("key")},
		Dial:      func(context.Context, *corev1.Pod, int) (net.Conn, error) { return nil, errors.New("no route") },
	}})
	w.must(api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: space}}))
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) demandFor(image string) demand {
	w.now = w.now.Add(time.Millisecond)
	return demand{"shop", image, shape{Purpose: forTask, MemoryMB: 128}, w.now}
}

// settle makes a pass, gives each new spare a pod that is Ready, and returns the pods of all spares.
func (w *world) settle() (pods []corev1.Pod) {
	w.t.Helper()
	ctx := w.t.Context()
	w.must(w.pass(ctx, w.now))
	var jobs batchv1.JobList
	w.must(w.Cluster.List(ctx, &jobs, client.HasLabels{kube.SpareLabel}))
	for _, job := range jobs.Items {
		p := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
		p.Namespace, p.Name = space, job.Name+"-pod"
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		kube.AddLabels(p, map[string]string{batchv1.JobNameLabel: job.Name, batchv1.ControllerUidLabel: string(job.UID)})
		w.must(client.IgnoreAlreadyExists(w.Cluster.Create(ctx, p.DeepCopy())))
		w.must(w.Cluster.Get(ctx, client.ObjectKeyFromObject(p), p))
		pods = append(pods, *p)
	}
	return pods
}

func (w *world) wantSpares(when string, images ...string) {
	w.t.Helper()
	var got []string
	for _, p := range w.settle() {
		got = append(got, p.Spec.Containers[0].Image)
	}
	slices.Sort(got)
	if !slices.Equal(got, images) {
		w.t.Errorf("%s, the spares are %q, want %q", when, got, images)
	}
}

var task = driver.ID{Owner: v1.Key{Kind: v1.KindJob, Namespace: "shop", Name: "migrate"}, UID: "uid", Name: "run-1"}

func jobOfTask() *batchv1.Job {
	return kube.Pod{Name: metaOf(task).Name, Labels: metaOf(task).Labels}.Job(space)
}

func TestOnlyOrdinaryWorkloadsFitASpare(t *testing.T) {
	for name, c := range map[string]struct {
		workload driver.Workload
		fits     bool
	}{
		"secret variables": {driver.Workload{Secrets: driver.Secrets{Env: map[string]string{"A": "b"}}}, true},
		"secret files":     {driver.Workload{Secrets: driver.Secrets{Files: map[string][]byte{"/a": nil}}}, false},
		"a profile":        {driver.Workload{Profile: &v1.ProfileSpec{}}, false},
		"much memory":      {driver.Workload{MemoryMB: maxSpareMemoryMB + 1}, false},
		"many cores":       {driver.Workload{CPU: maxSpareCPU + 1}, false},
	} {
		if _, fits := shapeOf(c.workload, kube.Pod{}, forService); fits != c.fits {
			t.Errorf("a workload with %s fits: %t", name, fits)
		}
	}
}

func TestThePoolHasOneSpareForEachOfTheLatestKinds(t *testing.T) {
	w := newWorld(t, 2)
	w.wantSpares("before any task")
	for _, image := range []string{"a", "b", "b"} {
		w.noteTask(w.demandFor(image))
	}
	w.wantSpares("after two kinds", "a", "b")
	w.noteTask(w.demandFor("c"))
	w.wantSpares("after a third", "b", "c")
	w.now = w.now.Add(taskDemandAge + time.Second)
	w.wantSpares("long after the last task")
}

func TestSparesGiveWay(t *testing.T) {
	for name, change := range map[string]func(*world, *corev1.Pod){
		"a pod lacks room": func(w *world, _ *corev1.Pod) { w.crowded = map[string]bool{"": true} },
		"spares are off":   func(w *world, _ *corev1.Pod) { w.Spares = 0 },
		"there is a quota": func(w *world, _ *corev1.Pod) {
			w.must(w.Cluster.Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: space, Name: "q"}}))
			w.now = w.now.Add(2 * quotaAge)
		},
		"the DNS settings have changed": func(w *world, _ *corev1.Pod) {
			w.must(w.Cluster.Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{
				Namespace: space, Name: kube.ResolverService, Annotations: map[string]string{kube.PodDNSAnnotation: `{"nameservers": ["10.96.0.9"]}`},
			}}))
		},
		"the spare has failed": func(w *world, spare *corev1.Pod) {
			spare.Status.Phase = corev1.PodFailed
			w.must(w.Cluster.Status().Update(t.Context(), spare))
		},
	} {
		w := newWorld(t, 1)
		w.noteTask(w.demandFor("a"))
		change(w, &w.settle()[0])
		w.wantSpares("when " + name)
		w.crowded = nil
		w.wantSpares("soon after " + name)
	}
}

func TestAnEvictedSpareIsReplaced(t *testing.T) {
	w := newWorld(t, 1)
	w.noteTask(w.demandFor("a"))
	spare, job := w.settle()[0], &batchv1.Job{}
	w.must(errors.Join(w.Cluster.Delete(t.Context(), &spare), w.Cluster.Get(t.Context(), jobOfSpare(&spare), job)))
	job.Status.Succeeded = 1
	w.must(w.Cluster.Status().Update(t.Context(), job))
	if now := w.settle(); len(now) != 1 || now[0].Name == spare.Name {
		t.Errorf("there are %d spares, or the evicted one still counts", len(now))
	}
}

func TestOfAllWhoClaimASpareOneGetsIt(t *testing.T) {
	w := newWorld(t, 1)
	w.noteTask(w.demandFor("a"))
	spare := w.settle()[0]
	var winners atomic.Int32
	var claiming sync.WaitGroup
	for range 8 {
		claiming.Go(func() {
			if w.claimSpare(t.Context(), &spare, metaOf(task).Labels, nil) == nil {
				winners.Add(1)
			}
		})
	}
	claiming.Wait()
	if winners.Load() != 1 || w.findSpare(t.Context(), w.demandFor("a")) != nil {
		t.Errorf("%d have claimed it, or it is still on offer", winners.Load())
	}
}

func TestAClaimedSpareLastsAsLongAsItsWorkloadNeedsIt(t *testing.T) {
	w := newWorld(t, 1)
	w.noteTask(w.demandFor("a"))
	spare, job := w.settle()[0], jobOfTask()
	job.Annotations = map[string]string{spareAnnotation: spare.Name}
	w.must(w.Cluster.Create(t.Context(), job))
	w.must(w.claimSpare(t.Context(), &spare, metaOf(task).Labels, nil))
	w.wantSpares("while one runs a task", "a", "a")
	w.Spares = 0
	w.wantSpares("with spares off", "a")
	job.Annotations[outcomeAnnotation] = reported
	w.must(w.Cluster.Update(t.Context(), job))
	w.wantSpares("after the task")
}

func TestATaskWhoseSpareFailsStartsItsOwnPod(t *testing.T) {
	w := newWorld(t, 1)
	w.noteTask(w.demandFor("a"))
	spare, job := w.settle()[0], jobOfTask()
	w.must(w.startWithSpare(t.Context(), task, w.demandFor("a"), job, podapi.Spec{}))
	w.must(w.Cluster.Get(t.Context(), keyOf(task), job))
	if spareOf(job) != spare.Name || *job.Spec.Suspend {
		t.Errorf("the Job has the spare %q, and is suspended: %t", spareOf(job), *job.Spec.Suspend)
	}
}

func TestANewLeaderResumesOnlyAJobWhoseSpareHasNotBegun(t *testing.T) {
	for annotation, wantResumed := range map[string]bool{"other": true, claimAnnotation: false, stopAnnotation: false} {
		w := newWorld(t, 1)
		w.now = w.now.Add(-2 * spareTimeout)
		job := jobOfTask()
		job.Spec.Suspend, job.Annotations = new(true), map[string]string{spareAnnotation: "spare", annotation: `{"pod": "spare"}`}
		w.must(w.Cluster.Create(t.Context(), job))
		w.workloads = map[v1.Key]map[driver.ID]*workload{task.Owner: {task: {job: job.DeepCopy()}}}
		state, err := w.Task(t.Context(), task)
		w.must(errors.Join(err, w.Cluster.Get(t.Context(), keyOf(task), job)))
		if *job.Spec.Suspend == wantResumed || (state.Outcome == nil) != wantResumed {
			t.Errorf("with %s the Job is suspended: %t, and the outcome is %+v", annotation, *job.Spec.Suspend, state.Outcome)
		}
	}
}
