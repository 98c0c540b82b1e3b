package store

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"catalogsync/internal/source"
	"catalogsync/internal/store/pack"
)

// A shelf's file has the IDs of the objects that it keeps, one after another. The objects lie among the originals.
const shelfSuffix = ".ids"

// shelved is what one source's shelf keeps from Collect. Store.mu guards it.
type shelved struct {
	kept []source.ShelfID
	// put has what was put since the last Keep.
	put []source.ShelfID
}

type shelf struct {
	store  *Store
	source string
}

// Shelf returns a source's shelf.
func (s *Store) Shelf(source string) source.Shelf { return shelf{s, source} }

func (s *Store) shelfPath(source string) string {
	return filepath.Join(s.dir, shelfDir, url.PathEscape(source)+shelfSuffix)
}

// readShelves passes over whatever it cannot read, since that only means downloading it again.
func (s *Store) readShelves() {
	for _, name := range s.sourcesWithFileIn(shelfDir, shelfSuffix) {
		data, _ := os.ReadFile(s.shelfPath(name))
		var kept []source.ShelfID
		for ; len(data) >= sha256.Size; data = data[sha256.Size:] {
			kept = append(kept, source.ShelfID(data))
		}
		s.shelves[name] = shelved{kept: kept}
	}
}

func (sh shelf) Put(data []byte) (source.ShelfID, error) {
	s, id := sh.store, sha256.Sum256(data)
	// This comes first. Otherwise Collect could take an object that the write found to be there already.
	s.mu.Lock()
	held := s.shelves[sh.source]
	held.put = append(held.put, id)
	s.shelves[sh.source] = held
	s.mu.Unlock()
	return id, s.putInOriginals(pack.Object{ID: id, Data: data, Hasty: true})
}

func (sh shelf) Has(id source.ShelfID) bool {
	_, err := sh.store.originals.Children(id)
	return err == nil
}

func (sh shelf) Get(id source.ShelfID) ([]byte, error) { return sh.store.originals.Append(nil, id) }

func (sh shelf) Kept() []source.ShelfID {
	sh.store.mu.Lock()
	defer sh.store.mu.Unlock()
	return sh.store.shelves[sh.source].kept
}

func (sh shelf) Keep(ids []source.ShelfID) error {
	s, unchanged := sh.store, slices.Equal(ids, sh.Kept())
	s.mu.Lock()
	if s.shelves[sh.source] = (shelved{kept: ids}); len(ids) == 0 {
		delete(s.shelves, sh.source)
	}
	s.mu.Unlock()
	if unchanged || !s.writable() {
		return nil
	}
	if len(ids) == 0 {
		if err := os.Remove(s.shelfPath(sh.source)); !errors.Is(err, fs.ErrNotExist) {
			return s.writeError(err)
		}
		return nil
	}
	data := make([]byte, 0, len(ids)*sha256.Size)
	for _, id := range ids {
		data = append(data, id[:]...)
	}
	return s.writeError(s.writeDurably(s.shelfPath(sh.source), data))
}

func (sh shelf) ServedFiles(key string) ([]string, error) {
	served := sh.store.Source(sh.source).Records[key].LastGood()
	if served == nil || served.Tree == "" {
		return nil, nil
	}
	files, err := sh.store.Tree(served.Tree)
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Path
	}
	return names, err
}
