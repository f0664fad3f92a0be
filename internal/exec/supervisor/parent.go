package supervisor

import (
	"errors"
	"syscall"
	"time"
)

// Parent keeps a sandbox from one call of Once to the next, with an interpreter in it that forks a process for each.
// The configs of those calls may differ only in Env, Network, Timeout and their logs. The zero value has no sandbox yet.
type Parent struct{ shim *shim }

// IsWaiting reports whether there is a sandbox for the next call.
func (p *Parent) IsWaiting() bool { return p.shim != nil }

// Discard ends the sandbox, if there is one.
func (p *Parent) Discard() {
	if p.shim != nil {
		p.shim.discard()
		p.shim = nil
	}
}

// take returns the shim, whose latest child is loading the handler.
// After an error no user code has run, so the caller may start a new sandbox instead.
func (p *Parent) take(config Config) (*shim, error) {
	if p == nil || p.shim == nil {
		return nil, errNoSpare
	}
	s := p.shim
	p.shim = nil
	s.process.SetNetwork(config.Sandbox.Network)
	config.Launcher.SetCPUShare(s.process.CPUWeight(), 1)
	if err := s.sendLoad(config.Common.loadOf(config.Sandbox)); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

// keep takes over the sandbox of an instance that is done, if that is vacant. It keeps it only after a success.
func (p *Parent) keep(i *Instance, succeeded bool) {
	if !i.process.IsVacant() {
		return
	}
	p.shim = &shim{i.process, i.socket, i.output.pipe}
	unread := true
	_ = i.raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		unread = !errors.Is(err, syscall.EAGAIN)
	})
	err := errors.Join(i.socket.SetDeadline(time.Time{}), i.output.pipe.SetDeadline(time.Time{}))
	// Without the trait, what has stopped is the process that had the event.
	if !succeeded || !i.traits.Forked || unread || err != nil || !i.process.Resume() {
		p.Discard()
	}
}
