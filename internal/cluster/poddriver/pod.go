package poddriver

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"sless/internal/backend/driver"
	"sless/internal/backend/wire"
	"sless/internal/cluster/kube"
	"sless/internal/cluster/link"
)

// pod is guarded by the Driver's mutex.
type pod struct {
	*corev1.Pod
	// unlink is nil until the pod is dialled, and always for a task's pod.
	unlink context.CancelFunc
	// link is nil while there is no connection.
	link *link.Client
	// unreachable is why the running pod cannot be dialled.
	unreachable kube.Blocker
}

func (p *pod) state() (driver.Instance, *wire.Failure) {
	if p.link == nil {
		return nil, nil
	}
	return p.link.State()
}

func (p *pod) blocker() kube.Blocker {
	if blocker := kube.PodBlocker(p.Pod); blocker.Text != "" || p.Status.Phase != corev1.PodRunning {
		return blocker
	}
	return p.unreachable
}

// observePod needs d.mu.
func (d *Driver) observePod(id driver.ID, w *workload, obj *corev1.Pod, gone bool) {
	p := w.pods[obj.UID]
	if p == nil {
		p = &pod{}
		w.pods[obj.UID] = p
	}
	p.Pod = obj
	if gone {
		delete(w.pods, obj.UID)
	}
	if over := gone || kube.Ended(obj, time.Now()); over && p.unlink != nil {
		p.unlink()
	} else if !over && p.unlink == nil && obj.Status.PodIP != "" && takesCalls(obj) && d.life.Err() == nil {
		var ctx context.Context
		ctx, p.unlink = context.WithCancel(d.life)
		d.running.Go(func() { d.keepLink(ctx, id, p) })
	}
}

// takesCalls is false for the pod of a task.
func takesCalls(p *corev1.Pod) bool {
	return p.Labels[batchv1.ControllerUidLabel] == "" || p.Labels[purposeLabel] == forService
}

// keepLink stays connected to a pod's agent. The link, not a probe, says when the pod takes calls: it is seconds sooner.
func (d *Driver) keepLink(ctx context.Context, id driver.ID, p *pod) {
	for pause := time.Duration(0); ; pause = min(pause+pause/4+5*time.Millisecond, time.Second) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		current := d.update(p, func() {})
		if current.DeletionTimestamp != nil {
			return
		}
		conn, err := d.connect(ctx, current, link.Port, d.linkKey(id))
		if err != nil {
			d.noteUnreachable(id, p, err)
			continue
		}
		client := link.NewClient(conn)
		d.update(p, func() { p.link, p.unreachable = client, kube.Blocker{} })
		client.Run(ctx, func() { d.Send(id) }, func() *wire.Failure { return d.explain(ctx, id, p, current) })
		d.update(p, func() { p.link = nil })
		pause = 0
	}
}

// update changes a pod, and returns what the cache has of it.
func (d *Driver) update(p *pod, change func()) *corev1.Pod {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	return p.Pod
}

func (d *Driver) connect(ctx context.Context, target *corev1.Pod, port int, key []byte) (net.Conn, error) {
	settings, err := link.TLS(key)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	plain, err := d.Dial(ctx, target, port)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, settings)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, err
	}
	return conn, nil
}

// noteUnreachable ignores the first seconds, in which an agent may not be listening yet.
func (d *Driver) noteUnreachable(id driver.ID, p *pod, cause error) {
	const startUp = 10 * time.Second
	late := false
	d.update(p, func() {
		if p.unreachable.Since.IsZero() || p.Status.Phase != corev1.PodRunning {
			p.unreachable.Since = time.Now().Add(startUp)
		}
		late = time.Now().After(p.unreachable.Since)
		if late {
			p.unreachable.Text = fmt.Sprintf("the pod cannot be reached: %v. Check the network policies between it and the operator", cause)
		}
	})
	if late {
		d.Send(id)
	}
}

// explain gives the kubelet a moment to say why a link broke. before is the pod as it was when the link was made.
func (d *Driver) explain(ctx context.Context, id driver.ID, p *pod, before *corev1.Pod) *wire.Failure {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var now *corev1.Pod
	_ = driver.Await(ctx, d, id, func() (bool, error) {
		now = d.update(p, func() {})
		return now.DeletionTimestamp != nil || kube.Ending(now) != "" && (!running(now) || restarts(now) > restarts(before)), nil
	})
	return failureOfPod(now, "the instance's pod ended or could not be reached")
}

func running(p *corev1.Pod) bool {
	return len(p.Status.ContainerStatuses) > 0 && p.Status.ContainerStatuses[0].State.Running != nil
}

func restarts(p *corev1.Pod) (count int32) {
	for _, status := range p.Status.ContainerStatuses {
		count += status.RestartCount
	}
	return count
}

// failureOfPod is the failure of work whose agent could not report it.
func failureOfPod(p *corev1.Pod, message string) *wire.Failure {
	ending := kube.Ending(p)
	if strings.HasPrefix(ending, kube.OOMKilled) {
		return wire.OutOfMemory(int(p.Spec.Containers[0].Resources.Requests.Memory().Value() >> 20))
	}
	return &wire.Failure{Cause: wire.Crashed, Message: message, Trace: ending}
}
