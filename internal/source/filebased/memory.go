package filebased

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"slices"

	model "catalogsync/catalog"
	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
)

// readerVersion must rise whenever the same files would be read as something else, or the types below change in a way that gob cannot bridge.
const readerVersion = 2

// memory is what the last poll found. It is the first thing in the cache.
type memory struct {
	// Key covers the settings that the files were read under.
	Key string
	// Files are the catalog's, by path.
	Files []file
	// Image is the digest that Files came from.
	Image string
	// Blocks are those that the image lists.
	Blocks []model.Block
	// Evidence has that image's signatures, so that an idle poll need not fetch them.
	Evidence signature.Evidence
	// Layers has those of that image, and those that have arrived of the next, by their digests.
	Layers map[string]cachedLayer
}

// cachedLayer is a layer in the cache.
type cachedLayer struct {
	ID    source.CacheID
	Blobs []source.CacheID
	// InImage is set if it belongs to the memory's Image.
	InImage bool
}

// file is a file of the catalog.
type file struct {
	Path string
	// Stamp changes along with a file in a folder.
	Stamp   string
	Content content
	// size is that of a file in a folder, as it was listed. It is not stored.
	size int64
}

// content is what reading a file gave.
type content struct {
	Blobs []blob
	// Problem, if it is set, says why some of the file could not be read. Suspects are the packages that such a part seems to belong to.
	Problem  string
	Suspects []string
	// IsRead is set if the file could be read, whatever it held.
	IsRead bool
	// IsForeign is set if its only problem is documents that parse, and have nothing of a blob.
	IsForeign bool
	// IsIgnoreFile is set if it was read as one. Patterns is then its text.
	IsIgnoreFile bool
	Patterns     string
}

// blob is a blob whose JSON is in the cache.
type blob struct {
	ID   source.CacheID
	Size int
	// Document is the SHA-256 of the text that it was parsed from.
	Document       source.CacheID
	Package, Label string
	KnownSchema    bool
	// These three are as in package fbc.
	Ambiguity, Refusal, TemplateType string
}

func (b blob) ambiguityIn(file string) string {
	return fmt.Sprintf("%s: a blob of package %s has the key %q twice", file, cmp.Or(b.Package, fbc.Extras), b.Ambiguity)
}

func (c content) isIn(cache source.Cache) bool {
	return !slices.ContainsFunc(c.Blobs, func(b blob) bool { return !cache.Has(b.ID) })
}

func (c content) appendIDs(ids []source.CacheID) []source.CacheID {
	for _, b := range c.Blobs {
		ids = append(ids, b.ID)
	}
	return ids
}

// recall starts afresh if the cache has nothing that still holds.
func recall(cache source.Cache, limits limit.Set) *memory {
	key := fmt.Sprintf("%d %d", readerVersion, limits)
	if kept := cache.Kept(); len(kept) > 0 {
		if recalled, found := take[memory](cache, kept[0]); found && recalled.Key == key {
			return &recalled
		}
	}
	return &memory{Key: key}
}

// remember makes next the memory, here and in the cache, which then keeps no more than next names.
func (c *catalog) remember(next memory) error {
	id, err := put(c.Cache, next)
	if err != nil {
		return err
	}
	ids := []source.CacheID{id}
	for _, cached := range next.Layers {
		ids = append(append(ids, cached.ID), cached.Blobs...)
	}
	for _, f := range next.Files {
		ids = f.Content.appendIDs(ids)
	}
	slices.SortFunc(ids[1:], func(a, b source.CacheID) int { return bytes.Compare(a[:], b[:]) })
	if err := c.Cache.Keep(slices.Clone(slices.Compact(ids))); err != nil {
		return err
	}
	c.memory = &next
	return nil
}

func put[T memory | layer](cache source.Cache, value T) (source.CacheID, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return source.CacheID{}, err
	}
	return cache.Put(encoded.Bytes())
}

func take[T memory | layer](cache source.Cache, id source.CacheID) (value T, found bool) {
	data, err := cache.Get(id)
	found = err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&value) == nil
	return value, found
}
