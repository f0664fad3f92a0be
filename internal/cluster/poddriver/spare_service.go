package poddriver

import (
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"sless/internal/backend/driver"
	"sless/internal/cluster/kube"
)

// A service takes a spare when it is scaled up from zero. The spare counts as one of its instances, so the
// Deployment has one replica less until the service is idle again or the spare is lost.

const (
	// shapeAnnotation is on a Deployment for whose pods a spare can stand in, and holds the shape as JSON.
	shapeAnnotation = kube.Prefix + "shape"
	// idleAnnotation says when a Deployment last gave up its instances, if they had loaded.
	// Without it a service gets no spare, so a rollout always proves that the revision's own pod starts.
	idleAnnotation = kube.Prefix + "idle"
)

// demandOf returns the spare that a Deployment could use.
func demandOf(deployment *appsv1.Deployment) (wanted demand, ok bool) {
	at, err := time.Parse(time.RFC3339Nano, deployment.Annotations[idleAnnotation])
	if err != nil || json.Unmarshal([]byte(deployment.Annotations[shapeAnnotation]), &wanted.shape) != nil {
		return demand{}, false
	}
	wanted.at, wanted.image = at, deployment.Spec.Template.Spec.Containers[0].Image
	wanted.namespace, ok = kube.NamespaceOf(deployment.Namespace)
	return wanted, ok
}

// instancesOf returns how many instances a service is scaled to.
func instancesOf(deployment *appsv1.Deployment) int {
	count := int(*deployment.Spec.Replicas)
	if spareOf(deployment) != "" {
		count++
	}
	return count
}

// setInstances scales a Deployment. If spare is set, that pod is one of the instances.
func setInstances(deployment *appsv1.Deployment, count int32, spare string) {
	delete(deployment.Annotations, spareAnnotation)
	if spare != "" {
		deployment.Annotations[spareAnnotation] = spareRecord(deployment, spare)
		count--
	}
	deployment.Spec.Replicas = &count
}

// spareRecord has a hash of the template, so that whatever replaces a Deployment's own pods ends its spare too.
func spareRecord(deployment *appsv1.Deployment, spare string) string {
	return spare + " " + hashOf(deployment.Spec.Template)
}

// hasLoaded reports whether an instance takes calls. It needs the Driver's mutex.
func (w *workload) hasLoaded() bool {
	for _, p := range w.pods {
		if instance, _ := p.state(); instance != nil {
			return true
		}
	}
	return false
}

// spareHolds reports whether the Deployment names a spare that serves, or may be about to. It needs the Driver's mutex.
func (w *workload) spareHolds(now time.Time) bool {
	if w.deployment == nil {
		return false
	}
	name := spareOf(w.deployment)
	if name == "" || w.deployment.Annotations[spareAnnotation] != spareRecord(w.deployment, name) {
		return false
	}
	if w.spareHeard.name != name {
		w.spareHeard.name, w.spareHeard.at = name, now
	}
	for _, p := range w.pods {
		switch _, failure := p.state(); {
		case p.Name != name:
		case p.DeletionTimestamp != nil || kube.Ending(p.Pod) != "" || failure != nil:
			w.spareHeard.at = time.Time{}
		case p.link != nil:
			w.spareHeard.at = now
		}
	}
	return now.Sub(w.spareHeard.at) < spareTimeout
}

// giveUpSpare has a service start a pod of its own at once.
func (d *Driver) giveUpSpare(id driver.ID, name string) {
	view(d, id, func(w *workload) bool {
		w.spareHeard.name, w.spareHeard.at = name, time.Time{}
		return true
	})
	d.scaling.Add(id)
}
