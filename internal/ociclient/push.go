package ociclient

import (
	"bytes"
	"context"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Has reports whether a tag points to that digest.
func (c *Client) Has(ctx context.Context, repository, tag, digest string) (bool, error) {
	current, err := c.tagged(ctx, repository, tag)
	return current == digest, err
}

// tagged returns the digest that a tag points to, or "" if there is none.
func (c *Client) tagged(ctx context.Context, repository, tag string) (string, error) {
	current, err := c.headTarget(ctx, repository, tag)
	// Only the reply to a GET says which policy it is.
	if (err == nil && current.Digest == "") || BlockedByPolicy(err) {
		current, err = c.Target(ctx, repository, tag)
	}
	// Some registries forbid reading a repository that does not exist yet. If a push is forbidden too, it will say why.
	if Refused(err) && !BlockedByPolicy(err) {
		return "", nil
	}
	return current.Digest, err
}

// Push points a tag to an image, and sends only what the repository lacks.
// It stands in for remote.Push, which stops at a manifest that is there, and fails on replies that Has copes with.
func (c *Client) Push(ctx context.Context, repository, tag string, image Image) error {
	if err := c.SendParts(ctx, repository, image); err != nil {
		return err
	}
	return c.tag(ctx, repository, tag, image)
}

// SendParts gives a repository what it lacks of an image's blobs and platforms. A registry can lose those and keep the manifest.
func (c *Client) SendParts(ctx context.Context, repository string, image Image) error {
	for _, child := range image.children {
		// A digest in a tag's place gives the URL of the manifest itself.
		if err := c.Push(ctx, repository, child.Digest(), child); err != nil {
			return err
		}
	}
	for _, blob := range image.blobs {
		if err := c.sendBlob(ctx, repository, blob); err != nil {
			return err
		}
	}
	return nil
}

// tag points a tag to an image whose parts the repository has. It sends nothing if it does so already, which an immutable tag would refuse.
func (c *Client) tag(ctx context.Context, repository, tag string, image Image) error {
	if has, err := c.Has(ctx, repository, tag, image.Digest()); has || err != nil {
		return err
	}
	return c.remoteError(remote.Put(c.registry.Repo(repository).Tag(tag), image, c.remoteOptions(ctx, repository)...))
}

// A blob has no type in the registry. Only a manifest gives it one.
func (c *Client) sendBlob(ctx context.Context, repository string, blob []byte) error {
	return c.remoteError(remote.WriteLayer(c.registry.Repo(repository), static.NewLayer(blob, types.OCILayer), c.remoteOptions(ctx, repository)...))
}

// CopyBlob gives a repository a blob that it lacks. The blob passes through memory, so that an upload can be tried again.
func (c *Client) CopyBlob(ctx context.Context, repository string, blob v1.Descriptor, open func() (io.ReadCloser, error)) error {
	present, err := remote.Layer(c.registry.Repo(repository).Digest(blob.Digest.String()), c.remoteOptions(ctx, repository)...)
	if err != nil {
		return c.remoteError(err)
	}
	if has, err := partial.Exists(present); has || err != nil {
		return c.remoteError(err)
	}
	body, err := open()
	if err != nil {
		return err
	}
	defer body.Close()
	// The room to spare lets the buffer meet the blob's end, where its digest is checked, without growing.
	data := bytes.NewBuffer(make([]byte, 0, blob.Size+bytes.MinRead))
	if size, err := data.ReadFrom(body); err != nil {
		return err
	} else if size != blob.Size {
		return fmt.Errorf("layer %s has %d bytes, and its manifest says %d", blob.Digest, size, blob.Size)
	}
	return c.sendBlob(ctx, repository, data.Bytes())
}
