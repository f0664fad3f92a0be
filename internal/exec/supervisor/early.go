package supervisor

import (
	"os"
	"slices"

	"sless/internal/backend/wire"
	"sless/internal/exec/sandbox"
	"sless/internal/spec/language"
)

// Early is an interpreter that was started before its handler was known. Unlike one of Spares it gets no
// mounts later, so it suits a place that is a sandbox already, such as a pod. It is for one goroutine.
type Early struct {
	spec sandbox.Spec
	// shim is nil once it has been taken or discarded.
	shim *shim
}

// StartEarly starts a shim with the arguments and variables that all handlers share.
func StartEarly(launcher *sandbox.Launcher, spec sandbox.Spec) (*Early, error) {
	s, err := spawn(func(output, socket *os.File) (*sandbox.Process, error) { return launcher.Start(spec, output, socket) })
	if err != nil {
		return nil, err
	}
	return &Early{spec, s}, nil
}

// Discard ends the interpreter, unless an instance has taken it.
func (e *Early) Discard() {
	if e != nil && e.shim != nil {
		e.shim.discard()
		e.shim = nil
	}
}

// take returns the shim, which is then loading the handler. After an error no user code has run.
func (e *Early) take(spec sandbox.Spec) (*shim, error) {
	defer e.Discard()
	if e == nil || e.shim == nil {
		return nil, errNoSpare
	}
	load, fits := remainder(e.spec, spec)
	if !fits {
		return nil, errNoSpare
	}
	if err := e.shim.sendLoad(load); err != nil {
		return nil, err
	}
	taken := e.shim
	e.shim = nil
	return taken, nil
}

// remainder returns what a process that was started with one spec lacks of another, and whether it can still be given that.
func remainder(started, whole sandbox.Spec) (_ wire.Load, fits bool) {
	begins := func(all, start []string) bool { return len(all) >= len(start) && slices.Equal(all[:len(start)], start) }
	if started.MemoryMB != whole.MemoryMB || !begins(whole.Args, started.Args) || !begins(whole.Env, started.Env) {
		return wire.Load{}, false
	}
	load := Common{Args: len(started.Args), Env: len(started.Env)}.loadOf(whole)
	return load, !slices.ContainsFunc(load.Env, language.ReadAtStart)
}
