package sqlqueue

import (
	"context"
	"time"

	"sless/internal/backend/queue"
	"sless/internal/machine/sqldb"
)

// Swap implements queue.Queue.
func (q *Queue) Swap(ctx context.Context, name queue.Table, r queue.Record) (version uint64, _ error) {
	err := q.write(ctx, func(tx transaction) (err error) {
		t := tx.db.tables[name]
		if tx.find(t, r.Key).version != r.Version {
			return queue.ErrConflict
		}
		version, err = tx.set(t, r)
		return err
	})
	if err != nil {
		return 0, err
	}
	return version, nil
}

// Set implements queue.Queue.
func (q *Queue) Set(ctx context.Context, name queue.Table, r queue.Record) error {
	return q.write(ctx, func(tx transaction) error {
		_, err := tx.set(tx.db.tables[name], r)
		return err
	})
}

// Remove implements queue.Queue.
func (q *Queue) Remove(ctx context.Context, name queue.Table, key queue.Key, version uint64) error {
	return q.write(ctx, func(tx transaction) error { return tx.remove(tx.db.tables[name], key, version) })
}

// Move makes both changes in one transaction.
func (q *Queue) Move(ctx context.Context, from, to queue.Table, r queue.Record) error {
	return q.write(ctx, func(tx transaction) error {
		if _, err := tx.set(tx.db.tables[to], r); err != nil {
			return err
		}
		return tx.remove(tx.db.tables[from], r.Key, r.Version)
	})
}

func (q *Queue) write(ctx context.Context, apply func(transaction) error) error {
	return q.do(ctx, func(db *database) error { return db.write(ctx, apply) })
}

// write is as sqldb.DB.Write, so apply may run more than once.
func (db *database) write(ctx context.Context, apply func(transaction) error) error {
	return db.file.Write(ctx, func(tx *sqldb.Tx) error { return apply(transaction{db, tx}) })
}

// staged is what a transaction will change in the indexes if it commits.
type staged struct {
	slots map[place]slot
	// last has the highest version that it has used in a table.
	last map[*table]uint64
	// opened lists its writes to Open, in their order.
	opened []queue.Summary
	// isCommitting is true once it holds database.committing.
	isCommitting bool
}

type place struct {
	table *table
	key   queue.Key
}

// transaction changes rows, and sees the writes before it in the same commit.
type transaction struct {
	db  *database
	sql *sqldb.Tx
}

func (tx transaction) find(t *table, key queue.Key) slot {
	if s, changed := tx.db.staged.slots[place{t, key}]; changed {
		return s
	}
	return t.find(key)
}

func (tx transaction) last(t *table) uint64 { return max(t.last, tx.db.staged.last[t]) }

// set stores a record with the next version.
func (tx transaction) set(t *table, r queue.Record) (version uint64, _ error) {
	r.Version, r.Written = tx.last(t)+1, time.Now()
	return r.Version, tx.insert(t, r)
}

// insert stores a record with the version and the time that it has, in place of any with its key.
func (tx transaction) insert(t *table, r queue.Record) error {
	if old := tx.find(t, r.Key); old.version != 0 {
		if _, err := tx.sql.Exec(t.remove, old.version); err != nil {
			return err
		}
	}
	if _, err := tx.sql.Exec(t.insert, r.Version, r.Namespace, r.ID, r.Label, r.Written.UnixNano(), r.Data); err != nil {
		return err
	}
	staged, summary := &tx.db.staged, queue.Summary{Key: r.Key, Version: r.Version, Label: r.Label, Size: int64(len(r.Data))}
	s := t.slotOf(summary)
	if t.name == queue.Open {
		s.cached, staged.opened = new(r), append(staged.opened, summary)
	}
	staged.slots[place{t, r.Key}], staged.last[t] = s, r.Version
	return nil
}

func (tx transaction) remove(t *table, key queue.Key, version uint64) error {
	if version == 0 || tx.find(t, key).version != version {
		return nil
	}
	if _, err := tx.sql.Exec(t.remove, version); err != nil {
		return err
	}
	tx.db.staged.slots[place{t, key}] = slot{}
	if version == tx.last(t) {
		return tx.useUpTo(t, version)
	}
	return nil
}

// useUpTo keeps a table from using any version up to one that no row has.
func (tx transaction) useUpTo(t *table, version uint64) error {
	tx.db.staged.last[t] = version
	_, err := tx.sql.Exec(noteVersion, string(t.name), version)
	return err
}

func (db *database) beforeCommit(*sqldb.Tx) error {
	db.committing.Lock()
	db.staged.isCommitting = true
	return nil
}

func (db *database) afterEnd(committed bool) {
	if committed {
		db.publish()
	}
	if db.staged.isCommitting {
		db.committing.Unlock()
	}
	clear(db.staged.slots)
	clear(db.staged.last)
	db.staged.opened, db.staged.isCommitting = nil, false
}

// publish makes the indexes and the watches show a commit.
func (db *database) publish() {
	db.mu.Lock()
	defer db.mu.Unlock()
	for at, s := range db.staged.slots {
		at.table.put(at.key, s)
	}
	for t, last := range db.staged.last {
		t.last = max(t.last, last)
	}
	if len(db.staged.opened) > 0 {
		db.opened.Send(db.staged.opened)
	}
}

// awaitIndexes returns when the indexes show all that could be read in the file before the call.
func (db *database) awaitIndexes() {
	db.committing.RLock()
	defer db.committing.RUnlock()
}
