// Package store keeps what was synced: a small transactional index, and content-addressed files beside it.
// Files are written before the commit that names them, so a crash leaves only files that nothing uses.
package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Store is safe for concurrent use. The index is read once, at Open, and kept in memory.
type Store struct {
	dir string
	db  *bolt.DB
	// unwritable says why commits must fail. Reading still works.
	unwritable error
	// scratch, in a dry run, takes the files that would be written.
	scratch map[string][]byte

	// writing orders commits, so that readers need not wait for the disk.
	writing sync.Mutex
	mu      sync.Mutex
	sources map[string]Source
	notes   map[string][]byte
	held    map[string]int
}

// Source returns what is stored of a source. The caller must not change it.
func (s *Store) Source(name string) Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sources[name]
}

// SourceNames lists the stored sources, whether or not the config still has them.
func (s *Store) SourceNames() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.sources))
}

// Commit applies an update durably, or not at all.
func (s *Store) Commit(name string, update Update) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	next := s.Source(name).Apply(update, time.Now().UTC())
	return s.save(name, next, update)
}

func (s *Store) save(name string, next Source, update Update) error {
	if err := s.update(func(tx *bolt.Tx) error { return writeSource(tx, name, next, update) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources[name] = next
	return nil
}

func (s *Store) update(change func(*bolt.Tx) error) (err error) {
	if s.scratch != nil {
		return nil
	}
	if err = s.unwritable; err == nil {
		err = guarded(func() error { return s.db.Update(change) })
	}
	return s.writeError(err)
}

// ErrWrite marks a failure of the disk rather than of a source.
var ErrWrite = errors.New("cannot write to the store")

func (s *Store) writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w in %s: %w", ErrWrite, s.dir, err)
}

// Note returns a small value that SetNote kept, or nil.
func (s *Store) Note(key string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.notes[key]
}

// SetNote keeps a small value across restarts.
func (s *Store) SetNote(key string, value []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if slices.Equal(s.Note(key), value) {
		return nil
	}
	if err := s.update(func(tx *bolt.Tx) error { return put(tx.Bucket(notesBucket), key, value) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes[key] = value
	return nil
}

// Close releases the store's lock. Files that are open stay readable.
func (s *Store) Close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}
