//go:build !linux

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// Sandboxes need Linux. On other systems a Launcher must be unconfined.

const watchInterval = 500 * time.Millisecond

// Cgroups is always nil on this system.
type Cgroups struct{ V2 bool }

// Sweep has nothing to remove.
func (*Cgroups) Sweep() {}

type cgroup struct {
	joinFiles []*os.File
	weight    CPUWeight
}

func findCgroups(string) *Cgroups            { return nil }
func (*Cgroups) create(int) (*cgroup, error) { return nil, errors.ErrUnsupported }
func (*cgroup) killedForMemory() bool        { return false }
func (*cgroup) remove()                      {}

func selfPath() (string, error)          { return os.Executable() }
func confine(*syscall.SysProcAttr) error { return errors.New("it takes Linux") }
func hint() string                       { return "" }

func setTimeSlice(int, time.Duration) {}
func takeReservedThreads() error      { return nil }

func (*supervisor) enter(startMessage) error { return errors.ErrUnsupported }

type leftovers struct{}

func (*leftovers) exist(int) bool { return true }

// A child that leaves the command's process group cannot be followed here.
func adoptOrphans()    {}
func killDescendants() {}

// measure returns the memory and the processes of the command's process group.
func measure(group int, _ bool, _ int64) (memory int64, threads int) {
	// The first process reaps every child, so Output can fail although ps has answered.
	table, _ := exec.Command("/bin/ps", "-A", "-o", "pgid=,rss=").Output()
	for line := range strings.Lines(string(table)) {
		var its int
		var kib int64
		if _, err := fmt.Sscan(line, &its, &kib); err == nil && its == group {
			memory += kib << 10
			threads++
		}
	}
	return memory, threads
}

// HostMemoryMB returns the memory of this machine.
func HostMemoryMB() int {
	text, _ := exec.Command("/usr/sbin/sysctl", "-n", "hw.memsize").Output()
	total := int64(4 << 30) // a guess, for a system that does not say
	_, _ = fmt.Sscan(string(text), &total)
	return int(total >> 20)
}
