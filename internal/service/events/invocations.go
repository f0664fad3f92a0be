package events

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/queue"
	"sless/internal/lib/timers"
	"sless/internal/spec/fault"
)

// keyOf accepts only a UUID, since the id becomes part of a NATS subject.
func (b *Bus) keyOf(namespace, id string) (queue.Key, error) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return queue.Key{}, fault.Permanent(v1.ReasonNotFound, "%.70q is not the id of an invocation, which is a UUID", id)
	} else if b.config.Queue == nil {
		return queue.Key{}, errNoQueue
	}
	return queue.Key{Namespace: namespace, ID: parsed.String()}, nil
}

func errNoInvocation(key queue.Key) error {
	return fault.Permanent(v1.ReasonNotFound, "the namespace %s has no invocation %s, or no longer", key.Namespace, key.ID)
}

// Invocation returns an invocation with its result, or its event if it is a dead letter.
// It first waits for the invocation to end, for as long as wait allows.
func (b *Bus) Invocation(ctx context.Context, namespace, id string, wait time.Duration) (v1.Invocation, error) {
	key, err := b.keyOf(namespace, id)
	if err != nil {
		return v1.Invocation{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	// The reads are not cut short, so that the end of a wait always has a state to report.
	ctx = context.WithoutCancel(ctx)
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 500*time.Millisecond) {
		r, err := b.findAnywhere(ctx, key)
		switch {
		case err != nil:
			return v1.Invocation{}, err
		case r == nil || r.isDiscarded():
			return v1.Invocation{}, errNoInvocation(key)
		case r.KeyOnly:
			return v1.Invocation{}, errResultDeleted(r)
		case r.Phase == v1.Succeeded:
			r.Result, err = b.payload(ctx, r)
		case r.Phase == v1.Failed:
			r.Event, err = b.payload(ctx, r)
		case r.Phase == v1.Cancelled:
		case timers.Sleep(waiting, pause):
			continue
		}
		if errors.Is(err, blob.ErrNotFound) {
			err = nil
		}
		return r.shown(), err
	}
}

// deadLetter returns a dead letter, and any leftover copy that a crash or a race has kept in Open.
// upTo is as in v1.DeadLetterSelection.
func (b *Bus) deadLetter(ctx context.Context, namespace, id string, upTo int64) (dead, left *record, _ error) {
	key, err := b.keyOf(namespace, id)
	if err == nil {
		dead, err = b.get(ctx, queue.Dead, key)
	}
	if dead != nil && upTo != 0 && dead.sequence() > upTo {
		return nil, nil, fault.Permanent(v1.ReasonConflict, "the invocation %s has failed since the list was read: look at it again", key.ID)
	}
	if dead != nil {
		left, err = b.get(ctx, queue.Open, key)
	}
	if err != nil || dead != nil && (left == nil || left.Replays <= dead.Replays) {
		return dead, left, err
	}
	other, err := b.find(ctx, key, queue.Open, queue.Done)
	if err != nil {
		return nil, nil, err
	} else if other != nil && !other.isDiscarded() {
		return nil, nil, fault.Permanent(v1.ReasonConflict, "the invocation %s is no dead letter: it is %s", key.ID, other.Phase)
	}
	return nil, nil, fault.Permanent(v1.ReasonNotFound, "the namespace %s has no dead letter %s, or no longer", namespace, key.ID)
}

// Replay makes a dead letter an open invocation again, with its id and all its retries.
func (b *Bus) Replay(ctx context.Context, namespace, id string) (v1.Invocation, error) {
	return b.replay(ctx, namespace, id, 0)
}

func (b *Bus) replay(ctx context.Context, namespace, id string, upTo int64) (v1.Invocation, error) {
	for {
		dead, left, err := b.deadLetter(ctx, namespace, id, upTo)
		if err == nil {
			err = b.admit(ctx, dead.target())
		}
		if err != nil {
			return v1.Invocation{}, err
		}
		if invocation, err := b.revive(ctx, dead, left, ""); !errors.Is(err, queue.ErrConflict) {
			return invocation, err
		}
	}
}

// revive moves a dead letter to Open, in place of a leftover record if there is one. follows is as in record.
func (b *Bus) revive(ctx context.Context, dead, leftover *record, follows string) (v1.Invocation, error) {
	r := *dead
	r.Phase, r.Message, r.Attempts, r.Failures, r.CompletionTime = v1.Pending, "", 0, 0, nil
	r.SharedFailures, r.Begun, r.Alone, r.Refusal, r.Batch = 0, 0, false, "", ""
	r.Replays, r.Follows, r.Since, r.Due, r.version = r.Replays+1, follows, time.Now(), time.Time{}, 0
	if leftover != nil {
		r.version = leftover.version
	}
	if err := b.save(ctx, &r); err != nil {
		return v1.Invocation{}, err
	}
	_ = b.remove(ctx, queue.Dead, dead) // if this fails, the next attempt removes it
	return r.Invocation, nil
}

// Discard deletes a dead letter, but not its idempotency key.
func (b *Bus) Discard(ctx context.Context, namespace, id string) error {
	return b.discard(ctx, namespace, id, 0)
}

func (b *Bus) discard(ctx context.Context, namespace, id string, upTo int64) error {
	dead, left, err := b.deadLetter(ctx, namespace, id, upTo)
	if err == nil && left != nil {
		err = b.remove(ctx, queue.Open, left)
	}
	if err != nil {
		return err
	}
	// The sweep deletes its blob, which a concurrent replay may still need.
	key := record{Invocation: dead.Invocation, Digest: dead.Digest, KeyOnly: true, version: dead.version}
	if key.Digest == nil || b.hasExpired(&key) {
		return b.remove(ctx, queue.Dead, dead)
	}
	defer b.resultsAdded.Store(true)
	return b.inTurn(ctx, namespace, func() error { return b.config.Queue.Move(ctx, queue.Dead, queue.Done, key.encode()) })
}
