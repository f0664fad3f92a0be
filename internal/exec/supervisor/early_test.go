package supervisor

import (
	"slices"
	"testing"

	"sless/internal/exec/sandbox"
)

func TestAnEarlyInterpreterTakesOnlyAHandlerThatWouldStartItAlike(t *testing.T) {
	started := sandbox.Spec{Args: []string{"node", "shim"}, Env: []string{"LANG=C"}, MemoryMB: 128}
	whole := func(change func(*sandbox.Spec)) sandbox.Spec {
		spec := sandbox.Spec{Args: []string{"node", "shim", "h.js"}, Env: []string{"LANG=C", "A=b"}, Dir: "/code", MemoryMB: 128}
		change(&spec)
		return spec
	}
	load, fits := remainder(started, whole(func(*sandbox.Spec) {}))
	if !fits || !slices.Equal(load.Args, []string{"h.js"}) || !slices.Equal(load.Env, []string{"A=b"}) || load.Dir != "/code" {
		t.Errorf("got %+v, and fits is %t", load, fits)
	}
	for name, change := range map[string]func(*sandbox.Spec){
		"another interpreter":      func(s *sandbox.Spec) { s.Args[0] = "python3" },
		"another limit":            func(s *sandbox.Spec) { s.MemoryMB = 256 },
		"fewer variables":          func(s *sandbox.Spec) { s.Env = nil },
		"a variable read at start": func(s *sandbox.Spec) { s.Env[1] = "TZ=Asia/Tokyo" },
	} {
		if _, fits := remainder(started, whole(change)); fits {
			t.Errorf("it takes a handler with %s", name)
		}
	}
}
