package oci

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"catalogsync/internal/archive"
	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/limit"
)

const (
	whiteout = ".wh."
	// opaque hides all that lower layers have in its folder.
	opaque = ".wh..wh..opq"
)

// tree is a bundle's files, as the layers so far leave them. The limits hold for all layers together.
type tree struct {
	limits   limit.Set
	files    map[string][]byte
	entries  int
	unpacked limit.Bytes
}

func newTree(limits limit.Set) *tree { return &tree{limits: limits, files: map[string][]byte{}} }

func (t *tree) apply(layer []byte) error {
	stream, err := decompress(layer, t.limits)
	if err != nil {
		return err
	}
	defer stream.Close()
	// A whiteout affects lower layers only, wherever it stands in its own.
	added := map[string][]byte{}
	for entries := tar.NewReader(limit.Reader(stream, "unpackedSize", t.limits.UnpackedSize)); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			maps.Copy(t.files, added)
			return nil
		} else if err != nil {
			return err
		}
		if err := t.count(header); err != nil {
			return err
		}
		name := path.Clean("/" + header.Name)[1:]
		switch folder, base := path.Split(name); {
		case base == opaque:
			t.removeUnder(folder)
		case strings.HasPrefix(base, whiteout):
			delete(t.files, folder+base[len(whiteout):])
			t.removeUnder(folder + base[len(whiteout):] + "/")
		case !bundleformat.Holds(name) || archive.Hidden(name):
		case header.Typeflag != tar.TypeReg:
			delete(t.files, name)
		case limit.Bytes(header.Size) > t.limits.FileSize:
			return fmt.Errorf("%q %w", name, limit.Exceeded("fileSize", t.limits.FileSize))
		default:
			added[name] = make([]byte, header.Size)
			if _, err := io.ReadFull(entries, added[name]); err != nil {
				return err
			}
		}
	}
}

func (t *tree) count(header *tar.Header) error {
	if t.entries++; t.entries > t.limits.Files {
		return fmt.Errorf("the number of files %w", limit.Exceeded("files", t.limits.Files))
	}
	if limit.Bytes(header.Size) > t.limits.UnpackedSize-t.unpacked {
		return fmt.Errorf("the content %w", limit.Exceeded("unpackedSize", t.limits.UnpackedSize))
	}
	t.unpacked += limit.Bytes(max(header.Size, 0))
	return nil
}

func (t *tree) removeUnder(folder string) {
	maps.DeleteFunc(t.files, func(name string, _ []byte) bool { return strings.HasPrefix(name, folder) })
}

func (t *tree) sorted() []archive.File {
	var files []archive.File
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		files = append(files, archive.File{Path: name, Data: t.files[name]})
	}
	return files
}

// decompress goes by the content, as runtimes do, since builders mislabel layers.
func decompress(layer []byte, limits limit.Set) (io.ReadCloser, error) {
	switch {
	case bytes.HasPrefix(layer, []byte{0x1f, 0x8b}):
		return gzip.NewReader(bytes.NewReader(layer))
	case bytes.HasPrefix(layer, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(bytes.NewReader(layer), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(limits.UnpackedSize)))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(bytes.NewReader(layer)), nil
}
