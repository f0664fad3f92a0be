package poddriver

import (
	"context"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sless/internal/backend/driver"
	"sless/internal/cluster/kube"
)

// wantPrefix and a replica's name make the annotation in which that replica says how many
// pods it needs. Each replica scales for itself, so that a first call waits for no leader.
const wantPrefix = "want." + kube.Prefix

// Scale implements driver.Driver.
func (d *Driver) Scale(_ context.Context, id driver.ID, instances int) error {
	d.mu.Lock()
	w := d.workloads[id.Owner][id]
	if w == nil || w.deployment == nil {
		d.mu.Unlock()
		return driver.ErrNotFound
	}
	changed := w.want == nil || *w.want != instances
	w.want = &instances
	d.mu.Unlock()
	if changed {
		d.scaling.Add(id)
		d.Send(id)
	}
	return nil
}

func (d *Driver) scaleAll() {
	for {
		id, closed := d.scaling.Get()
		if closed {
			return
		}
		if err := d.scale(id); err == nil {
			d.scaling.Forget(id)
		} else {
			if !apierrors.IsConflict(err) && d.life.Err() == nil {
				slog.Error("a function cannot be scaled, and will be tried again", "object", id.Owner.String(), "error", err)
			}
			d.scaling.AddRateLimited(id)
		}
		d.scaling.Done(id)
	}
}

func (d *Driver) scale(id driver.ID) error {
	var want *int
	var loaded, spareHolds bool
	cached := view(d, id, func(w *workload) *appsv1.Deployment {
		want, loaded, spareHolds = w.want, w.hasLoaded(), w.spareHolds(time.Now())
		return w.deployment
	})
	if cached == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(d.life, 30*time.Second)
	defer cancel()
	scaled := cached.DeepCopy()
	var most int32
	scaled.Annotations, most = tally(cached.Annotations, d.Replicas.Self, want, d.Replicas.Alive)
	var taken *offer
	spare := ""
	switch before := instancesOf(cached); {
	case most == 0 && before > 0 && loaded:
		scaled.Annotations[idleAnnotation] = time.Now().UTC().Format(time.RFC3339Nano)
	case most > 0 && spareHolds:
		spare = spareOf(cached)
	case before == 0 && want != nil && *want > 0:
		if wanted, ok := demandOf(cached); ok {
			taken = d.findSpare(ctx, wanted)
		}
	}
	if taken != nil {
		spare = taken.pod.Name
	}
	setInstances(scaled, most, spare)
	if *scaled.Spec.Replicas == *cached.Spec.Replicas && maps.Equal(scaled.Annotations, cached.Annotations) {
		return nil
	}
	if err := d.Cluster.Patch(ctx, scaled, client.MergeFromWithOptions(cached, client.MergeFromWithOptimisticLock{})); err != nil {
		return client.IgnoreNotFound(err)
	}
	if taken != nil && !d.assign(ctx, id, taken, scaled.Spec.Template.Spec) {
		d.giveUpSpare(id, spare)
	}
	if dropped := spareOf(cached); dropped != "" && dropped != spare {
		return d.releaseSpares(ctx, id, dropped)
	}
	return nil
}

// tally returns a Deployment's annotations with this replica's count, if it has one, and without
// those of replicas that are gone. It also returns the highest count that any replica wants.
func tally(annotations map[string]string, self string, want *int, alive func(string) bool) (_ map[string]string, most int32) {
	next := map[string]string{}
	maps.Copy(next, annotations)
	if want != nil {
		next[wantPrefix+self] = strconv.Itoa(*want)
	}
	for name, value := range next {
		replica, isWant := strings.CutPrefix(name, wantPrefix)
		if !isWant {
			continue
		}
		if n, err := strconv.ParseInt(value, 10, 32); err != nil || n <= 0 || !alive(replica) {
			delete(next, name)
		} else {
			most = max(most, int32(n))
		}
	}
	return next, most
}
