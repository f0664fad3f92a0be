// Package sandbox starts a process that sees only what it is given, under limits
// on memory and processes. Its network is the work of packages netns and egress.
//
// A sandbox's first process is this binary again (see Init). It builds the root file system,
// drops its privileges, starts the command and reaps orphans. It kills them all when its control
// socket closes, so nothing outlives the process that started the sandbox.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"sless/internal/exec/egress"
	"sless/internal/lib/resolvconf"
)

// UID is the user and group of every sandboxed process. On the host it is the
// server's own user or, if that is root, this same number.
const UID = 65532

// maxProcesses bounds the processes and threads of one sandbox.
const maxProcesses = 1024

// reservedThreads are left for the first process when the command is at maxProcesses. Go ends a program that cannot start a thread.
const reservedThreads = 64

// Mount shows a file or folder of the host in the sandbox.
type Mount struct {
	Source   string
	Target   string
	Writable bool
}

// Spec describes one sandbox. Besides its mounts it holds the host's programs
// and libraries (/usr), a few files of /etc, and a private /tmp.
type Spec struct {
	// Root is an unpacked image, which is mounted read-only in place of the host's programs and libraries.
	Root string
	// Args[0] is an absolute path. Use Launcher.Path for paths in Args, Env and Dir.
	Args []string
	// Env is all of the environment but HOME and TMPDIR, which it may override.
	Env []string
	Dir string
	// Mounts are made in their order.
	Mounts []Mount
	// Files maps an absolute path to the bytes of a read-only file, which is kept in memory and hides no other file.
	Files map[string][]byte
	// MemoryMB bounds all processes and /tmp together. /tmp alone may take half.
	MemoryMB int
	// Watched runs the watchdog in addition to a cgroup, which may lose its controllers at any time. If it has already, none is used.
	Watched bool
	// Namespace, if set, is the one whose Resolver gets the sandbox's DNS queries.
	Namespace string
	// Publish maps TCP ports that the command will listen on to the ports of the host's 127.0.0.1 where others reach them.
	// A port that maps to 0 stays inside, but is never taken for the host's port of that number.
	Publish map[int]int
	// Network says what the command may reach. With its zero value, the defaults of package netrule hold.
	Network egress.Policy `json:"-"`
	// Forks lets the sandbox become vacant: see vacancy.go. Only a spare heeds it.
	Forks bool
}

// Launcher starts sandboxes. It can be passed to another process as JSON.
type Launcher struct {
	// Unconfined is true for --isolation=none: only the memory limit and the clean-up of processes apply, and the network is the host's.
	Unconfined bool
	// Hide lists folders of the host that stay hidden even where a mount would show them.
	Hide    []string
	Cgroups *Cgroups
	// Resolvers is set by EnableResolvers.
	Resolvers string
}

// New returns a Launcher that hides the given folders, after it has started a trial
// sandbox. Its cgroups are named after the first folder.
func New(unconfined bool, hide ...string) (*Launcher, error) {
	l := &Launcher{Unconfined: unconfined}
	for _, dir := range hide {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			l.Hide = append(l.Hide, resolved)
		}
	}
	if unconfined {
		return l, nil
	}
	l.Cgroups = findCgroups(strings.Join(l.Hide, "\x00"))
	if err := l.try(); err != nil {
		return nil, fmt.Errorf("no sandbox can be made here: %w%s", err, hint())
	}
	return l, nil
}

func (l *Launcher) try() error {
	p, err := l.Start(Spec{Dir: "/", MemoryMB: 64}, nil, nil)
	if err != nil {
		return err
	}
	return p.Wait().Err
}

// Limits says in words how memory is limited.
func (l *Launcher) Limits() string {
	switch {
	case l.Cgroups == nil:
		return "watchdog"
	case l.Cgroups.V2:
		return "cgroup v2"
	}
	return "cgroup v1"
}

// Path returns where a process sees the target of one of its mounts.
func (l *Launcher) Path(mounts []Mount, target string) string {
	if i := slices.IndexFunc(mounts, func(m Mount) bool { return m.Target == target }); i >= 0 && l.Unconfined {
		return mounts[i].Source
	}
	return target
}

// Grant makes a folder of the host, with all that it holds, writable through a writable mount.
func (l *Launcher) Grant(dir string) error {
	if l.Unconfined || os.Getuid() != 0 {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, UID, UID)
	})
}

// Exit is how a sandbox ended.
type Exit struct {
	Code   int
	Signal syscall.Signal
	// OutOfMemory is true if it was killed at its limit on memory.
	OutOfMemory bool
	// TooManyProcesses is true if it was killed at its limit on processes.
	TooManyProcesses bool
	// Err is set if the command could not be started.
	Err error `json:"-"`
}

// Success reports whether the command ran and ended with status 0.
func (e Exit) Success() bool { return e == Exit{} }

func (e Exit) String() string {
	switch {
	case e.Err != nil:
		return e.Err.Error()
	case e.TooManyProcesses:
		return fmt.Sprintf("killed at the limit of %d processes and threads", maxProcesses)
	case e.Signal != 0:
		return "signal: " + e.Signal.String()
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// Process is a running sandbox.
type Process struct {
	cmd     *exec.Cmd
	control *os.File
	cgroup  *cgroup
	// scratch replaces /tmp when there is no isolation.
	scratch string
	// stash is the folder from which a spare takes its further mounts.
	stash       string
	outOfMemory atomic.Bool
	// gate is nil when there is no isolation.
	gate *egress.Gate
	// gateConfig lacks the namespace and its policy, which a spare gets later.
	gateConfig egress.Config
	resolvers  string
	network    atomic.Pointer[egress.Policy]
	// spent is true once the sandbox has been killed, or its gate has refused a connection, which it explains only once.
	spent  atomic.Bool
	vacant bool
}

// Start starts a sandbox. output becomes its stdout and stderr, and socket its descriptor 3; either may be nil.
func (l *Launcher) Start(spec Spec, output, socket *os.File) (*Process, error) {
	p, err := l.StartOffline(spec, output, socket)
	if err == nil {
		p.GoOnline(spec)
	}
	return p, err
}

// StartOffline is Start for a sandbox that reaches nothing outside until GoOnline. Whatever tries to, waits.
func (l *Launcher) StartOffline(spec Spec, output, socket *os.File) (*Process, error) {
	return l.start(spec, "", output, socket)
}

func (l *Launcher) start(spec Spec, stash string, output, socket *os.File) (_ *Process, err error) {
	p := &Process{stash: stash, resolvers: l.Resolvers}
	defer func() {
		if err != nil {
			p.release()
		}
	}()
	p.cmd, err = Self(InitName)
	if err != nil {
		return nil, err
	}
	home := "/tmp"
	if l.Unconfined {
		p.scratch, err = os.MkdirTemp("", "sless-tmp-")
		if err != nil {
			return nil, err
		}
		home = p.scratch
	} else if err := confine(p.cmd.SysProcAttr); err != nil {
		return nil, err
	}
	// A Cmd keeps the last of a name's values.
	spec.Env = (&exec.Cmd{Env: append([]string{"HOME=" + home, "TMPDIR=" + home}, spec.Env...)}).Environ()

	var theirs *os.File
	p.control, theirs, err = Socketpair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	var gateClient *os.File
	if !l.Unconfined {
		p.gate, gateClient, err = egress.NewGate()
		if err != nil {
			return nil, err
		}
		defer gateClient.Close()
		p.gateConfig = egress.Config{
			Nameservers: resolvconf.Nameservers(), Publish: spec.Publish, Owner: UID, Changed: func() { p.Signal(policyChanged) },
		}
	}
	p.cmd.ExtraFiles = []*os.File{theirs, socket, gateClient}
	if output != nil {
		p.cmd.Stdout, p.cmd.Stderr = output, output
	}
	if l.Cgroups != nil {
		p.cgroup, err = l.Cgroups.create(spec.MemoryMB)
		if err != nil && !spec.Watched {
			return nil, fmt.Errorf("make a cgroup: %w", err)
		}
	}
	if p.cgroup != nil {
		p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, p.cgroup.joinFiles...)
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	// If this write fails the first process has died, which Wait reports.
	_ = json.NewEncoder(p.control).Encode(startMessage{
		Spec: spec, Unconfined: l.Unconfined, Hide: l.Hide, HasSocket: socket != nil,
		Cgroups: len(p.cmd.ExtraFiles) - (firstCgroupFD - controlFD), Nameservers: p.gateConfig.Nameservers, Stash: stash,
		SharesCgroup: p.cgroup != nil && l.Cgroups.V2,
	})
	return p, nil
}

// WaitsForNetwork reports whether a sandbox that is offline has tried to reach something.
func (p *Process) WaitsForNetwork() bool { return p.gate != nil && p.gate.HasRequest() }

// GoOnline lets the sandbox reach what its spec allows. It must be called at most once.
func (p *Process) GoOnline(spec Spec) {
	if p.gate == nil {
		return
	}
	config := p.gateConfig
	p.SetNetwork(spec.Network)
	config.Policy = p.currentNetwork()
	if p.resolvers != "" && spec.Namespace != "" {
		config.Resolver = filepath.Join(p.resolvers, spec.Namespace)
	}
	p.gate.Open(config)
}

// Signal sends a signal to the command. SIGKILL ends the whole sandbox.
func (p *Process) Signal(signal syscall.Signal) {
	if signal == syscall.SIGKILL {
		p.spent.Store(true)
	}
	_ = json.NewEncoder(p.control).Encode(signal) // it fails only once the sandbox has ended
}

// EndIfOutOfMemory ends the sandbox, and reports true, if the kernel has killed any of its
// processes at the limit on memory. The kernel kills only the largest process, and the others would go on.
func (p *Process) EndIfOutOfMemory() bool {
	killed := p.cgroup != nil && p.cgroup.killedForMemory()
	if killed {
		p.outOfMemory.Store(true)
		p.Signal(syscall.SIGKILL)
	}
	return killed
}

// Wait returns when every process of the sandbox has ended, or it is vacant. Unless it is vacant, Wait must not be called again.
func (p *Process) Wait() Exit {
	var end report
	err := json.NewDecoder(io.LimitReader(p.control, 1<<20)).Decode(&end)
	if p.vacant = end.Vacant; p.vacant {
		return Exit{}
	}
	defer p.release()
	_ = p.cmd.Wait() // its status is read below
	if err != nil {  // the first process was killed itself
		end.Exit = exitOf(p.cmd.ProcessState.Sys().(syscall.WaitStatus))
	}
	if end.Error != "" {
		end.Exit.Err = errors.New(end.Error)
	}
	if p.outOfMemory.Load() || p.cgroup != nil && !end.Exit.Success() && p.cgroup.killedForMemory() {
		end.Exit.OutOfMemory = true
	}
	return end.Exit
}

func (p *Process) release() {
	if p.control != nil {
		_ = p.control.Close()
	}
	if p.gate != nil {
		p.gate.Close()
	}
	if p.cgroup != nil {
		p.cgroup.remove()
	}
	if p.scratch != "" {
		_ = os.RemoveAll(p.scratch)
	}
}

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// Self returns a command that runs this binary under another name, in a session
// of its own and with none of this process's environment.
func Self(name string) (*exec.Cmd, error) {
	path, err := selfPath()
	return &exec.Cmd{
		Path: path, Args: []string{name}, Env: []string{"GOMAXPROCS=2"}, Dir: "/",
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}, err
}

// Socketpair returns two connected sockets: one that Go polls, and a blocking one to hand to a child.
func Socketpair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true) // it cannot fail on a new socket
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}
