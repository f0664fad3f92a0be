package builder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	v1 "sless/api/v1"
	"sless/internal/backend/build"
	"sless/internal/backend/logs"
	"sless/internal/exec/buildplan"
	"sless/internal/machine/bundle"
	"sless/internal/machine/toolchain"
	"sless/internal/service/codestore"
	"sless/internal/spec/language"
)

// handlerBuild is one build of a handler.
type handlerBuild struct {
	*Builder
	build.Request
	namespace string
	lang      language.Language
	tools     toolchain.Toolchain
}

func (b *Builder) fromHandler(ctx context.Context, r build.Request) (build.Result, error) {
	runtime, ok := language.Lookup(r.Program.Runtime)
	if !ok {
		return build.Result{}, build.Errorf("runtime %q is unknown", r.Program.Runtime)
	}
	tools, err := b.Toolchains.Find(ctx, runtime)
	switch {
	case ctx.Err() != nil:
		return build.Result{}, ctx.Err()
	case errors.Is(err, toolchain.ErrNotInstalled):
		return build.Result{}, build.Unsupportedf("%v", err)
	case err != nil:
		return build.Result{}, err
	}
	h := handlerBuild{Builder: b, Request: r, namespace: r.Owner.GetNamespace(), lang: runtime.Language, tools: tools}
	origin := v1.BuildOrigin{Tools: digest(tools, b.shimDigests(h.lang).all, b.Launcher.Unconfined)}
	imageRef := digest(r.Program.Code, buildplan.RecipeOf(&r.Program), origin.Tools)

	previous, err := b.previousManifest(r)
	switch {
	case err != nil:
	case previous == nil:
		err = h.fresh(ctx, imageRef)
	case r.Previous.Origin.Tools == origin.Tools || r.Previous.ImageRef == imageRef:
		imageRef = r.Previous.ImageRef
	default:
		imageRef, err = h.refresh(ctx, imageRef, previous)
	}
	if err != nil {
		return build.Result{}, err
	}
	return build.Result{ImageRef: imageRef, Origin: origin}, nil
}

// fresh makes a bundle from the code alone, unless it exists.
func (h handlerBuild) fresh(ctx context.Context, imageRef string) error {
	return h.once(ctx, h.Bundles.Bundle(h.namespace, imageRef), func(work string) (string, error) {
		return work, h.withPlan(ctx, nil, func(plan *buildplan.Plan) error {
			if plan.Step != nil && !h.Previous.IsZero() {
				logs.Text(h.Log, build.LogID, "this revision's build is not on this server, so it is made again from the code")
			}
			output, err := h.runStep(ctx, plan.Step)
			if err != nil {
				return err
			}
			return h.assemble(ctx, plan, output, work)
		})
	})
}

// refresh makes a bundle with today's shim and toolchain, and with the dependencies of a previous one.
// freshRef is the address that a deploy of the same code would get.
func (h handlerBuild) refresh(ctx context.Context, freshRef string, previous *bundle.Manifest) (imageRef string, _ error) {
	err := h.withPlan(ctx, previous, func(plan *buildplan.Plan) error {
		output, err := h.keepDependencies(ctx, plan, previous)
		if err != nil {
			return err
		}
		// A deploy may have resolved other versions for the same code, so the address also names the dependencies.
		imageRef = digest(freshRef, output)
		return h.once(ctx, h.Bundles.Bundle(h.namespace, imageRef), func(work string) (string, error) {
			return work, h.assemble(ctx, plan, output, work)
		})
	})
	return imageRef, err
}

// keepDependencies returns an output that has the previous build's versions and suits today's toolchain.
func (h handlerBuild) keepDependencies(ctx context.Context, plan *buildplan.Plan, previous *bundle.Manifest) (output string, _ error) {
	d := h.lang.Descriptor()
	if plan.Step == nil {
		return "", nil
	}
	if h.lang == language.Provided || previous.Toolchain != nil && d.SameABI(previous.Toolchain.Version, h.tools.Version) {
		return previous.Output, nil
	}
	installed, err := os.OpenRoot(h.Bundles.Output(h.namespace, previous.Output))
	if err != nil {
		return "", err
	}
	defer installed.Close()
	err = plan.Pin(installed.FS())
	if err == nil {
		output, err = h.runStep(ctx, plan.Step)
	}
	if _, failed := errors.AsType[*build.Error](err); failed && !d.Compiled && !hasFileWithSuffix(installed.FS(), d.NativeExtension) {
		logs.Text(h.Log, build.LogID, "the installed packages have no native code, so they are kept as they are")
		return previous.Output, nil
	}
	return output, err
}

// hasFileWithSuffix also returns true if it cannot tell.
func hasFileWithSuffix(files fs.FS, suffix string) bool {
	return nil != fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(name, suffix) {
			return fs.ErrExist
		}
		return err
	})
}

// withPlan calls use with the plan for the code. previous is nil unless the plan must fit an earlier build.
func (h handlerBuild) withPlan(ctx context.Context, previous *bundle.Manifest, use func(*buildplan.Plan) error) error {
	tree, closer, err := h.Code.Open(ctx, h.namespace, h.Program.Code)
	if errors.Is(err, codestore.ErrNotFound) {
		return build.Errorf("%v", err)
	} else if err != nil {
		return err
	}
	defer closer.Close()
	plan, err := buildplan.NewPlan(tree, h.lang, buildplan.RecipeOf(&h.Program))
	if err != nil {
		return err
	}
	if previous != nil && previous.Output == "" {
		plan.DropInstall()
	}
	if err := plan.Compile(ctx, h.compiler); err != nil {
		return err
	}
	return use(plan)
}

// runStep returns the key of a step's output, and runs the step unless that exists. A nil step has no output.
func (h handlerBuild) runStep(ctx context.Context, step *buildplan.Step) (output string, _ error) {
	if step == nil {
		return "", nil
	} else if step.Refusal != nil {
		return "", step.Refusal
	}
	if step.Note != "" {
		logs.Text(h.Log, build.LogID, step.Note)
	}
	output = digest(step.Inputs, step.Script, step.Env, h.tools, h.Indexes)
	return output, h.once(ctx, h.Bundles.Output(h.namespace, output), func(work string) (string, error) {
		return h.run(ctx, h.Request, step, h.tools, work)
	})
}

// assemble writes a bundle into dir. output is the key of the output of the plan's step.
func (h handlerBuild) assemble(ctx context.Context, plan *buildplan.Plan, output, dir string) error {
	if err := h.addBytecode(ctx, plan); err != nil {
		return err
	}
	m := bundle.Manifest{Launch: plan.Launch, Output: output}
	code := filepath.Join(dir, bundle.CodeFolder)
	if !plan.Step.KeepsCode() {
		if err := plan.Code.Extract(code); err != nil {
			return err
		}
	}
	if !h.lang.Descriptor().Compiled && h.lang != language.Provided {
		m.Toolchain, m.Launch.Program, m.Shim = &h.tools, h.tools.Program, digest(h.shimDigests(h.lang).files, h.tools.Version)
		err := h.once(ctx, h.Bundles.Shim(m.Shim), func(work string) (string, error) {
			return work + "/shim", writeShim(ctx, work+"/shim", h.lang, h.tools)
		})
		if err != nil {
			return err
		}
	}
	if plan.Step != nil {
		m.OutputTarget, m.OutputParts = plan.Step.Target, plan.Step.Parts
	}
	if folder, inCode := strings.CutPrefix(m.OutputTarget, language.CodeDir+"/"); inCode {
		if err := h.placeOutput(filepath.Join(code, folder), h.Bundles.Output(h.namespace, output)); err != nil {
			return err
		}
	}
	return writeManifest(dir, m)
}

// placeOutput makes the mount point for an output inside the code, such as node_modules. Without a sandbox it makes a copy.
func (b *Builder) placeOutput(at, output string) error {
	if err := os.Mkdir(at, 0o755); errors.Is(err, fs.ErrExist) {
		return build.Errorf("%s in the code is not a folder of packages: remove it", filepath.Base(at))
	} else if err != nil || !b.Launcher.Unconfined {
		return err
	}
	return os.CopyFS(at, os.DirFS(output))
}
