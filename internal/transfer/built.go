package transfer

import (
	"bytes"
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/ociclient"
)

// Built is a Source of images that were built in memory. It has no tags.
type Built struct {
	// Content has manifests and blobs by their digests.
	Content map[string][]byte
	// Base, if set, has the other blobs.
	Base Places
}

// Digest implements Source.
func (Built) Digest(context.Context, string) (string, error) { return "", ociclient.ErrMissing }

// Manifest implements Source.
func (b Built) Manifest(_ context.Context, reference string) (Manifest, error) {
	if data, has := b.Content[reference]; has {
		return Manifest{Data: data}, nil
	}
	return Manifest{}, ociclient.ErrMissing
}

// Referrers implements Source.
func (Built) Referrers(context.Context, string) ([]v1.Descriptor, bool, error) {
	return nil, false, nil
}

// Blob implements Source.
func (b Built) Blob(ctx context.Context, digest string) (body io.ReadCloser, err error) {
	if data, has := b.Content[digest]; has {
		return io.NopCloser(bytes.NewReader(data)), nil
	} else if b.Base == nil {
		return nil, ociclient.ErrMissing
	}
	err = b.Base(ctx, func(base Source) (err error) {
		body, err = base.Blob(ctx, digest)
		return err
	})
	return body, err
}
