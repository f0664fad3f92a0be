// Package supervisor supervises one process that runs a shim: it waits for the
// handler to load, makes calls under their time limit, sorts the output into the
// log, and says why the process ended. Services and tasks both run through it.
package supervisor

import (
	"context"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"sless/internal/backend/logs"
	"sless/internal/backend/wire"
	"sless/internal/exec/mask"
	"sless/internal/exec/sandbox"
	"sless/internal/lib/notify"
	"sless/internal/lib/timers"
)

// Config describes an instance.
type Config struct {
	Launcher *sandbox.Launcher
	Sandbox  sandbox.Spec
	// StackSignal makes the process print a stack trace.
	StackSignal syscall.Signal
	// Timeout bounds each call.
	Timeout time.Duration
	// Masked lists values that are hidden in the log, in failures, and in results that are stored.
	Masked [][]byte
	Log    logs.Writer `json:"-"`
	// Refused, if set, also gets each line of the log that tells of a refused connection.
	Refused func(line string) `json:"-"`
	// Common is set if a spare can become this instance. Spares is nil if no spares are kept.
	Common *Common
	Spares *Spares `json:"-"`
	// Preloaded, if set, becomes this instance, or is discarded.
	Preloaded *Preloaded `json:"-"`
	// Early, if set, becomes the first instance of this Config, or is discarded.
	Early *Early `json:"-"`
	// Parent, if set, gives Once its sandbox, and keeps that for the next call.
	Parent *Parent `json:"-"`
	// Started, if set, is called once the sandbox exists.
	Started func(sandbox.CPUWeight) `json:"-"`
}

// Instance is one process. Its methods may be called from any goroutine.
type Instance struct {
	config  Config
	process *sandbox.Process
	socket  net.Conn
	raw     syscall.RawConn
	output  *output
	timers  timers.Pool

	loaded chan struct{}
	// isApp is true if the shim takes only streamed calls. It and traits are set before loaded is closed.
	isApp  bool
	traits wire.Traits

	retired chan struct{}
	// stopping is closed when the process has been sent SIGTERM.
	stopping chan struct{}
	done     chan struct{}
	// failure says why the process ended. It is set before done is closed.
	failure *wire.Failure

	mu sync.Mutex
	// calls holds the calls in flight by their numbers, which count from 1.
	calls    map[uint32]*pending
	lastCall uint32
	// timedOut has the request ids of the calls that timed out. Their handlers may still run.
	timedOut []string
	loop     eventLoop
	retiring bool
	// signalled is true once sless has sent SIGTERM or SIGKILL.
	signalled bool

	outbox net.Buffers
	// scratch holds the frames of a direct write.
	scratch []byte
	// batches counts how often the outbox has been emptied.
	batches int
	posted  notify.Signal
	// writing is true while a batch is being written.
	writing bool
}

// Start starts the process. Call Load next. The instance's goroutines have ended when Done is closed.
func Start(config Config) (*Instance, error) {
	hidden := mask.New(config.Masked)
	config.Log = masked(config.Log, hidden)
	i := &Instance{
		config: config, loaded: make(chan struct{}), retired: make(chan struct{}), stopping: make(chan struct{}), done: make(chan struct{}),
		calls: map[uint32]*pending{}, posted: notify.NewSignal(),
	}
	config.Sandbox.Network.Refused = func(line string) {
		i.config.Log.Line(i.outputOwner(""), []byte(line))
		if config.Refused != nil {
			config.Refused(line)
		}
	}
	s, err := config.Preloaded.resume(config.Sandbox)
	if err != nil {
		s, err = config.Early.take(config.Sandbox)
	}
	if err != nil {
		s, err = config.Parent.take(config)
	}
	if err != nil {
		s, err = config.Spares.take(config)
	}
	if err != nil {
		s, err = spawn(func(output, socket *os.File) (*sandbox.Process, error) {
			return config.Launcher.Start(config.Sandbox, output, socket)
		})
	}
	if err != nil {
		return nil, err
	}
	if config.Started != nil {
		config.Started(s.process.CPUWeight())
	}
	i.process, i.socket = s.process, s.socket
	i.raw, _ = s.socket.(syscall.Conn).SyscallConn() // it fails only for a nil socket
	i.output = newOutput(s.output, config.Log, i.outputOwner)
	i.output.mask = hidden
	go i.supervise()
	return i, nil
}

// Load waits for the handler to load. If it does not, the process has ended and
// the error is a *wire.Failure, or that of ctx.
func (i *Instance) Load(ctx context.Context, limit time.Duration) error {
	return i.load(ctx, limit, wire.NoLoad, "the handler did not load within "+limit.String())
}

// load is Load, with the cause and the message to report if the limit passes.
func (i *Instance) load(ctx context.Context, limit time.Duration, late wire.Cause, message string) error {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-i.loaded:
		return nil
	case <-i.done:
		cause := i.failure.Cause
		if cause == wire.Crashed {
			cause = wire.NoLoad
		}
		return &wire.Failure{Cause: cause, Message: "the handler did not load: " + i.failure.Message, Trace: i.failure.Trace}
	case <-ctx.Done():
		i.Kill()
		<-i.done
		return ctx.Err()
	case <-timer.C:
	}
	stack := i.stack()
	i.Kill()
	<-i.done
	return &wire.Failure{Cause: late, Trace: stack, Message: message + ": move slow work out of its start, or raise timeoutSec"}
}

// stack asks the process for a stack trace.
func (i *Instance) stack() string {
	i.output.keepHead()
	i.process.Signal(i.config.StackSignal)
	stack := ""
	for tries := 0; stack == "" && tries < 10; tries++ { // on a busy machine it takes longer
		select {
		case <-i.done:
		case <-time.After(300 * time.Millisecond): // Python prints and goes on
			i.output.drain()
		}
		stack = i.output.excerpt()
	}
	if at := strings.Index(stack, "\ngoroutine 1 "); at >= 0 { // Go prints all goroutines, and this one runs init
		stack, _, _ = strings.Cut(stack[at+1:], "\n\n")
	}
	return stack
}
