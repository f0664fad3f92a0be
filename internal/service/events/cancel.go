package events

import (
	"context"
	"errors"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/backend/store"
	"sless/internal/spec/fault"
)

// Cancel ends an invocation that waits or runs. It marks the open record, and the leader does the rest. It may be repeated.
func (b *Bus) Cancel(ctx context.Context, namespace, id string) (v1.Invocation, error) {
	key, err := b.keyOf(namespace, id)
	if err != nil {
		return v1.Invocation{}, err
	}
	for {
		r, err := b.findAnywhere(ctx, key)
		switch {
		case err != nil:
			return v1.Invocation{}, err
		case r == nil || r.isDiscarded():
			return v1.Invocation{}, errNoInvocation(key)
		case r.Phase == v1.Cancelled:
			return r.Invocation, nil
		case r.Phase.Settled():
			return v1.Invocation{}, fault.Permanent(v1.ReasonConflict, "the invocation %s cannot be cancelled: it has %s", key.ID, r.Phase)
		}
		r.Message = "cancelled while it waited"
		if r.Phase == v1.Running {
			r.Message = "cancelled while it ran"
		}
		r.Phase, r.Reason, r.NextTime, r.CompletionTime = v1.Cancelled, "", nil, new(metav1.NewTime(time.Now()))
		if err := b.save(ctx, r); !errors.Is(err, queue.ErrConflict) {
			return r.Invocation, err
		}
	}
}

func (b *Bus) withdraw(ctx context.Context, key queue.Key) (gone bool, _ error) {
	r, err := b.stillOpen(ctx, key)
	if err != nil || r == nil || r.Phase != v1.Cancelled {
		return r == nil, err
	}
	return true, b.endCancelled(ctx, r)
}

// endCancelled moves a cancelled record to Done, once its run has ended if it has one.
func (b *Bus) endCancelled(ctx context.Context, r *record) error {
	if r.Workflow != "" {
		if err := b.cancelRun(ctx, r); err != nil {
			return err
		}
	}
	done := *r
	done.Headers, done.Chain, done.Size, done.Blob, done.inline = nil, nil, 0, "", nil
	if err := b.moveToDone(ctx, &done); err != nil {
		return err
	}
	b.dropBlob(ctx, r.Blob)
	return nil
}

func (b *Bus) cancelRun(ctx context.Context, r *record) error {
	name, err := b.existingRun(ctx, r)
	if name == "" {
		return err
	}
	objects := b.config.Store
	_, err = store.Modify(ctx, objects, r.runKey(name), objects.Update, func(run v1.Object) (bool, error) {
		v1.Annotate(run, v1.CancelAnnotation, strconv.FormatInt(run.(*v1.WorkflowRun).Spec.ID(), 10))
		return !v1.Settled(run), nil
	})
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	_, err = store.Await(ctx, objects, r.runKey(name), func(run v1.Object) bool { return run == nil || v1.Settled(run) })
	return err
}
