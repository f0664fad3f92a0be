package events

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/spec/admit"
	"sless/internal/spec/fault"
)

// Message is an async call or an event, as its caller sent it.
type Message struct {
	// Event is JSON.
	Event []byte
	// Key, if set, is an idempotency key: the message is stored once for its function or subject.
	Key string
	// Chain is the value of v1.ChainHeader.
	Chain string
	// Traceparent is the header of that name, which each attempt passes on.
	Traceparent string
	// Attributes are those of a CloudEvent, by their names as headers.
	Attributes map[string]string
	// Delay is how long it waits before its first attempt.
	Delay time.Duration

	// origin names a message that its sender may repeat. Unlike a Key, it is forgotten early when results are trimmed.
	origin string
	// encoded is as in record.
	encoded bool
}

// id returns an id for a message to a function or a subject.
func (m Message) id(kind, namespace, name string) string {
	switch {
	case m.origin != "":
		return derivedID("origin", namespace, name, m.origin)
	case m.Key != "":
		return derivedID(kind, namespace, name, m.Key)
	}
	return uuid.NewString()
}

// Call stores an async call, and returns the id of its invocation.
func (b *Bus) Call(ctx context.Context, function v1.Key, m Message, retries int32) (string, error) {
	if _, known := b.config.Functions.Room(function); !known { // this replica's watch may lag
		if _, err := b.config.Store.Get(ctx, function); err != nil {
			return "", err
		}
	}
	// A subject has no colon, so a call in a chain cannot be mistaken for an event.
	chain, err := extend(m.Chain, "function:"+function.Name)
	if err != nil {
		return "", err
	}
	r := &record{Chain: chain, Invocation: v1.Invocation{
		ID: m.id(v1.SourceAsync, function.Namespace, function.Name), Namespace: function.Namespace, Source: v1.SourceAsync,
		Function: function.Name, Retries: retries,
	}}
	if err := b.admit(ctx, function); err != nil {
		return "", err
	}
	return r.ID, b.add(ctx, r, m)
}

// Publish stores an invocation for each enabled trigger of the namespace that takes the subject.
func (b *Bus) Publish(ctx context.Context, namespace, subject string, m Message) (v1.Receipt, error) {
	if err := admit.Subject(subject); err != nil {
		return v1.Receipt{}, err
	}
	chain, err := extend(m.Chain, subject)
	if err != nil {
		return v1.Receipt{}, err
	}
	triggers, err := b.subscribers.of(ctx, namespace, subject)
	if err != nil {
		return v1.Receipt{}, err
	}
	return b.fanOut(ctx, namespace, chain, m, triggers)
}

// fanOut stores an invocation for each of the triggers whose filter accepts an event. Its subject is the last link of the chain.
func (b *Bus) fanOut(ctx context.Context, namespace string, chain []string, m Message, triggers []*subscriber) (v1.Receipt, error) {
	subject := chain[len(chain)-1]
	receipt := v1.Receipt{ID: m.id(v1.TriggerEvent, namespace, subject), Invocations: []string{}}
	headers := map[string]string{
		"ce-specversion": "1.0", "ce-id": receipt.ID, "ce-type": subject,
		"ce-source": "/v1/namespaces/" + namespace + "/events", "ce-time": time.Now().UTC().Format(time.RFC3339Nano),
	}
	maps.Copy(headers, m.Attributes)
	var records []*record
	leftOut := map[string]string{}
	for _, t := range triggers {
		r := firing(t.Trigger, receipt.ID)
		r.Subject, r.Chain, r.Headers, r.Refusal = subject, chain, headers, refusalOfChain(chain)
		if reason := t.apply(r, m.Event); reason != "" {
			leftOut[t.Name] = reason
			continue
		}
		// The report of a failure has no sender who could try again.
		if err := b.admit(ctx, t.TargetKey()); err != nil && !isOwn(subject) {
			return receipt, err
		}
		records = append(records, r)
	}
	for _, r := range records {
		if err := b.add(ctx, r, m); err != nil {
			return receipt, err
		}
		receipt.Invocations = append(receipt.Invocations, r.ID)
	}
	for trigger, reason := range leftOut {
		b.filtered.WithLabelValues(namespace, trigger, reason).Inc()
	}
	return receipt, nil
}

// Emit publishes the event of a run's step, once for each key. Any error but a permanent fault is worth a retry.
func (b *Bus) Emit(ctx context.Context, run metav1.Object, key, subject string, event []byte) error {
	if len(event) > v1.MaxPayloadBytes {
		return fault.Permanent(v1.ReasonTooLarge, "the event is over the limit of 16 MiB: pass large results through a storage")
	}
	_, err := b.Publish(ctx, run.GetNamespace(), subject, Message{
		Event: event, Key: string(run.GetUID()) + "/" + key, Chain: run.GetAnnotations()[v1.ChainAnnotation],
		Traceparent: run.GetAnnotations()[v1.TraceAnnotation],
		Attributes:  map[string]string{"ce-source": "/v1/namespaces/" + run.GetNamespace() + "/runs/" + run.GetName()},
	})
	if errors.Is(err, errKeyReused) {
		return nil
	}
	return err
}

// firing returns the record of a trigger's firing for one cause. The trigger must have its defaults.
func firing(t *v1.Trigger, cause string) *record {
	return &record{Invocation: v1.Invocation{
		ID: derivedID(string(t.UID), cause), Namespace: t.Namespace, Source: t.Spec.Type, Trigger: t.Name,
		Function: t.Spec.Function, Workflow: t.Spec.Workflow, Retries: *t.Spec.Retries,
	}, Batching: t.Spec.Batch, Format: t.Spec.Format}
}

var errKeyReused = fault.Permanent(v1.ReasonIdempotencyKeyReused,
	"the key has been used with another event: give each its own %s, or its own id if it is a CloudEvent", v1.IdempotencyHeader)

// add stores a new invocation. If the message has a key, an earlier invocation with the same id is kept instead.
func (b *Bus) add(ctx context.Context, r *record, m Message) error {
	r.Traceparent, r.Encoded = fmt.Sprintf("%.128s", m.Traceparent), m.encoded
	if b.config.Queue == nil {
		return errNoQueue
	}
	if m.Key != "" {
		digest := sha256.Sum256(m.Event)
		r.Digest = digest[:]
		if earlier, err := b.find(ctx, r.key(), queue.Open, queue.Done, queue.Dead); earlier != nil || err != nil {
			return r.repeats(earlier, err)
		}
		if r.Source != v1.TriggerCron { // a due time is not lost for the keys of callers
			if err := b.backlogs.admitKey(r.Namespace); err != nil {
				return err
			}
		}
	}
	r.Since = time.Now()
	r.Phase, r.CreatedAt = v1.Pending, metav1.NewTime(r.Since)
	if m.Delay > 0 {
		r.Since = r.Since.Add(m.Delay)
		r.Due, r.NextTime = r.Since, new(metav1.NewTime(r.Since))
	}
	if err := b.setPayload(ctx, r, m.Event); err != nil {
		return err
	}
	r.isNew = m.Key == "" && m.origin == ""
	// If a duplicate was stored and has ended since the check above, this one is stored too, but dropped before any attempt.
	err := b.save(ctx, r)
	if errors.Is(err, queue.ErrConflict) {
		b.dropBlob(ctx, r.Blob)
		return r.repeats(b.findAnywhere(ctx, r.key()))
	}
	return err
}

// repeats returns nil if r is a duplicate of the earlier record with its id.
func (r *record) repeats(earlier *record, err error) error {
	switch {
	case err != nil:
		return err
	case earlier == nil: // a replicated stream refuses a write while another to its key is under way, and that one may fail
		return errors.Join(queue.ErrUnavailable, queue.ErrConflict)
	case !bytes.Equal(earlier.Digest, r.Digest):
		return errKeyReused
	}
	return nil
}

// extend adds a link to a chain, or refuses to if that is a loop.
func extend(chain, link string) ([]string, error) {
	links, repeats := []string{}, 1
	for earlier := range strings.SplitSeq(chain, ",") {
		earlier = strings.TrimSpace(earlier)
		if earlier == "" {
			continue
		}
		if !admit.IsSubject(strings.TrimPrefix(strings.TrimPrefix(earlier, "function:"), "workflow:")) {
			return nil, fault.Permanent(v1.ReasonBadRequest, "%s is not a list of subjects: pass it on as the handler got it", v1.ChainHeader)
		}
		if earlier == link {
			repeats++
		}
		links = append(links, earlier)
		if len(links) == v1.MaxChain {
			break
		}
	}
	links = append(links, link)
	switch path := strings.Join(links, " → "); {
	case repeats > v1.MaxChainRepeats:
		return nil, fault.Permanent(v1.ReasonEventLoop,
			"a loop of events was stopped: %s. A chain may contain %s only %d times: change a subject, or disable a trigger of the loop",
			path, link, v1.MaxChainRepeats)
	case len(links) > v1.MaxChain:
		return nil, fault.Permanent(v1.ReasonEventLoop,
			"a loop of events was stopped: %s. A chain may have only %d events: change a subject, or disable a trigger of the loop",
			path, v1.MaxChain)
	}
	return links, nil
}
