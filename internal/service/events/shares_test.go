package events

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "sless/api/v1"
	"sless/internal/service/capacity"
)

func TestTheQueueGetsFewerRequestsWhileANeighbourIsAtWork(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		activity := capacity.NewActivity()
		b := &Bus{config: Config{QueueRequests: RequestLimits{Alone: 8, Shared: 2}, Activity: activity}, requests: newPool("requests", 8)}
		atATime := func() int32 {
			var inside atomic.Int32
			var requests sync.WaitGroup
			finish := make(chan struct{})
			defer requests.Wait()
			defer close(finish)
			for range 20 {
				requests.Go(func() {
					_ = b.inTurn(t.Context(), "a", func() error { inside.Add(1); <-finish; return nil })
				})
			}
			synctest.Wait()
			return inside.Load()
		}
		alone := atATime()
		activity.Note("b")
		if shared := atATime(); alone != 8 || shared != 2 {
			t.Errorf("%d requests were made at a time alone, and %d beside a neighbour", alone, shared)
		}
	})
}

func TestLargeWritesArePacedOnlyWhileANeighbourIsAtWork(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		activity := capacity.NewActivity()
		b := &Bus{config: Config{QueueRequests: RequestLimits{Alone: 8, Shared: 2}, Activity: activity}, requests: newPool("requests", 8)}
		timeOf := func(size int) time.Duration {
			began, r := time.Now(), &record{Invocation: v1.Invocation{Namespace: "a"}, inline: make([]byte, size)}
			for range 2 + sharedBytesPerSecond/2/maxInline { // the first two do not wait
				check(t, b.writeInTurn(t.Context(), r, func() error { return nil }))
			}
			return time.Since(began)
		}
		alone := timeOf(maxInline)
		activity.Note("b")
		if small, large := timeOf(100), timeOf(maxInline); alone != 0 || small != 0 || large != time.Second/2 {
			t.Errorf("large writes took %s alone; beside a neighbour, small ones took %s and large ones %s", alone, small, large)
		}
	})
}
