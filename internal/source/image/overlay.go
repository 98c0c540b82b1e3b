package image

import (
	"archive/tar"
	"maps"
	"path"
	"strings"
)

const (
	// whiteoutPrefix hides the file or folder of that name in lower layers.
	whiteoutPrefix = ".wh."
	// opaqueMarker hides all that lower layers have in its folder.
	opaqueMarker = ".wh..wh..opq"
)

// Entry is what a layer says of one of its entries, apart from a file's content.
type Entry struct {
	Name string
	// Kind is the entry's tar type.
	Kind byte
	Link string
}

// EntryOf describes a tar entry.
func EntryOf(header *tar.Header) Entry {
	return Entry{CleanName(header.Name), header.Typeflag, header.Linkname}
}

// CleanName returns a path of the image without its first slash. That of the root is empty.
func CleanName(name string) string { return path.Clean("/" + name)[1:] }

// Place says which entry of which layer has a file's content.
type Place struct{ Layer, Position int }

// Overlay works out what a container sees of an image. It takes the layers from the
// top down, so that it knows whether a file is hidden before that file is read.
type Overlay struct {
	// hidden has the files, and with a slash at their end the folders, that the higher layers replace or delete.
	hidden map[string]bool
	// tree has all that the image shows, in any folder, for links to be followed through.
	tree tree

	// An entry hides only what is in lower layers, wherever it stands in its own, so the current layer is kept apart.
	layer int
	hides map[string]bool
	own   tree
}

// NewOverlay returns an overlay with no layers.
func NewOverlay() *Overlay { return &Overlay{hidden: map[string]bool{}, tree: tree{}, layer: -1} }

// Add takes the next entry, and reports whether the image shows it.
func (o *Overlay) Add(at Place, entry Entry) (shown bool) {
	if at.Layer != o.layer {
		maps.Copy(o.hidden, o.hides)
		o.layer, o.hides, o.own = at.Layer, map[string]bool{}, tree{}
	}
	name := entry.Name
	switch folder, base := path.Split(name); {
	case base == opaqueMarker:
		o.hides[folder] = true
	case strings.HasPrefix(base, whiteoutPrefix):
		deleted := folder + base[len(whiteoutPrefix):]
		o.hides[deleted], o.hides[deleted+"/"] = true, true
	case name != "":
		o.own[name] = o.own.nodeOf(entry, at)
		if o.isHidden(name) {
			return false
		}
		o.tree[name] = o.own[name]
		o.hides[name] = true
		if entry.Kind != tar.TypeDir {
			o.hides[name+"/"] = true
		}
		return true
	}
	return false
}

func (o *Overlay) isHidden(name string) bool {
	for i := range len(name) {
		if name[i] == '/' && o.hidden[name[:i+1]] {
			return true
		}
	}
	return o.hidden[""] || o.hidden[name]
}
