package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"sless/internal/backend/queue"
)

// exported is one line of an export.
type exported struct {
	Table     queue.Table `json:"table"`
	Namespace string      `json:"namespace"`
	ID        string      `json:"id"`
	Label     string      `json:"label"`
	Data      []byte      `json:"data"`
}

// Export writes all invocations as lines of JSON, and calls keep with the key of each one's blob.
//
// Deliveries continue meanwhile. A record is written to its next table before it is removed from the last, so reading
// the tables in that order misses none. A record may be exported twice, as after a crash, and its next attempt resolves that.
func Export(ctx context.Context, q queue.Queue, to io.Writer, keep func(blobKey string) error) error {
	select {
	case <-q.Used():
	default:
		return nil
	}
	encoder, cursors := json.NewEncoder(to), map[queue.Table]uint64{}
	for _, table := range []queue.Table{queue.Dead, queue.Open, queue.Done, queue.Dead} {
		for {
			stored, err := q.Next(ctx, table, queue.AllNamespaces, cursors[table])
			if errors.Is(err, queue.ErrNotFound) {
				break
			}
			if r, unreadable := decode(stored, err); unreadable == nil && r.Blob != "" {
				err = keep(r.Blob)
			}
			if err == nil {
				err = encoder.Encode(exported{table, stored.Namespace, stored.ID, stored.Label, stored.Data})
			}
			if err != nil {
				return err
			}
			cursors[table] = stored.Version
		}
	}
	return nil
}

// Import stores what Export has written, in a queue from which nothing is delivered yet.
func Import(ctx context.Context, q queue.Queue, from io.Reader) error {
	return importTables(ctx, q, from, queue.Open, queue.Done, queue.Dead)
}

func importTables(ctx context.Context, q queue.Queue, from io.Reader, tables ...queue.Table) error {
	for decoder := json.NewDecoder(from); decoder.More(); {
		var line exported
		if err := decoder.Decode(&line); err != nil {
			return fmt.Errorf("read the invocations: %w", err)
		}
		if !slices.Contains(tables, line.Table) {
			continue
		}
		stored := queue.Record{Key: queue.Key{Namespace: line.Namespace, ID: line.ID}, Label: line.Label, Data: line.Data}
		if r, unreadable := decode(stored, nil); unreadable == nil && line.Table == queue.Open {
			if now := time.Now(); now.After(r.Since) { // time spent in a backup does not count as waiting for the function
				r.Since = now
			}
			stored = r.encode()
		}
		if err := q.Set(ctx, line.Table, stored); err != nil {
			return err
		}
	}
	return nil
}

// ImportWhileDelivering is Import for a queue that is in use. It stores the open invocations last, since
// an export may have one both open and ended, and its attempt must then find that it has ended.
func ImportWhileDelivering(ctx context.Context, q queue.Queue, from io.ReadSeeker) error {
	if err := importTables(ctx, q, from, queue.Done, queue.Dead); err != nil {
		return err
	}
	if _, err := from.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return importTables(ctx, q, from, queue.Open)
}
