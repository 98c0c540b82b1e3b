package ociclient

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
)

// Registries commonly accept no manifest larger than this. The remote package would read 100 MiB.
const maxManifestSize limit.Bytes = 4 << 20

// Manifest is an image's manifest, or an index of several.
type Manifest struct {
	v1.Manifest
	Manifests []v1.Descriptor `json:"manifests"`
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// Target is what a tag points to.
type Target struct {
	Digest  string
	IsIndex bool
}

// Digest returns the digest of the manifest that a tag points to.
func (c *Client) Digest(ctx context.Context, repository, tag string) (string, error) {
	target, err := c.Target(ctx, repository, tag)
	return target.Digest, err
}

// Target reads a tag, with one HEAD request if the registry allows.
func (c *Client) Target(ctx context.Context, repository, tag string) (Target, error) {
	target, err := c.headTarget(ctx, repository, tag)
	if target.Digest != "" || (err != nil && !isRefusal(err)) {
		return target, err
	}
	// A reply to HEAD has no body, and only the body tells the registry's own refusal from a proxy's.
	data, err := c.getManifest(ctx, repository, tag)
	if err != nil {
		return Target{}, err
	}
	var manifest struct {
		SchemaVersion int
		Manifests     []json.RawMessage
	}
	if json.Unmarshal(data, &manifest) != nil || manifest.SchemaVersion == 0 {
		return Target{}, fmt.Errorf("the reply for %s:%s is not a manifest", repository, tag)
	}
	return Target{digestOf(data), len(manifest.Manifests) > 0}, nil
}

// headManifest returns a tag's digest, or "" if the reply's headers do not describe the manifest.
func (c *Client) headManifest(ctx context.Context, repository, tag string) (string, error) {
	target, err := c.headTarget(ctx, repository, tag)
	return target.Digest, err
}

// headTarget returns no digest if the reply's headers do not describe the manifest.
func (c *Client) headTarget(ctx context.Context, repository, tag string) (Target, error) {
	options, err := c.remoteOptions(ctx, repository)
	if err != nil {
		return Target{}, err
	}
	descriptor, err := remote.Head(c.registry.Repo(repository).Tag(tag), options...)
	if err == nil {
		return Target{descriptor.Digest.String(), descriptor.MediaType.IsIndex()}, nil
	}
	_, noReply := errors.AsType[*url.Error](err)
	_, errorReply := errors.AsType[*transport.Error](err)
	if noReply || errorReply {
		return Target{}, c.remoteError(err)
	}
	return Target{}, nil
}

// getManifest downloads a manifest, and leaves it to the caller to check its digest.
func (c *Client) getManifest(ctx context.Context, repository, tagOrDigest string) ([]byte, error) {
	options, err := c.remoteOptions(ctx, repository)
	if err != nil {
		return nil, err
	}
	// A digest is passed as a tag, which gives the same URL. Otherwise remote would check it,
	// and report a mismatch with an error that cannot be told from other failures.
	descriptor, err := remote.Get(c.registry.Repo(repository).Tag(tagOrDigest), options...)
	if _, tooLarge := errors.AsType[*limit.Error](err); tooLarge {
		return nil, manifestSizeError{err}
	} else if err != nil {
		return nil, c.remoteError(err)
	}
	return descriptor.Manifest, nil
}

// Manifest reads a manifest by its digest. The result is empty if the manifest has a format that no
// bundle uses. The error for an oversized manifest matches *limit.Error.
func (c *Client) Manifest(ctx context.Context, repository, digest string) (Manifest, error) {
	data, err := c.getManifest(ctx, repository, digest)
	if err != nil {
		return Manifest{}, err
	}
	var manifest Manifest
	parsed := json.Unmarshal(data, &manifest) == nil
	switch {
	case parsed && manifest.SchemaVersion == 1:
		// The digest of this old format leaves out the signatures, so it would never match.
		return Manifest{}, nil
	case digestOf(data) != digest:
		return Manifest{}, corrupt("manifest", digest)
	case !parsed:
		return Manifest{}, nil
	}
	return manifest, nil
}

// OpenBlob streams a config or a layer. Reading fails with a *limit.Error past limits.blobSize.
// The digest is checked at the end, so only a caller that reads that far learns of ErrCorrupt.
func (c *Client) OpenBlob(ctx context.Context, repository string, digest v1.Hash) (io.ReadCloser, error) {
	options, err := c.remoteOptions(ctx, repository)
	if err != nil {
		return nil, err
	}
	// Unlike the layers of a remote.Image, this one never follows the URLs that a manifest may give for it.
	layer, err := remote.Layer(c.registry.Repo(repository).Digest(digest.String()), options...)
	if err != nil {
		return nil, c.remoteError(err)
	}
	body, err := layer.Compressed()
	if err != nil {
		return nil, c.remoteError(err)
	}
	return readCloser{limit.Reader(blobReader{body, digest, c}, "blobSize", c.options.Limits.BlobSize), body}, nil
}

// blobReader turns the errors of a blob that the remote package reads and verifies into ours.
type blobReader struct {
	body   io.Reader
	digest v1.Hash
	client *Client
}

func (b blobReader) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	switch {
	case errors.Is(err, httpclient.ErrCutOff):
		err = b.client.redact(err)
	case err != nil && !errors.Is(err, io.EOF):
		// remote does not export its error for a wrong digest, but every other failure matches ErrCutOff.
		err = corrupt("blob", b.digest.String())
	}
	return n, err
}
