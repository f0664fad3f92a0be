package sqlqueue

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"sless/internal/backend/queue"
	"sless/internal/lib/timers"
)

// The pause between two looks for expired records is within these bounds. The upper one catches a step of the clock.
const minExpiryPause, maxExpiryPause = time.Second, time.Minute

// keepExpiring deletes records as they reach their age, until ctx ends.
func (db *database) keepExpiring(ctx context.Context, retention queue.Retention) {
	for failing := false; ; {
		pause, failed := maxExpiryPause, false
		for name, keep := range map[queue.Table]time.Duration{queue.Done: retention.Results, queue.Dead: retention.DeadLetters} {
			if keep == 0 {
				continue
			}
			next, err := db.expire(ctx, db.tables[name], keep)
			if err != nil && !failing && ctx.Err() == nil {
				slog.Error("expired invocations cannot be deleted, and will be tried again", "table", name, "error", err)
			}
			pause, failed = min(pause, next), failed || err != nil
		}
		failing = failed
		if !timers.Sleep(ctx, max(pause, minExpiryPause)) {
			return
		}
	}
}

// expire deletes a table's expired records, and returns the time until the next one can expire.
func (db *database) expire(ctx context.Context, t *table, keep time.Duration) (next time.Duration, _ error) {
	for {
		expired, next, err := db.oldest(ctx, t, keep)
		if err != nil || len(expired) == 0 {
			return next, err
		}
		err = db.write(ctx, func(tx transaction) error {
			for _, s := range expired {
				if err := tx.remove(t, s.Key, s.Version); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return 0, err
		} else if len(expired) < pageSize {
			return next, nil
		}
	}
}

// oldest returns a page of expired records, and the time that the one after them has left.
func (db *database) oldest(ctx context.Context, t *table, keep time.Duration) (expired []queue.Summary, next time.Duration, _ error) {
	rows, err := db.file.Rows(ctx, fmt.Sprintf("SELECT version, namespace, id, written FROM %s ORDER BY version LIMIT %d", t.name, pageSize))
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	for rows.Next() {
		var s queue.Summary
		var written int64
		if err := rows.Scan(&s.Version, &s.Namespace, &s.ID, &written); err != nil {
			return nil, 0, err
		}
		if age := max(time.Since(time.Unix(0, written)), 0); age < keep {
			return expired, keep - age, nil
		}
		expired = append(expired, s)
	}
	if err := rows.Err(); err != nil {
		return nil, 0, err
	}
	return expired, keep, nil
}
