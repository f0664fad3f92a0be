package events

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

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
