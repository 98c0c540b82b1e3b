package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
)

// Container runtimes mount no more than this.
const maxLayers = 128

// pullBundle reads layers only once the labels have shown the image to be a bundle.
func (v *view) pullBundle(ctx context.Context, repository, digest string, into source.Receiver) error {
	manifest, err := v.client.Manifest(ctx, repository, digest)
	if err == nil && len(manifest.Manifests) > 0 {
		manifest, err = v.client.Manifest(ctx, repository, choosePlatform(manifest.Manifests).Digest.String())
	}
	if err != nil {
		return err
	}
	limits := v.limits
	if !manifest.Config.MediaType.IsConfig() || manifest.Config.Size > int64(limits.BlobSize) {
		return source.ErrNotOperator
	}
	data, err := v.client.Blob(ctx, repository, manifest.Config.Digest)
	if err != nil {
		return err
	}
	var image struct {
		Config struct{ Labels map[string]string }
	}
	if json.Unmarshal(data, &image) != nil || image.Config.Labels[bundleformat.Package]+image.Config.Labels[bundleformat.MediaType] == "" {
		return source.ErrNotOperator
	}
	if len(manifest.Layers) > maxLayers {
		return source.Mark(fmt.Errorf("the image has more than %d layers", maxLayers), source.ErrInvalid)
	}

	files, left := &flattener{limits: limits, into: into, hidden: map[string]bool{}}, int64(limits.BlobSize)
	for _, layer := range slices.Backward(manifest.Layers) {
		if max(layer.Size, 0) > left {
			return fmt.Errorf("the size of the layers %w", limit.Exceeded("blobSize", limits.BlobSize))
		}
		size, err := v.pullLayer(ctx, repository, layer, files)
		if err != nil {
			return fmt.Errorf("layer %s: %w", layer.Digest, err)
		}
		left -= size
	}
	return nil
}

// pullLayer returns how many bytes it downloaded, which need not be what the manifest declares.
func (v *view) pullLayer(ctx context.Context, repository string, layer v1.Descriptor, files *flattener) (int64, error) {
	blob, err := v.client.OpenBlob(ctx, repository, layer.Digest)
	if err != nil {
		return 0, err
	}
	defer blob.Close()
	stream := &download{from: blob}
	err = files.readLayer(stream)
	if err != nil && !errors.Is(err, source.ErrInvalid) {
		return 0, err
	}
	// Only the end of the download shows whether these were the bytes that were pushed. If not, what they held says nothing.
	if _, downloadErr := io.Copy(io.Discard, stream); downloadErr != nil {
		return 0, downloadErr
	}
	return stream.size, err
}

// download counts bytes, and repeats its first error, which a decompressor above it may have swallowed or reworded.
type download struct {
	from io.Reader
	size int64
	err  error
}

func (d *download) Read(data []byte) (n int, err error) {
	if d.err == nil {
		n, d.err = d.from.Read(data)
		d.size += int64(n)
	}
	return n, d.err
}

// choosePlatform passes over attestations, whose platform is "unknown". A bundle is the same on all real ones.
func choosePlatform(images []v1.Descriptor) v1.Descriptor {
	return images[max(0, slices.IndexFunc(images, func(image v1.Descriptor) bool {
		return image.Platform == nil || image.Platform.OS != "unknown"
	}))]
}
