package imagebuilder

import (
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	image "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	ocitar "github.com/google/go-containerregistry/pkg/v1/tarball"

	"sless/internal/backend/build"
	"sless/internal/backend/logs"
	"sless/internal/cluster/podapi"
	"sless/internal/exec/buildplan"
	"sless/internal/exec/containershim"
	"sless/internal/exec/oci"
	"sless/internal/exec/shims"
	"sless/internal/lib/tarball"
	"sless/internal/spec/language"
	"sless/internal/spec/source"
)

// user is the user and group that all code runs as, the same as in a sandbox on one machine.
const user = "65532:65532"

// ownBinary is the running program, even if its file has been replaced.
const ownBinary = "/proc/self/exe"

// AgentLayer returns the layer that every image gets. Making it takes a second, so the operator asks for it early.
func (b *Builder) AgentLayer(ctx context.Context) (_ image.Layer, err error) {
	b.agentMu.Lock()
	defer b.agentMu.Unlock()
	if b.agent == nil {
		b.agent, err = b.agentFiles.Layer(func(w *tarball.Writer) error {
			add := addOwnBinary
			if b.Bases[Agent] != "" {
				add = func(w *tarball.Writer) error { return b.addImagesBinary(ctx, w) }
			}
			return errors.Join(add(w), w.Link(containershim.Path, path.Base(podapi.AgentPath)), w.Folder(podapi.SpecDir))
		})
	}
	return b.agent, err
}

// AgentImage returns an image in a namespace's repository that holds the agent alone.
func (b *Builder) AgentImage(ctx context.Context, namespace string) (_ string, err error) {
	w := &work{Builder: b, namespace: namespace}
	defer b.activity.begin(namespace)()
	w.repository, err = b.Registry.Repository(namespace)
	if err != nil {
		return "", err
	}
	w.agent, err = b.AgentLayer(ctx)
	if err != nil {
		return "", err
	}
	img, err := w.once(ctx, "tools", []any{w.agent}, func(string) (image.Image, error) {
		base, err := mutate.ConfigFile(empty.Image, &image.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: image.RootFS{Type: "layers"}})
		if err != nil {
			return nil, err
		}
		return oci.Append(base, podapi.AgentPath, user, w.agent)
	})
	if err != nil {
		return "", err
	}
	return w.reference(img)
}

// CanBeAgent reports whether this process's binary can run in any Linux image.
func CanBeAgent() bool {
	binary, err := elf.Open(ownBinary)
	if err != nil {
		return false
	}
	defer binary.Close()
	return !slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

func addOwnBinary(w *tarball.Writer) error { return w.Copy(podapi.AgentPath, ownBinary) }

func (b *Builder) addImagesBinary(ctx context.Context, w *tarball.Writer) error {
	ref, err := b.Registry.Parse(b.Bases[Agent])
	if err != nil {
		return err
	}
	img, err := b.Registry.Pull(ctx, ref)
	if err != nil {
		return fmt.Errorf("pull the agent's image: %w", err)
	}
	files := mutate.Extract(img)
	defer files.Close()
	size, binary, err := oci.OpenFile(files, "/sless")
	if err != nil {
		return fmt.Errorf("read the agent from %s: %w", ref, err)
	}
	return w.File(podapi.AgentPath, true, size, binary)
}

// assemble makes a handler's image. It calls output for the layer of the plan's step, if there is one.
// mayInstall is false if the image replaces one that had no such layer.
// The layers that change least come first, so that a node that has pulled one image needs little of the next.
func (w *work) assemble(
	ctx context.Context, lang language.Language, base image.Image, mayInstall bool, output func(*buildplan.Plan) (image.Layer, error),
) (image.Image, error) {
	return w.withCode(ctx, func(tree *source.Tree) (image.Image, error) {
		plan, err := buildplan.NewPlan(tree, lang, buildplan.RecipeOf(&w.Program))
		if err != nil {
			return nil, err
		}
		if !mayInstall {
			plan.DropInstall()
		}
		if err := plan.Compile(ctx, w.compiler); err != nil {
			return nil, err
		}
		layers := []image.Layer{w.agent}
		if plan.Step != nil {
			layer, err := output(plan)
			if err != nil {
				return nil, err
			}
			layers = append(layers, layer)
		}
		if err := w.addBytecode(ctx, plan, base); err != nil {
			return nil, err
		}
		code, err := w.codeLayer(plan, base)
		if err != nil {
			return nil, err
		}
		return oci.Append(base, podapi.AgentPath, user, append(layers, code)...)
	})
}

// codeLayer holds the code, the file that says how to start it, and an interpreted language's shim.
func (w *work) codeLayer(plan *buildplan.Plan, base image.Image) (image.Layer, error) {
	config, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	launch := plan.Launch
	var shim map[string]string
	if lang := launch.Language; !lang.Descriptor().Compiled {
		launch.Program, shim = lang.Default().Program, shims.Files(lang)
	}
	return w.scratch.Layer(func(layer *tarball.Writer) error {
		for _, name := range slices.Sorted(maps.Keys(shim)) {
			if err := addText(layer, path.Join(language.RuntimeDir, name), shim[name]); err != nil {
				return err
			}
		}
		program := podapi.Program{Launch: &launch, Dir: path.Join(language.CodeDir, launch.Dir), Env: config.Config.Env}
		if err := addProgram(layer, program); err != nil || plan.Code == nil || plan.Step.KeepsCode() {
			return err
		}
		return addTree(layer, plan.Code)
	})
}

func addText(layer *tarball.Writer, name, text string) error {
	return layer.File(name, false, int64(len(text)), strings.NewReader(text))
}

func addProgram(layer *tarball.Writer, p podapi.Program) error {
	data, _ := json.Marshal(p) // plain data always has a JSON form
	return addText(layer, podapi.ProgramFile, string(data))
}

func addTree(layer *tarball.Writer, tree *source.Tree) error {
	dir, err := os.MkdirTemp("", "sless-code-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := tree.Extract(dir + "/code"); err != nil {
		return err
	}
	return layer.Tree(dir+"/code", language.CodeDir)
}

// stepOutput returns the layer that a step leaves. It is kept as an image of its own, which all builds with the same inputs share.
func (w *work) stepOutput(ctx context.Context, plan *buildplan.Plan, tools image.Image) (image.Layer, error) {
	step := plan.Step
	if step.Refusal != nil {
		return nil, step.Refusal
	}
	if step.Note != "" {
		logs.Text(w.Log, build.LogID, step.Note)
	}
	inputs := []any{step.Inputs, step.Script, step.Env, tools, w.Indexes}
	holder, err := w.once(ctx, "step", inputs, func(key string) (image.Image, error) {
		env := []string{
			"LANG=C.UTF-8", "HOME=" + podapi.ScratchDir, "TMPDIR=" + podapi.ScratchDir,
			"PROGRAM=" + plan.Launch.Language.Default().Program, "OUT=" + podapi.OutputPath, "CACHE=" + podapi.CacheDir,
		}
		if step.NeedsSless {
			env = append(env, fmt.Sprintf("SLESS=[%q]", podapi.AgentPath))
		}
		stdlib, err := w.stdlib(ctx, step.Stdlib, env, tools)
		if err != nil {
			return nil, err
		}
		env = append(env, "STDLIB="+podapi.StdlibDir, "OVERLAY="+podapi.OverlayDir)
		var output ocitar.Opener
		err = w.withCache(ctx, step, func(store bool) (err error) {
			command := podapi.Build{
				Command: []string{"/bin/sh", "-c", step.Script}, Env: slices.Concat(env, w.indexEnv(), step.Env),
				Target: step.Target, Cache: step.SharedCache != "", StoreCache: store, Stdlib: stdlib != "", Indexes: w.indexRoutes(),
			}
			output, err = w.runJob(ctx, task{
				key: key, title: step.Name, tools: tools, source: step.Source, cache: step.SharedCache, stdlib: stdlib,
				command: func(podapi.Spec) podapi.Build { return command },
			})
			return err
		})
		if err != nil {
			return nil, err
		}
		layer, err := ocitar.LayerFromOpener(output)
		if err != nil {
			return nil, w.unreadableOutput(ctx, key, step.Name, err)
		}
		return mutate.AppendLayers(empty.Image, layer)
	})
	if err != nil {
		return nil, err
	}
	layers, err := holder.Layers()
	if err == nil && len(layers) != 1 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("read the output of %s: %w", step.Name, err)
	}
	return layers[0], nil
}
