package store

import (
	"crypto/sha256"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"catalogsync/internal/lists"
	"catalogsync/internal/source"
	"catalogsync/internal/store/pack"
)

// A cache's file has the IDs of the objects that it keeps, one after another. The objects lie among the originals.
const cacheSuffix = ".ids"

// cachedIDs is what one source's cache keeps from Collect. Store.mu guards it.
type cachedIDs struct {
	kept []source.CacheID
	// put has what was put since the last Keep.
	put []source.CacheID
}

type sourceCache struct {
	store  *Store
	source string
}

// Cache returns a source's cache.
func (s *Store) Cache(source string) source.Cache { return sourceCache{s, source} }

func (s *Store) cachePath(source string) string {
	return filepath.Join(s.dir, cacheDir, url.PathEscape(source)+cacheSuffix)
}

func (s *Store) readCaches() {
	for name, data := range s.readFileOfEachSource(cacheDir, cacheSuffix) {
		var kept []source.CacheID
		for ; len(data) >= sha256.Size; data = data[sha256.Size:] {
			kept = append(kept, source.CacheID(data))
		}
		s.caches[name] = cachedIDs{kept: kept}
	}
}

func (c sourceCache) Put(data []byte) (source.CacheID, error) {
	s, id := c.store, sha256.Sum256(data)
	// This comes first. Otherwise Collect could take an object that the write found to be there already.
	s.mu.Lock()
	held := s.caches[c.source]
	held.put = append(held.put, id)
	s.caches[c.source] = held
	s.mu.Unlock()
	return id, s.putInOriginals(pack.Object{ID: id, Data: data, LowEffort: true})
}

func (c sourceCache) Has(id source.CacheID) bool {
	_, err := c.store.originals.Children(id)
	return err == nil
}

func (c sourceCache) Get(id source.CacheID) ([]byte, error) { return c.store.originals.Append(nil, id) }

func (c sourceCache) Kept() []source.CacheID {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	return c.store.caches[c.source].kept
}

func (c sourceCache) Keep(ids []source.CacheID) error {
	s, unchanged := c.store, slices.Equal(ids, c.Kept())
	s.mu.Lock()
	s.caches[c.source] = cachedIDs{kept: ids}
	if len(ids) == 0 {
		delete(s.caches, c.source)
	}
	s.mu.Unlock()
	if unchanged || !s.writable() {
		return nil
	}
	if len(ids) == 0 {
		return s.writeError(os.RemoveAll(s.cachePath(c.source)))
	}
	data := make([]byte, 0, len(ids)*sha256.Size)
	for _, id := range ids {
		data = append(data, id[:]...)
	}
	return s.writeError(s.writeDurably(s.cachePath(c.source), data))
}

func (c sourceCache) ServedFiles(key string) ([]string, error) {
	served := c.store.Source(c.source).Records[key].LastGood()
	if served == nil || served.Tree == "" {
		return nil, nil
	}
	files, err := c.store.Tree(served.Tree)
	return lists.Map(files, func(file TreeFile) string { return file.Path }), err
}
