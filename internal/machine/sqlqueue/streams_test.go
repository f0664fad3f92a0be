package sqlqueue

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sless/internal/backend/queue"
	"sless/internal/backend/queue/natsqueue"
	"sless/internal/machine/natsserver"
)

// content is all that a queue holds.
type content struct {
	records map[queue.Table][]queue.Record
	last    map[queue.Table]uint64
}

func contentOf(t *testing.T, q queue.Queue) content {
	t.Helper()
	c := content{map[queue.Table][]queue.Record{}, map[queue.Table]uint64{}}
	for _, table := range []queue.Table{queue.Open, queue.Done, queue.Dead} {
		c.last[table] = stateOf(t, q, table).Last
		r, err := q.Next(t.Context(), table, queue.AllNamespaces, 0)
		for ; err == nil; r, err = q.Next(t.Context(), table, queue.AllNamespaces, r.Version) {
			c.records[table] = append(c.records[table], r)
		}
		if !errors.Is(err, queue.ErrNotFound) {
			t.Fatal(err)
		}
	}
	return c
}

func (c content) wantIn(t *testing.T, q queue.Queue) {
	t.Helper()
	got := contentOf(t, q)
	for table, last := range c.last {
		same := slices.EqualFunc(got.records[table], c.records[table], func(a, b queue.Record) bool {
			return a.Key == b.Key && a.Version == b.Version && a.Label == b.Label && slices.Equal(a.Data, b.Data) && a.Written.Equal(b.Written)
		})
		if !same || got.last[table] != last {
			t.Errorf("%s differs: it has %d records up to %d, want %d up to %d",
				table, len(got.records[table]), got.last[table], len(c.records[table]), last)
		}
	}
}

// writeStreams leaves a folder as sless 0.1 does. Its newest dead letter has been discarded.
func writeStreams(t *testing.T, results, waiting int) (dir string, _ content) {
	t.Helper()
	server := &natsserver.Server{Dir: t.TempDir()}
	defer server.Close()
	q := natsqueue.New(natsqueue.Config{Connect: server.Connect, Replicas: 1})
	defer q.Close()
	fill(t, q, queue.Open, waiting, 64<<10)
	fill(t, q, queue.Done, results, 10)
	fill(t, q, queue.Dead, 2, 10)
	version, err := q.Swap(t.Context(), queue.Dead, record(2, 10))
	check(t, errors.Join(err, q.Remove(t.Context(), queue.Dead, record(2, 0).Key, version), q.Set(t.Context(), queue.Open, record(0, 1))))
	return server.Dir, contentOf(t, q)
}

func wantNoStreams(t *testing.T, dir string) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(dir, streamsDir+"*")); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestStreamsAreAdoptedWithTheirVersionsAndAges(t *testing.T) {
	t.Parallel()
	dir, want := writeStreams(t, pageSize+1, 5)
	for range 2 {
		q := open(t, Config{Dir: dir})
		want.wantIn(t, q)
		wantNoStreams(t, dir)
		q.Close()
	}
}

func TestACopyThatWasCutShortGoesOn(t *testing.T) {
	t.Parallel()
	dir, want := writeStreams(t, 3, 5)
	partial := open(t, Config{Dir: t.TempDir()})
	check(t, partial.write(t.Context(), func(tx transaction) error { return tx.insert(tx.db.tables[queue.Done], want.records[queue.Done][0]) }))
	partial.Close()
	check(t, os.Rename(filepath.Join(partial.config.Dir, fileName), filepath.Join(dir, fileName)))
	want.wantIn(t, open(t, Config{Dir: dir}))
	wantNoStreams(t, dir)
}

func TestStreamsWhoseRemovalWasCutShortAreNotCopiedAgain(t *testing.T) {
	t.Parallel()
	dir, _ := writeStreams(t, 3, 5)
	check(t, os.Rename(filepath.Join(dir, streamsDir), filepath.Join(dir, copiedDir)))
	if state := stateOf(t, open(t, Config{Dir: dir}), queue.Open); state.Records != 0 {
		t.Errorf("the state is %+v", state)
	}
	wantNoStreams(t, dir)
}
