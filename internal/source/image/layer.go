package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"catalogsync/internal/limit"
	"catalogsync/internal/source"
)

// Pull streams a layer or a config to read, and checks its digest. It returns how many bytes it downloaded, which need not be what the manifest declares.
func (r Repository) Pull(ctx context.Context, layer v1.Descriptor, read func(io.Reader) error) (size int64, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s %s: %w", kindOf(layer), layer.Digest, err)
		}
	}()
	blob, err := r.Client.OpenBlob(ctx, r.Name, layer.Digest)
	if err != nil {
		return 0, err
	}
	defer blob.Close()
	stream := &source.WatchedReader{From: blob}
	err = read(stream)
	if err != nil && !errors.Is(err, source.ErrInvalid) && !limit.IsExceeded(err) {
		return 0, err
	}
	// Only the end of the download shows whether these were the bytes that were pushed. If not, what they held says nothing.
	if _, downloadErr := io.Copy(io.Discard, stream); downloadErr != nil {
		return 0, downloadErr
	}
	return stream.Size, err
}

func kindOf(blob v1.Descriptor) string {
	if blob.MediaType.IsConfig() {
		return "config"
	}
	return "layer"
}

// EachEntry visits a layer's entries, which together may be no larger than the limit with that key.
// It marks what is wrong with the layer as source.ErrInvalid, and returns the errors of visit as they are.
func (r Repository) EachEntry(layer io.Reader, key string, largest limit.Bytes, visit func(position int, header *tar.Header, content io.Reader) error) error {
	stream, err := decompress(layer, r.Limits)
	if err != nil {
		return Invalid(err)
	}
	defer stream.Close()
	entries := tar.NewReader(limit.Reader(stream, key, largest))
	for position := 0; ; position++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return Invalid(err)
		}
		if err := visit(position, header, invalidOnError{entries}); err != nil {
			return err
		}
	}
}

// Invalid marks an error as the image's own fault, which another download would not mend.
func Invalid(err error) error { return source.Mark(err, source.ErrInvalid) }

type invalidOnError struct{ io.Reader }

func (r invalidOnError) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		err = Invalid(err)
	}
	return n, err
}

// decompress goes by the content, as container runtimes do, since builders mislabel layers.
func decompress(layer io.Reader, limits limit.Set) (io.ReadCloser, error) {
	buffered := bufio.NewReader(layer)
	// A layer that is too short for this is no compressed one, and reading it will say what is wrong.
	switch start, _ := buffered.Peek(4); {
	case bytes.HasPrefix(start, []byte{0x1f, 0x8b}):
		return gzip.NewReader(buffered)
	case bytes.HasPrefix(start, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(limits.UnpackedSize)))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}
