package transfer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"catalogsync/internal/ociclient"
)

// Delete deletes copies from one repository, and returns the digests of those that it left because something else uses them.
// kept are the copies in that repository which are still needed. It can be run again after a failure.
//
// It deletes only manifests that a copy created. It spares any that a kept copy has, or that a tag of somebody else's leads to,
// and all that belongs to those. The blobs stay until the registry collects its garbage.
func Delete(ctx context.Context, at Repository, unwanted, kept []Copy) (inUse []string, err error) {
	used, err := usedManifests(ctx, at, unwanted, kept)
	if err != nil {
		return nil, err
	}
	for _, record := range unwanted {
		if used[record.Digest] {
			inUse = append(inUse, record.Digest)
			continue
		}
		// The image's own manifest goes first, so that no tag ever leads to an image that lacks a part.
		deleted := map[string]bool{"": true}
		for _, part := range record.Parts {
			if !part.Created || used[part.Digest] || !deleted[part.Of] {
				continue
			}
			if err := deletePart(ctx, at, part, record.Tag); err != nil {
				return inUse, fmt.Errorf("delete %s: %w", at.Client.Reference(at.Path, part.Digest), explainRefusal(err))
			}
			deleted[part.Digest] = true
		}
	}
	return inUse, nil
}

// InUse returns what Delete would, and deletes nothing.
func InUse(ctx context.Context, at Repository, unwanted, kept []Copy) (inUse []string, err error) {
	used, err := usedManifests(ctx, at, unwanted, kept)
	for _, record := range unwanted {
		if used[record.Digest] {
			inUse = append(inUse, record.Digest)
		}
	}
	return inUse, err
}

// usedManifests reads every tag that the records do not account for, since deleting a manifest takes all its tags with it.
func usedManifests(ctx context.Context, at Repository, unwanted, kept []Copy) (map[string]bool, error) {
	used := map[string]bool{}
	ours := map[string]map[string]bool{}
	note := func(tag, digest string) {
		if ours[tag] == nil {
			ours[tag] = map[string]bool{}
		}
		ours[tag][digest] = true
	}
	for _, record := range kept {
		for _, part := range record.Parts {
			used[part.Digest] = true
			note(part.tag(), part.Digest)
		}
	}
	for _, record := range unwanted {
		note(record.Tag, record.Digest)
		for _, part := range record.Parts {
			if part.Created {
				note(part.tag(), part.Digest)
			}
		}
	}
	tags, err := at.Client.Tags(ctx, at.Path)
	if err != nil {
		return nil, fmt.Errorf("list the tags of %s: %w", at.Path, err)
	}
	for _, tag := range tags {
		if ours[tag]["sha256:"+strings.TrimPrefix(tag, OwnTag(""))] {
			continue
		}
		if err := markUsed(ctx, at, tag, ours[tag], used, 0); err != nil {
			return nil, fmt.Errorf("read %s:%s: %w", at.Path, tag, err)
		}
	}
	return used, nil
}

// markUsed marks a manifest and those that it lists, unless its digest is one of those to ignore.
func markUsed(ctx context.Context, at Repository, reference string, ignored, used map[string]bool, depth int) error {
	raw, err := at.Manifest(ctx, reference)
	switch {
	case errors.Is(err, ociclient.ErrNotFound):
		return nil
	case err != nil || ignored[raw.Digest()] || used[raw.Digest()]:
		return err
	case depth > maxDepth:
		return invalidf("its manifests are nested more than %d deep", maxDepth)
	}
	used[raw.Digest()] = true
	manifest, _ := parse(raw) // One that we could not copy may still list others.
	for _, entry := range manifest.content.Manifests {
		if err := markUsed(ctx, at, entry.Digest.String(), nil, used, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// deletePart deletes the tags first, since some registries delete no manifest that has one. Others delete no tag by itself.
func deletePart(ctx context.Context, at Repository, part Part, imageTag string) error {
	tags := []string{part.tag()}
	if part.Of == "" && imageTag != "" {
		tags = append(tags, imageTag)
	}
	for _, tag := range tags {
		current, err := at.Digest(ctx, tag)
		if err == nil && current == part.Digest {
			err = at.Client.DeleteManifest(ctx, at.Path, tag)
		}
		if err != nil && !ociclient.Refused(err) {
			return err
		}
	}
	return at.Client.DeleteManifest(ctx, at.Path, part.Digest)
}

func explainRefusal(err error) error {
	if reply, isReply := errors.AsType[*transport.Error](err); isReply && reply.StatusCode == http.StatusMethodNotAllowed {
		return fmt.Errorf("%w; the registry must be set to allow deletion", err)
	}
	return err
}
