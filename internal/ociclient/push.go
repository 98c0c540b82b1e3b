package ociclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/archive"
)

// Image has one layer and no dates, so its digest follows from its files and labels.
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
	// Some registries forbid reading a repository that does not exist yet. A push will say more.
	if refused(err) {
		return false, nil
	}
	return current == digest, err
}

// Push points a tag to an image, and sends only what the repository lacks.
func (c *Client) Push(ctx context.Context, repository, tag string, image Image) error {
	if has, err := c.Has(ctx, repository, tag, image.Digest()); has || err != nil {
		return err
	}
	for _, blob := range [][]byte{image.layer, image.config} {
		if err := c.pushBlob(ctx, repository, blob); err != nil {
			return err
		}
	}
	put := c.manifestRequest(http.MethodPut, repository, tag)
	put.header, put.body = http.Header{"Content-Type": {string(types.OCIManifestSchema1)}}, image.manifest
	return c.send(ctx, put, http.StatusCreated, http.StatusOK, http.StatusAccepted)
}

func (c *Client) pushBlob(ctx context.Context, repository string, blob []byte) error {
	blobs, scope, digest := "/v2/"+repository+"/blobs/", c.scope(repository), digestOf(blob)
	if err := c.send(ctx, request{method: http.MethodHead, target: blobs + digest, scope: scope}, http.StatusOK); !refused(err) {
		return err
	}
	response, err := c.do(ctx, request{method: http.MethodPost, target: blobs + "uploads/", scope: scope}, http.StatusAccepted)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	upload, err := response.Location()
	if err != nil {
		return c.redact(fmt.Errorf("start an upload to %s: %w", repository, err))
	}
	query := upload.Query()
	query.Set("digest", digest)
	upload.RawQuery = query.Encode()
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	return c.send(ctx, request{method: http.MethodPut, target: upload.String(), scope: scope, header: header, body: blob}, http.StatusCreated)
}

func (c *Client) send(ctx context.Context, r request, expected ...int) error {
	response, err := c.do(ctx, r, expected...)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
