package source

import "crypto/sha256"

// ShelfID names what is on a shelf by its content.
type ShelfID = [sha256.Size]byte

// Shelf is a source's own place in the store, for work that later polls and restarts need not repeat.
// To lose it costs only that work. It is safe for concurrent use.
type Shelf interface {
	// Put stores data until the next Keep. It takes no room of its own if a release has a file with that content.
	Put(data []byte) (ShelfID, error)
	// Has is false for what was never put, or is no longer kept, or has been found damaged.
	Has(id ShelfID) bool
	Get(id ShelfID) ([]byte, error)
	// Keep says what is to stay, and lets all else go.
	Keep(ids []ShelfID) error
	// Kept returns what the last Keep was given, which the caller must not change.
	Kept() []ShelfID
	// ServedFiles returns the names of the files of the release that an item serves or withholds, if it has one.
	ServedFiles(key string) ([]string, error)
}

// Forgetter is a Source that takes a shortcut, such as a file's size and time as proof that it has not changed. A re-check makes its next view take none.
type Forgetter interface{ Forget() }
