package capacity_test

import (
	"testing"
	"testing/synctest"
	"time"

	"sless/internal/service/capacity"
)

func TestAServerIsSharedForASecondAfterANeighboursWork(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		activity := capacity.NewActivity()
		for i, step := range []struct {
			after     time.Duration
			namespace string
			shared    bool
		}{{0, "a", false}, {0, "a", false}, {0, "b", true}, {0, "a", true}, {900 * time.Millisecond, "a", true}, {100 * time.Millisecond, "a", false}} {
			time.Sleep(step.after)
			activity.Note(step.namespace)
			if got := activity.IsShared(); got != step.shared {
				t.Errorf("at step %d, whether it is shared: %t", i, got)
			}
		}
	})
}
