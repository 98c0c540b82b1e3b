package transfer

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// Check asks a destination for every tag and blob of a copy. The error matches ErrLost if one is gone, and a Job with Refresh mends that.
// Any other error says nothing about the copy.
func Check(ctx context.Context, at Destination, record Copy) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsPerImage)
	if record.Tag != "" {
		group.Go(func() error { return checkTag(ctx, at, record.Tag, record.Digest) })
	}
	for _, part := range record.Parts {
		wanted := part.Digest
		// Somebody may have added a signature since.
		if part.Tag != "" {
			wanted = ""
		}
		group.Go(func() error { return checkTag(ctx, at, part.tag(), wanted) })
	}
	for _, digest := range record.Blobs {
		group.Go(func() error {
			has, err := at.HasBlob(ctx, digest)
			if err == nil && !has {
				return fmt.Errorf("%w: the blob %s is gone", ErrLost, digest)
			}
			return atDestination(err)
		})
	}
	return group.Wait()
}

// checkTag takes any digest if none is wanted.
func checkTag(ctx context.Context, at Destination, tag, wanted string) error {
	current, err := at.Digest(ctx, tag)
	switch {
	case isMissing(err):
		return fmt.Errorf("%w: the tag %s is gone", ErrLost, tag)
	case err == nil && wanted != "" && current != wanted:
		return fmt.Errorf("%w: the tag %s has been moved to %s", ErrLost, tag, current)
	}
	return atDestination(err)
}
