// Package builder makes builds on this machine, as bundles, with each step in a sandbox.
package builder

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"sless/internal/backend/build"
	"sless/internal/backend/logs"
	"sless/internal/exec/egress"
	"sless/internal/exec/indexproxy"
	"sless/internal/exec/sandbox"
	"sless/internal/exec/typescript"
	"sless/internal/lib/fsutil"
	"sless/internal/machine/bundle"
	"sless/internal/machine/toolchain"
	"sless/internal/service/capacity"
	"sless/internal/service/codestore"
)

// Config is what a Builder works with.
type Config struct {
	Code       codestore.Store
	Bundles    bundle.Store
	Launcher   *sandbox.Launcher
	Toolchains *toolchain.Finder
	Indexes    build.Indexes
	Registries Registries
	// Access returns what a namespace's code may reach. If it is nil, the defaults hold.
	Access func(namespace string) egress.Access
	// Refusals, if set, is where refused connections are recorded.
	Refusals logs.Store
	// TempDir is on the same file system as Bundles.
	TempDir string
	// MemoryMB, DiskMB and Timeout bound each step.
	MemoryMB, DiskMB int
	Timeout          time.Duration
	// Slots gives each step its turn. Without it, all run at once.
	Slots *capacity.Pool
}

// Builder implements build.Builder.
type Builder struct {
	Config
	proxy    *indexproxy.Proxy
	compiler *typescript.Compiler
	locks    build.KeyedMutex
	// warm holds the shared caches in which a step has succeeded.
	warm sync.Map
	// digests holds the shimDigests of each language that has been built.
	digests sync.Map
}

// New returns a Builder.
func New(config Config) *Builder {
	proxy := indexproxy.New(config.Indexes)
	config.Indexes = proxy.Public
	return &Builder{Config: config, proxy: proxy, compiler: typescript.NewCompiler()}
}

// Build implements build.Builder.
func (b *Builder) Build(ctx context.Context, r build.Request) (build.Result, error) {
	if r.Program.IsContainer() {
		return b.fromImage(ctx, r)
	}
	return b.fromHandler(ctx, r)
}

// previousManifest returns the manifest of the request's previous build, or nil if there is none or it is gone.
// It marks the bundle and its output as used, so that no sweep removes them during the build.
func (b *Builder) previousManifest(r build.Request) (*bundle.Manifest, error) {
	namespace, imageRef := r.Owner.GetNamespace(), r.Previous.ImageRef
	if !bundle.IsRef(imageRef) {
		return nil, nil
	}
	var m bundle.Manifest
	err := bundle.Touch(b.Bundles.Bundle(namespace, imageRef))
	if err == nil {
		m, err = b.Bundles.Manifest(namespace, imageRef)
	}
	if err == nil && m.Output != "" {
		err = bundle.Touch(b.Bundles.Output(namespace, m.Output))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &m, err
}

func writeManifest(dir string, m bundle.Manifest) error {
	data, _ := json.Marshal(m) // plain data always has a JSON form
	return os.WriteFile(filepath.Join(dir, bundle.ManifestFile), data, 0o600)
}

// once makes the folder dir unless it exists. create fills a scratch folder and returns the
// part of it that becomes dir. That part is synced to disk and then renamed into place.
func (b *Builder) once(ctx context.Context, dir string, create func(work string) (string, error)) error {
	release, err := b.locks.Lock(ctx, dir)
	if err != nil {
		return err
	}
	defer release()
	if err := bundle.Touch(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	work, err := os.MkdirTemp(b.TempDir, "build-")
	if err != nil {
		return err
	}
	defer func() { _ = fsutil.RemoveAll(work) }() // the next start removes what is left
	made, err := create(work)
	if err != nil {
		return err
	}
	if err := errors.Join(fsutil.SyncTree(made), os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return err
	}
	if err := os.Rename(made, dir); !errors.Is(err, fs.ErrExist) { // another process may share the store
		return err
	}
	return nil
}

func digest(parts ...any) string {
	data, _ := json.Marshal(parts) // plain data always has a JSON form
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data))
}
