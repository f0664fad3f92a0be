package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// stashTarget is where a spare holds its stash.
const stashTarget = "/.stash"

// openStash returns nil for a sandbox that is not a spare.
func openStash(dir string) (*os.File, error) {
	if dir == "" {
		return nil, nil
	}
	return os.OpenFile(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
}

func showStash(stash *os.File) error {
	if stash == nil {
		return nil
	}
	defer stash.Close()
	return bind{Mount{Target: stashTarget, Writable: true}, stash}.mount(nil)
}

// startProvisioner starts a thread that keeps its capabilities for one assignment. It returns the function that passes it the assignment.
func (s *supervisor) startProvisioner() (func(assignment) error, error) {
	assigned, outcome := make(chan assignment), make(chan error)
	go func() {
		runtime.LockOSThread() // so the thread ends with this goroutine
		outcome <- unix.Prctl(unix.PR_SET_KEEPCAPS, 1, 0, 0, 0)
		a := <-assigned
		outcome <- withCapabilities(func() error {
			if a.Forks {
				left, err := newLeftovers()
				if err != nil {
					return err
				}
				s.leftovers.Store(left)
			}
			return a.provision()
		})
	}()
	return func(a assignment) error {
		assigned <- a
		return <-outcome
	}, <-outcome
}

// withCapabilities runs work with the capabilities that the thread has kept, and then drops them permanently.
func withCapabilities(work func() error) error {
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var kept, none [2]unix.CapUserData
	if err := unix.Capget(header, &kept[0]); err != nil {
		return err
	}
	kept[0].Effective, kept[1].Effective = kept[0].Permitted, kept[1].Permitted
	if err := unix.Capset(header, &kept[0]); err != nil {
		return err
	}
	return errors.Join(work(), unix.Capset(header, &none[0]))
}

// provision mounts the assignment. It unmounts the stash before it resolves any target, so that no link in a user's files can lead there.
func (a assignment) provision() error {
	trees := make([]*os.File, len(a.Mounts))
	for i, m := range a.Mounts {
		tree, err := m.clone()
		if err != nil {
			return err
		}
		defer tree.Close()
		trees[i] = tree
	}
	if err := unix.Unmount(stashTarget, unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("umount", err)
	}
	for i, m := range a.Mounts {
		target, err := inside("/", m.Target)
		if err == nil {
			err = bind{source: trees[i]}.makeTarget(target)
		}
		if err == nil {
			err = unix.MoveMount(int(trees[i].Fd()), "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
		}
		if err != nil {
			return &os.PathError{Op: "move_mount", Path: m.Target, Err: err}
		}
	}
	return errors.Join(os.Remove(stashTarget), seal(a.Files))
}

// clone returns a mount of the source that is not attached yet.
func (m stashed) clone() (*os.File, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, stashTarget+"/"+m.Source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return nil, &os.PathError{Op: "open_tree", Path: m.Source, Err: err}
	}
	tree := os.NewFile(uintptr(fd), m.Source)
	var file unix.Stat_t
	err = unix.Fstat(fd, &file)
	if err == nil && (file.Dev != m.Device || file.Ino != m.Inode) {
		err = fmt.Errorf("%s is another file in the spare than on the host", m.Source)
	}
	if err == nil && !m.Writable {
		err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: readOnly})
	}
	if err != nil {
		return nil, errors.Join(err, tree.Close())
	}
	return tree, nil
}
