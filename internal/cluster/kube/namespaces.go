package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"sless/internal/lib/notify"
)

// Namespaces creates and provisions the workload namespaces, in which code runs, and deletes each after the namespace of its objects.
type Namespaces struct {
	Cluster *Cluster
	// Builds is the namespace of builds. It comes with the installation, and gets only the pull credential from here.
	Builds string
	// Role is the ClusterRole that ServiceAccount, the operator's, is given in each workload namespace.
	// It is empty for an operator that needs none.
	Role, ServiceAccount string
	// InUse reports whether a namespace has objects that may need its workload namespace.
	InUse func(ctx context.Context, namespace string) (bool, error)
	// Confine, if set, limits where a namespace's pods may connect.
	Confine func(ctx context.Context, namespace string) error

	// states maps a workload namespace's name to its *namespaceState.
	states sync.Map
}

type namespaceState struct {
	// mu is held while the namespace is created or deleted.
	mu sync.Mutex
	// uid is that of the namespace that this process has provisioned.
	uid types.UID
}

func (s *Namespaces) lock(name string) *namespaceState {
	value, _ := s.states.LoadOrStore(name, &namespaceState{})
	locked := value.(*namespaceState)
	locked.mu.Lock()
	return locked
}

// Ensure returns once a namespace's workload namespace can take workloads.
// If that is being deleted, Ensure waits and then creates it again.
func (s *Namespaces) Ensure(ctx context.Context, namespace string) error {
	name := WorkloadNamespace(namespace)
	state := s.lock(name)
	defer state.mu.Unlock()
	var cached corev1.Namespace
	if s.Cluster.Cache.Get(ctx, client.ObjectKey{Name: name}, &cached) == nil && cached.UID == state.uid && cached.DeletionTimestamp == nil {
		return nil
	}
	var last error
	// A new binding takes a moment to take effect.
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 90*time.Second, true, func(ctx context.Context) (bool, error) {
		state.uid, last = s.provision(ctx, name)
		return !errors.Is(last, errTerminating) && !errors.Is(last, errUnbound), nil
	})
	if last != nil {
		return fmt.Errorf("prepare the namespace %s: %w", name, last)
	}
	return err
}

var (
	errTerminating = errors.New("it is still being deleted")
	errUnbound     = errors.New("the operator's role has not taken effect in it")
)

// provision writes only what is missing or has been changed.
func (s *Namespaces) provision(ctx context.Context, name string) (types.UID, error) {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := controllerutil.CreateOrPatch(ctx, s.Cluster, ns, func() error {
		if ns.DeletionTimestamp != nil {
			return errTerminating
		}
		AddLabels(ns, Labels("pod-security.kubernetes.io/enforce", "restricted"))
		return nil
	})
	if err == nil {
		err = s.bind(ctx, name)
	}
	if err != nil {
		return "", err
	}
	err = errors.Join(s.isolate(ctx, name), s.copyCredential(ctx, name))
	if apierrors.IsForbidden(err) {
		return "", errors.Join(errUnbound, err)
	} else if err != nil {
		return "", err
	}
	return ns.UID, nil
}

// AddLabels sets labels on an object, and keeps those that others have set.
func AddLabels(obj metav1.Object, labels map[string]string) {
	all := map[string]string{}
	maps.Copy(all, obj.GetLabels())
	maps.Copy(all, labels)
	obj.SetLabels(all)
}

// bind gives the operator its rights in one workload namespace, so that it needs none on the Secrets of the whole cluster.
func (s *Namespaces) bind(ctx context.Context, name string) error {
	if s.Role == "" {
		return nil
	}
	binding := &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: s.Role, Labels: Labels()},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: s.Role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.Cluster.Namespace, Name: s.ServiceAccount}},
	}
	if err := s.Cluster.Get(ctx, client.ObjectKeyFromObject(binding), &rbacv1.RoleBinding{}); !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreAlreadyExists(s.Cluster.Create(ctx, binding))
}

// isolate lets only the operator and the namespace's own pods connect to its pods, and confines those.
func (s *Namespaces) isolate(ctx context.Context, name string) error {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "sless"}}
	_, err := controllerutil.CreateOrUpdate(ctx, s.Cluster, policy, func() error {
		AddLabels(policy, Labels())
		policy.Spec = networkingv1.NetworkPolicySpec{
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{
				{PodSelector: &metav1.LabelSelector{}},
				{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Cluster.Namespace}}},
			}}},
		}
		return nil
	})
	if err != nil || s.Confine == nil {
		return err
	}
	namespace, _ := NamespaceOf(name)
	return s.Confine(ctx, namespace)
}

func (s *Namespaces) copyCredential(ctx context.Context, name string) error {
	copied := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: PullSecret}}
	config, err := s.Cluster.dockerConfig(ctx, PullSecret)
	if err != nil {
		return err
	}
	if config == nil { // an empty one keeps the kubelet from warning of a missing one
		config = []byte(`{"auths":{}}`)
	}
	_, err = controllerutil.CreateOrUpdate(ctx, s.Cluster, copied, func() error {
		AddLabels(copied, Labels())
		copied.Type, copied.Data = corev1.SecretTypeDockerConfigJson, map[string][]byte{corev1.DockerConfigJsonKey: config}
		return nil
	})
	return err
}

// Maintain repairs and deletes workload namespaces until ctx ends. Only the leader runs it.
func (s *Namespaces) Maintain(ctx context.Context) error {
	rotated := notify.NewSignal()
	stop, err := s.Cluster.OnChange(ctx, &corev1.Secret{}, func(secret client.Object, _ bool) {
		if secret.GetName() == PullSecret {
			rotated.Raise()
		}
	})
	if err != nil {
		return err
	}
	defer stop()
	// A watch of the objects in these namespaces would need cluster-wide rights, so they are read periodically.
	const tick, reprovision = 5 * time.Second, 2 * time.Minute
	for provisionedAt := (time.Time{}); ctx.Err() == nil; {
		thorough := time.Since(provisionedAt) >= reprovision
		if err := s.maintainAll(ctx, thorough); err != nil && ctx.Err() == nil {
			slog.Error("the workload namespaces could not be maintained; this will be retried", "error", err)
		} else if thorough {
			provisionedAt = time.Now()
		}
		select {
		case <-ctx.Done():
		case <-rotated:
			provisionedAt = time.Time{}
		case <-time.After(tick):
		}
	}
	return nil
}

func (s *Namespaces) maintainAll(ctx context.Context, thorough bool) error {
	var all corev1.NamespaceList
	err := s.Cluster.Cache.List(ctx, &all)
	for _, ns := range all.Items {
		if namespace, ok := NamespaceOf(ns.Name); ok && ns.DeletionTimestamp == nil {
			err = errors.Join(err, s.maintainOne(ctx, namespace, &ns, thorough))
		}
	}
	if thorough {
		err = errors.Join(err, s.PrepareBuilds(ctx))
	}
	return err
}

// PrepareBuilds gives the namespace of builds the pull credential.
func (s *Namespaces) PrepareBuilds(ctx context.Context) error { return s.copyCredential(ctx, s.Builds) }

func (s *Namespaces) maintainOne(ctx context.Context, namespace string, ns *corev1.Namespace, thorough bool) error {
	state := s.lock(ns.Name)
	defer state.mu.Unlock()
	used, err := s.used(ctx, namespace)
	if err == nil && !used {
		state.uid = ""
		return client.IgnoreNotFound(s.Cluster.Delete(ctx, ns, client.Preconditions{UID: &ns.UID}))
	}
	if err == nil && thorough {
		state.uid, err = s.provision(ctx, ns.Name)
	}
	return err
}

func (s *Namespaces) used(ctx context.Context, namespace string) (bool, error) {
	var deployments appsv1.DeploymentList
	var jobs batchv1.JobList
	var pods corev1.PodList
	notSpares, err := labels.Parse("!" + SpareLabel)
	if err != nil {
		return false, err
	}
	within, selector := client.InNamespace(WorkloadNamespace(namespace)), client.MatchingLabelsSelector{Selector: notSpares}
	for _, list := range []client.ObjectList{&deployments, &jobs, &pods} {
		if err := s.Cluster.Cache.List(ctx, list, within, selector, client.Limit(1)); err != nil {
			return false, err
		}
	}
	if len(deployments.Items)+len(jobs.Items)+len(pods.Items) > 0 {
		return true, nil
	}
	// An admin may have put a quota, a policy or an account there, which must be there for the next workload too.
	var ofObjects corev1.Namespace
	if err := s.Cluster.Get(ctx, client.ObjectKey{Name: namespace}, &ofObjects); !apierrors.IsNotFound(err) {
		return true, err
	}
	return s.InUse(ctx, namespace)
}
