package layout

import (
	"context"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/transfer"
)

const maxManifestSize limit.Bytes = 4 << 20

// Repository is a transfer.Destination. It has the manifests that it was given or told of, and shares its blobs with the rest of the layout.
// So the file of a manifest that is gone is damage, and never passes for an image that has no signature.
type Repository struct {
	layout *Layout
	name   string
}

// Repository returns the repository of that name, which starts empty.
func (l *Layout) Repository(name string) Repository { return Repository{l, name} }

// Note tells the repository of a manifest that the folder should have, and of a tag for it.
func (r Repository) Note(reference, digest string) {
	l := r.layout
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tags[r.name] == nil {
		l.tags[r.name] = map[string]string{}
	}
	l.tags[r.name][reference], l.tags[r.name][digest] = digest, digest
}

// Name implements transfer.Destination.
func (r Repository) Name() (host, path string) { return "", r.name }

// Digest implements transfer.Source.
func (r Repository) Digest(_ context.Context, reference string) (string, error) {
	r.layout.mu.Lock()
	defer r.layout.mu.Unlock()
	if digest := r.layout.tags[r.name][reference]; digest != "" {
		return digest, nil
	}
	return "", fmt.Errorf("%s is %w from the folder", reference, ociclient.ErrMissing)
}

// Manifest implements transfer.Source.
func (r Repository) Manifest(ctx context.Context, reference string) (manifest transfer.Manifest, err error) {
	if !strings.Contains(reference, ":") {
		if reference, err = r.Digest(ctx, reference); err != nil {
			return manifest, err
		}
	}
	manifest.Data, err = r.layout.ReadBlob(reference, maxManifestSize)
	return manifest, err
}

// Referrers implements transfer.Source.
func (Repository) Referrers(context.Context, string) ([]v1.Descriptor, bool, error) {
	return nil, false, nil
}

// Blob implements transfer.Source.
func (r Repository) Blob(_ context.Context, digest string) (io.ReadCloser, error) {
	return r.layout.OpenBlob(digest)
}

// HasBlob implements transfer.Destination.
func (r Repository) HasBlob(_ context.Context, digest string) (bool, error) {
	return r.layout.has(digest), nil
}

// PutBlob implements transfer.Destination.
func (r Repository) PutBlob(_ context.Context, blob v1.Descriptor, _ string, open func() (io.Reader, error)) error {
	body, err := open()
	if err != nil {
		return err
	}
	return r.layout.writeBlob(blob.Digest.String(), blob.Size, body)
}

// PutManifest implements transfer.Destination.
func (r Repository) PutManifest(_ context.Context, reference string, manifest transfer.Manifest) error {
	digest, err := r.layout.WriteBlob(manifest.Data)
	if err == nil {
		r.Note(reference, digest)
	}
	return err
}
