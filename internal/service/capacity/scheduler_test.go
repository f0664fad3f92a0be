package capacity_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	v1 "sless/api/v1"
	"sless/internal/backend/blob/folder"
	"sless/internal/backend/driver"
	"sless/internal/backend/driver/fakedriver"
	"sless/internal/service/capacity"
)

const (
	// atOnce allows for an instance's start, and for nothing that the scheduler adds.
	atOnce  = loadTime + 10*time.Millisecond
	forever = 1000 * time.Hour
)

var instant = lasting(0)

func TestStepsThatWaitForTheirQuotaHoldNoSlot(t *testing.T) {
	inWorld(t, 8192, 16, func(w *world) {
		w.quotas.Store("a", 512)
		w.times(16, func() { w.step("a", 256, lasting(forever)) })
		synctest.Wait()
		w.wantWait(w.ask("a", capacity.Claim{MemoryMB: 256, Slot: true}), v1.ReasonWaitingForQuota, "256 MiB to come free under the namespace's quota memoryMB=512")
		w.within(time.Second+atOnce, "b's 14 steps", w.times(14, func() { w.step("b", 256, lasting(time.Second)) }))

		registry := prometheus.NewRegistry()
		registry.MustRegister(w.Collectors()...)
		w.must(testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP sless_capacity_waiting Requests of a namespace that wait for a shared resource.
# TYPE sless_capacity_waiting gauge
sless_capacity_waiting{namespace="a",resource="memory_bytes"} 15
sless_capacity_waiting{namespace="a",resource="steps"} 0
`), "sless_capacity_waiting"))
	})
}

func TestBorrowedSlotsAreTheirOwnersAtOnce(t *testing.T) {
	inWorld(t, 8192, 4, func(w *world) {
		w.times(10, func() { w.step("a", 1, lasting(time.Minute)) })
		if held := w.held(); held["a"] != 4 {
			t.Fatalf("alone, a runs %d steps", held["a"])
		}
		w.times(10, func() { w.step("b", 1, lasting(forever)) })
		if held := w.held(); held["b"] != 2 {
			t.Fatalf("b runs %d steps", held["b"])
		}
		w.wantWait(w.ask("b", capacity.Claim{MemoryMB: 1, Slot: true}), v1.ReasonWaitingForStepSlot, "4 step slots (--max-steps)")
		time.Sleep(time.Minute + time.Second)
		if held := w.held(); held["a"] != 2 || held["b"] != 2 {
			t.Fatalf("once a's first steps have ended, they run %v", held)
		}
	})
}

func TestOneSlotGoesRound(t *testing.T) {
	inWorld(t, 8192, 1, func(w *world) {
		w.deploy("b/f", 1024, 1) // so b holds more memory
		w.flood(20, func() { w.step("a", 1, lasting(time.Second)) })
		w.within(2*time.Second+atOnce, "b's step", func() { w.step("b", 1, instant) }) // after a's that runs, and one that has waited longer
	})
}

func TestRunsWithServicesDoNotDeadlock(t *testing.T) {
	for _, c := range []struct{ ceiling, quota, runs int }{{8192, 512, 2}, {512, 0, 2}, {2048, 0, 24}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			inWorld(t, c.ceiling, 16, func(w *world) {
				if c.quota > 0 {
					w.quotas.Store("a", c.quota)
				}
				w.within(time.Minute, "the runs", w.times(c.runs, func() { w.run("a", 256, 256, 2, lasting(time.Second)) }))
				if used := w.UsedMB("a"); used != 0 {
					t.Errorf("%d MiB are still held", used)
				}
			})
		})
	}
}

func TestCallersDoNotStarveTheirCallee(t *testing.T) {
	for _, c := range []struct {
		limit, calleeMB, depth int
		quota                  bool
		// delay is how long a caller works before it calls.
		delay time.Duration
	}{
		{limit: 1024, calleeMB: 128, depth: 1},
		{limit: 1024, calleeMB: 128, depth: 1, quota: true},
		{limit: 1024, calleeMB: 128, depth: 1, delay: 25 * time.Second},
		{limit: 1024, calleeMB: 768, depth: 1},
		{limit: 256, calleeMB: 128, depth: 1},
		{limit: 512, calleeMB: 128, depth: 3},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			inWorld(t, map[bool]int{false: c.limit}[c.quota], 16, func(w *world) {
				if c.quota {
					w.quotas.Store("a", c.limit)
				}
				do := lasting(2 * time.Second)
				for i := range c.depth {
					callee, inner := w.deploy(fmt.Sprint("a/callee", i), c.calleeMB, 0), do
					do = func(context.Context) { w.call(callee, inner) }
				}
				caller := w.deploy("a/caller", 128, 0)
				working := func(ctx context.Context) { sleep(ctx, c.delay); do(ctx) }
				w.within(25*time.Second+2*c.delay, "the calls", w.times(10, func() { w.call(caller, working) }))
				w.within(25*time.Second+2*c.delay, "the jobs", w.times(10, func() { w.job("a", 128, working) }))
			})
		})
	}
}

func TestRoomThatNoCalleeAsksForIsLent(t *testing.T) {
	inWorld(t, 1024, 16, func(w *world) {
		w.deploy("a/large", 768, 0)
		hot := w.deploy("a/hot", 128, 0)
		w.times(10, func() { w.call(hot, lasting(time.Minute)) })
		time.Sleep(time.Second)
		state, err := w.Service(w.ctx, driver.NewID(hot, "one"))
		w.must(err)
		w.wantWait(capacity.Wait{Reason: state.WaitReason, Message: state.Waiting}, v1.ReasonWaitingForMemory, "functions that running code may call")
		time.Sleep(10 * time.Second)
		if held := w.held(); held["a"] != 1024 {
			t.Errorf("a holds %d MiB", held["a"])
		}
	})
}

func TestAFloodLeavesAnotherNamespaceItsShare(t *testing.T) {
	for name, flood := range map[string]func(*world){
		"calls": func(w *world) {
			f := w.deploy("a/f", 128, 0)
			w.flood(40, func() { w.call(f, lasting(5*time.Second)) })
		},
		"functions": func(w *world) {
			var functions []*v1.Function
			for i := range 30 {
				functions = append(functions, w.deploy(fmt.Sprint("a/f", i), 128, 0))
			}
			var next atomic.Int64
			w.flood(30, func() { w.call(functions[next.Add(1)%30], lasting(time.Second)) })
		},
		"jobs":         func(w *world) { w.flood(40, func() { w.job("a", 128, lasting(20*time.Second)) }) },
		"minInstances": func(w *world) { w.deploy("a/f", 128, 50); time.Sleep(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 2048, 16, func(w *world) {
				warm, cold := w.deploy("b/warm", 128, 0), w.deploy("b/cold", 128, 0)
				w.call(warm, instant)
				flood(w)
				if held := w.held(); held["a"] < 1280 {
					t.Errorf("a has borrowed too little: %v", held)
				}
				limit := atOnce
				if name == "functions" { // first instances may take the reserve, and one must finish its call
					limit += time.Second
				} else if name != "minInstances" {
					w.within(time.Millisecond, "a warm call", func() { w.call(warm, instant) })
				}
				w.within(limit, "a cold call", func() { w.call(cold, instant) })
				w.within(limit, "a step", func() { w.step("b", 128, instant) })
				w.within(21*time.Second, "a job as large as its share", func() { w.job("b", 1024, instant) })
			})
		})
	}
}

func TestTwoFloodsGetEqualShares(t *testing.T) {
	inWorld(t, 2048, 16, func(w *world) {
		for _, path := range []string{"a/f", "b/f"} {
			f := w.deploy(path, 128, 0)
			w.flood(40, func() { w.call(f, lasting(time.Second)) })
		}
		if held := w.held(); held["a"] != 1024 || held["b"] != 1024 {
			t.Errorf("they hold %v", held)
		}
	})
}

func TestSmallTasksDoNotStarveALargeOne(t *testing.T) {
	for _, namespace := range []string{"a", "b"} {
		t.Run("of "+namespace, func(t *testing.T) {
			inWorld(t, 1024, 16, func(w *world) {
				var next atomic.Int64
				w.flood(20, func() { w.job("a", 128, lasting(time.Duration(20+next.Add(1)%13)*time.Second)) })
				w.within(4*time.Minute, "the large job", func() { w.job(namespace, 1024, instant) })
			})
		})
	}
}

func TestALargeTaskBehindALongOneDoesNotHoldUpSmallOnes(t *testing.T) {
	inWorld(t, 1024, 16, func(w *world) {
		w.times(1, func() { w.job("a", 256, lasting(forever)) })
		time.Sleep(20 * time.Second)
		w.wantWait(w.ask("a", capacity.Claim{MemoryMB: 1024}), v1.ReasonWaitingForMemory, "1024 MiB to come free under the server's ceiling of 1024 MiB")
		w.within(atOnce, "a small job", func() { w.job("a", 128, instant) })
	})
}

func TestAnUpdateTakesTheMemoryOfItsOwnMinInstances(t *testing.T) {
	for name, calls := range map[string]int{"idle": 0, "busy": 3} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 256, 16, func(w *world) {
				f := w.deploy("a/f", 128, 2)
				w.flood(calls, func() { w.call(f, lasting(300*time.Millisecond)) })
				job := capacity.Claim{ID: driver.ID{Owner: w.newOwner(v1.KindJob, "a")}, MemoryMB: 256}
				wait, err := w.Request(job)
				w.must(err)
				w.wantWait(wait, v1.ReasonWaitingForMemory, "256 MiB")
				next := driver.NewID(f, "two")
				w.must(errors.Join(w.ApplyService(w.ctx, driver.Workload{ID: next, MemoryMB: 256}), w.Scale(w.ctx, next, 1)))
				time.Sleep(2 * time.Second)
				if state, err := w.Service(w.ctx, next); err != nil || len(state.Instances) != 1 {
					t.Fatalf("the update is %+v (error: %v)", state, err)
				}
				w.Release(job.ID.Owner)       // it could have the memory before the next call comes
				w.must(w.Remove(w.ctx, next)) // as when it is rejected
				w.within(2*time.Second, "a call of the old revision", func() { w.call(f, instant) })
			})
		})
	}
}

func TestWhatCanNeverFitIsRefused(t *testing.T) {
	inWorld(t, 500, 16, func(w *world) {
		w.quotas.Store("a", 1000)
		w.quotas.Store("b", 100)
		for namespace, text := range map[string]string{"a": "ceiling of 500 MiB", "b": "quota memoryMB=100"} {
			id := driver.ID{Owner: w.newOwner(v1.KindFunction, namespace)}
			_, err := w.Request(capacity.Claim{ID: id, MemoryMB: 600})
			for _, err := range []error{err, w.ApplyService(w.ctx, driver.Workload{ID: id, MemoryMB: 600})} {
				if refusal, ok := errors.AsType[*driver.RefusedError](err); !ok || !strings.Contains(refusal.Reason, text) {
					t.Errorf("%s got %v", namespace, err)
				}
			}
		}
	})
}

func TestAFormerLeaderKeepsNoClaims(t *testing.T) {
	inWorld(t, 256, 16, func(w *world) {
		w.wantWait(w.ask("a", capacity.Claim{MemoryMB: 128, ReserveMB: 256}), "", "")
		w.wantWait(w.ask("a", capacity.Claim{MemoryMB: 128}), v1.ReasonWaitingForMemory, "")
		w.ReleaseTasks()
		time.Sleep(time.Second)
		if used := w.UsedMB("a"); used != 0 {
			t.Errorf("%d MiB are held", used)
		}
	})
}

// idleScaler says that a replica's instances have no calls.
type idleScaler struct{}

func (idleScaler) Usage(driver.ID) (capacity.Usage, bool) { return capacity.Usage{}, true }
func (idleScaler) Shrink(driver.ID, int)                  {}

func TestAReplicaMakesRoomForWhatWaitsInAnother(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d, ctx := fakedriver.New(), t.Context()
		defer d.Close()
		config := capacity.Config{Driver: d, Blobs: folder.Store(t.TempDir()), Quota: func(string, string) (int64, bool) { return 350, true }}
		follower, leader := capacity.New(config), capacity.New(config)
		defer follower.Close()
		defer leader.Close()
		follower.SetScaler(idleScaler{})
		service := driver.ID{Owner: keyOf(v1.KindFunction, "a/f")}
		job := driver.Workload{ID: driver.ID{Owner: keyOf(v1.KindJob, "a/j"), UID: "uid", Name: "run-1"}, MemoryMB: 100}
		limited, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		err := errors.Join(leader.ApplyService(ctx, driver.Workload{ID: service, MemoryMB: 100}), follower.Scale(ctx, service, 3),
			leader.Acquire(limited, capacity.Claim{ID: job.ID, MemoryMB: job.MemoryMB}))
		time.Sleep(5 * time.Second)
		left, _ := config.Blobs.List(ctx, "")
		if count := d.Holding(service).Count; err != nil || count != 2 || len(left) > 0 {
			t.Errorf("the service has %d instances, and the notices are %v (error: %v)", count, left, err)
		}
	})
}
