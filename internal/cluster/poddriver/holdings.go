package poddriver

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "sless/api/v1"
	"sless/internal/backend/driver"
	"sless/internal/cluster/kube"
)

// Workloads implements driver.Driver.
func (d *Driver) Workloads() (ids []driver.ID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, owned := range d.workloads {
		for id, w := range owned {
			if w.deployment != nil || w.job != nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// Holding implements driver.Driver.
func (d *Driver) Holding(id driver.ID) driver.Holding {
	return view(d, id, func(w *workload) driver.Holding {
		switch {
		case w.deployment != nil:
			count := instancesOf(w.deployment)
			if w.want != nil { // it may not have been written yet
				count = max(count, *w.want)
			}
			return driver.Holding{MemoryMB: memoryOf(w.deployment.Spec.Template), Count: count, Stopping: max(w.livePods()-count, 0)}
		case w.job != nil && w.job.Annotations[outcomeAnnotation] == "":
			return driver.Holding{MemoryMB: memoryOf(w.job.Spec.Template), Count: 1}
		}
		return driver.Holding{}
	})
}

// livePods counts the pods whose container may be running. It needs the Driver's mutex.
func (w *workload) livePods() (count int) {
	now := time.Now()
	for _, p := range w.pods {
		if p.Status.Phase == corev1.PodRunning && !kube.Ended(p.Pod, now) {
			count++
		}
	}
	return count
}

// memoryOf uses the request, since the limit includes the agent's share too.
func memoryOf(pod corev1.PodTemplateSpec) int {
	return int(pod.Spec.Containers[0].Resources.Requests.Memory().Value() >> 20)
}

// IsRunning reports whether a workload has a pod, or is about to. The pods of a service that was removed may still be finishing their calls.
func (d *Driver) IsRunning(id driver.ID) bool {
	return d.Holding(id).Count > 0 || view(d, id, func(w *workload) bool { return id.Owner.Kind == v1.KindFunction && w.livePods() > 0 })
}
