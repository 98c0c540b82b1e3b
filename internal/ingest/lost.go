package ingest

import (
	"context"
	"errors"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// imageIsLost asks the registry for the image of a release whose tag has moved on.
// Quay drops such an image at once, and other registries when they next collect garbage.
func (b *Batch) imageIsLost(ctx context.Context, key string, release store.Release) bool {
	_, digest, hasImage := strings.Cut(release.Image, "@")
	if !hasImage {
		return false
	}
	_, err := b.view.Resolve(ctx, source.Item{Key: key, Repository: b.records[key].Repository}, digest)
	return errors.Is(err, source.ErrMissing)
}

// inline compiles a release again without its image, so that OLM gets the manifests from us.
// The release stays as it is if it cannot be served that way, since clusters that run it still need it in the graph.
func (b *Batch) inline(ctx context.Context, release store.Release, artifact *catalog.Artifact) (store.Release, *catalog.Artifact, error) {
	withoutImage := release
	withoutImage.Image = ""
	got, err := b.compileOriginal(ctx, withoutImage)
	if got.artifact != nil {
		return got.release, got.artifact, nil
	}
	if errors.Is(err, store.ErrDamaged) {
		err = nil
	}
	return release, artifact, err
}
