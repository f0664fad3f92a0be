package app

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/blob/folder"
	"sless/internal/backend/logs"
	"sless/internal/backend/queue"
	"sless/internal/backend/secret"
	"sless/internal/cluster/bloblogs"
	"sless/internal/cluster/kubestore"
	"sless/internal/cluster/volumes"
	"sless/internal/control/backup"
	"sless/internal/lib/fsutil"
	"sless/internal/machine/datadir"
	"sless/internal/machine/filelogs"
	"sless/internal/machine/filesecrets"
	"sless/internal/machine/sqlite"
	"sless/internal/service/events"
	"sless/internal/service/policy"
	"sless/internal/spec/fault"
	"sless/internal/spec/version"
)

// clusterBackups writes and restores the backups of a cluster. They have the layout of a data folder, so either platform takes any backup.
type clusterBackups struct {
	objects     *kubestore.Store
	sets        secret.Sets
	approvalKey []byte
	policies    *policy.Policies
	blobs       blob.Store
	logs        *bloblogs.Store
	volumes     *volumes.Copier
	// queue is nil for an operator that was given none.
	queue queue.Queue
	busy  sync.Mutex
}

func (b *clusterBackups) site() backup.Site {
	return backup.Site{Store: b.objects, Sets: b.sets, ApprovalKey: b.approvalKey}
}

// inScratch calls work with an empty folder, unless other work is under way.
func (b *clusterBackups) inScratch(work func(datadir.Dir) error) error {
	if !b.busy.TryLock() {
		return fault.Transient(v1.ReasonConflict, "another backup or restore is under way: wait for its end")
	}
	defer b.busy.Unlock()
	dir, err := os.MkdirTemp("", "sless-backup-")
	if err != nil {
		return err
	}
	defer func() { _ = fsutil.RemoveAll(dir) }() // what is left goes with the pod
	return work(datadir.Dir(dir))
}

// write reads the objects first. All that they name was stored before them, and is kept for long after.
func (b *clusterBackups) write(ctx context.Context, to io.Writer, withKey bool) error {
	if !withKey {
		return fault.Permanent(v1.ReasonInvalid,
			"a cluster has no key of the secrets that you could keep apart: back up with the key, and encrypt the file")
	}
	return b.inScratch(func(dir datadir.Dir) error {
		header := backup.Header{Format: datadir.Format, Version: version.Version, Created: time.Now().UTC(), HasKey: true}
		objects, err := b.site().Objects(ctx)
		if err != nil {
			return err
		}
		if err := b.writeObjects(ctx, dir, objects); err != nil {
			return err
		}
		if err := b.writeQueue(ctx, dir); err != nil {
			return err
		}
		file, err := backup.NewWriter(to, header)
		if err != nil {
			return err
		}
		if err := file.AddFolder(ctx, "", string(dir)); err != nil {
			return err
		}
		if err := b.addBlobs(ctx, file, string(dir)); err != nil {
			return err
		}
		if err := b.addLogs(ctx, file, string(dir)); err != nil {
			return err
		}
		for _, storage := range volumesAmong(objects) {
			if err := b.addVolume(ctx, file, storage); err != nil {
				return err
			}
		}
		return file.Close()
	})
}

func (b *clusterBackups) writeObjects(ctx context.Context, dir datadir.Dir, objects []v1.Object) error {
	sets, err := filesecrets.Open(filesecrets.Config{Dir: dir.Path(datadir.Secrets), KeyFile: dir.Path(datadir.SecretsKey)})
	if err != nil {
		return err
	}
	db, err := sqlite.Open(ctx, dir.Path(datadir.Database))
	if err != nil {
		return err
	}
	folder := backup.Site{Store: db, Sets: sets}
	err = backup.Transfer(ctx, objects, b.site(), folder, false)
	if err == nil {
		_, err = backup.TransferTokens(ctx, b.site(), folder)
	}
	return errors.Join(err, db.Close(), blobsOf(dir).Put(ctx, blob.ApprovalsMigratedKey, strings.NewReader("done\n")))
}

// writeQueue copies each large payload at once, since it is deleted when its invocation succeeds.
func (b *clusterBackups) writeQueue(ctx context.Context, dir datadir.Dir) error {
	lines, err := os.Create(dir.Path(invocationsFile))
	if err != nil {
		return err
	}
	if b.queue != nil {
		err = events.Export(ctx, b.queue, lines, func(key string) error {
			if err := copyBlob(ctx, b.blobs, blobsOf(dir), key); !errors.Is(err, blob.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	return errors.Join(err, lines.Close())
}

func (b *clusterBackups) addBlobs(ctx context.Context, file *backup.Writer, scratch string) error {
	return backup.EachPortable(ctx, b.blobs, func(key string) error {
		if strings.HasPrefix(key, blob.InvocationPrefix) { // they came with the queue
			return nil
		}
		return file.AddFile(path.Join(datadir.Blobs, key), scratch, func(to io.Writer) error {
			content, err := b.blobs.Open(ctx, key)
			if err != nil {
				return err
			}
			defer content.Close()
			_, err = io.Copy(to, content)
			return err
		})
	})
}

func (b *clusterBackups) addLogs(ctx context.Context, file *backup.Writer, scratch string) error {
	owners, err := b.logs.Owners(ctx)
	for _, owner := range owners {
		if err == nil {
			err = file.AddFile(path.Join(datadir.Logs, filelogs.FirstSegment(owner)), scratch, func(to io.Writer) error {
				return b.logs.Read(ctx, owner, logs.Query{Tail: -1}, to)
			})
		}
	}
	return err
}

func blobsOf(dir datadir.Dir) blob.Store { return folder.Store(dir.Path(datadir.Blobs)) }

// copyBlob replaces no blob.
func copyBlob(ctx context.Context, from, to blob.Store, key string) error {
	if exists, err := to.Exists(ctx, key); err != nil || exists {
		return err
	}
	content, err := from.Open(ctx, key)
	if err != nil {
		return err
	}
	defer content.Close()
	return to.Put(ctx, key, content)
}
