// Package store keeps what was synced: a small transactional index, and the content that it names.
// Content is written before the commit that names it, so a crash leaves only content that nothing uses.
//
// In dataDir, index.db has the records, ages and history, with a checksum on each entry. archives/ has the originals, and compiled/ the
// served form, which can be made again from them. shelf/ lists what each fbc source keeps, and may be deleted. journal/ has the downloads
// of a sync that has not ended. A pack is rewritten once an eighth of it is unused, so a little deleted content can stay on the disk.
package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
	"weak"

	bolt "go.etcd.io/bbolt"

	"catalogsync/internal/store/pack"
)

// ErrDamaged means that an original or an artifact is missing or fails its checksum.
var ErrDamaged = pack.ErrDamaged

// Store is safe for concurrent use. The index is read once, at Open, and kept in memory.
type Store struct {
	dir string
	db  *bolt.DB
	// originals has the files of trees, and compiled has the pieces of artifacts.
	originals, compiled *pack.Folder
	handles             *pack.Handles
	// unwritable says why commits must fail. Reading still works.
	unwritable error
	// dry is set if writes are to succeed without touching the disk.
	dry bool
	// forked is nil unless Fork made the store.
	forked *forkState

	// writing orders commits, so that readers need not wait for the disk.
	writing sync.Mutex

	mu sync.Mutex
	index
	journals    map[string][]JournalEntry
	caches      map[string]cachedIDs
	dryArchives map[string][]byte
	// remembered counts the packages in the history that need each artifact.
	remembered map[pack.ID]int
	// writers and readers keep content from Collect that no record may name.
	writers map[*Writer]bool
	readers map[pack.ID]weak.Pointer[artifactReader]
}

func (s *Store) writable() bool { return !s.dry && s.unwritable == nil }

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
	before := s.Source(name)
	if err := s.update(func(tx *bolt.Tx) error { return writeSource(tx, name, before, next, update) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources[name] = next
	return nil
}

func (s *Store) update(change func(*bolt.Tx) error) error {
	if !s.writable() {
		return s.writeError(s.unwritable)
	}
	return s.writeError(guarded(func() error { return s.db.Update(change) }))
}

// ErrWrite marks a failure of the disk rather than of a source.
var ErrWrite = errors.New("cannot write to the store")

func (s *Store) writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w in %s: %w", ErrWrite, s.dir, err)
}

// Close releases the store's lock and its files.
func (s *Store) Close() error {
	s.handles.CloseAll()
	err := errors.Join(s.originals.Close(), s.compiled.Close())
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return err
}
