package ociclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// ErrTagStays means that the registry has taken an image under its own tag, and refuses to move another tag to it.
var ErrTagStays = errors.New("the registry does not let the tag move")

// Move points a tag to an image whose parts the repository has. The image that the tag leaves first gets the tag that ownTag makes
// of its digest, because Quay serves a digest only while a tag refers to it, and other registries collect what has none.
func (c *Client) Move(ctx context.Context, repository, tag string, image Image, ownTag func(digest string) string) error {
	current, err := c.tagged(ctx, repository, tag)
	switch {
	case err != nil || current == image.Digest():
		return err
	case current == "":
		return c.tag(ctx, repository, tag, image)
	}
	if err := c.addTag(ctx, repository, current, ownTag(current)); err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("keep the image that %s points to: %w", tag, err)
	}
	err = c.tag(ctx, repository, tag, image)
	// Each registry refuses an immutable tag in its own way. They all take the same image under a new one.
	if Refused(err) && c.tag(ctx, repository, ownTag(image.Digest()), image) == nil {
		return fmt.Errorf("%w: %w", ErrTagStays, err)
	}
	return err
}

// IsImmutable reports whether a tag stays because the registry calls it immutable, as Quay, Harbor and ECR do. No retry changes that.
func IsImmutable(err error) bool {
	reply, isReply := errors.AsType[*transport.Error](err)
	return isReply && errors.Is(err, ErrTagStays) && slices.ContainsFunc(reply.Errors, func(cause transport.Diagnostic) bool {
		return strings.Contains(strings.ToLower(cause.String()), "immutable")
	})
}

func (c *Client) addTag(ctx context.Context, repository, digest, tag string) error {
	if has, err := c.Has(ctx, repository, tag, digest); has || err != nil {
		return err
	}
	options := c.remoteOptions(ctx, repository)
	manifest, err := remote.Get(c.registry.Repo(repository).Digest(digest), options...)
	if err == nil {
		err = remote.Put(c.registry.Repo(repository).Tag(tag), manifest, options...)
	}
	return c.remoteError(err)
}
