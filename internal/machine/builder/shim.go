package builder

import (
	"context"
	"os/exec"
	"slices"

	"sless/internal/exec/buildplan"
	"sless/internal/exec/shims"
	"sless/internal/machine/toolchain"
	"sless/internal/spec/language"
)

// shimDigests are the digests of a shim's files, and of all that sless adds to a handler.
type shimDigests struct{ files, all string }

// shimDigests hashes a shim only once, since that takes longer than the build of a small handler.
func (b *Builder) shimDigests(lang language.Language) shimDigests {
	known, ok := b.digests.Load(lang)
	if !ok {
		known, _ = b.digests.LoadOrStore(lang, shimDigests{shims.Digest(lang), buildplan.ShimDigest(lang)})
	}
	return known.(shimDigests)
}

// writeShim needs no sandbox, since it reads none of a user's files.
func writeShim(ctx context.Context, dir string, lang language.Language, tools toolchain.Toolchain) error {
	if err := extractFiles(dir, shims.Files(lang)); err != nil {
		return err
	}
	if args := lang.Descriptor().PrecompileShim; args != nil {
		// A failure is ignored: without bytecode, a start only takes longer.
		_ = exec.CommandContext(ctx, tools.Program, slices.Concat(args, []string{dir})...).Run()
	}
	return ctx.Err()
}
