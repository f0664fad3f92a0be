package imagebuilder

import (
	"context"
	"errors"
	"fmt"
	"io"

	image "github.com/google/go-containerregistry/pkg/v1"

	"sless/internal/cluster/podapi"
	"sless/internal/exec/buildplan"
	"sless/internal/exec/oci"
	"sless/internal/spec/language"
)

const (
	// maxSpareBytes bounds the compressed layers that a spare is sent. More would take as long as a pod's own start.
	maxSpareBytes = 8 << 20
	// maxCachedBytes bounds those that are kept in memory, for each of cachedLayers images.
	maxCachedBytes = 256 << 10
	cachedLayers   = 64
	cachedBases    = 4096
)

// parts is a handler's image, taken apart.
type parts struct {
	base image.Image
	// code holds the layers above the agent's.
	code    []image.Layer
	program podapi.Program
}

var errNoSpare = errors.New("no spare can run this image")

// takeApart returns errNoSpare for an image that has another agent, has no interpreter, or is too large.
func (b *Builder) takeApart(ctx context.Context, reference string) (p parts, _ error) {
	ref, err := b.Registry.Parse(reference)
	if err != nil {
		return p, err
	}
	img, err := b.Registry.Pull(ctx, ref)
	if err != nil {
		return p, err
	}
	base, added, err := oci.Split(img, handlerLayers)
	if err != nil {
		return p, err
	}
	if len(added) < containerLayers {
		return p, errNoSpare
	}
	agent, err := b.AgentLayer(ctx)
	if err != nil {
		return p, err
	}
	own, errOwn := agent.Digest()
	its, errIts := added[0].Digest()
	size, errSize := sizeOf(added[1:])
	if err := errors.Join(errOwn, errIts, errSize); err != nil {
		return p, err
	}
	if own != its || size > maxSpareBytes {
		return p, errNoSpare
	}
	program, err := readProgram(added[len(added)-1])
	if err == nil && (program.Launch == nil || program.Launch.Language != language.Python && program.Launch.Language != language.Node) {
		err = errNoSpare
	}
	return parts{base, added[1:], program}, err
}

func sizeOf(layers []image.Layer) (total int64, _ error) {
	for _, layer := range layers {
		size, err := layer.Size()
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

// spareInputs returns all that the image of a spare is made from.
func (b *Builder) spareInputs(ctx context.Context, p parts) ([]any, error) {
	agent, err := b.AgentLayer(ctx)
	lang := p.program.Launch.Language
	return []any{p.base, agent, lang, buildplan.ShimDigest(lang)}, err
}

// SpareBase returns a key that is the same for all images that one spare can run, or "" if none can run this one.
func (b *Builder) SpareBase(ctx context.Context, reference string) (string, error) {
	if key, known := b.bases.Get(reference); known {
		return key.(string), nil
	}
	p, err := b.takeApart(ctx, reference)
	if errors.Is(err, errNoSpare) {
		b.bases.Add(reference, "")
		return "", nil
	} else if err != nil {
		return "", err
	}
	inputs, err := b.spareInputs(ctx, p)
	if err != nil {
		return "", err
	}
	key, err := keyOf("tools", inputs...)
	if err == nil {
		b.bases.Add(reference, key)
	}
	return key, err
}

// SpareImage returns an image with the base, the agent and the shim of a handler's image, and nothing of any user's.
func (b *Builder) SpareImage(ctx context.Context, namespace, reference string) (_ string, err error) {
	w := &work{Builder: b, namespace: namespace}
	defer w.scratch.Close()
	defer b.activity.begin(namespace)()
	w.repository, err = b.Registry.Repository(namespace)
	if err != nil {
		return "", err
	}
	w.agent, err = b.AgentLayer(ctx)
	if err != nil {
		return "", err
	}
	p, err := b.takeApart(ctx, reference)
	if err != nil {
		return "", err
	}
	inputs, err := b.spareInputs(ctx, p)
	if err != nil {
		return "", err
	}
	img, err := w.once(ctx, "tools", inputs, func(string) (image.Image, error) {
		shim, err := w.codeLayer(&buildplan.Plan{Launch: language.Launch{Language: p.program.Launch.Language}}, p.base)
		if err != nil {
			return nil, err
		}
		return oci.Append(p.base, podapi.AgentPath, user, w.agent, shim)
	})
	if err != nil {
		return "", err
	}
	return w.reference(img)
}

// CodeLayers returns the layers that a spare lacks of a handler's image, compressed.
func (b *Builder) CodeLayers(ctx context.Context, reference string) (layers [][]byte, _ error) {
	if known, ok := b.smallLayers.Get(reference); ok {
		return known.([][]byte), nil
	}
	p, err := b.takeApart(ctx, reference)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, layer := range p.code {
		data, err := readLayer(layer)
		if err != nil {
			return nil, fmt.Errorf("read a layer of %s: %w", reference, err)
		}
		layers = append(layers, data)
		size += len(data)
	}
	if size <= maxCachedBytes {
		b.smallLayers.Add(reference, layers)
	}
	return layers, nil
}

func readLayer(layer image.Layer) ([]byte, error) {
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content) // the digest is checked at the end
}
