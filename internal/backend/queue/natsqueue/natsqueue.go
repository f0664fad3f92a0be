// Package natsqueue keeps the queue in NATS JetStream, with a stream for each table and one message for each record.
package natsqueue

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"sless/internal/backend/queue"
	"sless/internal/lib/notify"
)

const (
	// requestTimeout bounds one request, and reconnectWait the part of it that waits for a lost connection.
	requestTimeout = 30 * time.Second
	reconnectWait  = 5 * time.Second
)

// Config says how to reach NATS and what to ask of it.
type Config struct {
	// Connect adds its own options to the given ones. It is called until it succeeds.
	Connect func(...nats.Option) (*nats.Conn, error)
	// Replicas is the number of servers that hold each stream.
	Replicas  int
	Retention queue.Retention
}

// Queue implements queue.Queue. It connects at its first use, and makes the streams again if NATS has lost them.
type Queue struct {
	config Config
	used   chan struct{}
	// current is nil until the streams are known to exist, and again after each reconnection.
	current    atomic.Pointer[session]
	reconnects notify.Hub[struct{}]
	drops      notify.Hub[struct{}]
	notices    notify.Hub[[]byte]

	// opening is a lock that can be waited for with a context. It guards conn and closed.
	opening chan struct{}
	conn    *nats.Conn
	closed  bool
}

type session struct {
	jetstream.JetStream
	streams map[queue.Table]jetstream.Stream
}

// New returns a Queue, which must be closed.
func New(config Config) *Queue {
	q := &Queue{config: config, used: make(chan struct{}), opening: make(chan struct{}, 1)}
	close(q.used)
	return q
}

// Used is always closed, since another process may have stored something.
func (q *Queue) Used() <-chan struct{} { return q.used }

// Retention implements queue.Queue.
func (q *Queue) Retention() queue.Retention { return q.config.Retention }

// Close ends the connection.
func (q *Queue) Close() {
	q.opening <- struct{}{}
	defer func() { <-q.opening }()
	q.closed = true
	if q.conn != nil {
		q.conn.Close()
	}
}

// do makes one request.
func (q *Queue) do(ctx context.Context, request func(context.Context, *session) error) error {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s, err := q.open(limited)
	if err == nil {
		stop := q.drops.Watch(func(struct{}) { cancel() }) // its answer would never come
		err = request(limited, s)
		stop()
	}
	switch {
	case err == nil || errors.Is(err, queue.ErrNotFound) || errors.Is(err, queue.ErrConflict):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrNoStreamResponse):
		q.reset()
	case errors.Is(err, context.Canceled): // this must not look like a caller that has hung up
		err = nats.ErrDisconnected
	}
	return fmt.Errorf("%w: %w", queue.ErrUnavailable, markDiskFull(err))
}

func (q *Queue) reset() {
	q.current.Store(nil)
	q.reconnects.Send(struct{}{})
}

func (q *Queue) open(ctx context.Context) (*session, error) {
	if s := q.current.Load(); s != nil && s.Conn().IsConnected() {
		return s, nil
	}
	deadline := time.Now().Add(reconnectWait)
	select {
	case q.opening <- struct{}{}:
		defer func() { <-q.opening }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := q.connect(ctx, deadline); err != nil {
		return nil, err
	}
	if s := q.current.Load(); s != nil {
		return s, nil
	}
	js, err := jetstream.New(q.conn)
	if err != nil {
		return nil, err
	}
	s := &session{js, map[queue.Table]jetstream.Stream{}}
	for table, config := range map[queue.Table]jetstream.StreamConfig{
		queue.Open: {Name: "SLESS_OPEN"},
		queue.Done: {Name: "SLESS_DONE", MaxAge: q.config.Retention.Results},
		queue.Dead: {Name: "SLESS_DEAD", MaxAge: q.config.Retention.DeadLetters},
	} {
		config.Subjects, config.MaxMsgsPerSubject = []string{subjectsOf(table, queue.AllNamespaces)}, 1
		config.Storage, config.Replicas = jetstream.FileStorage, q.config.Replicas
		s.streams[table], err = js.CreateOrUpdateStream(ctx, config)
		if err != nil {
			return nil, fmt.Errorf("make the stream %s: %w", config.Name, err)
		}
	}
	q.current.Store(s)
	return s, nil
}

// connect needs q.opening.
func (q *Queue) connect(ctx context.Context, deadline time.Time) error {
	if q.closed {
		return nats.ErrConnectionClosed
	}
	if q.conn == nil || q.conn.IsClosed() {
		reset := func(*nats.Conn) { q.reset() }
		// Nothing is buffered while the connection is down, or a write that was refused would be made later.
		conn, err := q.config.Connect(nats.Name("sless"), nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond),
			nats.ReconnectBufSize(-1), nats.PingInterval(20*time.Second), nats.ReconnectHandler(reset), nats.ClosedHandler(reset),
			nats.DisconnectErrHandler(func(*nats.Conn, error) { q.drops.Send(struct{}{}) }))
		if err != nil {
			return err
		}
		if _, err := conn.Subscribe(noticeSubject, func(m *nats.Msg) { q.notices.Send(m.Data) }); err != nil {
			conn.Close()
			return err
		}
		q.conn = conn
		q.current.Store(nil)
	}
	for !q.conn.IsConnected() {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return errors.Join(errors.New("NATS is not connected"), q.conn.LastError())
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

const noticeSubject = "sless.notice"

// Announce implements queue.Queue.
func (q *Queue) Announce(ctx context.Context, notice []byte) error {
	return q.do(ctx, func(_ context.Context, s *session) error { return s.Conn().Publish(noticeSubject, notice) })
}

// Listen implements queue.Queue.
func (q *Queue) Listen(hear func(notice []byte)) (stop func()) { return q.notices.Watch(hear) }
