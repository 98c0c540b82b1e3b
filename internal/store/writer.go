package store

import (
	"errors"
	"path/filepath"

	"catalogsync/internal/store/pack"
)

// Writer writes the content that one commit will name, and keeps it from Collect until the writer is closed.
// It is safe for concurrent use.
type Writer struct {
	store *Store
	// held is guarded by store.mu.
	held map[pack.ID]bool
}

// NewWriter starts a writer, which the caller must close.
func (s *Store) NewWriter() *Writer {
	w := &Writer{s, map[pack.ID]bool{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers[w] = true
	return w
}

// hold comes before each write. Otherwise Collect could take an object that the write found to be there already.
func (w *Writer) hold(id pack.ID) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	w.held[id] = true
}

// Commit makes the originals durable, and then the update that names them.
// Artifacts are not flushed, since each start checks them and can make them again.
func (w *Writer) Commit(source string, update Update) error {
	if s := w.store; s.writable() {
		if err := errors.Join(s.originals.Sync(), pack.SyncPath(filepath.Join(s.dir, archivesDir)), s.compiled.WritePending()); err != nil {
			return s.writeError(err)
		}
	}
	return w.store.Commit(source, update)
}

// Flush makes artifacts durable that have no original to be made from again.
func (w *Writer) Flush() error {
	if !w.store.writable() {
		return nil
	}
	return w.store.writeError(w.store.compiled.Sync())
}

// Close lets Collect have the content that nothing names.
func (w *Writer) Close() {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	delete(w.store.writers, w)
}
