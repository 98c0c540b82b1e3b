package oci

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/archive"
	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
)

// Container runtimes mount no more than this.
const maxLayers = 128

// pullBundle reads layers only once the labels have shown the image to be a bundle.
func (s *Source) pullBundle(ctx context.Context, repository, digest string) ([]byte, error) {
	manifest, err := s.client.Manifest(ctx, repository, digest)
	if err == nil && len(manifest.Manifests) > 0 {
		manifest, err = s.client.Manifest(ctx, repository, choosePlatform(manifest.Manifests).Digest.String())
	}
	if err != nil {
		return nil, err
	}
	limits := s.options.Limits
	if !manifest.Config.MediaType.IsConfig() || manifest.Config.Size > int64(limits.BlobSize) {
		return nil, source.ErrSkip
	}
	data, err := s.client.Blob(ctx, repository, manifest.Config.Digest)
	if err != nil {
		return nil, err
	}
	var image struct {
		Config struct{ Labels map[string]string }
	}
	if json.Unmarshal(data, &image) != nil || image.Config.Labels[bundleformat.Package]+image.Config.Labels[bundleformat.MediaType] == "" {
		return nil, source.ErrSkip
	}
	if len(manifest.Layers) > maxLayers {
		return nil, source.Mark(fmt.Errorf("the image has more than %d layers", maxLayers), source.ErrInvalid)
	}

	tree, left := newTree(limits), int64(limits.BlobSize)
	for _, layer := range manifest.Layers {
		if layer.Size > left {
			return nil, fmt.Errorf("the size of the layers %w", limit.Exceeded("blobSize", limits.BlobSize))
		}
		blob, err := s.client.Blob(ctx, repository, layer.Digest)
		if err != nil {
			return nil, err
		}
		left -= int64(len(blob))
		if err := tree.apply(blob); err != nil {
			return nil, source.Mark(fmt.Errorf("layer %s: %w", layer.Digest, err), source.ErrInvalid)
		}
	}
	blob, _, err := archive.Pack(tree.sorted())
	if err != nil {
		return nil, source.Mark(err, source.ErrInvalid)
	}
	return blob, nil
}

// choosePlatform passes over attestations, whose platform is "unknown". A bundle is the same on all real ones.
func choosePlatform(images []v1.Descriptor) v1.Descriptor {
	return images[max(0, slices.IndexFunc(images, func(image v1.Descriptor) bool {
		return image.Platform == nil || image.Platform.OS != "unknown"
	}))]
}
