package app

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"sless/internal/backend/blob"
	"sless/internal/machine/datadir"

	v1 "sless/api/v1"
	"sless/internal/backend/queue"
	"sless/internal/control/backup"
	"sless/internal/lib/fsutil"
	"sless/internal/machine/filesecrets"
	"sless/internal/machine/sqlite"
	"sless/internal/service/events"
	"sless/internal/spec/fault"
	"sless/internal/spec/version"
)

// invocationsFile takes the place of the queue's folder in a backup, whose files cannot be copied while it is in use.
const invocationsFile = "invocations.jsonl"

// backupWriter backs up the data folder of a running server.
type backupWriter struct {
	host
	db    *sqlite.Store
	sets  *filesecrets.Sets
	queue queue.Queue
	busy  sync.Mutex
}

// write takes a snapshot of all that must be consistent before it sends a byte, so a slow reader blocks nothing.
func (b *backupWriter) write(ctx context.Context, to io.Writer, withKey bool) error {
	if !b.busy.TryLock() {
		return fault.Transient(v1.ReasonConflict, "another backup is being made: wait for its end")
	}
	defer b.busy.Unlock()
	snapshot, err := os.MkdirTemp(b.dir().Path(datadir.Scratch), "backup-")
	if err != nil {
		return err
	}
	defer func() { _ = fsutil.RemoveAll(snapshot) }() // the next start removes what is left
	header := backup.Header{Format: datadir.Format, Version: version.Version, Created: time.Now().UTC(), HasKey: withKey && b.keyIsInFolder()}
	// The queue comes second: a due time that a trigger's status has passed must be in it.
	if err := b.snapshotObjects(ctx, snapshot, header.HasKey); err != nil {
		return err
	} else if err := b.snapshotQueue(ctx, snapshot); err != nil {
		return err
	}
	file, err := backup.NewWriter(to, header)
	if err == nil {
		err = file.AddFolder(ctx, "", snapshot)
	}
	for _, name := range []string{path.Join(datadir.Blobs, blob.StoragePrefix), datadir.Logs, datadir.Volumes} {
		if err == nil {
			err = file.AddFolder(ctx, name, b.dir().Path(name))
		}
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// keyIsInFolder is false for a key that the operator keeps apart, also behind a link.
func (h host) keyIsInFolder() bool {
	info, err := os.Lstat(h.dir().Path(datadir.SecretsKey))
	return h.SecretKeyFile == "" && os.Getenv(filesecrets.KeyVariable) == "" && err == nil && info.Mode().IsRegular()
}

// snapshotObjects links the blobs and the secrets while no object can change, so all that an object names is there.
func (b *backupWriter) snapshotObjects(ctx context.Context, snapshot string, withKey bool) error {
	link := func(name string, except ...string) error {
		return fsutil.LinkAll(b.dir().Path(name), filepath.Join(snapshot, name), except...)
	}
	return b.db.Snapshot(ctx, filepath.Join(snapshot, datadir.Database), func() error {
		linkErr := link(datadir.Blobs, path.Clean(blob.StoragePrefix), path.Clean(blob.InvocationPrefix))
		return errors.Join(linkErr, b.sets.WhileUnchanged(func() (err error) {
			if withKey {
				err = fsutil.Link(b.dir().Path(datadir.SecretsKey), filepath.Join(snapshot, datadir.SecretsKey))
			}
			return errors.Join(err, link(datadir.Secrets))
		}))
	})
}

func (b *backupWriter) snapshotQueue(ctx context.Context, snapshot string) error {
	file, err := os.Create(filepath.Join(snapshot, invocationsFile))
	if err != nil {
		return err
	}
	lines := bufio.NewWriter(file)
	err = events.Export(ctx, b.queue, lines, func(key string) error {
		err := fsutil.Link(b.dir().Path(datadir.Blobs, key), filepath.Join(snapshot, datadir.Blobs, key))
		if errors.Is(err, fs.ErrNotExist) { // the invocation has just succeeded, and the export will find it so
			return nil
		}
		return err
	})
	return errors.Join(err, lines.Flush(), file.Close())
}
