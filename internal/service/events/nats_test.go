package events

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/backend/queue/natsqueue"
	"sless/internal/spec/fault"
)

// startNATS runs a server on the loopback interface, and returns a function that gives a replica its queue.
func startNATS(t *testing.T) (connect func() queue.Queue) {
	t.Helper()
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 40,
	})
	check(t, err)
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	dial := func(options ...nats.Option) (*nats.Conn, error) {
		return nats.Connect(s.ClientURL(), append(options, nats.Timeout(time.Minute))...)
	}
	return func() queue.Queue {
		return natsqueue.New(natsqueue.Config{Connect: dial, Replicas: 1, Retention: anHour})
	}
}

func awaitNoneOpen(t *testing.T, b *Bus) {
	t.Helper()
	eventually(t, "no invocation is open", func() bool {
		state, err := b.config.Queue.State(t.Context(), queue.Open)
		return err == nil && state.Records == 0
	})
}

func TestOneReplicaAcceptsWhatAnotherDeliversOverNATS(t *testing.T) {
	t.Parallel()
	var fixed atomic.Bool
	h := &handlers{handle: func(_ context.Context, function string, event []byte) ([]byte, error) {
		if function == "broken" && !fixed.Load() {
			return nil, fault.Transient(v1.ReasonHandlerFailed, "it fails")
		}
		return event, nil
	}}
	connect, ctx := startNATS(t), t.Context()
	first, second := newBusOn(t, connect(), h), newBusOn(t, connect(), h)
	stop := run(t, first)
	keyed := Message{Event: []byte("1"), Key: "once"}
	done, err := second.Call(ctx, function("f"), keyed, 0)
	check(t, err)
	delayed, err := second.Call(ctx, function("f"), Message{Event: []byte("2"), Delay: time.Hour}, 0)
	check(t, err)
	dead := call(t, second, "broken", "3")
	if got := ended(t, second, done, v1.Succeeded).Result; string(got) != "1" {
		t.Errorf("the result is %s", got)
	}
	ended(t, second, dead, v1.Failed)
	_, err = second.Cancel(ctx, "a", delayed)
	check(t, err)
	awaitNoneOpen(t, second)

	stop()
	fixed.Store(true)
	_, replayErr := first.Replay(ctx, "a", dead)
	_, repeatErr := first.Call(ctx, function("f"), keyed, 0)
	check(t, errors.Join(replayErr, repeatErr))
	run(t, second)
	ended(t, first, dead, v1.Succeeded)
	awaitNoneOpen(t, first)
	items, _, err := first.List(ctx, "a", Query{NewestFirst: true, Limit: 10})
	check(t, err)
	var ids []string
	for _, i := range items {
		ids = append(ids, i.ID)
	}
	if calls := len(h.headers("")); !slices.Equal(ids, []string{dead, delayed, done}) || calls != 3 {
		t.Errorf("after %d calls, the invocations are %+v", calls, items)
	}
}

// halfMoves fails its first Move between the two writes, as NATS may.
type halfMoves struct {
	queue.Queue
	failed atomic.Bool
}

func (q *halfMoves) Move(ctx context.Context, from, to queue.Table, r queue.Record) error {
	if q.failed.Swap(true) {
		return q.Queue.Move(ctx, from, to, r)
	}
	return errors.Join(q.Set(ctx, to, r), queue.ErrUnavailable)
}

func TestAnOutageDuringAMoveCausesNoSecondCall(t *testing.T) {
	t.Parallel()
	h := &handlers{}
	b := newBusOn(t, &halfMoves{Queue: startNATS(t)()}, h)
	run(t, b)
	ended(t, b, call(t, b, "f", "1"), v1.Succeeded)
	awaitNoneOpen(t, b)
	if calls := len(h.headers("")); calls != 1 {
		t.Errorf("there were %d calls", calls)
	}
}
