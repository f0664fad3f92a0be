// Package datadir owns the data folder of one machine: its layout, its format number and its lock.
package datadir

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"sless/internal/lib/fsutil"
)

// The entries of a data folder. Package client names those that clients read.
const (
	Database   = "sless.db"
	Blobs      = "blobs"
	Builds     = "builds"
	Logs       = "logs"
	Queue      = "queue"
	Resolvers  = "resolvers"
	Secrets    = "secrets"
	SecretsKey = "secrets.key"
	Steps      = "steps"
	Tasks      = "tasks"
	Volumes    = "volumes"
	// Console holds the URL of a running server's console.
	Console = "console"
	// CodePort holds the port at which code reaches the API of a server that has TLS.
	CodePort = "code-port"
	// Scratch is emptied at each start, so its name is one that no folder of a user's has.
	Scratch = "sless-scratch"

	lockFile   = "lock"
	formatFile = "format"
)

// Dir is the absolute path of a data folder.
type Dir string

// Path returns the path of an entry.
func (d Dir) Path(name ...string) string { return filepath.Join(string(d), filepath.Join(name...)) }

// lock makes the folder if it is missing, and keeps other servers out until unlock is called.
func (d Dir) lock() (unlock func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("%w: choose another data folder with --data", err)
	}
	lock := flock.New(d.Path(lockFile))
	// A child that a killed server had just forked holds the lock until it has started its program.
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		locked, err := lock.TryLock()
		if err != nil {
			return nil, fmt.Errorf("lock the data folder: %w", err)
		}
		if locked {
			return func() { _ = lock.Close() }, nil
		}
	}
	return nil, fmt.Errorf("the data folder %s is in use by another sless server: stop that one, or choose another folder with --data", d)
}

// IsLocked reports whether a server or a restore is known to have the folder. It writes nothing.
func (d Dir) IsLocked() bool {
	lock := flock.New(d.Path(lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	got, err := lock.TryRLock()
	return err == nil && !got
}

// Prepare removes what a crash has left and makes the entries that are missing. The caller must have taken the folder.
// Each entry is closed to other users, since the folder itself may have been made with a wider mode.
func (d Dir) Prepare() error {
	leftovers, _ := os.ReadDir(d.Path(Scratch)) // the folder itself stays, since it could not be made again on a full disk
	for _, entry := range leftovers {
		_ = os.RemoveAll(d.Path(Scratch, entry.Name())) // what a build made unremovable does no harm
	}
	if err := fsutil.RemovePartials(string(d), Blobs, Queue, Secrets); err != nil {
		slog.Warn("files that a crash has left could not be removed", "error", err)
	}
	for _, name := range []string{Scratch, Steps, Volumes, Blobs, Builds, Logs, Tasks} {
		if err := os.MkdirAll(d.Path(name), 0o700); err != nil {
			return err
		}
	}
	database, err := os.OpenFile(d.Path(Database), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	return database.Close()
}
