package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// leftovers finds what outlasts a process within its sandbox.
type leftovers struct {
	// folders are all that code can write to, besides the spec's mounts.
	folders []string
}

// newLeftovers needs the capability to mount.
func newLeftovers() (*leftovers, error) {
	l := &leftovers{folders: []string{"/tmp", "/dev/shm"}}
	// POSIX message queues can be listed only through a mount. This one is attached nowhere, and lasts as long as the process.
	settings, err := unix.Fsopen("mqueue", unix.FSOPEN_CLOEXEC)
	if errors.Is(err, unix.ENODEV) { // the kernel has none
		return l, nil
	} else if err != nil {
		return nil, os.NewSyscallError("fsopen", err)
	}
	defer unix.Close(settings)
	if err := unix.FsconfigCreate(settings); err != nil {
		return nil, os.NewSyscallError("fsconfig", err)
	}
	queues, err := unix.Fsmount(settings, unix.FSMOUNT_CLOEXEC, 0)
	l.folders = append(l.folders, fmt.Sprint("/proc/self/fd/", queues))
	return l, os.NewSyscallError("fsmount", err)
}

// exist is also true if it cannot tell.
func (l *leftovers) exist(parent int) bool {
	if !slices.Equal(otherProcesses(), []int{parent}) {
		return true
	}
	for _, folder := range l.folders {
		entries, err := os.ReadDir(folder)
		if err != nil || len(entries) > 0 {
			return true
		}
		if info, err := os.Stat(folder); err != nil || info.Mode() != fs.ModeDir|fs.ModeSticky|fs.ModePerm {
			return true
		}
	}
	for _, kind := range []string{"shm", "sem", "msg"} {
		table, err := os.ReadFile("/proc/sysvipc/" + kind)
		if err != nil && !errors.Is(err, fs.ErrNotExist) || bytes.Count(table, []byte("\n")) > 1 { // the first line names the columns
			return true
		}
	}
	return false
}
