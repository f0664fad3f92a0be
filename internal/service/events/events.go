// Package events turns async calls, events and due times into invocations, keeps
// those in the queue, and delivers each at least once.
//
// Any replica accepts and reads invocations. Only the leader delivers them, so after a crash
// it can resume all open invocations at once, without waiting for a lease on each to expire.
package events

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/queue"
	"sless/internal/backend/store"
	"sless/internal/lib/timers"
	"sless/internal/service/capacity"
	"sless/internal/spec/fault"
)

// Functions is what delivery needs of the gateway.
type Functions interface {
	// Room returns how many calls a function's instances can take at once, and whether the function is known.
	Room(function v1.Key) (calls int, known bool)
	// Deliver makes one call, and returns its result as JSON. An error is that of ctx, or has a fault.Class.
	// If the handler failed, the error wraps the *wire.Failure.
	Deliver(ctx context.Context, d Delivery) ([]byte, error)
}

// Delivery is one call of a function.
type Delivery struct {
	Function  v1.Key
	RequestID string
	Headers   map[string]string
	Event     []byte
	// Isolated asks for an instance that runs no other call meanwhile.
	Isolated bool
	// Enveloped is true if sless has made the event from one or more others, and reads the result's batchItemFailures itself.
	Enveloped bool
	// Observe, if set, is told what keeps the call from getting an instance, and gets the zero Wait once nothing does. It must not block.
	Observe func(capacity.Wait)
}

// Config holds the dependencies of a Bus.
type Config struct {
	// Queue is nil for an installation that has none. Every async call and event is then refused.
	Queue     queue.Queue
	Store     store.Store
	Blobs     blob.Store
	Functions Functions
	Metrics   prometheus.Registerer
	// Quota, if set, returns a limit of a namespace.
	Quota func(namespace, name string) (limit int64, limited bool)
	// QueueRequests is how many requests the queue gets at a time. The zero value suits a network.
	QueueRequests RequestLimits
	// Activity is told of the queue's requests, and its owner tells it of other work. It is needed only for QueueRequests.Shared.
	Activity *capacity.Activity
	// ScheduleSucceeded, if set, is told of each firing of a cron trigger that succeeds. It must not block.
	ScheduleSucceeded func(trigger v1.Key, fired, ended time.Time)
}

// Bus accepts, shows and delivers invocations.
type Bus struct {
	config      Config
	subscribers subscribers
	backlogs    backlogs
	calls       gate
	stops       []func()
	// deliveries and requests are the shares of the memory for deliveries, and of the queue's time.
	deliveries, requests *capacity.Pool
	results              resultLimits
	resultsAdded         atomic.Bool
	// informed is from when the notices of full backlogs can be relied on.
	informed atomic.Pointer[time.Time]

	deadLetters *prometheus.CounterVec
	waiting     *prometheus.GaugeVec
	filtered    *prometheus.CounterVec
	letters     *letterCounts
}

// New returns a Bus, which must be closed. It reads nothing yet.
func New(config Config) *Bus {
	factory := promauto.With(config.Metrics)
	b := &Bus{
		config: config, subscribers: subscribers{store: config.Store}, backlogs: backlogs{maxCount: maxBacklog, limit: config.Quota},
		deliveries: newPool("delivery_bytes", deliveryBytes), results: defaultResultLimits,
		requests: newPool("queue_requests", cmp.Or(config.QueueRequests.Alone, defaultQueueRequests)),
		deadLetters: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sless_dead_letters_total", Help: "Invocations that failed for the last time.",
		}, []string{"namespace"}),
		waiting: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sless_open_invocations", Help: "Invocations that wait or run. Only the leader reports them.",
		}, []string{"namespace"}),
		filtered: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sless_events_filtered_total", Help: "Events that a trigger's filter left out, since it was false or a field was missing.",
		}, []string{"namespace", "name", "reason"}),
	}
	b.letters = newLetterCounts(b)
	b.awaitNotices()
	config.Metrics.MustRegister(b.deliveries, b.requests, b.letters)
	b.stops = append(b.stops, config.Store.Watch(b.subscribers.changed))
	if config.Queue != nil {
		b.stops = append(b.stops, config.Queue.Listen(b.backlogs.hear))
	}
	return b
}

// Refresh makes the next event use the current state of a trigger, even if the watch has not reported it yet.
func (b *Bus) Refresh(key v1.Key) { b.subscribers.changed(key) }

// Close stops following the store and the queue.
func (b *Bus) Close() {
	for _, stop := range b.stops {
		stop()
	}
}

// Run delivers, and deletes expired blobs, until ctx ends. Only one process may run it at a time.
func (b *Bus) Run(ctx context.Context) {
	if b.config.Queue == nil {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-b.config.Queue.Used():
	}
	d := newDispatcher(ctx, b)
	defer d.wait()
	b.informed.Store(new(time.Now().Add(time.Hour))) // a large queue takes a while to load
	defer b.awaitNotices()
	caughtUp := func() {
		d.caughtUp()
		b.awaitNotices()
	}
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { every(ctx, time.Hour, "delete the blobs of past invocations", b.sweepBlobs) })
	background.Go(func() { b.watchResumes(ctx) })
	background.Go(func() { b.keepResults(ctx) })
	for lastLogged := (time.Time{}); ctx.Err() == nil; timers.Sleep(ctx, 250*time.Millisecond) {
		if err := b.config.Queue.Watch(ctx, d.seen, caughtUp); err != nil && time.Since(lastLogged) > time.Minute {
			lastLogged = time.Now()
			slog.Error("the queue cannot be followed, and will be tried again", "error", err)
		}
	}
}

// mayHoldRecords is false where there is no queue, or where a read would make the queue's files only to find nothing.
func (b *Bus) mayHoldRecords() bool {
	if b.config.Queue == nil {
		return false
	}
	select {
	case <-b.config.Queue.Used():
		return true
	default:
		return false
	}
}

// Drain stops new calls, and returns when the running ones have ended or ctx has. A call that is cut short is made again later.
func (b *Bus) Drain(ctx context.Context) { b.calls.close(ctx) }

// every runs a task periodically. The first run comes after a minute, or a server that restarts often would never reach it.
func every(ctx context.Context, interval time.Duration, what string, task func(context.Context, time.Time) error) {
	for pause := time.Minute; timers.Sleep(ctx, pause); pause = interval {
		if err := task(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Error("a periodic task failed, and will be tried again", "task", what, "error", err)
		}
	}
}

var errNoQueue = fault.Permanent(v1.ReasonUnsupported, "this installation has no queue: start the operator with --queue")

// gate counts calls until it is closed.
type gate struct {
	mu     sync.Mutex
	closed bool
	inside int
	// empty is closed when the last call leaves a closed gate.
	empty chan struct{}
}

func (g *gate) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.inside++
	}
	return !g.closed
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	if g.closed && g.inside == 0 {
		close(g.empty)
	}
}

func (g *gate) close(ctx context.Context) {
	g.mu.Lock()
	if !g.closed {
		g.closed, g.empty = true, make(chan struct{})
		if g.inside == 0 {
			close(g.empty)
		}
	}
	g.mu.Unlock()
	select {
	case <-g.empty:
	case <-ctx.Done():
	}
}
