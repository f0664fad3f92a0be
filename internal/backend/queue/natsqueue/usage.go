package natsqueue

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sless/internal/backend/queue"
)

// State implements queue.Queue.
func (q *Queue) State(ctx context.Context, table queue.Table) (state queue.State, _ error) {
	err := q.do(ctx, func(ctx context.Context, s *session) error {
		stream, err := s.Stream(ctx, s.streams[table].CachedInfo().Config.Name) // Info would change the handle that others use
		if err == nil {
			now := stream.CachedInfo().State
			state = queue.State{First: now.FirstSeq, Last: now.LastSeq}
			state.Records, state.Bytes = int64(now.Msgs), int64(now.Bytes) //nolint:gosec // no disk is that large
		}
		return err
	})
	return state, err
}

// Scan implements queue.Queue.
func (q *Queue) Scan(ctx context.Context, table queue.Table, namespace string, after uint64, seen func(queue.Summary) bool) error {
	messages, stored, err := q.consume(ctx, table, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{subjectsOf(table, namespace)}, InactiveThreshold: scanIdleTime,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
	})
	if err != nil {
		return err
	}
	defer messages.Stop()
	return readSummaries(ctx, messages, stored, seen)
}

// scanIdleTime is how long NATS keeps the consumer of a scan that has ended.
const scanIdleTime = 20 * time.Second

// consume returns the headers of a table's messages, and how many are stored now.
func (q *Queue) consume(
	ctx context.Context, table queue.Table, config jetstream.OrderedConsumerConfig,
) (messages jetstream.MessagesContext, stored uint64, _ error) {
	config.HeadersOnly, config.MaxResetAttempts = true, 1
	err := q.do(ctx, func(ctx context.Context, s *session) error {
		consumer, err := s.streams[table].OrderedConsumer(ctx, config)
		if err != nil {
			return err
		}
		stored = consumer.CachedInfo().NumPending
		messages, err = consumer.Messages()
		return err
	})
	return messages, stored, err
}

// readSummaries reads that many messages, or fewer if some have been deleted meanwhile or seen returns false.
func readSummaries(ctx context.Context, messages jetstream.MessagesContext, left uint64, seen func(queue.Summary) bool) error {
	for left > 0 {
		limited, cancel := context.WithTimeout(ctx, requestTimeout)
		m, err := messages.Next(jetstream.NextContext(limited))
		cancel()
		if err != nil {
			return err
		}
		metadata, err := m.Metadata()
		if err != nil {
			return err
		}
		size, _ := strconv.ParseInt(m.Headers().Get(nats.MsgSize), 10, 64) // NATS sets it
		if !seen(queue.Summary{Key: keyOf(m.Subject()), Version: metadata.Sequence.Stream, Label: m.Headers().Get(labelHeader), Size: size}) {
			break
		}
		left = min(left-1, metadata.NumPending)
	}
	return nil
}
