package supervisor

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"sless/internal/backend/logs"
	"sless/internal/backend/wire"
	"sless/internal/exec/sandbox"
)

// StopGrace is how long a process has to exit after SIGTERM. The Node and Python shims count on this value.
const StopGrace = 3 * time.Second

// Retire makes the instance refuse new calls, and stops it when the calls in flight have ended.
func (i *Instance) Retire() {
	if i.refuseCalls() == 0 {
		i.Stop()
	}
}

func (i *Instance) refuseCalls() (inFlight int) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !i.retiring {
		i.retiring = true
		close(i.retired)
	}
	return len(i.calls)
}

// Stop sends SIGTERM now, and SIGKILL after StopGrace. Calls that are in flight when the process exits fail.
// A process with a handler that has timed out gets no grace, because that handler must not go on.
func (i *Instance) Stop() {
	i.refuseCalls()
	i.mu.Lock()
	first, overdue := !i.signalled, len(i.timedOut) > 0
	i.signalled = true
	i.mu.Unlock()
	if overdue {
		i.process.Signal(syscall.SIGKILL)
	} else if first {
		i.process.Signal(syscall.SIGTERM)
		close(i.stopping)
	}
}

// Kill ends the process now. Calls in flight fail.
func (i *Instance) Kill() {
	i.refuseCalls()
	i.mu.Lock()
	i.signalled = true
	i.mu.Unlock()
	i.process.Signal(syscall.SIGKILL)
}

// Retired is closed when the instance takes no more calls.
func (i *Instance) Retired() <-chan struct{} { return i.retired }

// Done is closed when the process and all its children have ended.
func (i *Instance) Done() <-chan struct{} { return i.done }

// supervise owns the instance's goroutines. When the process has exited, it fails the calls that are left.
func (i *Instance) supervise() {
	exited := make(chan struct{})
	var tasks sync.WaitGroup
	tasks.Go(i.output.pump)
	tasks.Go(func() { i.send(exited) })
	tasks.Go(func() { i.enforceLimits(exited) })
	tasks.Go(func() {
		i.receive()
		// The process is probably exiting. Waiting for that keeps its own exit status.
		i.refuseCalls()
		select {
		case <-exited:
		case <-time.After(StopGrace):
			i.process.Signal(syscall.SIGKILL)
		}
	})
	exit := i.process.Wait()
	i.refuseCalls()
	close(exited)
	// Without isolation, a stray child can hold the other ends open. The deadline leaves time to read what was sent before the exit.
	deadline, vacant := time.Now().Add(time.Second), i.process.IsVacant()
	if vacant { // the parent holds them open, and writes nothing
		deadline = time.Now()
	}
	_ = errors.Join(i.socket.SetDeadline(deadline), i.output.pipe.SetDeadline(deadline))
	tasks.Wait()
	if vacant {
		i.output.drainAll()
	} else {
		_ = errors.Join(i.socket.Close(), i.output.pipe.Close())
	}
	i.output.end()
	i.failCalls(exit)
	close(i.done)
}

func (i *Instance) failCalls(exit sandbox.Exit) {
	lastOutput := i.output.excerpt()
	i.mu.Lock()
	i.failure = i.explain(exit, lastOutput)
	lost := map[uint32]*wire.Failure{}
	for number, p := range i.calls {
		failure := *i.failure
		failure.Shared = i.overlapped(p) || i.traits.BackgroundCrashes && number > 1
		lost[number] = &failure
	}
	unexpected := !i.signalled
	if i.loop.pinged != nil { // no pong will come
		i.loop.ponged()
	}
	i.mu.Unlock()
	if unexpected && len(lost) == 0 {
		logs.Text(i.config.Log, "", i.failure.Message)
	}
	for number, failure := range lost {
		i.finish(number, answer{err: failure})
	}
}

// explain says why the process ended. It needs i.mu.
func (i *Instance) explain(exit sandbox.Exit, lastOutput string) *wire.Failure {
	switch {
	case exit.OutOfMemory || exit.Signal == syscall.SIGABRT && strings.Contains(lastOutput, "heap out of memory"):
		return wire.OutOfMemory(i.config.Sandbox.MemoryMB)
	case i.signalled:
		return &wire.Failure{Cause: wire.Crashed, Message: "the process was stopped by sless"}
	case exit.Err != nil:
		return wire.StartFailure(exit.Err)
	}
	failure := &wire.Failure{Cause: wire.Crashed, Message: fmt.Sprintf("the process ended (%s)", exit), Trace: lastOutput}
	if exit.Signal == syscall.SIGKILL && !exit.TooManyProcesses && !i.isLoaded() {
		failure.Cause = wire.NotStarted
	}
	return failure
}

func (i *Instance) isLoaded() bool {
	select {
	case <-i.loaded:
		return true
	default:
		return false
	}
}

// enforceLimits kills the process when its grace has passed, or when the kernel has killed
// one of its children for memory. A handler might wait for such a child for ever.
func (i *Instance) enforceLimits(exited <-chan struct{}) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var graceOver <-chan time.Time
	for stopping := i.stopping; ; {
		select {
		case <-exited:
			return
		case <-ticker.C:
			i.process.EndIfOutOfMemory()
		case <-stopping:
			stopping, graceOver = nil, time.After(StopGrace)
		case <-graceOver:
			logs.Text(i.config.Log, "", fmt.Sprintf("the process was killed, because it did not exit within %s of SIGTERM", StopGrace))
			i.process.Signal(syscall.SIGKILL)
		}
	}
}
