package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/source"
)

// Indexes can nest without end, so no more than this many manifests are read for one tag.
const maxManifests = 32

// bundleSearch looks for the bundle that a tag leads to.
type bundleSearch struct {
	*view
	repository string
	// into is told of each image that is looked at, so the last that it hears of is the one that was judged.
	into          source.Receiver
	manifestsRead int
}

// find returns the layers of the bundle at or under a digest, or source.ErrNotOperator.
func (s *bundleSearch) find(ctx context.Context, digest string) ([]v1.Descriptor, error) {
	if s.manifestsRead++; s.manifestsRead > maxManifests {
		return nil, invalid(fmt.Errorf("the index has no bundle among its first %d manifests", maxManifests))
	}
	manifest, err := s.client.Manifest(ctx, s.repository, digest)
	if err != nil {
		return nil, err
	}
	if len(manifest.Manifests) > 0 {
		return s.findInIndex(ctx, manifest.Manifests)
	}
	s.into.Image(s.client.Reference(s.repository, digest))
	return manifest.Layers, s.checkLabels(ctx, manifest.Config)
}

func (s *bundleSearch) findInIndex(ctx context.Context, entries []v1.Descriptor) ([]v1.Descriptor, error) {
	var missing error
	for _, entry := range likeliestFirst(entries) {
		layers, err := s.find(ctx, entry.Digest.String())
		switch {
		case errors.Is(err, ociclient.ErrNotFound):
			// A mirror may hold only some of an index's platforms.
			missing = err
		case !errors.Is(err, source.ErrNotOperator):
			return layers, err
		case hasPlatform(entry):
			// An image is the same thing on each of its platforms, so the others need not be read.
			return nil, err
		}
	}
	return nil, cmp.Or(missing, source.ErrNotOperator)
}

// likeliestFirst puts the entries that name a platform before the rest, which may be attestations.
func likeliestFirst(entries []v1.Descriptor) []v1.Descriptor {
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(entries), func(entry v1.Descriptor) bool { return !hasPlatform(entry) }),
		slices.DeleteFunc(slices.Clone(entries), hasPlatform))
}

func hasPlatform(entry v1.Descriptor) bool {
	return entry.Platform != nil && entry.Platform.OS != "" && entry.Platform.OS != "unknown"
}

// checkLabels fails with source.ErrNotOperator unless an image's config marks it as a bundle.
func (s *bundleSearch) checkLabels(ctx context.Context, config v1.Descriptor) error {
	if !config.MediaType.IsConfig() || config.Size > int64(s.limits.BlobSize) {
		return source.ErrNotOperator
	}
	data, err := s.client.Blob(ctx, s.repository, config.Digest)
	if err != nil {
		return err
	}
	var image struct {
		Config struct{ Labels map[string]string }
	}
	if json.Unmarshal(data, &image) != nil || image.Config.Labels[bundleformat.Package]+image.Config.Labels[bundleformat.MediaType] == "" {
		return source.ErrNotOperator
	}
	return nil
}
