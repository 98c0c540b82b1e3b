package store

import (
	"errors"
	"path/filepath"

	"catalogsync/internal/store/pack"
)

// Batch writes the content that one commit will name, and keeps it from Collect until the batch is closed.
// It is safe for concurrent use.
type Batch struct {
	store *Store
	// held is guarded by store.mu.
	held map[pack.ID]bool
}

// NewBatch starts a batch, which the caller must close.
func (s *Store) NewBatch() *Batch {
	b := &Batch{s, map[pack.ID]bool{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches[b] = true
	return b
}

// hold comes before each write. Otherwise Collect could take an object that the write found to be there already.
func (b *Batch) hold(id pack.ID) {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	b.held[id] = true
}

// Commit makes the originals durable, and then the update that names them.
// Artifacts are not flushed, since each start checks them and can make them again.
func (b *Batch) Commit(source string, update Update) error {
	if s := b.store; s.writable() {
		if err := errors.Join(s.originals.Sync(), pack.SyncPath(filepath.Join(s.dir, archivesDir)), s.compiled.WritePending()); err != nil {
			return s.writeError(err)
		}
	}
	return b.store.Commit(source, update)
}

// Close lets Collect have the content that nothing names.
func (b *Batch) Close() {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	delete(b.store.batches, b)
}
