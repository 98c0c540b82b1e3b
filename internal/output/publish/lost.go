package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/redirect"
)

// errDamaged means that the registry has a catalog image's manifest, and has lost something that it names.
var errDamaged = errors.New("the registry has lost part of the image")

// errListed marks a 404 for a tag that the registry has.
var errListed = errors.New("and does not serve it")

// lacksBlobs reports whether the registry has lost the config or the layer of a bundle's image.
func (p *publisher) lacksBlobs(ctx context.Context, image redirect.Image) (bool, error) {
	for _, digest := range []string{image.Config, image.Layer} {
		if digest == "" {
			continue
		}
		if lacks, err := p.client.LacksBlob(ctx, repositoryOf(image), digest); lacks || err != nil {
			return lacks, err
		}
	}
	return false, nil
}

// forgetLostLayers has each of the catalog's layers built again, unless the registry still has it.
func (p *publisher) forgetLostLayers(ctx context.Context) {
	for number, layer := range p.layers {
		lacks, err := p.client.LacksBlob(ctx, p.repository, layer.Digest())
		if err != nil {
			p.layers = nil
			return
		} else if lacks {
			delete(p.layers, number)
		}
	}
}

// catalogManifest reads the manifest of a catalog image. Every platform of an index has the same catalog, so any that is left will do.
func (p *publisher) catalogManifest(ctx context.Context, digest string) (ociclient.Manifest, error) {
	top, err := p.client.Manifest(ctx, p.repository, digest)
	if err != nil || len(top.Manifests) == 0 {
		return top, err
	}
	for _, entry := range top.Manifests[:min(len(top.Manifests), maxBaseManifests)] {
		manifest, err := p.client.Manifest(ctx, p.repository, entry.Digest.String())
		if !errors.Is(err, ociclient.ErrNotFound) {
			return manifest, err
		}
	}
	return ociclient.Manifest{}, errDamaged
}

// eachFile visits the files of a published layer. It fails with errDamaged if the registry has lost the layer.
func (p *publisher) eachFile(ctx context.Context, layer v1.Hash, most limit.Bytes, visit func(name string, size int64, file io.Reader) error) error {
	blob, err := p.client.OpenBlob(ctx, p.repository, layer)
	if errors.Is(err, ociclient.ErrMissing) {
		if lacks, _ := p.client.LacksBlob(ctx, p.repository, layer.String()); lacks {
			return errDamaged
		}
	}
	if err != nil {
		return err
	}
	defer blob.Close()
	return archive.EachOfCatalog(blob, limit.Set{CatalogSize: most}, visit)
}

// lookUp returns a tag's digest, or "" if the registry has no such tag. A 404 that a proxy may have sent counts only if the list of tags agrees.
func (p *publisher) lookUp(ctx context.Context, tag string) (string, error) {
	digest, err := p.client.Digest(ctx, p.repository, tag)
	if errors.Is(err, ociclient.ErrNotFound) {
		return "", nil
	} else if !errors.Is(err, ociclient.ErrMissing) {
		return digest, err
	}
	tags, listErr := p.client.Tags(ctx, p.repository)
	if listErr == nil && slices.Contains(tags, tag) {
		return "", fmt.Errorf("the registry lists tag %s, %w: %w", tag, errListed, err)
	}
	return "", listErr
}
