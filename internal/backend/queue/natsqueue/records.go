package natsqueue

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sless/internal/backend/queue"
)

func subjectOf(table queue.Table, key queue.Key) string {
	return "sless." + string(table) + "." + key.Namespace + "." + key.ID
}

// subjectsOf returns the pattern for a namespace's records. AllNamespaces is NATS's own wildcard.
func subjectsOf(table queue.Table, namespace string) string {
	return subjectOf(table, queue.Key{Namespace: namespace, ID: "*"})
}

func keyOf(subject string) queue.Key {
	parts := strings.Split(subject, ".")
	return queue.Key{Namespace: parts[len(parts)-2], ID: parts[len(parts)-1]}
}

const labelHeader = "Sless-Label"

func recordOf(m *jetstream.RawStreamMsg, err error) (queue.Record, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return queue.Record{}, queue.ErrNotFound
	} else if err != nil {
		return queue.Record{}, err
	}
	return queue.Record{Key: keyOf(m.Subject), Version: m.Sequence, Label: m.Header.Get(labelHeader), Data: m.Data, Written: m.Time}, nil
}

// Get implements queue.Queue.
func (q *Queue) Get(ctx context.Context, table queue.Table, key queue.Key) (r queue.Record, err error) {
	err = q.do(ctx, func(ctx context.Context, s *session) error {
		r, err = s.last(ctx, table, subjectOf(table, key))
		return err
	})
	return r, err
}

// Next implements queue.Queue.
func (q *Queue) Next(ctx context.Context, table queue.Table, namespace string, after uint64) (r queue.Record, err error) {
	err = q.do(ctx, func(ctx context.Context, s *session) error {
		r, err = s.next(ctx, table, subjectsOf(table, namespace), after)
		return err
	})
	return r, err
}

// Swap implements queue.Queue.
func (q *Queue) Swap(ctx context.Context, table queue.Table, r queue.Record) (uint64, error) {
	return q.put(ctx, table, r, jetstream.WithExpectLastSequencePerSubject(r.Version))
}

// Set implements queue.Queue.
func (q *Queue) Set(ctx context.Context, table queue.Table, r queue.Record) error {
	_, err := q.put(ctx, table, r)
	return err
}

func (q *Queue) put(ctx context.Context, table queue.Table, r queue.Record, options ...jetstream.PublishOpt) (version uint64, _ error) {
	err := q.do(ctx, func(ctx context.Context, s *session) error {
		message := &nats.Msg{Subject: subjectOf(table, r.Key), Header: nats.Header{labelHeader: {r.Label}}, Data: r.Data}
		ack, err := s.PublishMsg(ctx, message, options...)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
			refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
			return queue.ErrConflict
		} else if err == nil {
			version = ack.Sequence
		}
		return err
	})
	return version, err
}

// Remove implements queue.Queue.
func (q *Queue) Remove(ctx context.Context, table queue.Table, key queue.Key, version uint64) error {
	return q.do(ctx, func(ctx context.Context, s *session) error {
		// In a stream that was lost and made again, the version may be another record's.
		isGone := func() (bool, error) {
			r, err := s.last(ctx, table, subjectOf(table, key))
			if errors.Is(err, queue.ErrNotFound) {
				return true, nil
			}
			return err == nil && r.Version != version, err
		}
		if gone, err := isGone(); gone || err != nil {
			return err
		}
		err := s.streams[table].DeleteMsg(ctx, version)
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) { // it has no code that says why
			if gone, _ := isGone(); gone {
				return nil
			}
		}
		return err
	})
}

// Move makes two writes, since NATS has no transaction over two streams.
func (q *Queue) Move(ctx context.Context, from, to queue.Table, r queue.Record) error {
	if err := q.Set(ctx, to, r); err != nil {
		return err
	}
	return q.Remove(ctx, from, r.Key, r.Version)
}

// Watch also returns when the connection was lost.
func (q *Queue) Watch(ctx context.Context, seen func(key queue.Key, label string), caughtUp func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer q.reconnects.Watch(func(struct{}) { cancel() })()
	messages, stored, err := q.consume(ctx, queue.Open, jetstream.OrderedConsumerConfig{})
	if err == nil {
		defer messages.Stop()
		err = readSummaries(ctx, messages, stored, func(s queue.Summary) bool {
			seen(s.Key, s.Label)
			return true
		})
	}
	if err == nil {
		caughtUp()
	}
	for err == nil {
		var m jetstream.Msg
		m, err = messages.Next(jetstream.NextContext(ctx))
		if err == nil {
			seen(keyOf(m.Subject()), m.Headers().Get(labelHeader))
		}
	}
	if ctx.Err() == nil {
		return err
	}
	return nil
}
