package ociclient

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/limit"
)

// Registries take no manifest larger than this.
const maxManifest = 4 << 20

// A registry answers 404 for a manifest of a type that is not accepted, so all are.
var manifestTypes = strings.Join([]string{
	string(types.OCIManifestSchema1), string(types.OCIImageIndex), string(types.DockerManifestSchema2),
	string(types.DockerManifestList), string(types.DockerManifestSchema1Signed), "*/*",
}, ", ")

// Manifest is an image's manifest, or an index of several.
type Manifest struct {
	v1.Manifest
	Manifests []v1.Descriptor `json:"manifests"`
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func (c *Client) manifestRequest(method, repository, reference string) request {
	return request{method: method, target: "/v2/" + repository + "/manifests/" + reference, scope: c.scope(repository), header: http.Header{"Accept": {manifestTypes}}}
}

// Digest returns what a tag points to.
func (c *Client) Digest(ctx context.Context, repository, tag string) (string, error) {
	digest, err := c.headManifest(ctx, repository, tag)
	if digest != "" || (err != nil && !refused(err)) {
		return digest, err
	}
	// Only the body of a GET tells the registry's own answer from a proxy's.
	data, err := c.getManifest(ctx, repository, tag)
	if err != nil {
		return "", err
	}
	var manifest struct{ SchemaVersion int }
	if json.Unmarshal(data, &manifest) != nil || manifest.SchemaVersion == 0 {
		return "", fmt.Errorf("the reply for %s:%s is not a manifest", repository, tag)
	}
	return digestOf(data), nil
}

// headManifest returns "" if the registry does not give the digest.
func (c *Client) headManifest(ctx context.Context, repository, reference string) (string, error) {
	response, err := c.do(ctx, c.manifestRequest(http.MethodHead, repository, reference), http.StatusOK)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if digest, err := v1.NewHash(response.Header.Get("Docker-Content-Digest")); err == nil && digest.Algorithm == "sha256" {
		return digest.String(), nil
	}
	return "", nil
}

func (c *Client) getManifest(ctx context.Context, repository, reference string) ([]byte, error) {
	response, err := c.do(ctx, c.manifestRequest(http.MethodGet, repository, reference), http.StatusOK)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxManifest))
	return data, c.redact(err)
}

// Manifest reads a manifest by its digest. It is empty if it is of no form that a bundle can have.
func (c *Client) Manifest(ctx context.Context, repository, digest string) (Manifest, error) {
	data, err := c.getManifest(ctx, repository, digest)
	if err != nil {
		return Manifest{}, err
	}
	var manifest Manifest
	known := json.Unmarshal(data, &manifest) == nil
	switch {
	case known && manifest.SchemaVersion == 1: // Its digest leaves out its signatures.
		return Manifest{}, nil
	case digestOf(data) != digest:
		return Manifest{}, corrupt("manifest", digest)
	case !known:
		return Manifest{}, nil
	}
	return manifest, nil
}

// Blob downloads a config or a layer, and checks it.
func (c *Client) Blob(ctx context.Context, repository string, digest v1.Hash) ([]byte, error) {
	blob, err := c.OpenBlob(ctx, repository, digest)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	data, err := io.ReadAll(blob)
	if err != nil && !errors.Is(err, ErrCorrupt) {
		err = fmt.Errorf("read blob: %w", err)
	}
	return data, err
}

// OpenBlob streams a config or a layer. Reading fails with a *limit.Error past limits.blobSize.
// The digest is checked at the end, so only a caller that reads that far learns of ErrCorrupt.
func (c *Client) OpenBlob(ctx context.Context, repository string, digest v1.Hash) (io.ReadCloser, error) {
	response, err := c.do(ctx, request{method: http.MethodGet, target: "/v2/" + repository + "/blobs/" + digest.String(), scope: c.scope(repository)}, http.StatusOK)
	if err != nil {
		return nil, err
	}
	return &blobReader{response.Body, limit.Reader(response.Body, "blobSize", c.options.Limits.BlobSize), sha256.New(), digest, c}, nil
}

type blobReader struct {
	io.Closer
	body   io.Reader
	sum    hash.Hash
	digest v1.Hash
	client *Client
}

func (b *blobReader) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.sum.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		return n, b.client.redact(err)
	}
	if fmt.Sprintf("sha256:%x", b.sum.Sum(nil)) != b.digest.String() {
		return n, corrupt("blob", b.digest.String())
	}
	return n, io.EOF
}
