package ociclient

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"catalogsync/internal/limit"
)

const (
	// Registries commonly accept no manifest larger than this.
	maxManifestSize limit.Bytes = 4 << 20
	// A reply is read this far, so that its digest can tell a manifest that is too large from a wrong reply.
	// The remote package would read 100 MiB.
	maxManifestReply limit.Bytes = 16 << 20
)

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
	if target.Digest != "" || (err != nil && !Refused(err)) {
		return target, err
	}
	// A reply to HEAD has no body, and only the body tells the registry's own refusal from a proxy's.
	data, err := c.getManifestReply(ctx, repository, tag)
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

// headTarget returns no digest if the reply's headers do not describe the manifest.
func (c *Client) headTarget(ctx context.Context, repository, tag string) (Target, error) {
	descriptor, err := remote.Head(c.registry.Repo(repository).Tag(tag), c.remoteOptions(ctx, repository)...)
	if err == nil {
		return Target{descriptor.Digest.String(), descriptor.MediaType.IsIndex()}, nil
	}
	if _, noReply := errors.AsType[*url.Error](err); noReply || Answered(err) {
		return Target{}, c.remoteError(err)
	}
	return Target{}, nil
}

// getManifestReply leaves it to the caller to check the reply's digest and size.
// Its errors never match *limit.Error, which callers remember as the image's own fault.
func (c *Client) getManifestReply(ctx context.Context, repository, tagOrDigest string) ([]byte, error) {
	// A digest is passed as a tag, which gives the same URL. Otherwise remote would check it,
	// and report a mismatch with an error that cannot be told from other failures.
	descriptor, err := remote.Get(c.registry.Repo(repository).Tag(tagOrDigest), c.remoteOptions(ctx, repository)...)
	if limit.IsExceeded(err) {
		return nil, fmt.Errorf("the reply for the manifest %s is larger than %s", tagOrDigest, maxManifestReply)
	} else if err != nil {
		return nil, c.remoteError(err)
	}
	return descriptor.Manifest, nil
}

// Manifest reads a manifest by its digest. The result is empty if the manifest has a format that no
// bundle uses. The error for an oversized manifest matches *limit.Error.
func (c *Client) Manifest(ctx context.Context, repository, digest string) (Manifest, error) {
	data, err := c.getManifestReply(ctx, repository, digest)
	if err != nil {
		return Manifest{}, err
	}
	var manifest Manifest
	tooLarge := limit.Bytes(len(data)) > maxManifestSize
	parsed := !tooLarge && json.Unmarshal(data, &manifest) == nil
	switch {
	case parsed && manifest.SchemaVersion == 1:
		// The digest of this old format leaves out the signatures, so it would never match.
		return Manifest{}, nil
	case digestOf(data) != digest:
		return Manifest{}, corrupt("manifest", digest)
	case tooLarge:
		return Manifest{}, errManifestSize
	case !parsed:
		return Manifest{}, nil
	}
	return manifest, nil
}
