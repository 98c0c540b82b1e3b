package source

import "crypto/sha256"

// CacheID names what is in a cache by its content.
type CacheID = [sha256.Size]byte

// Cache is a source's own place in the store, for work that later polls and restarts need not repeat.
// To lose it costs only that work. It is safe for concurrent use.
type Cache interface {
	// Put stores data until the next Keep. It takes no room of its own if a release has a file with that content.
	Put(data []byte) (CacheID, error)
	// Has is false for what was never put, or is no longer kept, or has been found damaged.
	Has(id CacheID) bool
	Get(id CacheID) ([]byte, error)
	// Keep says what is to stay, and lets all else go.
	Keep(ids []CacheID) error
	// Kept returns what the last Keep was given, which the caller must not change.
	Kept() []CacheID
	// ServedFiles returns the names of the files of the release that an item serves or withholds, if it has one.
	ServedFiles(key string) ([]string, error)
}
