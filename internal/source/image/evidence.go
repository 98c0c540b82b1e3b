package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/lists"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
)

// Signatures brings the evidence about images up to date, for one poll. It asks about each image at most once, and is safe for concurrent use.
type Signatures struct {
	source.Poll
	// searches has a func() (signature.Found, error) for each image, by its name.
	searches sync.Map
}

// Refresh returns the evidence about a digest. It makes no request if the earlier evidence will do, and returns that if it fails.
func (s *Signatures) Refresh(ctx context.Context, from Repository, digest string, earlier signature.Evidence) (signature.Evidence, error) {
	if earlier.Digest != digest {
		earlier = signature.Evidence{}
	}
	if !s.Keys.NeedFetch(earlier, s.Recheck) {
		return earlier, nil
	}
	evidence, err := s.fetch(ctx, from, digest, earlier)
	// Another key, which may be about to become the only one, may have signed the platforms alone.
	if !s.Keys.AllSigned(evidence) {
		platformsErr := s.fetchPlatforms(ctx, from, &evidence)
		if s.Keys.Admit(signature.Evidence{Platforms: evidence.Platforms}) {
			err = nil
		} else if !s.Keys.Admit(evidence) {
			err = cmp.Or(err, platformsErr)
		}
	}
	if err != nil {
		return earlier, fmt.Errorf("read the signatures of %s: %w", digest, err)
	}
	return evidence, nil
}

// fetch returns what it could read even if it fails. One good signature makes up for those that could not be read.
func (s *Signatures) fetch(ctx context.Context, from Repository, digest string, earlier signature.Evidence) (signature.Evidence, error) {
	subject, err := v1.NewHash(digest)
	if err != nil {
		return earlier, err
	}
	find := sync.OnceValues(func() (signature.Found, error) { return from.findSignatures(ctx, subject) })
	first, _ := s.searches.LoadOrStore(from.Name+"@"+digest, find)
	found, err := first.(func() (signature.Found, error))()
	if err != nil && s.Keys.Admit(signature.Evidence{Digest: digest, Signatures: found.Signatures}) {
		err = nil
	}
	return s.Keys.Collect(digest, found, earlier), err
}

// fetchPlatforms stops at the first platform that is refused, since the others cannot make up for it.
func (s *Signatures) fetchPlatforms(ctx context.Context, from Repository, index *signature.Evidence) error {
	if !index.PlatformsKnown {
		manifest, err := from.Client.Manifest(ctx, from.Name, index.Digest)
		if errors.Is(err, ociclient.ErrMissing) {
			return nil // The image of a last good release may have been deleted.
		} else if err != nil {
			return err
		}
		index.Platforms, index.PlatformsKnown = platformsOf(manifest), true
	}
	for i, earlier := range index.Platforms {
		if !s.Keys.NeedFetch(earlier, s.Recheck) {
			continue
		}
		platform, err := s.fetch(ctx, from, earlier.Digest, earlier)
		index.Platforms[i] = platform
		if !s.Keys.Admit(platform) {
			return err
		}
	}
	return nil
}

// platformsOf returns an entry for each image that we or a node could take from an index. One that has too many needs its own signature.
func platformsOf(index ociclient.Manifest) []signature.Evidence {
	platforms := slices.DeleteFunc(slices.Clone(index.Manifests), isBuildAttestation)
	if len(platforms) > maxManifests {
		return nil
	}
	return lists.Map(platforms, func(entry v1.Descriptor) signature.Evidence { return signature.Evidence{Digest: entry.Digest.String()} })
}

// isBuildAttestation reports whether an index's entry is one that BuildKit adds. No node runs those, and Search reads none, so they need no signature.
func isBuildAttestation(entry v1.Descriptor) bool {
	return entry.Platform != nil && entry.Platform.OS == "unknown" && entry.Annotations["vnd.docker.reference.type"] == "attestation-manifest"
}
