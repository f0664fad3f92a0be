// Package imagebuilder makes builds as OCI images. It assembles each in this process, from a base
// image and layers for the agent, a step's output and the code. Only a step or a Dockerfile runs
// users' code, and that happens in a Job that has no registry credential.
package imagebuilder

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	image "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/utils/lru"

	v1 "sless/api/v1"
	"sless/internal/backend/blob"
	"sless/internal/backend/build"
	"sless/internal/backend/logs"
	"sless/internal/cluster/kube"
	"sless/internal/exec/buildplan"
	"sless/internal/exec/indexproxy"
	"sless/internal/exec/oci"
	"sless/internal/exec/typescript"
	"sless/internal/service/capacity"
	"sless/internal/service/codestore"
	"sless/internal/spec/language"
	"sless/internal/spec/source"
)

// Config is what a Builder works with.
type Config struct {
	// Slots gives each Job its turn. Without it, all run at once.
	Slots      *capacity.Pool
	Cluster    *kube.Cluster
	Namespaces *kube.Namespaces
	Callbacks  *kube.Callbacks
	Code       codestore.Store
	// Blobs holds the source and the output of each Job while the Job exists, and the tools' caches.
	Blobs    blob.Store
	Registry oci.Registry
	Bases    Bases
	Indexes  build.Indexes
	// MemoryMB and Timeout bound each Job.
	MemoryMB int
	Timeout  time.Duration
	// PendingTimeout is how long a pod may wait for a node, a quota or its registry.
	PendingTimeout time.Duration
	// Confine, if set, limits where a namespace's builds may connect.
	Confine func(ctx context.Context, namespace string) error
}

// Builder implements build.Builder.
type Builder struct {
	Config
	proxy    *indexproxy.Proxy
	compiler *typescript.Compiler
	locks    build.KeyedMutex
	// cached holds each Step.Needs for which this process has stored a cache.
	cached sync.Map
	// prepared holds each namespace whose repository this process has found to be private.
	prepared sync.Map
	activity activity
	// bases and smallLayers hold, by an image's reference, what SpareBase and CodeLayers have read.
	bases, smallLayers *lru.Cache

	agentMu sync.Mutex
	// agent is made once, and kept in agentFiles.
	agent      image.Layer
	agentFiles oci.Scratch
}

// New returns a Builder, and adds its routes to the callbacks.
func New(config Config) *Builder {
	b := &Builder{Config: config, proxy: indexproxy.New(config.Indexes), compiler: typescript.NewCompiler()}
	b.bases, b.smallLayers = lru.New(cachedBases), lru.New(cachedLayers)
	b.Indexes = b.proxy.Public
	b.serveIndexes()
	b.serveAgents()
	b.serveRegistries()
	return b
}

// Close frees the agent's layer.
func (b *Builder) Close() { b.agentFiles.Close() }

// work is one call of Build.
type work struct {
	*Builder
	build.Request
	namespace  string
	repository name.Repository
	agent      image.Layer
	scratch    oci.Scratch
	// origin is filled in as the build proceeds.
	origin v1.BuildOrigin
}

// Build implements build.Builder.
func (b *Builder) Build(ctx context.Context, r build.Request) (build.Result, error) {
	w := &work{Builder: b, Request: r, namespace: r.Owner.GetNamespace()}
	defer w.scratch.Close()
	defer b.activity.begin(w.namespace)()
	var err error
	w.repository, err = b.Registry.Repository(w.namespace)
	if err != nil {
		return build.Result{}, err
	}
	w.origin.Tools, err = w.toolsHash()
	if err != nil {
		return build.Result{}, err
	}
	upToDate := r.Previous.ImageRef != "" && r.Previous.Origin.Tools == w.origin.Tools
	if upToDate && (!r.Verify || !w.previousIsLost(ctx)) {
		return r.Previous, nil
	}
	w.agent, err = b.AgentLayer(ctx)
	if err != nil {
		return build.Result{}, err
	}
	built, err := w.makeImage(ctx)
	if err != nil {
		return build.Result{}, err
	}
	imageRef, err := w.reference(built)
	return build.Result{ImageRef: imageRef, Origin: w.origin}, err
}

func (w *work) makeImage(ctx context.Context) (image.Image, error) {
	w.origin.Images = slices.Clone(w.Previous.Origin.Images)
	previous, err := w.findPrevious(ctx)
	switch {
	case err != nil:
		return nil, err
	case previous != nil:
		return w.refresh(ctx, previous)
	case w.Program.Image != "":
		return w.fromImage(ctx)
	case w.Program.IsContainer():
		return w.fromDockerfile(ctx)
	}
	return w.fromHandler(ctx)
}

func (w *work) reference(img image.Image) (string, error) {
	digest, err := img.Digest()
	return w.repository.Digest(digest.String()).String(), err
}

// digested is an image or a layer.
type digested interface{ Digest() (image.Hash, error) }

// keyOf returns the tag for an image that is made from some inputs.
func keyOf(kind string, inputs ...any) (string, error) {
	for i, input := range inputs {
		if content, ok := input.(digested); ok {
			digest, err := content.Digest()
			if err != nil {
				return "", err
			}
			inputs[i] = digest
		}
	}
	data, err := json.Marshal(inputs)
	return fmt.Sprintf("%s-%x", kind, sha256.Sum256(data)), err
}

// once returns the image that is made from some inputs. The registry is the cache: create is
// called, and its result pushed, only if the registry has no tag with the inputs' key.
func (w *work) once(ctx context.Context, kind string, inputs []any, create func(key string) (image.Image, error)) (image.Image, error) {
	key, err := keyOf(kind, inputs...)
	if err != nil {
		return nil, err
	}
	w.activity.ask(w.namespace, key)
	tag := w.repository.Tag(key)
	done, err := w.locks.Lock(ctx, tag.String())
	if err != nil {
		return nil, err
	}
	defer done()
	img, err := w.findOwn(ctx, tag)
	if err != nil || img != nil {
		return img, err
	}
	img, err = create(key)
	if err != nil {
		return nil, err
	}
	if err := w.Registry.Push(ctx, tag, img); err != nil {
		return nil, w.explainOwn(err)
	}
	return img, w.removeJob(ctx, w.jobOf(key))
}

// withCode calls use with the program's code.
func (w *work) withCode(ctx context.Context, use func(*source.Tree) (image.Image, error)) (image.Image, error) {
	tree, closer, err := w.Code.Open(ctx, w.namespace, w.Program.Code)
	if errors.Is(err, codestore.ErrNotFound) {
		return nil, build.Errorf("%v", err)
	} else if err != nil {
		return nil, err
	}
	defer closer.Close()
	return use(tree)
}

func (w *work) fromHandler(ctx context.Context) (image.Image, error) {
	lang, err := w.language()
	if err != nil {
		return nil, err
	}
	base, err := w.baseImage(ctx, lang)
	if err != nil {
		return nil, err
	}
	tools := base
	if lang.Descriptor().Compiled {
		tools, err = w.runtimeImage(ctx, compilerIndex)
		if err != nil {
			return nil, err
		}
	}
	inputs := []any{w.Program.Code, buildplan.RecipeOf(&w.Program), lang, tools, base, w.agent, buildplan.ShimDigest(lang)}
	return w.once(ctx, "run", inputs, func(string) (image.Image, error) {
		if !w.Previous.IsZero() {
			logs.Text(w.Log, build.LogID, "this revision's build is not in the registry, so it is made again from the code")
		}
		return w.assemble(ctx, lang, base, true, func(plan *buildplan.Plan) (image.Layer, error) { return w.stepOutput(ctx, plan, tools) })
	})
}

func (w *work) language() (language.Language, error) {
	runtime, ok := language.Lookup(w.Program.Runtime)
	if !ok {
		return "", build.Errorf("runtime %q is unknown", w.Program.Runtime)
	}
	return runtime.Language, nil
}
