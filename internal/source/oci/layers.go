package oci

import (
	"archive/tar"
	"fmt"
	"io"
	"slices"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/limit"
	"catalogsync/internal/source/image"
)

// flattener passes on the files of a bundle's layers, which it takes from the top down.
type flattener struct {
	from    image.Repository
	into    Files
	overlay *image.Overlay
	survey  survey
	// The limits hold for all layers together.
	budget archive.Budget
}

// readLayer marks what is wrong with the layer as source.ErrInvalid, and returns the receiver's own errors as they are.
func (f *flattener) readLayer(number int, layer io.Reader) error {
	return f.from.EachEntry(layer, "unpackedSize", f.from.Limits.UnpackedSize, func(position int, header *tar.Header, content io.Reader) error {
		if err := f.budget.Pass(header.Size); err != nil {
			return image.Invalid(err)
		}
		entry := image.EntryOf(header)
		shown := f.overlay.Add(image.Place{Layer: number, Position: position}, entry)
		f.survey.add(number, entry, shown)
		// Hidden files are kept too, since OLM reads them.
		if shown && entry.Kind == tar.TypeReg && bundleformat.Holds(entry.Name) {
			return f.pass(entry.Name, header.Size, content)
		}
		return nil
	})
}

// linkTargets returns the names that the bundle's links give to files, by the layer and position of each file.
func (f *flattener) linkTargets() (map[int]map[int][]string, error) {
	links := slices.DeleteFunc(f.overlay.Links(), func(name string) bool { return !bundleformat.Holds(name + "/") })
	files, err := f.overlay.Follow(links, func(string) bool { return false }, "files", f.from.Limits.Files)
	targets := map[int]map[int][]string{}
	for _, file := range files {
		if file.Err != nil {
			return nil, file.Err
		}
		if targets[file.Layer] == nil {
			targets[file.Layer] = map[int][]string{}
		}
		targets[file.Layer][file.Position] = append(targets[file.Layer][file.Position], file.Name)
	}
	return targets, err
}

// readTargets passes on the entries of a layer that links lead to, under the names that targets has for their positions.
func (f *flattener) readTargets(layer io.Reader, targets map[int][]string) error {
	return f.from.EachEntry(layer, "unpackedSize", f.from.Limits.UnpackedSize, func(position int, header *tar.Header, content io.Reader) error {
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

func (f *flattener) pass(name string, size int64, content io.Reader) error {
	if limit.Bytes(size) > f.from.Limits.FileSize {
		return image.Invalid(fmt.Errorf("%q %w", name, limit.Exceeded("fileSize", f.from.Limits.FileSize)))
	}
	return f.into.File(name, size, content)
}
