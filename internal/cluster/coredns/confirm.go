package coredns

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/backend/dns"
	"sless/internal/cluster/kube"
)

// confirmTimeout is how long one publication waits for a pod or a Service.
const confirmTimeout = 5 * time.Second

func isReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && kube.HasCondition(&pod, corev1.PodReady, corev1.ConditionTrue)
}

// confirm asks each ready pod whether it serves a version of the index, and records each server's state. Other pods need not be
// asked, since a pod loads the latest index before it becomes ready.
func (w *work) confirm(ctx context.Context, version string) (stale bool, _ error) {
	var pods corev1.PodList
	if err := w.Cluster.Cache.List(ctx, &pods, client.InNamespace(w.workloadNamespace), client.HasLabels{serverLabel}); err != nil {
		return false, err
	}
	lags := make([]string, len(pods.Items))
	var asking errgroup.Group
	asking.SetLimit(64)
	for i, pod := range pods.Items {
		if isReady(pod) {
			asking.Go(func() error {
				if err := w.awaitVersion(ctx, &pod, version); err != nil {
					lags[i] = fmt.Sprintf("the pod %s has not confirmed the latest zones: %v", pod.Name, err)
				}
				return nil
			})
		}
	}
	_ = asking.Wait() // no error is returned to it
	lag := slices.Max(append(lags, ""))
	for _, server := range w.Servers {
		own := slices.DeleteFunc(slices.Clone(pods.Items), func(pod corev1.Pod) bool { return pod.Labels[serverLabel] != server.Name })
		if service := w.services[server.Name]; service != nil {
			w.update(server.Name, func(state *dns.State) {
				state.Address, state.Waiting = addressOf(service, own, server.Former)
				if waiting := w.blocker(ctx, service, own, lag); waiting != "" {
					state.Waiting = waiting
				} else {
					state.Answering = true
				}
			})
		}
	}
	return lag != "", nil
}

// blocker says what keeps a server from answering, or returns "". A pod of any server counts if it lags, because all of them
// back the namespace's resolver.
func (w *work) blocker(ctx context.Context, service *corev1.Service, pods []corev1.Pod, lag string) string {
	if !slices.ContainsFunc(pods, isReady) {
		delete(w.routed, service.UID)
		for _, pod := range pods {
			if blocker := kube.PodBlocker(&pod); blocker.Text != "" {
				return blocker.Text
			}
		}
		return fmt.Sprintf("waiting for a pod of the DaemonSet %s/%s", w.workloadNamespace, service.Name)
	}
	if lag == "" && (!w.routes(ctx, service) || !w.routes(ctx, w.resolver)) {
		return fmt.Sprintf("waiting for the Service %s/%s to lead to its pods", w.workloadNamespace, service.Name)
	}
	return lag
}

func (w *work) awaitVersion(ctx context.Context, pod *corev1.Pod, version string) error {
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://loader/?version="+version, nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return w.Dial(ctx, pod, loaderPort) }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// routes waits for a Service to take connections, which it does a moment after its first pod is ready.
func (w *work) routes(ctx context.Context, service *corev1.Service) bool {
	if !w.Inside || w.routed[service.UID] {
		return true
	}
	if w.routed == nil {
		w.routed = map[types.UID]bool{}
	}
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, confirmTimeout, true,
		func(ctx context.Context) (bool, error) {
			conn, err := (&net.Dialer{Timeout: 250 * time.Millisecond}).DialContext(ctx, "tcp", endpoint(service.Spec.ClusterIP, dnsPort).String())
			return err == nil && conn.Close() == nil, nil
		})
	w.routed[service.UID] = err == nil
	return err == nil
}

// addressOf returns where clients reach a Service, or else what it waits for. A NodePort keeps its previous node for as long as
// that has a ready pod.
func addressOf(service *corev1.Service, pods []corev1.Pod, former netip.AddrPort) (address netip.AddrPort, waiting string) {
	switch service.Spec.Type {
	case corev1.ServiceTypeNodePort:
		for _, pod := range pods {
			if at := endpoint(pod.Status.HostIP, service.Spec.Ports[0].NodePort); isReady(pod) && (!address.IsValid() || at == former) {
				address = at
			}
		}
		return address, ""
	case corev1.ServiceTypeLoadBalancer:
		waiting = fmt.Sprintf("waiting for a load balancer to give the Service %s/%s an address", service.Namespace, service.Name)
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			waiting = "" // a load balancer with only a host name leaves the cluster IP as the address
			if address := endpoint(ingress.IP, dnsPort); address.IsValid() {
				return address, ""
			}
		}
	}
	return endpoint(service.Spec.ClusterIP, dnsPort), waiting
}
