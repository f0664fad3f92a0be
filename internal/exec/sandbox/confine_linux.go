package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sless/internal/exec/egress"
	"sless/internal/exec/netns"
)

// selfPath stays right when an upgrade replaces the binary on disk.
func selfPath() (string, error) { return "/proc/self/exe", nil }

// confine makes a command start in new namespaces, with the rights to set them up.
func confine(attr *syscall.SysProcAttr) (err error) {
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWNET
	if os.Getuid() != 0 {
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: UID, HostID: os.Getuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: UID, HostID: os.Getgid(), Size: 1}}
		attr.AmbientCaps = []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP, unix.CAP_SYS_PTRACE, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW,
		}
		return nil
	}
	// Root keeps its identity while it mounts, to reach an interpreter in a private home folder. See dropPrivileges.
	attr.GidMappingsEnableSetgroups = true
	attr.UidMappings, err = identityMap("/proc/self/uid_map")
	if err != nil {
		return err
	}
	attr.GidMappings, err = identityMap("/proc/self/gid_map")
	return err
}

func identityMap(path string) ([]syscall.SysProcIDMap, error) {
	text, err := os.ReadFile(path)
	var ranges []syscall.SysProcIDMap
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ranges, err
}

// hint names the usual reason why this machine cannot make a user namespace.
func hint() string {
	for _, known := range []struct{ setting, value, advice string }{
		{"kernel/apparmor_restrict_unprivileged_userns", "1", "AppArmor restricts user namespaces: give sless a profile that allows userns"},
		{"kernel/unprivileged_userns_clone", "0", "set the sysctl kernel.unprivileged_userns_clone to 1"},
		{"user/max_user_namespaces", "0", "raise the sysctl user.max_user_namespaces"},
		{"user/max_net_namespaces", "0", "raise the sysctl user.max_net_namespaces"},
	} {
		if value, _ := os.ReadFile("/proc/sys/" + known.setting); strings.TrimSpace(string(value)) == known.value {
			return " (" + known.advice + ")"
		}
	}
	return " (in a container, it needs the right to make user and network namespaces, and to mount /proc)"
}

// enter turns the calling thread of a new first process into the sandbox.
func (s *supervisor) enter(o startMessage) error {
	// When the host runs out of memory, the kernel should kill a sandbox before the server.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0)
	if err := buildRoot(o); err != nil {
		return err
	}
	broker, err := netns.Start(netns.Config{Gate: egress.NewClient(gateFD), Nameservers: o.Nameservers, Publish: o.Publish})
	if err == nil && len(o.Args) == 0 {
		err = netns.Probe()
	}
	if err != nil {
		return fmt.Errorf("make the sandbox's network: %w", err)
	}
	s.network = broker
	if o.Stash != "" {
		s.provision, err = s.startProvisioner()
		if err != nil {
			return err
		}
	}
	// The cgroup is joined only now, so that this process's own start-up does not count against the handler's limits.
	for fd := firstCgroupFD; fd < firstCgroupFD+o.Cgroups; fd++ {
		if _, err := unix.Write(fd, []byte("0")); err != nil {
			return fmt.Errorf("join the cgroup: %w", err)
		}
	}
	if err := setLimits(o.SharesCgroup); err != nil {
		return fmt.Errorf("set limits: %w", err)
	}
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	if err := errors.Join(loadSeccomp(), broker.Begin()); err != nil {
		return fmt.Errorf("load the seccomp filters: %w", err)
	}
	return nil
}

// yieldCPU makes the calling thread, and all that it starts, nicer than the server. That is what
// puts the server first where no cgroup gives the sandbox a weight.
func yieldCPU() {
	const nicer = 5
	// The system call returns 20 minus the nice value. A nice value above the maximum is clamped.
	if priority, err := unix.Getpriority(unix.PRIO_PROCESS, 0); err == nil {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 20-priority+nicer)
	}
}

// setTimeSlice sets the slice of a thread, and of those that it starts. A kernel before Linux 6.12 ignores it.
func setTimeSlice(thread int, slice time.Duration) {
	if attr, err := unix.SchedGetAttr(thread, 0); err == nil {
		attr.Runtime = uint64(slice)
		_ = unix.SchedSetAttr(thread, attr, 0) // the thread may have ended
	}
}

func setLimits(sharesCgroup bool) error {
	unix.Umask(0o022)
	yieldCPU()
	if err := unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}); err != nil {
		return err
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
		return err
	}
	// The cgroup or the watchdog limits the command to maxProcesses. A shared cgroup cannot
	// tell the command's threads from those of the first process, so there the soft limit does it.
	limit.Max = min(limit.Max, maxProcesses+reservedThreads)
	limit.Cur = limit.Max
	if sharesCgroup {
		limit.Cur = min(limit.Max, maxProcesses)
	}
	return unix.Setrlimit(unix.RLIMIT_NPROC, &limit)
}

// takeReservedThreads raises the soft limit of the first process, once the command has inherited the lower one.
func takeReservedThreads() error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
		return err
	}
	limit.Cur = limit.Max
	return unix.Setrlimit(unix.RLIMIT_NPROC, &limit)
}

func dropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return err
		}
	}
	if os.Getuid() == 0 {
		// Without this a handler could not open /dev/stdout, which is root's pipe.
		var output unix.Stat_t
		if unix.Fstat(1, &output) == nil && output.Mode&unix.S_IFMT == unix.S_IFIFO {
			_ = unix.Fchown(1, UID, UID)
		}
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setresgid(UID, UID, UID), syscall.Setresuid(UID, UID, UID)); err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		// The handler has the same user, and must not reach this process's descriptors through /proc.
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	)
}
