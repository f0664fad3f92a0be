package capacity_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "sless/api/v1"
	"sless/internal/service/capacity"
)

func TestFairShare(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		demands []int64
		want    int64
	}{{nil, 90}, {[]int64{10, 20}, 90}, {[]int64{500}, 90}, {[]int64{500, 10}, 80}, {[]int64{500, 10, 45}, 40}, {[]int64{99, 99, 99}, 30}} {
		if got := capacity.FairShare(90, c.demands); got != c.want {
			t.Errorf("the share of 90 among %v is %d, want %d", c.demands, got, c.want)
		}
	}
}

func TestTryAcquireNeitherPassesTheSizeNorThoseThatWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		pool := capacity.NewPool("things", 3, capacity.Wait{})
		release, first := pool.TryAcquire("a", 2)
		_, beyond := pool.TryAcquire("b", 2)
		go func() { _, _ = pool.Acquire(t.Context(), "a", 2) }()
		synctest.Wait()
		_, ahead := pool.TryAcquire("a", 1)
		release()
		_, rest := pool.TryAcquire("a", 1)
		if !first || beyond || ahead || !rest {
			t.Errorf("granted: the first %t, one beyond the size %t, one ahead of another %t, the rest %t", first, beyond, ahead, rest)
		}
	})
}

func TestSlowBuildsDelayOnlyTheirOwnNamespace(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		pool := capacity.NewBuildSlots(2)
		var told []v1.Reason
		ctx := capacity.WithObserver(t.Context(), func(w capacity.Wait) { told = append(told, w.Reason) })
		releases := map[string]func(){}
		for _, namespace := range []string{"a", "a", "b"} {
			releases[namespace], _ = pool.Acquire(ctx, namespace, 1)
		}
		go func() { _, _ = pool.Acquire(ctx, "a", 1) }()
		for i, want := range [][]v1.Reason{{v1.ReasonWaitingForBuildSlot}, {v1.ReasonWaitingForBuildSlot}, {v1.ReasonWaitingForBuildSlot, ""}} {
			synctest.Wait()
			if !slices.Equal(told, want) {
				t.Fatalf("after %d builds have ended, a's third has been told %q", i, told)
			}
			[]func(){releases["a"], releases["b"], func() {}}[i]()
		}
	})
}

func TestAPoolServesEveryRequestDuringFloods(t *testing.T) {
	t.Parallel()
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			size := 1 + random.Int64N(16)
			pool := capacity.NewPool("test", size, capacity.Wait{})
			flooding, stop := context.WithCancel(t.Context())
			var held atomic.Int64
			use := func(ctx context.Context, namespace string, amount int64, duration time.Duration) error {
				release, err := pool.Acquire(ctx, namespace, amount)
				if err != nil {
					return err
				}
				if now := held.Add(amount); now > 2*size {
					t.Errorf("seed %d: %d of %d are held", seed, now, size)
				}
				time.Sleep(duration)
				held.Add(-amount)
				release()
				return nil
			}
			var floods sync.WaitGroup
			for i := range 30 {
				duration := time.Duration(500+random.IntN(500)) * time.Millisecond
				floods.Go(func() {
					for flooding.Err() == nil {
						_ = use(flooding, fmt.Sprint("flood", i%3), 1, duration)
					}
				})
			}
			for range 5 {
				limited, cancel := context.WithTimeout(flooding, 5*time.Second)
				if amount := 1 + random.Int64N(size); use(limited, "b", amount, time.Second) != nil {
					t.Errorf("seed %d: a request for %d of %d has starved", seed, amount, size)
				}
				cancel()
			}
			stop()
			floods.Wait()
			if err := use(t.Context(), "b", size, 0); err != nil { // it would hang if anything were still counted
				t.Error(err)
			}
		})
	}
}

func TestAMeterAlwaysHasRoomForAnotherNamespace(t *testing.T) {
	t.Parallel()
	meter := capacity.NewMeter("test", 1024)
	fill := func(a *capacity.Account) (taken int) {
		for a.Take(1) {
			taken++
		}
		return taken
	}
	a, b := meter.Open("a"), meter.Open("b")
	ofA, ofB := fill(a), fill(b)
	if ofA != 768 || ofB != 192 {
		t.Fatalf("a got %d and then b %d", ofA, ofB)
	}
	for range 1000 { // each asks again whenever a call of a's ends
		a.Return(1)
		ofB += fill(b)
		ofA += fill(a) - 1
	}
	if max(ofA, ofB)-min(ofA, ofB) > 4 || !meter.Open("c").Take(100) {
		t.Errorf("in the end a has %d and b %d, or there is no room for c", ofA, ofB)
	}
}
