package ociclient

import (
	"context"
	"encoding/json"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/archive"
)

// Image has one layer and no dates, so the same files and labels always give the same digest.
type Image struct{ manifest, config, layer []byte }

// NewImage builds an image in memory.
func NewImage(files []archive.File, labels map[string]string) (Image, error) {
	layer, diffID, err := archive.Pack(files)
	if err != nil {
		return Image{}, err
	}
	// Nothing in it is ever run, but runtimes refuse an image that names no platform.
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: "amd64", Config: v1.Config{Labels: labels},
		RootFS:  v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{{Algorithm: "sha256", Hex: diffID}}},
		History: []v1.History{{CreatedBy: "catalogsync"}},
	})
	if err != nil {
		return Image{}, err
	}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: describe(types.OCIConfigJSON, config), Layers: []v1.Descriptor{describe(types.OCILayer, layer)},
	})
	return Image{manifest, config, layer}, err
}

func describe(mediaType types.MediaType, data []byte) v1.Descriptor {
	algorithm, sum, _ := strings.Cut(digestOf(data), ":")
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: v1.Hash{Algorithm: algorithm, Hex: sum}}
}

// Digest returns the digest of the image's manifest.
func (i Image) Digest() string { return digestOf(i.manifest) }

// Has reports whether a tag points to that digest.
func (c *Client) Has(ctx context.Context, repository, tag, digest string) (bool, error) {
	current, err := c.headManifest(ctx, repository, tag)
	if err == nil && current == "" {
		current, err = c.Digest(ctx, repository, tag)
	}
	// Some registries forbid reading a repository that does not exist yet. If a push is forbidden too, it will say why.
	if isRefusal(err) {
		return false, nil
	}
	return current == digest, err
}

// Push points a tag to an image, and sends only what the repository lacks.
func (c *Client) Push(ctx context.Context, repository, tag string, image Image) error {
	if has, err := c.Has(ctx, repository, tag, image.Digest()); has || err != nil {
		return err
	}
	options, err := c.remoteOptions(ctx, repository)
	if err != nil {
		return err
	}
	// remote.Push would look the tag up again, and would fail on replies that Has copes with.
	target := c.registry.Repo(repository)
	for _, blob := range []v1.Layer{static.NewLayer(image.layer, types.OCILayer), static.NewLayer(image.config, types.OCIConfigJSON)} {
		if err := remote.WriteLayer(target, blob, options...); err != nil {
			return c.remoteError(err)
		}
	}
	return c.remoteError(remote.Put(target.Tag(tag), ociManifest(image.manifest), options...))
}

// ociManifest implements remote.Taggable.
type ociManifest []byte

func (m ociManifest) RawManifest() ([]byte, error)        { return m, nil }
func (m ociManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
