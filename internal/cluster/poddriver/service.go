package poddriver

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "sless/api/v1"
	"sless/internal/backend/driver"
	"sless/internal/backend/wire"
	"sless/internal/cluster/kube"
	"sless/internal/cluster/link"
	"sless/internal/cluster/podapi"
)

// The purposes of workload tokens and keys.
const (
	purposeWorkload = "workload"
	purposeLink     = "link"
)

func (d *Driver) linkKey(id driver.ID) []byte {
	subject, _ := json.Marshal(id) // plain data always encodes
	return d.Callbacks.Derive(purposeLink, subject)
}

func limitsOf(w driver.Workload) podapi.Limits {
	return podapi.Limits{Env: w.Env, MemoryMB: w.MemoryMB, Timeout: time.Duration(w.TimeoutSec) * time.Second}
}

// podOf describes the pod of a service or a task.
func (d *Driver) podOf(ctx context.Context, w driver.Workload, grace time.Duration) (kube.Pod, error) {
	meta := metaOf(w.ID)
	cpuLimit, err := d.Cluster.CPULimit(ctx, meta.Namespace)
	return kube.Pod{
		Name: meta.Name, Labels: meta.Labels, Image: w.Image, Secrets: w.Secrets, MemoryMB: w.MemoryMB, CPULimit: cpuLimit,
		CPU: w.CPU, Profile: w.Profile, Grace: grace, DNS: d.Cluster.PodDNS(ctx, w.ID.Owner.Namespace),
	}, err
}

// versionAnnotation has the Version of the operator that made a Deployment.
const versionAnnotation = kube.Prefix + "operator"

type applied struct {
	deployment *appsv1.Deployment
	service    *corev1.Service
	at         time.Time
}

// intact reports whether nothing but its scale has changed since the service was applied.
func (w *workload) intact() bool {
	if w.applied == nil || w.deployment == nil || w.service == nil || w.deployment.UID != w.applied.deployment.UID {
		return false
	}
	// Secrets are not watched, but a pod whose Secret is missing cannot start.
	for _, p := range w.pods {
		if p.Status.Phase == corev1.PodPending && min(time.Since(p.CreationTimestamp.Time), time.Since(w.applied.at)) > 5*time.Second {
			return false
		}
	}
	if kube.DeploymentBlocker(w.deployment).Text != "" && time.Since(w.applied.at) > 5*time.Second { // a new quota may need another template
		return false
	}
	spec := w.deployment.Spec
	spec.Replicas = w.applied.deployment.Spec.Replicas
	return equality.Semantic.DeepEqual(spec, w.applied.deployment.Spec) && equality.Semantic.DeepEqual(w.service.Spec, w.applied.service.Spec)
}

// ApplyService implements driver.Driver. It also undoes what has been changed by hand.
func (d *Driver) ApplyService(ctx context.Context, w driver.Workload) error {
	if view(d, w.ID, (*workload).intact) {
		return nil
	}
	if err := d.Namespaces.Ensure(ctx, w.ID.Owner.Namespace); err != nil {
		return err
	}
	deployment, err := d.applyDeployment(ctx, w)
	if err != nil {
		return kube.Refusal(err)
	}
	spec := d.Callbacks.NewSpec(purposeWorkload, w.ID)
	spec.Service = &podapi.Service{Limits: limitsOf(w), Concurrency: w.Concurrency, LoadLimit: w.LoadLimit(), Key: d.linkKey(w.ID)}
	spec.Secrets, spec.Identity, spec.Service.LogPrefix = w.Secrets, d.Callbacks.Identity(w), w.LogPrefix
	spec.NetworkToken = d.Callbacks.NetworkToken(w.ID.Owner.Namespace)
	if err := d.Cluster.PutSpec(ctx, deployment, spec); err != nil {
		return kube.Refusal(err)
	}
	service, err := d.applyAddress(ctx, w.ID, deployment)
	if err != nil {
		return kube.Refusal(err)
	}
	if err := d.applyBudget(ctx, w.ID, deployment); err != nil {
		return kube.Refusal(err)
	}
	d.catchUp(ctx, w.ID, func(known *workload) bool {
		known.applied = &applied{deployment, service, time.Now()}
		return known.intact()
	})
	return nil
}

func (d *Driver) applyDeployment(ctx context.Context, w driver.Workload) (deployment *appsv1.Deployment, _ error) {
	meta := metaOf(w.ID)
	pod, err := d.podOf(ctx, w, limitsOf(w).Timeout+podapi.ServiceGrace)
	if err != nil {
		return nil, err
	}
	template := pod.Template()
	template.Spec.Containers[0].StartupProbe = loadProbe()
	kube.LeaveLostNodes(&template.Spec)
	kube.Spread(&template.Spec, meta.Labels)
	// Kubernetes's own controller writes a Deployment's status all the time.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		deployment = &appsv1.Deployment{ObjectMeta: metaOf(w.ID), Spec: appsv1.DeploymentSpec{Replicas: new(int32(0))}}
		_, err := controllerutil.CreateOrUpdate(ctx, d.Cluster, deployment, func() error {
			kube.AddLabels(deployment, meta.Labels)
			// Another version's pods stay as they are. A new template would replace those of all functions at once, and might not suit their agent.
			if deployment.UID != "" && deployment.Annotations[versionAnnotation] != d.Version {
				kube.SetDNS(&deployment.Spec.Template.Spec, pod.DNS)
				return nil
			}
			metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, versionAnnotation, d.Version)
			if shape, fits := shapeOf(w, pod, forService); fits {
				metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, shapeAnnotation, asJSON(shape))
			}
			// kubectl rollout restart is intended, so it is not undone.
			const restartedAt = "kubectl.kubernetes.io/restartedAt"
			if restarted := deployment.Spec.Template.Annotations[restartedAt]; restarted != "" {
				metav1.SetMetaDataAnnotation(&template.ObjectMeta, restartedAt, restarted)
			}
			deployment.Spec = appsv1.DeploymentSpec{
				Replicas: deployment.Spec.Replicas, Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
				Template: *template.DeepCopy(), RevisionHistoryLimit: new(int32(0)),
			}
			return nil
		})
		return err
	})
	return deployment, err
}

// loadProbe keeps a pod from counting for the disruption budget, or for a rolling update, until its handler has loaded.
// It never ends the pod, since the agent limits and repeats loads itself.
func loadProbe() *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(podapi.LoadedPort)}},
		PeriodSeconds: 2, FailureThreshold: math.MaxInt32,
	}
}

// applyAddress makes the Service. It has no address of its own, since gateways choose among the pods themselves.
func (d *Driver) applyAddress(ctx context.Context, id driver.ID, deployment *appsv1.Deployment) (*corev1.Service, error) {
	service := &corev1.Service{ObjectMeta: metaOf(id)}
	_, err := controllerutil.CreateOrUpdate(ctx, d.Cluster, service, func() error {
		service.Spec.Type, service.Spec.ClusterIP, service.Spec.Selector = corev1.ServiceTypeClusterIP, corev1.ClusterIPNone, metaOf(id).Labels
		service.Spec.Ports = []corev1.ServicePort{{
			Name: "link", Protocol: corev1.ProtocolTCP, Port: link.Port, TargetPort: intstr.FromInt32(link.Port),
		}}
		return d.Cluster.Own(deployment, service)
	})
	return service, err
}

// applyBudget has a drain evict one of a service's pods at a time. It holds up no drain, even of the only pod.
func (d *Driver) applyBudget(ctx context.Context, id driver.ID, deployment *appsv1.Deployment) error {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metaOf(id)}
	_, err := controllerutil.CreateOrUpdate(ctx, d.Cluster, budget, func() error {
		budget.Spec = policyv1.PodDisruptionBudgetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: metaOf(id).Labels}, MaxUnavailable: new(intstr.FromInt32(1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		}
		return d.Cluster.Own(deployment, budget)
	})
	return err
}

// Service implements driver.Driver.
func (d *Driver) Service(_ context.Context, id driver.ID) (state driver.Service, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.workloads[id.Owner][id]
	if w == nil || w.deployment == nil {
		return state, driver.ErrNotFound
	}
	state.Desired = instancesOf(w.deployment)
	if w.want != nil {
		state.Desired = *w.want
	}
	blockers := []kube.Blocker{kube.DeploymentBlocker(w.deployment)}
	// The oldest come first and so get calls first, since Kubernetes removes the newest first.
	for _, p := range slices.SortedFunc(maps.Values(w.pods), func(a, b *pod) int {
		if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	}) {
		switch instance, failure := p.state(); {
		case p.DeletionTimestamp != nil, isSpare(p.Pod) && p.Name != spareOf(w.deployment):
		case instance != nil:
			state.Instances = append(state.Instances, instance)
		case isSpare(p.Pod): // if it fails, a pod of the Deployment is tried
		case failure != nil:
			state.Failure = failure
		default:
			blockers = append(blockers, p.blocker())
		}
	}
	state.Crowded = d.crowded[""] || d.crowded[id.Owner.Namespace]
	for _, blocker := range blockers {
		state.LacksImage = state.LacksImage || blocker.LacksImage()
		if blocker.Exceeds(d.PendingTimeout, time.Now()) {
			// A public URL shows the message, and the cluster's own text may name its nodes and registry.
			cause, _, _ := strings.Cut(blocker.Text, ":")
			state.Failure = &wire.Failure{Cause: wire.NoLoad, Message: cause, Trace: blocker.Text}
			if !blocker.Since.IsZero() {
				state.Failure.Cause = wire.NotStarted
			}
		} else if blocker.Text != "" {
			state.Waiting, state.WaitReason = blocker.Text, v1.ReasonWaitingForPod
		}
	}
	if state.Desired == 0 {
		state.Failure, state.Waiting, state.WaitReason = nil, "", ""
	}
	return state, nil
}
