package events

import (
	"context"
	"time"

	v1 "sless/api/v1"
	"sless/internal/service/capacity"
)

const (
	// deliveryBytes is the memory for the events of all deliveries to functions. Each counts as
	// minDeliveryBytes at least, so it also limits them to 1,024 at a time.
	deliveryBytes, minDeliveryBytes = 256 << 20, 256 << 10
	// defaultQueueRequests suits a NATS that is reached over a network.
	defaultQueueRequests = 64
	// sharedBytesPerSecond bounds the payloads that are written while RequestLimits.Shared holds. Each costs CPU as JSON too.
	sharedBytesPerSecond = 16 << 20
	// maxTurnWait is how long a request waits for its turn. During an outage, all then fail together and not one after another.
	maxTurnWait = 2 * time.Second
)

// RequestLimits bounds the requests that the queue gets at a time.
type RequestLimits struct {
	Alone int64
	// Shared, if set, is a lower limit that holds while several namespaces are at work.
	Shared int64
}

// weigh returns how much of Bus.requests a request takes now.
func (b *Bus) weigh(namespace string) int64 {
	limits := b.config.QueueRequests
	if limits.Shared == 0 {
		return 1
	}
	b.config.Activity.Note(namespace)
	if b.config.Activity.IsShared() {
		return limits.Alone / limits.Shared
	}
	return 1
}

// inTurn makes a request to the queue once it is the namespace's turn. The queue writes in the order
// of arrival, so a namespace that sent all of its requests at once would put everybody else's behind them.
func (b *Bus) inTurn(ctx context.Context, namespace string, request func() error) error {
	defer b.awaitTurn(ctx, namespace, b.weigh(namespace))()
	return request()
}

// writeInTurn is inTurn for a write of a record. While several namespaces are at work,
// a large one keeps its turn for a while after it has returned, which holds all writes to sharedBytesPerSecond.
func (b *Bus) writeInTurn(ctx context.Context, r *record, write func() error) error {
	weight := b.weigh(r.Namespace)
	release := b.awaitTurn(ctx, r.Namespace, weight)
	rest := time.Duration(b.config.QueueRequests.Shared*int64(len(r.inline))) * time.Second / sharedBytesPerSecond
	if weight > 1 && rest >= time.Millisecond {
		defer time.AfterFunc(rest, release)
	} else {
		defer release()
	}
	return write()
}

func (b *Bus) awaitTurn(ctx context.Context, namespace string, weight int64) (release func()) {
	if release, granted := b.requests.TryAcquire(namespace, weight); granted {
		return release
	}
	limited, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	if release, err := b.requests.Acquire(limited, namespace, weight); err == nil {
		return release
	}
	return func() {}
}

// awaitDelivery waits for the memory of a delivery to a function. One small delivery to each function
// needs none, so that handlers which wait for another function's result cannot keep that from running.
func (b *Bus) awaitDelivery(ctx context.Context, target v1.Key, size int64, first bool) (release func(), _ error) {
	if target.Kind == v1.KindWorkflow || first && size <= maxInline { // a run's event is not held while the run goes on
		return func() {}, nil
	}
	return b.deliveries.Acquire(ctx, target.Namespace, min(max(size, minDeliveryBytes), v1.MaxPayloadBytes))
}

// explainWait says what an invocation waits for that has not been attempted.
func explainWait(r *record) {
	if r.Phase != v1.Pending || r.Attempts > 0 || r.Reason != "" {
		return
	}
	r.Reason = v1.ReasonWaitingForDelivery
	switch {
	case r.Message != "":
	case time.Now().Before(r.Due):
		r.Message = "delayed until " + r.Due.UTC().Format(time.RFC3339)
	case r.Order != "":
		r.Message = "waiting for the earlier events with its orderKey, and for its turn among the deliveries to " + r.target().String()
	default:
		r.Message = "waiting for its turn among the deliveries to " + r.target().String() + " and of its namespace"
	}
}

func newPool(resource string, size int64) *capacity.Pool {
	return capacity.NewPool(resource, size, capacity.Wait{Reason: v1.ReasonWaitingForDelivery, Message: "waiting for the queue"})
}
