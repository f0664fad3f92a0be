package procdriver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"sless/internal/backend/driver"
	"sless/internal/backend/wire"
	"sless/internal/exec/sandbox"
	"sless/internal/lib/timers"
)

type task struct {
	folder   taskFolder
	image    string
	memoryMB int
	cores    float64
	cpu      cpuShare
	// delayed is true between two tries to begin it.
	delayed atomic.Bool
	// withdraw cancels the wait for the next try.
	withdraw context.CancelFunc
	// outcome is set before ended is closed.
	outcome driver.Outcome
	ended   chan struct{}
}

func (t *task) hasEnded() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

// StartTask implements driver.Driver.
func (d *Driver) StartTask(_ context.Context, w driver.Workload, event []byte) error {
	if err := d.admit(w); err != nil {
		return err
	}
	defer d.Send(w.ID)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tasks[w.ID] != nil || d.life.Err() != nil {
		return d.life.Err()
	}
	ctx, withdraw := context.WithCancel(d.life)
	t := &task{
		folder:   taskFolder(filepath.Join(d.config.TaskDir, string(w.ID.UID)+"-"+w.ID.Name)),
		memoryMB: w.MemoryMB, cores: w.CPU, withdraw: withdraw, image: w.Image,
	}
	d.track(w.ID, t, func() driver.Outcome {
		defer withdraw()
		return d.runOnce(ctx, t, w, event)
	})
	return nil
}

// track registers a task and waits for its outcome. It needs d.mu.
func (d *Driver) track(id driver.ID, t *task, outcome func() driver.Outcome) {
	t.ended = make(chan struct{})
	d.tasks[id] = t
	d.own(id)
	d.trimPreloads()
	d.started.Raise()
	d.running.Go(func() {
		t.outcome = outcome()
		if d.life.Err() == nil { // otherwise the next driver finds the outcome
			d.tokens.release(t.folder.path(tokenFolder))
			close(t.ended)
			d.Send(id)
		}
	})
}

// runTask hands a task to a process of its own, and returns when it has ended or the driver is closed.
func (d *Driver) runTask(folder taskFolder, w driver.Workload, event []byte) error {
	// The folder comes first, so that a change of the access after this reaches the task as a file.
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return err
	}
	config, err := d.configure(w, folder.path(tokenFolder))
	if err != nil {
		return err
	}
	for _, m := range w.Mounts {
		config.Sandbox.Mounts = append(config.Sandbox.Mounts, sandbox.Mount{Source: m.Source, Target: m.Target, Writable: true})
	}
	config.Sandbox.Publish = w.Ports
	// When the server restarts, the systemd unit takes the cgroup v2 controllers from running tasks, so they need the watchdog.
	config.Sandbox.Watched = d.config.Launcher.Cgroups != nil && d.config.Launcher.Cgroups.V2
	input, err := json.Marshal(assignment{
		Folder: folder, Record: record{w.ID, w.MemoryMB, w.CPU, w.Image, new(w.Holder())},
		LogDir: d.config.LogDir, LogID: w.LogID, Instance: config, Event: event,
		Spares: d.config.Spares, Access: d.access(w.ID.Owner.Namespace), Services: w.Services,
		Family: w.Family, TokenDir: d.tokens.Dir,
	})
	if err != nil {
		return err
	}
	return d.runners.run(d.life, folder, input)
}

// awaitOutcome waits for the end of a task that has begun. A folder that cannot be read is read again.
// Once the driver is closed the result is meaningless, and track does not publish it.
func (d *Driver) awaitOutcome(folder taskFolder) driver.Outcome {
	for logged := false; ; {
		outcome, err := folder.outcome()
		if outcome != nil {
			return *outcome
		}
		if err != nil && !logged {
			slog.Warn("the state of a task cannot be read, and will be read again", "error", err)
			logged = true
		}
		if !timers.Sleep(d.life, pollInterval) {
			return driver.Outcome{}
		}
	}
}

func failed(message, trace string) driver.Outcome {
	return driver.Outcome{Failure: &wire.Failure{Cause: wire.Crashed, Message: message, Trace: trace}, Ended: time.Now()}
}

func (d *Driver) adoptTasks() error {
	if err := os.MkdirAll(d.config.TaskDir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.config.TaskDir)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, entry := range entries {
		folder := taskFolder(filepath.Join(d.config.TaskDir, entry.Name()))
		r, err := folder.awaitRecord()
		if errors.Is(err, fs.ErrNotExist) { // half made or half removed
			_ = os.RemoveAll(string(folder))
			continue
		} else if err != nil {
			return fmt.Errorf("pick up the task in %s: %w", folder, err)
		}
		t := &task{folder: folder, image: r.Image, memoryMB: r.MemoryMB, cores: r.CPU, withdraw: func() {}}
		if r.Holder != nil && !folder.has(outcomeFile) {
			d.tokens.hold(d.life, folder.path(tokenFolder), *r.Holder)
		}
		d.track(r.ID, t, func() driver.Outcome { return d.awaitOutcome(folder) })
	}
	return nil
}

// awaitRecord reads the record. If a process has the task, it waits until that has written one or has ended.
func (f taskFolder) awaitRecord() (r record, _ error) {
	for !f.has(recordFile) {
		inUse, err := f.inUse()
		if err != nil {
			return r, err
		}
		if !inUse {
			break
		}
		time.Sleep(time.Millisecond)
	}
	err := f.read(recordFile, &r)
	return r, err
}

func (d *Driver) task(id driver.ID) (*task, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.tasks[id]; t != nil {
		return t, nil
	}
	return nil, driver.ErrNotBegun
}

// Task implements driver.Driver.
func (d *Driver) Task(_ context.Context, id driver.ID) (state driver.Task, _ error) {
	t, err := d.task(id)
	if err != nil {
		return state, err
	}
	if t.hasEnded() {
		state.Outcome = &t.outcome
	} else if t.delayed.Load() {
		state.Waiting = "it could not begin, as when the disk is full or the server has no free descriptors, and will be tried again"
	}
	return state, nil
}

// Result implements driver.Driver.
func (d *Driver) Result(_ context.Context, id driver.ID) ([]byte, error) {
	t, err := d.task(id)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(t.folder.path(resultFile))
}

// StopTask implements driver.Driver.
func (d *Driver) StopTask(_ context.Context, id driver.ID) error {
	t, err := d.task(id)
	if err != nil {
		return err
	}
	t.withdraw()
	return errors.Join(os.MkdirAll(string(t.folder), 0o700), os.WriteFile(t.folder.path(stopFile), nil, 0o600))
}

func (d *Driver) removeTask(ctx context.Context, id driver.ID) error {
	t, err := d.task(id)
	if errors.Is(err, driver.ErrNotFound) {
		return nil
	}
	if err := d.StopTask(ctx, id); err != nil {
		return err
	}
	select {
	case <-t.ended:
		return os.RemoveAll(string(t.folder))
	case <-ctx.Done():
		return ctx.Err()
	}
}
