package sqlqueue

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"sless/internal/backend/queue"
)

// Get implements queue.Queue. It needs no read of the file to find that a record is missing.
func (q *Queue) Get(ctx context.Context, name queue.Table, key queue.Key) (r queue.Record, _ error) {
	err := q.do(ctx, func(db *database) (err error) {
		r, err = db.get(db.tables[name], key)
		return err
	})
	return r, err
}

func (db *database) get(t *table, key queue.Key) (queue.Record, error) {
	for missing := uint64(0); ; db.awaitIndexes() {
		db.mu.RLock()
		s := t.find(key)
		db.mu.RUnlock()
		switch {
		case s.cached != nil:
			return *s.cached, nil
		case s.version == 0:
			return queue.Record{}, queue.ErrNotFound
		case s.version == missing:
			return queue.Record{}, fmt.Errorf("the table %s has lost its row %d: restart the server", t.name, s.version)
		}
		if r, err := recordOf(db.file.Row(t.get, s.version)); !errors.Is(err, queue.ErrNotFound) {
			return r, err
		}
		missing = s.version // a commit has just replaced or removed it
	}
}

func recordOf(row *sql.Row) (r queue.Record, _ error) {
	var written int64
	if err := row.Scan(&r.Version, &r.Namespace, &r.ID, &r.Label, &written, &r.Data); errors.Is(err, sql.ErrNoRows) {
		return queue.Record{}, queue.ErrNotFound
	} else if err != nil {
		return queue.Record{}, err
	}
	r.Written = time.Unix(0, written)
	return r, nil
}

// Next implements queue.Queue.
func (q *Queue) Next(ctx context.Context, name queue.Table, namespace string, after uint64) (r queue.Record, _ error) {
	err := q.do(ctx, func(db *database) (err error) {
		if err := ctx.Err(); err != nil { // a caller may read a whole table this way
			return err
		}
		t := db.tables[name]
		query, args := t.next.of(namespace, after)
		r, err = recordOf(db.file.Row(query, args...))
		if err != nil || r.Version > db.last(t) { // a Get that follows must not see an earlier state
			db.awaitIndexes()
		}
		return err
	})
	return r, err
}

func (db *database) last(t *table) uint64 {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return t.last
}

// Scan implements queue.Queue. It leaves out what is written meanwhile.
func (q *Queue) Scan(ctx context.Context, name queue.Table, namespace string, after uint64, seen func(queue.Summary) bool) error {
	return q.do(ctx, func(db *database) error {
		t := db.tables[name]
		last := db.last(t)
		return db.scan(ctx, t, namespace, after, func(s queue.Summary) bool { return s.Version <= last && seen(s) })
	})
}

// scan holds no connection while it calls seen.
func (db *database) scan(ctx context.Context, t *table, namespace string, after uint64, seen func(queue.Summary) bool) error {
	for {
		page, err := db.summaries(ctx, t, namespace, after)
		if err != nil {
			return err
		}
		for _, s := range page {
			if !seen(s) {
				return nil
			}
			after = s.Version
		}
		if len(page) < pageSize {
			return nil
		}
	}
}

func (db *database) summaries(ctx context.Context, t *table, namespace string, after uint64) (page []queue.Summary, _ error) {
	query, args := t.scan.of(namespace, after)
	rows, err := db.file.Rows(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var s queue.Summary
		if err := rows.Scan(&s.Version, &s.Namespace, &s.ID, &s.Label, &s.Size); err != nil {
			return nil, err
		}
		page = append(page, s)
	}
	return page, rows.Err()
}

// State implements queue.Queue.
func (q *Queue) State(ctx context.Context, name queue.Table) (state queue.State, _ error) {
	err := q.do(ctx, func(db *database) error {
		t := db.tables[name]
		db.mu.RLock()
		state = queue.State{Records: t.records, Bytes: t.bytes, Last: t.last}
		db.mu.RUnlock()
		err := db.file.Row(t.first).Scan(&state.First)
		if state.First == 0 {
			state.First = state.Last + 1
		}
		return err
	})
	return state, err
}
