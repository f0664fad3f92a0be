package procdriver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"sless/internal/backend/driver"
	"sless/internal/backend/logs"
	"sless/internal/backend/wire"
	"sless/internal/exec/egress"
	"sless/internal/exec/sandbox"
	"sless/internal/exec/supervisor"
	"sless/internal/lib/fsutil"
	"sless/internal/lib/timers"
	"sless/internal/machine/filelogs"
	"sless/internal/observe/refusals"
)

// TaskName is the name under which this binary runs as a task's own process.
const TaskName = "sless-task"

// assignment comes on a socket, so that the environment in it reaches no file.
type assignment struct {
	Folder   taskFolder
	Record   record
	LogDir   string
	LogID    string
	Instance supervisor.Config
	Event    []byte
	Spares   Spares
	// Access is the namespace's. Services are the ports of the host's loopback that this task may reach as well.
	Access   egress.Access
	Services []int
	// Family is the workload's, and TokenDir is Identity.Dir.
	Family, TokenDir string
}

// RunTask is the main function of a task's process. It runs one task after another until the server closes the socket, and does not return.
func RunTask() {
	socket := os.NewFile(3, "socket")
	server, err := runnerOn(socket)
	if errors.Join(err, socket.Close()) == nil {
		runTasks(server)
	}
	syscall.Exit(0)
}

// runTasks returns at the first error. The server learns all that it needs from the task's folder.
func runTasks(server runner) {
	var spares *supervisor.Spares
	var kept parents
	defer kept.trim(0)
	for {
		if len(kept.waiting) > 0 {
			_ = server.SetReadDeadline(time.Now().Add(parentLinger)) // the read reports a closed socket
		}
		lock, err := server.receiveLock()
		_ = server.SetReadDeadline(time.Time{})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			kept.trim(0)
			continue
		} else if err != nil {
			break
		}
		var a assignment
		if err := json.NewDecoder(server).Decode(&a); err != nil {
			break
		}
		if spares == nil {
			spares = supervisor.NewSpares(a.Spares.Stash, a.Spares.Kinds)
		}
		a.Instance.Spares = spares
		if err := a.run(&kept); err != nil {
			break
		}
		_ = lock.Close()
		if _, err := server.Write([]byte{0}); err != nil {
			break
		}
	}
	if spares != nil {
		spares.Close()
	}
}

// run runs the task and records its outcome.
func (a assignment) run(kept *parents) error {
	if err := a.Folder.write(recordFile, a.Record); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		for !a.Folder.stopAsked() && timers.Sleep(ctx, pollInterval) { //nolint:revive // the condition does the waiting
		}
		stop()
	}()
	store := filelogs.New(a.LogDir)
	a.Instance.Refused = func(line string) { refusals.Record(store, a.Record.ID.Owner, line) }
	a.Instance.Log = store.Append(a.Record.ID.UID)
	defer a.Instance.Log.Close()
	if a.LogID != "" {
		a.Instance.Log = stepLog{a.Instance.Log, a.LogID}
	}
	a.Instance.Sandbox.Network.Access = a.network()
	a.Instance.Started = func(weight sandbox.CPUWeight) {
		_ = os.Symlink(string(weight), a.Folder.path(weightLink)) // without it, the sandbox keeps the usual weight
	}
	parent := kept.take(a)
	if parent != nil {
		a.Instance.Parent = &parent.Parent
	}
	result, err := supervisor.Once(ctx, a.Instance, a.Event)
	kept.put(parent, a)
	if !a.Folder.has(recordFile) {
		return fs.ErrNotExist
	}
	if !errors.Is(err, context.Canceled) { // the next attempt may build on what a failed one has left
		err = cmp.Or(err, a.Folder.flushMounts(a.Instance.Sandbox.Mounts, (*os.File).Sync))
	}
	if err == nil {
		err = retryWhileExhausted(ctx, func() error { return fsutil.WriteAtomic(a.Folder.path(resultFile), result, 0o600) })
	}
	outcome := driver.Outcome{Ended: time.Now()}
	if failure, ok := errors.AsType[*wire.Failure](err); ok {
		outcome.Failure = failure
	} else if errors.Is(err, context.Canceled) {
		outcome.Stopped = true
	} else if err != nil {
		outcome = failed("the task could not be run or its result stored", err.Error())
	}
	return retryWhileExhausted(context.Background(), func() error { return a.Folder.write(outcomeFile, outcome) })
}

// stepLog gives all lines one id.
type stepLog struct {
	logs.Writer
	id string
}

func (l stepLog) Line(_ string, text []byte) { l.Writer.Line(l.id, text) }
