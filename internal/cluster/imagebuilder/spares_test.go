package imagebuilder

import (
	"bytes"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"k8s.io/utils/lru"

	v1 "sless/api/v1"
	"sless/internal/backend/build"
	"sless/internal/cluster/podapi"
	"sless/internal/exec/oci"
	"sless/internal/lib/tarball"
	"sless/internal/spec/source"
)

func (f *fixture) operatorWithSpares(version string) *Builder {
	b := f.operator(version)
	b.bases, b.smallLayers = lru.New(cachedBases), lru.New(cachedLayers)
	return b
}

func TestOnlyAnInterpretedHandlerWithTodaysAgentFitsASpare(t *testing.T) {
	eachKind(t, func(f *fixture, program v1.Program, first build.Result, _ map[string]string) {
		if base := must(f.operatorWithSpares("old").SpareBase(f.Context(), first.ImageRef)); (base != "") != (program.Runtime == "python3") {
			f.Errorf("the base is %q", base)
		}
		if base := must(f.operatorWithSpares("new").SpareBase(f.Context(), first.ImageRef)); base != "" {
			f.Errorf("with another agent the base is %q", base)
		}
	})
}

func TestASpareHasTheBaseOfManyImagesAndTheCodeOfNone(t *testing.T) {
	f := newFixture(t)
	b := f.operatorWithSpares("old")
	withDeps, _ := f.program("python3")
	code := must(f.code.Put(f.Context(), "team", must(source.FromInline(map[string]string{"other.py": ""}))))
	plain := v1.Program{Runtime: "python3", Code: code, Entrypoint: "other.handle"}
	imageOf := func(p v1.Program) string { return must(f.build(b, p, build.Result{})).ImageRef }
	first, second := imageOf(withDeps), imageOf(plain)
	f.moveTag("two")
	baseOf := func(image string) string { return must(b.SpareBase(f.Context(), image)) }
	if moved := imageOf(plain); baseOf(first) != baseOf(second) || baseOf(moved) == baseOf(first) {
		t.Errorf("the bases are %s and %s, and %s on another base image", baseOf(first), baseOf(second), baseOf(moved))
	}

	spare := must(b.SpareImage(f.Context(), "team", first))
	f.wantFiles(build.Result{ImageRef: spare}, map[string]string{
		"/version": "one", podapi.AgentPath: "old", podapi.ProgramFile: `"program":"python3"`, "/var/runtime/start.py": "",
	})
	dir := t.TempDir()
	for _, layer := range must(b.CodeLayers(f.Context(), first)) {
		if err := tarball.Unpack(bytes.NewReader(layer), dir); err != nil {
			t.Fatal(err)
		}
	}
	for _, file := range []string{"/var/task/h.py", "/var/deps/lib"} {
		files := mutate.Extract(must(remote.Image(must(name.ParseReference(spare)))))
		if _, _, err := oci.OpenFile(files, file); err == nil {
			t.Errorf("the spare's image has %s", file)
		}
		_ = files.Close()
		if _, err := os.Stat(dir + file); err != nil {
			t.Errorf("the layers lack a file: %v", err)
		}
	}

	f.own.requests.Store(0)
	if layers := must(b.CodeLayers(f.Context(), first)); len(layers) != 2 || baseOf(first) == "" || f.own.requests.Load() > 0 {
		t.Errorf("a second start got %d layers with %d requests", len(layers), f.own.requests.Load())
	}
}
