package sqlqueue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"sless/internal/backend/queue"
	"sless/internal/backend/queue/natsqueue"
	"sless/internal/lib/fsutil"
	"sless/internal/machine/natsserver"
)

// The data folders of sless 0.1 have the queue as streams of NATS, in streamsDir. That is renamed once all is copied.
const streamsDir, copiedDir = "jetstream", "jetstream.copied"

// adoptStreams moves the records of NATS's streams into the file, if the folder has any.
// The queue takes no request until the streams are gone for good, so a copy that was cut short can go on where it stopped.
func (db *database) adoptStreams(ctx context.Context, config Config) error {
	streams, copied := filepath.Join(config.Dir, streamsDir), filepath.Join(config.Dir, copiedDir)
	if _, err := os.Stat(streams); err == nil {
		if err := db.copyStreams(ctx, config); err != nil {
			return fmt.Errorf("copy the records of %s: %w", streams, err)
		}
		if err := os.Rename(streams, copied); err != nil { // a removal that is cut short would leave a part of them
			return err
		}
	} else if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(copied); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err := fsutil.SyncTree(config.Dir); err != nil { // the new name must be on disk before any file goes
		return err
	}
	return fsutil.RemoveDurably(copied)
}

func (db *database) copyStreams(ctx context.Context, config Config) error {
	server := &natsserver.Server{Dir: config.Dir}
	defer server.Close()
	from := natsqueue.New(natsqueue.Config{Connect: server.Connect, Replicas: 1, Retention: config.Retention})
	defer from.Close()
	for _, t := range db.tables {
		if err := db.copyTable(ctx, from, t); err != nil {
			return err
		}
	}
	return nil
}

// copyTable keeps each record's version and age.
func (db *database) copyTable(ctx context.Context, from queue.Queue, t *table) error {
	state, err := from.State(ctx, t.name)
	if err == nil && state.Records > 0 {
		slog.Info("the queue is being copied into its new format, and async calls wait for that", "table", t.name, "records", state.Records)
	}
	for err == nil && t.last < state.Last {
		var page []queue.Record
		page, err = readPage(ctx, from, t.name, t.last)
		if err != nil {
			return err
		}
		err = db.write(ctx, func(tx transaction) error {
			if len(page) == 0 {
				return tx.useUpTo(t, state.Last)
			}
			for _, r := range page {
				if err := tx.insert(t, r); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

func readPage(ctx context.Context, from queue.Queue, name queue.Table, after uint64) (page []queue.Record, _ error) {
	const maxBytes = 4 << 20
	for bytes := 0; len(page) < pageSize && bytes < maxBytes; {
		r, err := from.Next(ctx, name, queue.AllNamespaces, after)
		if errors.Is(err, queue.ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		page, after, bytes = append(page, r), r.Version, bytes+len(r.Data)
	}
	return page, nil
}
