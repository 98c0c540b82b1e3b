// Package transfer copies images between registries and OCI image layouts, with their digests, platforms and signatures.
//
// A copy reads all of an image's manifests, then sends the blobs that the destination lacks, and then writes the manifests.
// The last thing that it writes is the tag that OwnTag names. So that tag shows a finished copy, and an interrupted one
// needs no record to go on: it skips what the destination has.
package transfer

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/ociclient"
)

// Manifest is a manifest or an index, byte for byte.
type Manifest = ociclient.RawManifest

// Source is one repository, to read from. A reference is a tag or a digest. The error for what is not there matches ociclient.ErrMissing.
// Nothing that it returns is trusted.
type Source interface {
	Digest(ctx context.Context, reference string) (string, error)
	Manifest(ctx context.Context, reference string) (Manifest, error)
	// Referrers lists the manifests whose subject is a digest, if there is an API for that.
	Referrers(ctx context.Context, digest string) (referrers []v1.Descriptor, hasAPI bool, err error)
	Blob(ctx context.Context, digest string) (io.ReadCloser, error)
}

// Destination is one repository, to write to.
type Destination interface {
	Source
	// Name returns where the repository is. Those of one host can share blobs.
	Name() (host, path string)
	HasBlob(ctx context.Context, digest string) (bool, error)
	// PutBlob takes a blob from the repository at the path holder, if that is set and it can. Otherwise it calls open.
	// The reader fails before its last byte if the blob does not match its digest.
	PutBlob(ctx context.Context, blob v1.Descriptor, holder string, open func() (io.Reader, error)) error
	PutManifest(ctx context.Context, reference string, manifest Manifest) error
}

// Places calls read with each source of an image until it succeeds. It is not called for an image that the destination has already.
type Places func(ctx context.Context, read func(Source) error) error

// Only returns the places of an image that has one source.
func Only(source Source) Places {
	return func(_ context.Context, read func(Source) error) error { return read(source) }
}

// Job is one image to copy.
type Job struct {
	// Image is the name at the source, in full. The copy is of its digest if it has one, and else of what its tag points to now.
	Image string
	From  Places
	To    Destination
	// Tag, if set, is pointed at the copy.
	Tag string
	// Refresh reads the source although the destination has the image. That brings signatures which are new, or were lost.
	Refresh bool
	// Update does the same only if something has been attached at the source that the destination lacks. To ask takes no pull from a quota.
	Update bool
	// Creating, if set, is called before the first new manifest is written, and can stop that. A caller that stores
	// the record then still knows after a crash what it has created.
	Creating func(Copy) error
	// Progress, if set, is told how many of the image's bytes are at the destination. Calls do not overlap.
	Progress func(done, total int64)
}

// Copy is the record of an image at a destination. It is all that Check and Delete need, and can be stored as JSON.
type Copy struct {
	Digest string `json:"digest"`
	// Tag is the job's.
	Tag string `json:"tag,omitempty"`
	// Parts are its manifests: its own first, and each of the others after the one that it belongs to.
	Parts []Part   `json:"parts"`
	Blobs []string `json:"blobs,omitempty"`
	// Size is the sum of the blobs' sizes.
	Size int64 `json:"size"`
}

// Part is one manifest of a copy: the image's own, a platform's, a signature's, or a list of referrers.
type Part struct {
	Digest string `json:"digest"`
	// Of is the digest of the index that lists it, or of the manifest that it is attached to.
	Of string `json:"of,omitempty"`
	// Tag is set if it is found by a tag, such as cosign's. Any other part has its OwnTag.
	Tag string `json:"tag,omitempty"`
	// Created is false if the destination had it from somebody else.
	Created bool `json:"created,omitempty"`
}

// Created reports whether the image was put there by this copy, or by one that the Copier remembers.
func (c Copy) Created() bool { return len(c.Parts) > 0 && c.Parts[0].Created }

// Tags returns the digest of each tag that the copy has.
func (c Copy) Tags() map[string]string {
	tags := map[string]string{}
	for _, part := range c.Parts {
		tags[part.tag()] = part.Digest
	}
	if c.Tag != "" {
		tags[c.Tag] = c.Digest
	}
	return tags
}

var (
	digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	tagPattern    = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
)

// IsWellFormed reports whether a record that others may have written is safe to put into paths and URLs.
func (c Copy) IsWellFormed() bool {
	for tag, digest := range c.Tags() {
		if !tagPattern.MatchString(tag) || !digestPattern.MatchString(digest) {
			return false
		}
	}
	isBadPart := func(part Part) bool { return !digestPattern.MatchString(part.Digest) }
	isBadBlob := func(digest string) bool { return !digestPattern.MatchString(digest) }
	return len(c.Parts) > 0 && c.Parts[0].Digest == c.Digest && !slices.ContainsFunc(c.Parts, isBadPart) && !slices.ContainsFunc(c.Blobs, isBadBlob)
}

func (p Part) tag() string {
	if p.Tag != "" {
		return p.Tag
	}
	return OwnTag(p.Digest)
}

// OwnTag returns the tag that every copied manifest gets, since some registries delete what has none.
func OwnTag(digest string) string { return "digest-" + strings.TrimPrefix(digest, "sha256:") }

// referrersTag lists a manifest's referrers where there is no API for that. cosign's tags are this with a suffix.
func referrersTag(digest string) string { return strings.Replace(digest, ":", "-", 1) }
