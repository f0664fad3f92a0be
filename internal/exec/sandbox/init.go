package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// InitName is the name under which this binary runs as a sandbox's first process.
const InitName = "sless-sandbox"

// The descriptors that the first process inherits.
const (
	controlFD = 3 + iota
	socketFD
	gateFD
	firstCgroupFD
)

// startMessage is the first message on the control socket. Signals for the command follow it.
type startMessage struct {
	Spec
	Unconfined bool
	Hide       []string
	HasSocket  bool
	// Nameservers are those whose queries go to the namespace's Resolver first.
	Nameservers []netip.Addr
	// Cgroups counts the descriptors from firstCgroupFD on.
	Cgroups int
	// SharesCgroup is true with cgroup v2, where all of the first process joins the command's cgroup. With v1 only one thread does.
	SharesCgroup bool
	// Stash is set for a spare, whose second message is its assignment.
	Stash string
}

// policyChanged stands in the place of a signal. It has the sandbox check its open connections again.
const policyChanged = syscall.Signal(-1)

// network is the sandbox's network, as the first process uses it.
type network interface {
	Recheck()
	Flush()
	HasListened() bool
}

// report is the answer on the control socket. Only one that says Vacant is followed by another.
type report struct {
	Exit   Exit
	Error  string
	Vacant bool
}

// Init is the main function of a sandbox's first process. It does not return.
func Init() {
	// Capabilities, seccomp and cgroup v1 belong to a thread, and pass to the command from this one.
	runtime.LockOSThread()
	s := &supervisor{control: os.NewFile(controlFD, "control")}
	messages := json.NewDecoder(s.control)
	var o startMessage
	if err := messages.Decode(&o); err != nil {
		s.finish(report{Error: err.Error()})
	}
	if err := s.start(o); err != nil {
		s.finish(report{Error: err.Error()})
	}
	if s.pid == 0 {
		s.finish(report{})
	}
	go s.forwardSignals(o, messages)
	for {
		var status syscall.WaitStatus
		if pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil); pid == s.pid && status.Stopped() {
			s.vacate()
		} else if pid == s.pid {
			if s.network != nil {
				s.network.Flush()
			}
			s.finish(report{Exit: exitOf(status)})
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			s.finish(report{Error: err.Error()})
		}
	}
}

type supervisor struct {
	control    *os.File
	pid        int
	unconfined bool
	// provision applies a spare's assignment.
	provision func(assignment) error
	// network is nil when there is no isolation.
	network network
	// leftovers is set if the command may be a parent.
	leftovers atomic.Pointer[leftovers]
	ending    sync.Mutex
}

// start runs the command. With none, it only proves that the sandbox can be made.
func (s *supervisor) start(o startMessage) (err error) {
	for fd := controlFD; fd < firstCgroupFD+o.Cgroups; fd++ {
		syscall.CloseOnExec(fd)
	}
	s.unconfined = o.Unconfined
	if s.unconfined {
		adoptOrphans()
	} else {
		err = s.enter(o)
	}
	if err != nil {
		return err
	}
	if len(o.Args) == 0 {
		return nil
	}
	files := []uintptr{0, 1, 2}
	if o.HasSocket {
		files = append(files, socketFD)
		defer syscall.Close(socketFD)
	}
	s.pid, err = syscall.ForkExec(o.Args[0], o.Args, &syscall.ProcAttr{
		Dir: o.Dir, Env: o.Env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return fmt.Errorf("start %s: %w", o.Args[0], err)
	}
	if o.SharesCgroup {
		return takeReservedThreads()
	}
	return nil
}

// forwardSignals passes signals on to the command. If the control socket closes, the server has died, and the sandbox ends.
func (s *supervisor) forwardSignals(o startMessage, messages *json.Decoder) {
	if o.Stash != "" {
		if err := s.awaitAssignment(messages); err != nil {
			s.finish(report{Error: err.Error()})
		}
	}
	if o.Cgroups == 0 || o.Watched {
		go s.watch(o)
	}
	for {
		var signal syscall.Signal
		if err := messages.Decode(&signal); err != nil || signal == syscall.SIGKILL {
			s.finish(report{Exit: Exit{Signal: syscall.SIGKILL}})
		}
		if signal == policyChanged {
			s.network.Recheck()
		} else {
			_ = syscall.Kill(s.pid, signal)
		}
	}
}

// watch is the watchdog, which enforces the limits where there is no cgroup.
// Between two checks, a process can exceed its limit by as much memory as it can touch in that time.
func (s *supervisor) watch(o startMessage) {
	limit := int64(o.MemoryMB) << 20
	for range time.Tick(watchInterval) {
		memory, threads := measure(s.pid, o.Unconfined, limit)
		if memory > limit || threads > maxProcesses {
			s.finish(report{Exit: Exit{Signal: syscall.SIGKILL, OutOfMemory: memory > limit, TooManyProcesses: memory <= limit}})
		}
	}
}

// finish ends the sandbox. In a pid namespace the kernel kills all that is left when this process exits.
func (s *supervisor) finish(r report) {
	s.ending.Lock()
	if s.pid > 0 {
		_ = syscall.Kill(-s.pid, syscall.SIGKILL)
	}
	if s.unconfined {
		killDescendants()
	}
	_ = json.NewEncoder(s.control).Encode(r)
	syscall.Exit(0)
}
