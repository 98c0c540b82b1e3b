package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/limit"
	"catalogsync/internal/source"
)

// Container runtimes mount no more than this.
const maxLayers = 128

// pullBundle reads layers only once the labels have shown the image to be a bundle.
func (v *view) pullBundle(ctx context.Context, repository, digest string, into source.Receiver) error {
	search := bundleSearch{view: v, repository: repository, into: into}
	layers, err := search.find(ctx, digest)
	if err != nil {
		return err
	}
	if len(layers) > maxLayers {
		return invalid(fmt.Errorf("the image has more than %d layers", maxLayers))
	}

	files, left := &flattener{limits: v.limits, into: into, hidden: map[string]bool{}, tree: tree{}}, int64(v.limits.BlobSize)
	for i, layer := range slices.Backward(layers) {
		if max(layer.Size, 0) > left {
			return fmt.Errorf("the size of the layers %w", limit.Exceeded("blobSize", v.limits.BlobSize))
		}
		size, err := v.pullLayer(ctx, repository, layer, func(stream io.Reader) error { return files.readLayer(i, stream) })
		if err != nil {
			return fmt.Errorf("layer %s: %w", layer.Digest, err)
		}
		left -= size
	}
	return v.pullLinked(ctx, repository, layers, files)
}

// pullLinked downloads the layers that links lead into a second time. Keeping every file in case a link names it would take memory.
func (v *view) pullLinked(ctx context.Context, repository string, layers []v1.Descriptor, files *flattener) error {
	targets, err := files.tree.linkTargets(v.limits.Files)
	if err != nil {
		return invalid(err)
	}
	for i, layer := range layers {
		if len(targets[i]) == 0 {
			continue
		}
		if _, err := v.pullLayer(ctx, repository, layer, func(stream io.Reader) error { return files.readTargets(stream, targets[i]) }); err != nil {
			return fmt.Errorf("layer %s: %w", layer.Digest, err)
		}
	}
	return nil
}

// pullLayer returns how many bytes it downloaded, which need not be what the manifest declares.
func (v *view) pullLayer(ctx context.Context, repository string, layer v1.Descriptor, read func(io.Reader) error) (int64, error) {
	blob, err := v.client.OpenBlob(ctx, repository, layer.Digest)
	if err != nil {
		return 0, err
	}
	defer blob.Close()
	stream := &download{from: blob}
	err = read(stream)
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
