package sqlqueue

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"sless/internal/backend/queue"
	"sless/internal/backend/queue/queuetest"
	"sless/test/harness"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, config Config) *Queue {
	q := New(config)
	t.Cleanup(q.Close)
	return q
}

func record(id int, size int) queue.Record {
	return queue.Record{Key: queue.Key{Namespace: "a", ID: strconv.Itoa(id)}, Label: "label", Data: bytes.Repeat([]byte{byte(id)}, size)}
}

// fill stores the records from 0 to count-1, several at a time.
func fill(t *testing.T, q queue.Queue, table queue.Table, count, size int) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(64)
	for id := range count {
		group.Go(func() error { return q.Set(t.Context(), table, record(id, size)) })
	}
	check(t, group.Wait())
}

func stateOf(t *testing.T, q queue.Queue, table queue.Table) queue.State {
	t.Helper()
	state, err := q.State(t.Context(), table)
	check(t, err)
	return state
}

func TestContract(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T, retention queue.Retention) queue.Queue {
		return open(t, Config{Dir: t.TempDir(), Retention: retention})
	})
}

func TestTheFolderIsMadeAtTheFirstUseAndClosedToOthers(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "queue")
	q := open(t, Config{Dir: dir})
	select {
	case <-q.Used():
		t.Error("a new queue counts as used")
	default:
	}
	fill(t, q, queue.Open, 1, 1)
	<-q.Used()
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range append(files, dir) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is %v (%v)", path, info, err)
		}
	}
}

func TestAFileThatCouldNotBeOpenedIsTriedAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	obstacle := filepath.Join(dir, fileName)
	check(t, os.Mkdir(obstacle, 0o700))
	q := open(t, Config{Dir: dir})
	if _, err := q.Get(t.Context(), queue.Open, record(0, 0).Key); !errors.Is(err, queue.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	check(t, os.Remove(obstacle))
	harness.Eventually(t, func() error { return q.Set(t.Context(), queue.Open, record(0, 1)) })
}

func TestARestartKeepsRecordsAndUsesNoVersionAgain(t *testing.T) {
	t.Parallel()
	const count = 2*pageSize + 1
	config, ctx := Config{Dir: t.TempDir()}, t.Context()
	q := open(t, config)
	fill(t, q, queue.Dead, count, 10)
	newest := record(count, 10)
	version, err := q.Swap(ctx, queue.Dead, newest)
	check(t, errors.Join(err, q.Remove(ctx, queue.Dead, newest.Key, version)))
	before := stateOf(t, q, queue.Dead)
	q.Close()

	q = open(t, config)
	if after := stateOf(t, q, queue.Dead); after != before || after.Records != count || after.Last != version {
		t.Errorf("the state %+v has become %+v", before, after)
	}
	for id := range count {
		if r, err := q.Get(ctx, queue.Dead, record(id, 0).Key); err != nil || !bytes.Equal(r.Data, record(id, 10).Data) {
			t.Fatalf("the record %d is %+v (%v)", id, r, err)
		}
	}
}

func TestATransactionThatFailsLeavesNoTrace(t *testing.T) {
	t.Parallel()
	q, ctx, errRefused := open(t, Config{Dir: t.TempDir()}), t.Context(), errors.New("refused")
	fill(t, q, queue.Open, 1, 10)
	before := stateOf(t, q, queue.Open)
	var announced int
	defer q.current.Load().opened.Watch(func(written []queue.Summary) { announced += len(written) })()
	err := q.write(ctx, func(tx transaction) error {
		_, err := tx.set(tx.db.tables[queue.Open], record(1, 10))
		return errors.Join(err, tx.remove(tx.db.tables[queue.Open], record(0, 0).Key, 1), errRefused)
	})
	if after := stateOf(t, q, queue.Open); !errors.Is(err, errRefused) || after != before {
		t.Errorf("after %v, the state %+v has become %+v", err, before, after)
	}
	if version, err := q.Swap(ctx, queue.Open, record(1, 10)); err != nil || version != 2 || announced != 1 {
		t.Errorf("the next write has the version %d (%v), and %d were announced", version, err, announced)
	}
}

func TestABacklogStaysOutOfMemoryAndGivesItsDiskBack(t *testing.T) {
	t.Parallel()
	const size = 64 << 10
	const count = 2 * maxCachedBytes / size
	dir, ctx := t.TempDir(), t.Context()
	q := open(t, Config{Dir: dir, Unsynced: true})
	fill(t, q, queue.Open, count, size)
	index, cached := &q.current.Load().tables[queue.Open].index, 0
	for id := range count {
		want := record(id, size)
		if index.find(want.Key).cached != nil {
			cached += size
		}
		r, err := q.Get(ctx, queue.Open, want.Key)
		if err != nil || !bytes.Equal(r.Data, want.Data) {
			t.Fatalf("the record %d has changed (%v)", id, err)
		}
		check(t, q.Remove(ctx, queue.Open, r.Key, r.Version))
	}
	if cached == 0 || cached > maxCachedBytes || index.cachedBytes != 0 || index.bytes != 0 {
		t.Errorf("%d bytes were cached, and the index is now %+v", cached, index)
	}
	q.Close()
	if info, err := os.Stat(filepath.Join(dir, fileName)); err != nil || info.Size() > 1<<20 {
		t.Errorf("the empty file is %+v (%v)", info, err)
	}
}

func TestExpiryTakesSeveralPagesAndStopsAtTheFirstYoungRecord(t *testing.T) {
	t.Parallel()
	const count = pageSize + 10
	q, ctx := open(t, Config{Dir: t.TempDir()}), t.Context()
	check(t, q.write(ctx, func(tx transaction) (err error) {
		for id := range count {
			r := record(id, 1)
			r.Version, r.Written = uint64(id+1), time.Now().Add(-2*time.Hour)
			err = errors.Join(err, tx.insert(tx.db.tables[queue.Done], r))
		}
		return err
	}))
	check(t, q.Set(ctx, queue.Done, record(0, 1)))
	db := q.current.Load()
	next, err := db.expire(ctx, db.tables[queue.Done], time.Hour)
	if state := stateOf(t, q, queue.Done); err != nil || state.Records != 1 || state.First != count+1 || next > time.Hour || next < time.Hour/2 {
		t.Errorf("the state is %+v, and the next record expires in %s (%v)", state, next, err)
	}
}

func TestAWriteWhoseCallerHasLeftIsNoOutage(t *testing.T) {
	t.Parallel()
	q := open(t, Config{Dir: t.TempDir()})
	fill(t, q, queue.Open, 1, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := q.Set(ctx, queue.Open, record(1, 1)); !errors.Is(err, context.Canceled) || errors.Is(err, queue.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
