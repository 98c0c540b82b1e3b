package ociclient

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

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
	return c.remoteError(send(c.registry.Repo(repository).Tag(tag), image, options))
}

// send stands in for remote.Push, which would look the tag up again, and would fail on replies that Has copes with.
func send(to name.Reference, image Image, options []remote.Option) error {
	for _, child := range image.children {
		if err := send(to.Context().Digest(child.Digest()), child, options); err != nil {
			return err
		}
	}
	for _, blob := range image.blobs {
		if err := sendBlob(to.Context(), blob, options); err != nil {
			return err
		}
	}
	return remote.Put(to, image, options...)
}

// A blob has no type in the registry. Only a manifest gives it one.
func sendBlob(to name.Repository, blob []byte, options []remote.Option) error {
	return remote.WriteLayer(to, static.NewLayer(blob, types.OCILayer), options...)
}

// CopyBlob gives a repository a blob that it lacks. The blob passes through memory, so that an upload can be tried again.
func (c *Client) CopyBlob(ctx context.Context, repository string, blob v1.Descriptor, open func() (io.ReadCloser, error)) error {
	options, err := c.remoteOptions(ctx, repository)
	if err != nil {
		return err
	}
	target := c.registry.Repo(repository)
	present, err := remote.Layer(target.Digest(blob.Digest.String()), options...)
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
	return c.remoteError(sendBlob(target, data.Bytes(), options))
}
