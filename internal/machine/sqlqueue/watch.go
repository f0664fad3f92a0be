package sqlqueue

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"sless/internal/backend/queue"
	"sless/internal/lib/notify"
)

// Watch implements queue.Queue. It waits for the first use, and does not make the file.
func (q *Queue) Watch(ctx context.Context, seen func(key queue.Key, label string), caughtUp func()) error {
	select {
	case <-q.used:
	case <-ctx.Done():
		return nil
	}
	err := q.do(ctx, func(db *database) error {
		writes := &backlog{added: notify.NewSignal()}
		stored, stop := db.follow(writes.add)
		defer stop()
		for _, s := range stored {
			seen(s.Key, s.Label)
		}
		caughtUp()
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-q.life.Done():
				return errClosed
			case <-writes.added:
			}
			for _, s := range writes.take() {
				seen(s.Key, s.Label)
			}
		}
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the caller has ended the watch
	}
	return err
}

// follow returns the records of Open, oldest first, and has each later commit call written.
func (db *database) follow(written func([]queue.Summary)) (stored []queue.Summary, stop func()) {
	db.mu.RLock()
	for namespace, ids := range db.tables[queue.Open].slots {
		for id, s := range ids {
			stored = append(stored, queue.Summary{Key: queue.Key{Namespace: namespace, ID: id}, Version: s.version, Label: s.label})
		}
	}
	stop = db.opened.Watch(written)
	db.mu.RUnlock()
	slices.SortFunc(stored, func(a, b queue.Summary) int { return cmp.Compare(a.Version, b.Version) })
	return stored, stop
}

// backlog holds the writes that a watch has yet to report, so that no commit waits for it.
type backlog struct {
	added  notify.Signal
	mu     sync.Mutex
	writes []queue.Summary
}

func (b *backlog) add(writes []queue.Summary) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writes = append(b.writes, writes...)
	b.added.Raise()
}

func (b *backlog) take() []queue.Summary {
	b.mu.Lock()
	defer b.mu.Unlock()
	writes := b.writes
	b.writes = nil
	return writes
}
