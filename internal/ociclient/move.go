package ociclient

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Move is Push for a tag that may point to another image. That image first gets the tag that ownTag makes of its digest,
// because Quay serves a digest only while a tag refers to it, and other registries collect what has none.
func (c *Client) Move(ctx context.Context, repository, tag string, image Image, ownTag func(digest string) string) error {
	current, err := c.headManifest(ctx, repository, tag)
	if err == nil && current == "" {
		current, err = c.Digest(ctx, repository, tag)
	}
	switch {
	case isRefusal(err):
		// As for Has, this is how some registries say that the repository does not exist yet.
	case err != nil || current == image.Digest():
		return err
	default:
		if err := c.addTag(ctx, repository, current, ownTag(current)); err != nil && !errors.Is(err, ErrNotFound) {
			return fmt.Errorf("keep the image that %s points to: %w", tag, err)
		}
	}
	return c.Push(ctx, repository, tag, image)
}

func (c *Client) addTag(ctx context.Context, repository, digest, tag string) error {
	if has, err := c.Has(ctx, repository, tag, digest); has || err != nil {
		return err
	}
	options, err := c.remoteOptions(ctx, repository)
	if err != nil {
		return err
	}
	manifest, err := remote.Get(c.registry.Repo(repository).Digest(digest), options...)
	if err == nil {
		err = remote.Put(c.registry.Repo(repository).Tag(tag), manifest, options...)
	}
	return c.remoteError(err)
}
