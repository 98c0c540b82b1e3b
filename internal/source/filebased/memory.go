package filebased

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"slices"

	"catalogsync/internal/limit"
	"catalogsync/internal/source"
)

// readerVersion must rise whenever the same files would be read as something else, or the types below change.
const readerVersion = 1

// memory is what the last poll found. It is the first thing on the shelf.
type memory struct {
	// Key covers the settings that the files were read under.
	Key string
	// Files are the catalog's, by path.
	Files []file
	// Image is the digest that Files came from. Layers has a layer on the shelf for each layer's digest.
	Image  string
	Layers map[string]source.ShelfID
}

// file is a file of the catalog.
type file struct {
	Path string
	// Stamp changes along with a file in a folder.
	Stamp   string
	Content content
}

// content is what reading a file gave.
type content struct {
	Blobs []blob
	// Problem, if it is set, says why some of the file could not be read. Suspects are the packages on either side of each such part.
	Problem  string
	Suspects []string
	// Patterns is the text of an ignore file.
	Patterns string
}

// blob is a blob whose JSON is on the shelf.
type blob struct {
	ID   source.ShelfID
	Size int
	// Document is the SHA-256 of the text that it was parsed from.
	Document       source.ShelfID
	Package, Label string
	KnownSchema    bool
	Ambiguity      string
}

func (c content) isOn(shelf source.Shelf) bool {
	return !slices.ContainsFunc(c.Blobs, func(b blob) bool { return !shelf.Has(b.ID) })
}

func (c content) appendIDs(ids []source.ShelfID) []source.ShelfID {
	for _, b := range c.Blobs {
		ids = append(ids, b.ID)
	}
	return ids
}

// recall starts afresh if the shelf has nothing that still holds.
func recall(shelf source.Shelf, limits limit.Set) *memory {
	key := fmt.Sprintf("%d %d", readerVersion, limits)
	if kept := shelf.Kept(); len(kept) > 0 {
		if recalled, found := take[memory](shelf, kept[0]); found && recalled.Key == key {
			return &recalled
		}
	}
	return &memory{Key: key}
}

// remember makes next the memory, here and on the shelf, which also keeps the other IDs.
func (c *catalog) remember(next memory, others []source.ShelfID) error {
	id, err := put(c.Shelf, next)
	if err != nil {
		return err
	}
	ids := append([]source.ShelfID{id}, others...)
	for _, f := range next.Files {
		ids = f.Content.appendIDs(ids)
	}
	slices.SortFunc(ids[1:], func(a, b source.ShelfID) int { return bytes.Compare(a[:], b[:]) })
	if err := c.Shelf.Keep(slices.Clone(slices.Compact(ids))); err != nil {
		return err
	}
	c.memory = &next
	return nil
}

func put[T memory | layer](shelf source.Shelf, value T) (source.ShelfID, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return source.ShelfID{}, err
	}
	return shelf.Put(encoded.Bytes())
}

func take[T memory | layer](shelf source.Shelf, id source.ShelfID) (value T, found bool) {
	data, err := shelf.Get(id)
	found = err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&value) == nil
	return value, found
}
