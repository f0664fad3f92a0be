package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/spec/schedule"
)

// Fire brings an active cron trigger, which has passed admit, up to now. It fires the
// latest due time since the status's nextTime, and sets the times and the message in the status.
//
// The invocation's id is derived from the due time. So if the status is not stored
// afterwards, or two replicas both think that they lead, that time still fires once.
func (b *Bus) Fire(ctx context.Context, t *v1.Trigger, now time.Time) error {
	if b.config.Queue == nil {
		return errNoQueue
	}
	zone, err := schedule.Zone(t.Spec.TimeZone)
	if err != nil {
		return err
	}
	times, err := schedule.Parse(t.Spec.Schedule, zone)
	if err != nil {
		return err
	}
	// A nextTime that this schedule does not have comes from an earlier schedule, so nothing has been missed.
	if next := t.Status.NextTime; next != nil && times.Next(next.Add(-time.Second)).Equal(next.Time) {
		if due := times.Latest(next.Add(-time.Second), now); !due.IsZero() {
			if err := b.fireAt(ctx, t, due); err != nil {
				return err
			}
		}
	}
	if last := t.Status.LastTime; last != nil && last.After(now) { // the clock was set back
		now = last.Time
	}
	t.Status.NextTime = nil
	if next := times.Next(now); !next.IsZero() {
		t.Status.NextTime = new(metav1.NewTime(next))
	}
	return nil
}

func (b *Bus) fireAt(ctx context.Context, t *v1.Trigger, due time.Time) error {
	stamp := due.Format(time.RFC3339)
	if t.Spec.Overlap == v1.OverlapSkip && t.Status.LastInvocation != "" {
		if open, err := b.get(ctx, queue.Open, queue.Key{Namespace: t.Namespace, ID: t.Status.LastInvocation}); err != nil {
			return err
		} else if open != nil {
			t.Status.Message = fmt.Sprintf(
				"skipped %s, since the invocation %s had not ended: set overlap to allow to fire anyway", stamp, open.ID)
			return nil
		}
	}
	if full := b.admit(ctx, t.TargetKey()); full != nil {
		t.Status.Message = fmt.Sprintf("skipped %s: %v", stamp, full)
		return nil
	}
	r := firing(t, stamp)
	r.Headers = map[string]string{"sless-time": stamp}
	if err := b.add(ctx, r, Message{Event: []byte(t.Spec.EventJSON), Key: stamp}); err != nil && !errors.Is(err, errKeyReused) {
		return err
	}
	t.Status.LastTime, t.Status.LastInvocation, t.Status.Message = new(metav1.NewTime(due)), r.ID, ""
	return nil
}
