// Package queuetest is the contract suite of queue.Queue.
package queuetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"sless/internal/backend/queue"
)

const timeout = time.Minute

// Run tests an implementation. open returns an empty queue, which it closes when the test ends.
func Run(t *testing.T, open func(*testing.T, queue.Retention) queue.Queue) {
	for name, test := range map[string]func(suite){
		"a swap needs the stored version":           suite.swaps,
		"concurrent swaps lose no update":           suite.concurrentSwaps,
		"a removal needs the stored version":        suite.removes,
		"a move leaves a later version":             suite.moves,
		"a record that moves is always found":       suite.findsWhatMoves,
		"tables are read in the order of writes":    suite.reads,
		"a watch gives the stored and then the new": suite.watches,
		"notices are heard":                         suite.announces,
		"a closed queue is unavailable":             suite.closes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(suite{t, open(t, queue.Retention{})})
		})
	}
	t.Run("each table has its own age", func(t *testing.T) {
		t.Parallel()
		suite{t, open(t, queue.Retention{Results: 200 * time.Millisecond, DeadLetters: time.Hour})}.expires()
	})
}

type suite struct {
	*testing.T
	q queue.Queue
}

func record(namespace, id string) queue.Record {
	return queue.Record{Key: queue.Key{Namespace: namespace, ID: id}, Label: "label " + id, Data: []byte("data " + id)}
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// swap returns the record as it has been stored.
func (s suite) swap(table queue.Table, r queue.Record) queue.Record {
	s.Helper()
	version, err := s.q.Swap(s.Context(), table, r)
	s.must(err)
	if version <= r.Version {
		s.Fatalf("the version %d follows %d", version, r.Version)
	}
	r.Version = version
	return r
}

func (s suite) wantStored(table queue.Table, want queue.Record) {
	s.Helper()
	got, err := s.q.Get(s.Context(), table, want.Key)
	if err != nil || got.Key != want.Key || got.Version != want.Version || got.Label != want.Label || string(got.Data) != string(want.Data) {
		s.Errorf("%s has %+v (%v), want %+v", table, got, err, want)
	} else if time.Since(got.Written).Abs() > time.Hour {
		s.Errorf("it was written at %s", got.Written)
	}
}

func (s suite) wantMissing(table queue.Table, key queue.Key) {
	s.Helper()
	if got, err := s.q.Get(s.Context(), table, key); !errors.Is(err, queue.ErrNotFound) {
		s.Errorf("%s has %+v (%v)", table, got, err)
	}
}

func receive[T any](s suite, from <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-from:
	case <-time.After(timeout):
		s.Fatal("nothing came")
	}
	return value
}

func (s suite) swaps() {
	first := s.swap(queue.Open, record("a", "1"))
	s.wantMissing(queue.Done, first.Key)
	s.wantMissing(queue.Open, record("b", "1").Key)
	changed := first
	changed.Label, changed.Data = "other", nil
	changed = s.swap(queue.Open, changed)
	absent := record("a", "2")
	absent.Version = changed.Version
	for _, stale := range []queue.Record{record("a", "1"), first, absent} {
		if _, err := s.q.Swap(s.Context(), queue.Open, stale); !errors.Is(err, queue.ErrConflict) {
			s.Errorf("a swap of %+v gave %v", stale, err)
		}
	}
	s.wantStored(queue.Open, changed)
}

func (s suite) concurrentSwaps() {
	const writers, each = 8, 10
	key := s.swap(queue.Dead, queue.Record{Key: record("a", "1").Key, Label: "counter"}).Key
	var group errgroup.Group
	for range writers {
		group.Go(func() error {
			for added := 0; added < each; {
				r, err := s.q.Get(s.Context(), queue.Dead, key)
				if err == nil {
					r.Data = append(slices.Clone(r.Data), 'x')
					_, err = s.q.Swap(s.Context(), queue.Dead, r)
				}
				if err == nil {
					added++
				} else if !errors.Is(err, queue.ErrConflict) {
					return err
				}
			}
			return nil
		})
	}
	s.must(group.Wait())
	if r, err := s.q.Get(s.Context(), queue.Dead, key); err != nil || len(r.Data) != writers*each {
		s.Errorf("%d of %d updates are left (%v)", len(r.Data), writers*each, err)
	}
}

func (s suite) removes() {
	old, other := s.swap(queue.Open, record("a", "1")), s.swap(queue.Open, record("a", "2"))
	r := s.swap(queue.Open, old)
	for _, version := range []uint64{old.Version, other.Version} {
		s.must(s.q.Remove(s.Context(), queue.Open, r.Key, version))
	}
	s.wantStored(queue.Open, r)
	s.wantStored(queue.Open, other)
	for range 2 {
		s.must(s.q.Remove(s.Context(), queue.Open, r.Key, r.Version))
		s.wantMissing(queue.Open, r.Key)
	}
	if again := s.swap(queue.Open, record("a", "1")); again.Version <= r.Version {
		s.Errorf("the version %d comes after the removal of %d", again.Version, r.Version)
	}
}

func (s suite) moves() {
	old := s.swap(queue.Open, record("a", "1"))
	later := s.swap(queue.Open, old)
	s.must(s.q.Move(s.Context(), queue.Open, queue.Done, old))
	s.wantStored(queue.Open, later)
	later.Data = []byte("result")
	s.must(s.q.Move(s.Context(), queue.Open, queue.Done, later))
	s.wantMissing(queue.Open, later.Key)
	state, err := s.q.State(s.Context(), queue.Done)
	if err != nil || state.Records != 1 {
		s.Errorf("the results are %+v (%v)", state, err)
	}
	later.Version = state.Last
	s.wantStored(queue.Done, later)
}

func (s suite) findsWhatMoves() {
	for n := range 50 {
		r := s.swap(queue.Dead, record("a", strconv.Itoa(n)))
		var moving errgroup.Group
		moving.Go(func() error { return s.q.Move(s.Context(), queue.Dead, queue.Done, r) })
		var err error
		for deadline := time.Now().Add(timeout); err == nil && time.Now().Before(deadline); {
			_, err = s.q.Get(s.Context(), queue.Dead, r.Key)
		}
		if errors.Is(err, queue.ErrNotFound) {
			_, err = s.q.Get(s.Context(), queue.Done, r.Key)
		}
		s.must(errors.Join(err, moving.Wait()))
	}
}

func (s suite) reads() {
	a1, b2, a3 := s.swap(queue.Done, record("a", "1")), s.swap(queue.Done, record("b", "2")), s.swap(queue.Done, record("a", "3"))
	a1 = s.swap(queue.Done, a1)
	s.wantOrder(queue.AllNamespaces, 0, b2, a3, a1)
	s.wantOrder("a", 0, a3, a1)
	s.wantOrder("a", a3.Version, a1)
	s.wantOrder("b", b2.Version)
	calls := 0
	s.must(s.q.Scan(s.Context(), queue.Done, "a", 0, func(queue.Summary) bool { calls++; return false }))
	state, err := s.q.State(s.Context(), queue.Done)
	if err != nil || calls != 1 || state.Records != 3 || state.Bytes < int64(3*len(a1.Data)) || state.First > b2.Version || state.Last != a1.Version {
		s.Errorf("a scan that stops made %d calls, and the state is %+v (%v)", calls, state, err)
	}
}

// wantOrder checks both Scan and Next.
func (s suite) wantOrder(namespace string, after uint64, records ...queue.Record) {
	s.Helper()
	summaryOf := func(r queue.Record) queue.Summary {
		return queue.Summary{Key: r.Key, Version: r.Version, Label: r.Label, Size: int64(len(r.Data))}
	}
	var want, scanned, read []queue.Summary
	for _, r := range records {
		want = append(want, summaryOf(r))
	}
	s.must(s.q.Scan(s.Context(), queue.Done, namespace, after, func(found queue.Summary) bool {
		scanned = append(scanned, found)
		return true
	}))
	for {
		r, err := s.q.Next(s.Context(), queue.Done, namespace, after)
		if errors.Is(err, queue.ErrNotFound) {
			break
		}
		s.must(err)
		read, after = append(read, summaryOf(r)), r.Version
	}
	if !slices.Equal(scanned, want) || !slices.Equal(read, want) {
		s.Errorf("in %s, Scan gave %v and Next %v, want %v", namespace, scanned, read, want)
	}
}

func (s suite) watches() {
	first := s.swap(queue.Open, record("a", "1"))
	s.swap(queue.Open, record("b", "2"))
	s.swap(queue.Open, record("a", "3"))
	first = s.swap(queue.Open, first)
	ctx, cancel := context.WithCancel(s.Context())
	seen := make(chan string, 100)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		err := s.q.Watch(ctx, func(key queue.Key, label string) { seen <- fmt.Sprint(key, label) }, func() { seen <- "caught up" })
		if err != nil {
			s.Errorf("the watch ended with %v", err)
		}
	})
	want := func(lines ...string) {
		for _, line := range lines {
			if got := receive(s, seen); got != line {
				s.Fatalf("got %q, want %q", got, line)
			}
		}
	}
	want("{b 2}label 2", "{a 3}label 3", "{a 1}label 1", "caught up")
	s.must(s.q.Move(ctx, queue.Open, queue.Done, first))
	s.must(s.q.Set(ctx, queue.Open, record("a", "4")))
	s.swap(queue.Open, record("a", "5"))
	want("{a 4}label 4", "{a 5}label 5")
}

func (s suite) announces() {
	heard := make(chan string, 1)
	defer s.q.Listen(func(notice []byte) { heard <- string(notice) })()
	s.must(s.q.Announce(s.Context(), []byte("full")))
	if got := receive(s, heard); got != "full" {
		s.Errorf("heard %q", got)
	}
}

func (s suite) closes() {
	r := s.swap(queue.Open, record("a", "1"))
	s.q.Close()
	if err := s.q.Set(s.Context(), queue.Open, r); !errors.Is(err, queue.ErrUnavailable) {
		s.Errorf("a write gave %v", err)
	}
}

func (s suite) expires() {
	open, dead := s.swap(queue.Open, record("a", "1")), s.swap(queue.Dead, record("a", "2"))
	done := s.swap(queue.Done, record("a", "3"))
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := s.q.Get(s.Context(), queue.Done, done.Key); errors.Is(err, queue.ErrNotFound) {
			break
		}
	}
	s.wantMissing(queue.Done, done.Key)
	s.wantStored(queue.Open, open)
	s.wantStored(queue.Dead, dead)
}
