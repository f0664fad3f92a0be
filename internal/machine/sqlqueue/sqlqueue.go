// Package sqlqueue keeps the queue of one machine in an SQLite file of its own.
//
// Rows are stored in the order of their writes, and an index in memory finds them by their keys. So the
// writes that share a commit also share a few pages at the tables' ends, and cost little more than one.
package sqlqueue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"sless/internal/backend/queue"
	"sless/internal/lib/notify"
	"sless/internal/lib/timers"
)

const (
	// openWait is how long a request waits for the file to be opened.
	openWait = 30 * time.Second
	// reopenPause is how long requests get the error of a failed attempt before the next one is made.
	reopenPause = time.Second
)

var (
	errClosed  = errors.New("it has been closed")
	errOpening = errors.New("it is still being opened")
)

// Config describes a queue.
type Config struct {
	// Dir is absolute, and is made at the first use. No other process may use it.
	Dir       string
	Retention queue.Retention
	// Unsynced is for a caller that fills the folder, and syncs it itself after Close.
	Unsynced bool
}

// Queue implements queue.Queue. It opens its file at the first use, so that an installation without events pays nothing for it.
type Queue struct {
	config  Config
	used    chan struct{}
	use     func()
	notices notify.Hub[[]byte]
	// current is nil until the file is open.
	current atomic.Pointer[database]

	// life ends at Close, which then waits for the background.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	// mu guards opening, and orders the start of background work before Close.
	mu      sync.Mutex
	opening *opening
}

// opening is one attempt to open the file, for which all requests wait together.
type opening struct {
	// db and err are set before done is closed.
	db   *database
	err  error
	done chan struct{}
}

// New returns a Queue, which must be closed.
func New(config Config) *Queue {
	q := &Queue{config: config, used: make(chan struct{})}
	q.life, q.end = context.WithCancel(context.Background())
	q.use = sync.OnceFunc(func() { close(q.used) })
	if _, err := os.Stat(config.Dir); !errors.Is(err, os.ErrNotExist) {
		q.use()
	}
	return q
}

// Used implements queue.Queue.
func (q *Queue) Used() <-chan struct{} { return q.used }

// Retention implements queue.Queue.
func (q *Queue) Retention() queue.Retention { return q.config.Retention }

// Close implements queue.Queue.
func (q *Queue) Close() {
	q.mu.Lock()
	q.end()
	q.mu.Unlock()
	q.background.Wait()
	if db := q.current.Swap(nil); db != nil {
		if err := db.file.Close(); err != nil {
			slog.Warn("the queue was not closed cleanly, and will recover at the next start", "error", err)
		}
	}
}

// Announce implements queue.Queue. No other process can be connected.
func (q *Queue) Announce(_ context.Context, notice []byte) error {
	q.notices.Send(notice)
	return nil
}

// Listen implements queue.Queue.
func (q *Queue) Listen(hear func(notice []byte)) (stop func()) { return q.notices.Watch(hear) }

// do makes one request.
func (q *Queue) do(ctx context.Context, request func(*database) error) error {
	db, err := q.open(ctx)
	if err == nil {
		err = request(db)
	}
	switch {
	case err == nil || errors.Is(err, queue.ErrNotFound) || errors.Is(err, queue.ErrConflict):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case q.life.Err() != nil: // this must not look like a caller that has hung up
		err = errClosed
	}
	return fmt.Errorf("%w: %w", queue.ErrUnavailable, err)
}

func (q *Queue) open(ctx context.Context) (*database, error) {
	if db := q.current.Load(); db != nil {
		return db, nil
	}
	attempt, err := q.beginOpening()
	if err != nil {
		return nil, err
	}
	select {
	case <-attempt.done:
		return attempt.db, attempt.err
	case <-time.After(openWait):
		return nil, errOpening
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// beginOpening starts an attempt, unless one is under way, has succeeded or has just failed. It goes on if its callers give up.
func (q *Queue) beginOpening() (*opening, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.life.Err() != nil {
		return nil, errClosed
	}
	if q.opening == nil {
		q.use()
		attempt := &opening{done: make(chan struct{})}
		q.opening = attempt
		q.background.Go(func() { q.run(attempt) })
	}
	return q.opening, nil
}

// run opens the file, and then deletes expired records until Close.
func (q *Queue) run(attempt *opening) {
	attempt.db, attempt.err = openDatabase(q.life, q.config)
	if attempt.err != nil {
		close(attempt.done)
		timers.Sleep(q.life, reopenPause)
		q.mu.Lock()
		defer q.mu.Unlock()
		q.opening = nil
		return
	}
	q.current.Store(attempt.db)
	close(attempt.done)
	attempt.db.keepExpiring(q.life, q.config.Retention)
}
