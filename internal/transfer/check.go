package transfer

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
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

// hasMoreAttached reports whether a source may have a signature or a referrer that a copy lacks. It reads no manifest of the image.
func hasMoreAttached(ctx context.Context, from Source, record Copy) (bool, error) {
	isNew := func(digest string) bool {
		return !slices.ContainsFunc(record.Parts, func(part Part) bool { return part.Digest == digest })
	}
	r := &reader{from: from}
	for _, part := range record.Parts {
		if part.Tag != "" {
			continue
		}
		for _, suffix := range cosignSuffixes {
			digest, err := from.Digest(ctx, referrersTag(part.Digest)+suffix)
			if err != nil && !isMissing(err) {
				return false, err
			} else if err == nil && isNew(digest) {
				return true, nil
			}
		}
		listed, err := r.listReferrers(ctx, part.Digest)
		if err != nil {
			return false, err
		} else if slices.ContainsFunc(listed, func(entry v1.Descriptor) bool { return isNew(entry.Digest.String()) }) {
			return true, nil
		}
	}
	return false, nil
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
