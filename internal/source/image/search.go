// Package image reads container images for the sources that follow them: it finds the image that a digest leads to,
// streams its layers, and works out which files a container would see.
package image

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/source"
)

const (
	// Indexes can nest without end, so no more than this many manifests are read for one tag.
	maxManifests = 32
	// Container runtimes mount no more than this.
	maxLayers = 128
)

// Repository is where images are read from.
type Repository struct {
	Client *ociclient.Client
	Name   string
	Limits limit.Set
}

// Search looks for one image at or under a digest.
type Search struct {
	Repository
	// Accept is asked of each image that is looked at. If it fails with source.ErrNotOperator, the search may go on.
	Accept func(digest string, labels map[string]string) error
	// Preferred, if it is set, is the platform to look at first.
	Preferred     *v1.Platform
	manifestsRead int
}

// Find returns the layers of the image that was accepted, the lowest first.
func (s *Search) Find(ctx context.Context, digest string) ([]v1.Descriptor, error) {
	s.manifestsRead++
	if s.manifestsRead > maxManifests {
		return nil, Invalid(fmt.Errorf("the index has no bundle or catalog among its first %d manifests", maxManifests))
	}
	manifest, err := s.Client.Manifest(ctx, s.Name, digest)
	if err != nil {
		return nil, err
	}
	if len(manifest.Manifests) > 0 {
		return s.findInIndex(ctx, manifest.Manifests)
	}
	labels, err := s.Labels(ctx, manifest.Config)
	if err == nil {
		err = s.Accept(digest, labels)
	}
	if err == nil && len(manifest.Layers) > maxLayers {
		err = Invalid(fmt.Errorf("the image has more than %d layers", maxLayers))
	}
	return manifest.Layers, err
}

func (s *Search) findInIndex(ctx context.Context, entries []v1.Descriptor) ([]v1.Descriptor, error) {
	var missing error
	for _, entry := range slices.SortedStableFunc(slices.Values(entries), func(a, b v1.Descriptor) int { return s.rank(a) - s.rank(b) }) {
		if isBuildAttestation(entry) {
			continue // It needs no signature, so it must never stand in for a platform that is missing.
		}
		layers, err := s.Find(ctx, entry.Digest.String())
		switch {
		case errors.Is(err, ociclient.ErrMissing):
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

// rank puts the entries that name a platform before the rest, which may be attestations.
func (s *Search) rank(entry v1.Descriptor) int {
	switch {
	case !hasPlatform(entry):
		return 2
	case s.Preferred != nil && entry.Platform.Satisfies(*s.Preferred):
		return 0
	}
	return 1
}

func hasPlatform(entry v1.Descriptor) bool {
	return entry.Platform != nil && entry.Platform.OS != "" && entry.Platform.OS != "unknown"
}

// Labels returns none for a config that is not an image's.
func (r Repository) Labels(ctx context.Context, config v1.Descriptor) (map[string]string, error) {
	if !config.MediaType.IsConfig() {
		return nil, nil
	}
	data, err := r.ReadConfig(ctx, config)
	var image struct {
		Config struct{ Labels map[string]string }
	}
	if err != nil || json.Unmarshal(data, &image) != nil {
		return nil, err
	}
	return image.Config.Labels, nil
}

// ReadConfig downloads an image's config whole.
func (r Repository) ReadConfig(ctx context.Context, config v1.Descriptor) (data []byte, err error) {
	if config.Size > int64(r.Limits.BlobSize) {
		return nil, fmt.Errorf("the image's config %w", limit.Exceeded("blobSize", r.Limits.BlobSize))
	}
	_, err = r.Pull(ctx, config, func(blob io.Reader) (err error) {
		data, err = archive.ReadBlob(blob, r.Limits)
		return err
	})
	return data, err
}
