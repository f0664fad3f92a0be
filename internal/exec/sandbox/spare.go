package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A spare is a sandbox that is started ahead of time, before it is known whose code it will run.
// Until then it has a stash mounted: a folder of the host, from which its assignment picks the parts to keep.
// The stash holds other users' code, so the command must run no user code until Assign has returned.

const (
	// provisioned is a spare's answer once the stash is gone and the root is read-only.
	provisioned   = '+'
	assignTimeout = 10 * time.Second
)

// assignment is the second message to a spare.
type assignment struct {
	Mounts []stashed
	Files  map[string][]byte
	Forks  bool
}

// stashed is a mount whose source is relative to the stash. Device and Inode identify the source on
// the host, because a spare sees neither mounts that were made after it started nor where links lead.
type stashed struct {
	Mount
	Device, Inode uint64
}

// MakesSpares reports whether StartSpare works.
func (l *Launcher) MakesSpares() bool { return !l.Unconfined }

// StartSpare starts a sandbox that Assign completes. Its spec has no Root, Files, Namespace, Publish or Network.
func (l *Launcher) StartSpare(spec Spec, stash string, output, socket *os.File) (*Process, error) {
	return l.start(spec, stash, output, socket)
}

// Assign gives a spare a spec's Files, Forks, Namespace, Network and Mounts, whose sources must be in the stash.
// It must be called before Wait, and only once. After an error the sandbox is of no use, and must be killed.
func (p *Process) Assign(spec Spec) error {
	a := assignment{Files: spec.Files, Forks: spec.Forks}
	for _, m := range spec.Mounts {
		var file syscall.Stat_t
		if err := syscall.Stat(m.Source, &file); err != nil {
			return &os.PathError{Op: "stat", Path: m.Source, Err: err}
		}
		inner, err := filepath.Rel(p.stash, m.Source)
		if err != nil || !filepath.IsLocal(inner) || inner == "." {
			return fmt.Errorf("%s is not inside %s", m.Source, p.stash)
		}
		m.Source = inner
		a.Mounts = append(a.Mounts, stashed{m, uint64(file.Dev), file.Ino}) //nolint:unconvert // it has another type on macOS
	}
	defer p.control.SetDeadline(time.Time{})
	if err := errors.Join(p.control.SetDeadline(time.Now().Add(assignTimeout)), json.NewEncoder(p.control).Encode(a)); err != nil {
		return err
	}
	var answer [1]byte
	if _, err := p.control.Read(answer[:]); err != nil {
		return err
	}
	if answer[0] != provisioned {
		return errors.New("the spare has ended")
	}
	p.GoOnline(spec)
	return nil
}

func (s *supervisor) awaitAssignment(messages *json.Decoder) error {
	var a assignment
	if err := messages.Decode(&a); err != nil {
		return err
	}
	if err := s.provision(a); err != nil {
		return err
	}
	s.ending.Lock()
	defer s.ending.Unlock()
	_, err := s.control.Write([]byte{provisioned})
	return err
}
