package oci

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"catalogsync/internal/archive"
	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
)

const (
	// whiteoutPrefix hides the file or folder of that name in lower layers.
	whiteoutPrefix = ".wh."
	// opaqueMarker hides all that lower layers have in its folder.
	opaqueMarker = ".wh..wh..opq"
)

// flattener passes on the files of a bundle's layers. It takes the layers from
// the top down, so that it knows whether a file is hidden before it reads that file.
type flattener struct {
	limits limit.Set
	into   source.Receiver
	// hidden has the files, and with a slash at their end the folders, that the layers so far replace or delete.
	hidden map[string]bool
	// tree has all that the image shows, in any folder, for links to be followed through.
	tree tree
	// The limits hold for all layers together.
	entries  int
	unpacked limit.Bytes
}

// readLayer marks what is wrong with the layer as source.ErrInvalid, and returns the receiver's own errors as they are.
func (f *flattener) readLayer(number int, layer io.Reader) error {
	// An entry hides only what is in lower layers, wherever it stands in its own.
	hides, own := map[string]bool{}, tree{}
	defer maps.Copy(f.hidden, hides)
	return f.eachEntry(layer, func(position int, header *tar.Header, content io.Reader) error {
		if err := f.count(header); err != nil {
			return invalid(err)
		}
		name := cleanName(header.Name)
		switch folder, base := path.Split(name); {
		case base == opaqueMarker:
			hides[folder] = true
		case strings.HasPrefix(base, whiteoutPrefix):
			deleted := folder + base[len(whiteoutPrefix):]
			hides[deleted], hides[deleted+"/"] = true, true
		case name == "":
		default:
			if own[name] = own.nodeOf(header, number, position); f.isHidden(name) {
				return nil
			}
			f.tree[name], hides[name] = own[name], true
			if header.Typeflag != tar.TypeDir {
				hides[name+"/"] = true
			}
			if header.Typeflag == tar.TypeReg && bundleformat.Holds(name) && !archive.Hidden(name) {
				return f.pass(name, header.Size, content)
			}
		}
		return nil
	})
}

// readTargets passes on the entries of a layer that links lead to, under the names that targets has for their positions.
func (f *flattener) readTargets(layer io.Reader, targets map[int][]string) error {
	return f.eachEntry(layer, func(position int, header *tar.Header, content io.Reader) error {
		names := targets[position]
		if len(names) == 0 {
			return nil
		}
		if err := f.pass(names[0], header.Size, content); err != nil {
			return err
		}
		for _, name := range names[1:] {
			f.into.Copy(name, names[0])
		}
		return nil
	})
}

func (f *flattener) eachEntry(layer io.Reader, visit func(position int, header *tar.Header, content io.Reader) error) error {
	stream, err := decompress(layer, f.limits)
	if err != nil {
		return invalid(err)
	}
	defer stream.Close()
	entries := tar.NewReader(limit.Reader(stream, "unpackedSize", f.limits.UnpackedSize))
	for position := 0; ; position++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return invalid(err)
		}
		if err := visit(position, header, invalidOnError{entries}); err != nil {
			return err
		}
	}
}

func (f *flattener) pass(name string, size int64, content io.Reader) error {
	if limit.Bytes(size) > f.limits.FileSize {
		return invalid(fmt.Errorf("%q %w", name, limit.Exceeded("fileSize", f.limits.FileSize)))
	}
	return f.into.File(name, size, content)
}

func cleanName(name string) string { return path.Clean("/" + name)[1:] }

func (f *flattener) isHidden(name string) bool {
	for i := range len(name) {
		if name[i] == '/' && f.hidden[name[:i+1]] {
			return true
		}
	}
	return f.hidden[""] || f.hidden[name]
}

func (f *flattener) count(header *tar.Header) error {
	if f.entries++; f.entries > f.limits.Files {
		return fmt.Errorf("the number of files %w", limit.Exceeded("files", f.limits.Files))
	}
	if limit.Bytes(header.Size) > f.limits.UnpackedSize-f.unpacked {
		return fmt.Errorf("the content %w", limit.Exceeded("unpackedSize", f.limits.UnpackedSize))
	}
	f.unpacked += limit.Bytes(max(header.Size, 0))
	return nil
}

func invalid(err error) error { return source.Mark(err, source.ErrInvalid) }

type invalidOnError struct{ io.Reader }

func (r invalidOnError) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		err = invalid(err)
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
