package e2e

import (
	"strings"
	"testing"

	v1 "sless/api/v1"
	"sless/test/harness"
)

func TestGoModulesBesideTheHandlersAreUsed(t *testing.T) {
	t.Parallel()
	files := sources{
		"svc/go.mod":   "module corp.invalid/svc\ngo 1.23\n",
		"svc/h.go":     "package svc\nimport \"corp.invalid/lib\"\nfunc Handle(any) (int, error) { return lib.N, nil }",
		"lib/go.mod":   "module corp.invalid/lib\ngo 1.23\n",
		"lib/n.go":     "package lib\nconst N = 7",
		"other/go.mod": "module corp.invalid/other\ngo 1.23\n",
		"other/o.go":   "this does not compile",
	}
	program := func(files sources) v1.Program {
		return v1.Program{Runtime: "go", Package: "svc", Entrypoint: "h.Handle", Inline: files}
	}
	wantResultOf(t, program(withFile(files, "go.work", "\ufeffgo 1.23\r\nuse (\r\n./svc\r\n./lib\r\n./other\r\n)\r\n")), "7")
	replaced := withFile(files, "svc/go.mod", files["svc/go.mod"]+"require corp.invalid/lib v0.0.0\nreplace corp.invalid/lib => ../lib\n")
	wantResultOf(t, program(replaced), "7")
	wantFailureOf(t, program(withFile(files, "go.work", "go 1.23\nuse ./svc\nuse ../lib\n")), "go.work uses ../lib, which is not in the code")
}

func TestNamespacesShareGosStandardLibraryButCannotChangeIt(t *testing.T) {
	t.Parallel()
	site := harness.Shared(t)
	run := func(command string, phase v1.Phase) *v1.FunctionJob {
		job := &v1.FunctionJob{Spec: v1.JobSpec{RunID: 1, Program: v1.Program{
			Runtime: "go", Entrypoint: "h.Handle", BuildCommand: command, TimeoutSec: 120,
			Inline: sources{"h.go": "package h\nimport \"fmt\"\nfunc Handle(any) (int, error) { return fmt.Println(\"has run\") }"},
		}}}
		job.Namespace = harness.Name(t)
		return harness.Apply(t, site, job, phase)
	}
	// The first namespace overwrites every entry that it can, and stops before it needs them.
	first := run(`find "$GOCACHE/" "$STDLIB/" -name '*-d' >entries
		while read -r file; do echo spoiled 2>/dev/null >"$file" || true; done <entries
		[ ! -s entries ] || echo tried them all; exit 1`, v1.Failed)
	harness.Shows(t, first.Status.Message, "tried them all")

	second := run(`echo "compiled $(go build -trimpath -gcflags=all=-dwarf=false -overlay "$TMPDIR/overlay.json" -v fmt 2>&1 | wc -l) packages"`, v1.Succeeded)
	if log := awaitLogOf(t, second, "has run"); !strings.Contains(log, "compiled 0 packages") || strings.Contains(log, "standard library") {
		t.Errorf("a second namespace compiled the standard library:\n%s", log)
	}
}
