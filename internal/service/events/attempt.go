package events

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/queue"
	"sless/internal/backend/store"
	"sless/internal/backend/wire"
	"sless/internal/lib/timers"
	"sless/internal/service/capacity"
	"sless/internal/spec/fault"
)

const (
	// markRunningAfter is how long an attempt runs before it is stored as Running. Most end sooner, which saves a write.
	markRunningAfter = 200 * time.Millisecond
	// maxWait is how long an invocation waits for a function that cannot be tried.
	maxWait    = 6 * time.Hour
	maxMessage = 8 << 10
	// maxSharedFailures is how many failures of one invocation may be put down to other calls.
	// Isolation is not perfect, so without this limit an event that always crashes might never become a dead letter.
	maxSharedFailures = 3
)

// outcome is how an attempt ended. It succeeded if the message is empty.
type outcome struct {
	result  []byte
	message string
	// untried is true if the handler was not called.
	untried bool
	// shared is true if another call on the same instance may have caused the failure.
	shared bool
	// final is true if there must be no further attempt.
	final bool
	// split is true for a batch that failed as a whole. That uses no retry, and each of its events is then delivered alone.
	split bool
	// failed holds the positions of the events that the handler has named in batchItemFailures.
	failed map[int]bool
}

// of returns the outcome for the event at a position of the call.
func (o outcome) of(position int) outcome {
	if o.failed[position] {
		return outcome{message: "the handler reported it as failed in batchItemFailures"}
	}
	if position > 0 { // the result is stored once
		o.result = nil
	}
	return o
}

// backoff returns the pause after a number of failures: 1s, 4s, 16s and so on up to 10 minutes, and up to a quarter more.
func backoff(failures int32) time.Duration {
	pause := min(time.Second<<(2*min(failures-1, 5)), 10*time.Minute)
	return pause + rand.N(pause/4)
}

// attempt makes one attempt at an open invocation if it is due, and stores how that went.
func (b *Bus) attempt(ctx context.Context, e *entry) (verdict, error) {
	r, v, err := b.takeUp(ctx, e)
	if r == nil {
		return v, err
	}
	if r.Workflow == "" { // a run outlives this process, so a shutdown need not wait for one
		if !b.calls.enter() {
			return verdict{blocked: true}, nil
		}
		defer b.calls.leave()
	}
	if refusal := r.refusal(); refusal != "" {
		return b.settle(ctx, *r, r, outcome{message: refusal, final: true})
	}
	before := r.begin()
	var o outcome
	progress := b.showProgress(ctx, *r)
	if r.Workflow == "" {
		o, err = b.call(ctx, []*record{r}, progress.observe)
	} else {
		o, err = b.startRun(ctx, r)
	}
	progress.end(r)
	if errors.Is(err, blob.ErrNotFound) {
		o, err = outcome{message: "its event is no longer in the blob store", final: true}, nil
	}
	if err != nil || e.cancelled.Load() {
		return verdict{}, err
	}
	if o.untried {
		r.Reason = progress.waiting().Reason
	}
	return b.settle(ctx, before, r, o.of(0))
}

// takeUp returns an open record that is due. Otherwise it returns nil, and the verdict.
func (b *Bus) takeUp(ctx context.Context, e *entry) (*record, verdict, error) {
	r, err := b.get(ctx, queue.Open, e.key)
	if r != nil && !e.isNew { // otherwise nothing has tried it, so it cannot have ended
		r, err = b.unlessEnded(ctx, r)
	}
	switch {
	case r == nil || err != nil:
		return nil, verdict{}, err
	case r.Phase == v1.Cancelled:
		return nil, verdict{}, b.endCancelled(ctx, r)
	case time.Now().Before(r.Due):
		return nil, verdict{due: r.Due}, nil
	}
	return r, verdict{}, nil
}

// refusal returns why no attempt can be made, or "".
func (r *record) refusal() string {
	if r.Size > v1.MaxPayloadBytes {
		return fmt.Sprintf("the message has %d bytes as JSON, which is over the limit of 16 MiB for an event: "+
			"read it from this dead letter, and have its sender pass large data through a storage", r.Size)
	}
	return r.Refusal
}

// begin changes a record for an attempt, in memory, and returns it as it was.
func (r *record) begin() (before record) {
	before = *r
	if r.Workflow == "" || r.Phase != v1.Running { // a run that was started is taken up again
		r.Attempts++
	}
	if r.Reason != "" { // the message is of a wait, and not of a failure
		r.Reason, r.Message = "", ""
	}
	if r.Order != "" && r.Begun == 0 {
		r.Begun = time.Now().UnixNano()
	}
	r.Phase, r.NextTime, r.Batch = v1.Running, nil, ""
	return before
}

// settle stores the outcome of an attempt, unless that changes nothing.
func (b *Bus) settle(ctx context.Context, before record, r *record, o outcome) (verdict, error) {
	if o.untried {
		r.Attempts = before.Attempts
		if r.version == before.version && before.Phase == v1.Pending && o.message == before.Message && time.Since(r.Since) < maxWait {
			return verdict{blocked: true}, nil
		}
	}
	// The handler has done its work, so wait out an outage here. Giving up would call the handler again.
	for {
		v, err := b.conclude(ctx, *r, o)
		if !errors.Is(err, queue.ErrUnavailable) || !timers.Sleep(ctx, holdOff) {
			return v, err
		}
	}
}

// stillOpen returns an open record, or nil.
func (b *Bus) stillOpen(ctx context.Context, key queue.Key) (*record, error) {
	r, err := b.get(ctx, queue.Open, key)
	if r == nil || err != nil {
		return nil, err
	}
	return b.unlessEnded(ctx, r)
}

// unlessEnded returns an open record, or nil. It finishes any move between tables that a crash cut short.
func (b *Bus) unlessEnded(ctx context.Context, r *record) (*record, error) {
	ended, err := b.find(ctx, r.key(), queue.Done, queue.Dead)
	switch {
	case ended == nil || err != nil:
		return r, err
	case ended.Phase == v1.Failed && ended.Replays < r.Replays:
		return r, b.remove(ctx, queue.Dead, ended)
	case ended.Phase == v1.Failed:
		if err := b.notifyOfDeadLetter(ctx, ended); err != nil {
			return nil, err
		}
	}
	return nil, b.remove(ctx, queue.Open, r)
}

// call delivers one record, or a batch of one trigger's. The first gives the call its request id and its headers.
func (b *Bus) call(ctx context.Context, records []*record, observe func(capacity.Wait)) (outcome, error) {
	r := records[0]
	event, err := b.eventOf(ctx, records)
	if fault.IsPermanent(err) {
		return outcome{message: err.Error(), final: true}, nil
	} else if err != nil {
		return outcome{}, err
	}
	headers := map[string]string{
		"content-type": "application/json", "sless-source": r.Source, "sless-attempt": strconv.Itoa(int(r.Attempts)),
		"sless-trigger": r.Trigger, "sless-subject": r.Subject, strings.ToLower(v1.ChainHeader): strings.Join(longestChain(records), ","),
		"traceparent": r.Traceparent,
	}
	maps.DeleteFunc(headers, func(_, value string) bool { return value == "" })
	if len(records) == 1 {
		maps.Copy(headers, r.Headers)
	}
	result, err := b.config.Functions.Deliver(ctx, Delivery{
		Function: r.target(), RequestID: r.ID, Headers: headers, Event: event, Isolated: r.SharedFailures > 0, Observe: observe,
		Enveloped: r.isEnveloped(),
	})
	if err == nil && r.isEnveloped() {
		return readBatchResult(records, result), nil
	}
	class, failed := fault.Of(err)
	if !failed || ctx.Err() != nil {
		return outcome{result: result}, err
	}
	o := outcome{message: err.Error()}
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		o.shared = failure.Shared && r.SharedFailures < maxSharedFailures
	}
	switch class.Reason {
	case v1.ReasonOverloaded:
		o.untried = true
	case v1.ReasonNotFound, v1.ReasonNotReady:
		// Wait for a function that is being deployed. One that is gone or has Failed uses up retries.
		f, err := b.config.Store.Get(ctx, r.target())
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return o, err
		}
		o.untried = err == nil && (f.Common().Phase != v1.Failed || !v1.Settled(f))
	}
	return o, nil
}

// conclude stores an outcome.
func (b *Bus) conclude(ctx context.Context, r record, o outcome) (verdict, error) {
	now := time.Now()
	r.Phase, r.Message = v1.Pending, clip(o.message)
	if !o.untried && !o.shared && !o.split {
		r.Failures++
	}
	switch {
	case o.message == "":
		return verdict{}, b.succeed(ctx, &r, o.result, now)
	case o.untried && now.Sub(r.Since) < maxWait:
		return verdict{blocked: true}, b.save(ctx, &r)
	case o.untried:
		r.Reason = ""
		r.Phase, r.Message = v1.Failed, fmt.Sprintf("it could not be delivered within %.0f hours: %s", maxWait.Hours(), r.Message)
	case o.split:
		r.Alone = true
		return verdict{due: now, alone: true}, b.save(ctx, &r)
	case o.shared:
		r.SharedFailures++
		return verdict{due: now}, b.save(ctx, &r)
	case o.final || r.Failures > r.Retries:
		r.Phase = v1.Failed
	default:
		r.Due = now.Add(backoff(r.Failures))
		r.NextTime = new(metav1.NewTime(r.Due))
		return verdict{due: r.Due}, b.save(ctx, &r)
	}
	return b.keepAsDeadLetter(ctx, &r, now)
}

// succeed stores a result in place of the open record.
func (b *Bus) succeed(ctx context.Context, r *record, result []byte, now time.Time) error {
	event := r.Blob
	r.Phase, r.Headers, r.Chain, r.CompletionTime = v1.Succeeded, nil, nil, new(metav1.NewTime(now))
	if err := b.setPayload(ctx, r, result); err != nil {
		return err
	}
	if r.Source == v1.TriggerCron && b.config.ScheduleSucceeded != nil {
		b.config.ScheduleSucceeded(v1.Key{Kind: v1.KindTrigger, Namespace: r.Namespace, Name: r.Trigger}, r.Since, now)
	}
	if err := b.moveToDone(ctx, r); err != nil {
		return err
	}
	b.dropBlob(ctx, event)
	return nil
}

// keepAsDeadLetter removes the open record only once the failure's own event is stored.
func (b *Bus) keepAsDeadLetter(ctx context.Context, r *record, now time.Time) (verdict, error) {
	r.CompletionTime = new(metav1.NewTime(now))
	if err := b.writeInTurn(ctx, r, func() error { return b.config.Queue.Set(ctx, queue.Dead, r.encode()) }); err != nil {
		return verdict{}, err
	}
	b.deadLetters.WithLabelValues(r.Namespace).Inc()
	slog.Warn("an invocation is kept as a dead letter", "target", r.target().String(), "id", r.ID)
	if b.notifyOfDeadLetter(ctx, r) != nil {
		return verdict{blocked: true}, nil //nolint:nilerr // the open record stays, and its next turn publishes the event
	}
	return verdict{blocked: b.remove(ctx, queue.Open, r) != nil}, nil // its next turn then removes it
}

// clip keeps both ends of a long message: Python puts the cause last, and the others first.
func clip(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage/2] + "\n…\n" + message[len(message)-maxMessage/2:]
	}
	return strings.ToValidUTF8(message, "")
}
