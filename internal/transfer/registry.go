package transfer

import (
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/ociclient"
	"catalogsync/internal/registries"
)

// Repository is a Source and a Destination in a registry.
type Repository struct {
	Client *ociclient.Client
	// Path is the repository's name without the host.
	Path string
}

// FromRegistries returns the places of an image that a catalog's source names: its mirrors, and then its own host.
func FromRegistries(round *registries.Round, source, image string) Places {
	return func(ctx context.Context, read func(Source) error) error {
		return round.Read(ctx, source, image, func(place registries.Place) error { return read(Repository{place.Client, place.Repository}) })
	}
}

// Name implements Destination.
func (r Repository) Name() (host, path string) { return r.Client.Host(), r.Path }

// Digest implements Source.
func (r Repository) Digest(ctx context.Context, reference string) (string, error) {
	return r.Client.ManifestDigest(ctx, r.Path, reference)
}

// Manifest implements Source.
func (r Repository) Manifest(ctx context.Context, reference string) (Manifest, error) {
	return r.Client.RawManifest(ctx, r.Path, reference)
}

// Referrers implements Source.
func (r Repository) Referrers(ctx context.Context, digest string) ([]v1.Descriptor, bool, error) {
	return r.Client.ReferrersAPI(ctx, r.Path, digest)
}

// Blob implements Source.
func (r Repository) Blob(ctx context.Context, digest string) (io.ReadCloser, error) {
	return r.Client.StreamBlob(ctx, r.Path, digest)
}

// HasBlob implements Destination.
func (r Repository) HasBlob(ctx context.Context, digest string) (bool, error) {
	return r.Client.HasBlob(ctx, r.Path, digest)
}

// PutBlob implements Destination.
func (r Repository) PutBlob(ctx context.Context, blob v1.Descriptor, holder string, open func() (io.Reader, error)) error {
	return r.Client.UploadBlob(ctx, r.Path, blob, holder, open)
}

// PutManifest implements Destination.
func (r Repository) PutManifest(ctx context.Context, reference string, manifest Manifest) error {
	return r.Client.PutManifest(ctx, r.Path, reference, manifest)
}
