package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"catalogsync/catalog"
)

const (
	archivesDir = "archives"
	compiledDir = "compiled"
	stagingDir  = ".catalogsync-staging"

	// The group may write: OpenShift gives a pod a new user in the same group.
	dirMode  = 0o770
	fileMode = 0o660
)

func contentName(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func archivePath(name string) string  { return filepath.Join(archivesDir, name+".tar.gz") }
func compiledPath(name string) string { return filepath.Join(compiledDir, name) }

// ReadArchive returns an original, once it has checked that its content is still the same.
func (s *Store) ReadArchive(name string) ([]byte, error) {
	s.mu.Lock()
	data, found := s.scratch[archivePath(name)]
	s.mu.Unlock()
	if found {
		return data, nil
	}
	path := filepath.Join(s.dir, archivePath(name))
	data, err := os.ReadFile(path)
	if err == nil && contentName(data) != name {
		return nil, fmt.Errorf("the archive %s is damaged", path)
	}
	return data, err
}

// OpenCompiled checks and opens a compiled file. The file is closed when the garbage collector finds
// its last snapshot unused. Till then it outlives its name, so no reader ever holds up Collect.
func (s *Store) OpenCompiled(name string) (*catalog.Artifact, error) {
	file, err := os.Open(filepath.Join(s.dir, compiledPath(name)))
	if err != nil {
		return nil, err
	}
	var artifact *catalog.Artifact
	info, err := file.Stat()
	if err == nil {
		artifact, err = catalog.Open(file, info.Size())
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return artifact, nil
}

// Batch writes files, and keeps them from Collect until it is closed.
type Batch struct {
	store *Store
	held  []string
}

// NewBatch starts a batch, which is safe for concurrent use.
func (s *Store) NewBatch() *Batch { return &Batch{store: s} }

// PutArchive stores an original and returns its name.
func (b *Batch) PutArchive(data []byte) (string, error) {
	name := contentName(data)
	return name, b.put(archivePath(name), data, true)
}

// PutCompiled stores and opens a compiled file. If it cannot be written, the
// error comes with an artifact that is held in memory.
func (b *Batch) PutCompiled(data []byte) (string, *catalog.Artifact, error) {
	name := contentName(data)
	// It is not flushed: it is checked at each start, and can be made again from its archive.
	err := b.put(compiledPath(name), data, false)
	if err == nil && b.store.scratch == nil {
		artifact, err := b.store.OpenCompiled(name)
		return name, artifact, err
	}
	artifact, openErr := catalog.Open(bytes.NewReader(data), int64(len(data)))
	return name, artifact, errors.Join(err, openErr)
}

func (b *Batch) put(path string, data []byte, flush bool) error {
	s := b.store
	s.mu.Lock()
	s.held[path]++
	b.held = append(b.held, path)
	if s.scratch != nil {
		s.scratch[path] = data
	}
	s.mu.Unlock()
	if s.scratch != nil || s.unwritable != nil {
		return s.writeError(s.unwritable)
	}
	path = filepath.Join(s.dir, path)
	// Replacing an equal file would leave the old copy on disk for as long as it is open.
	if existing, err := os.ReadFile(path); err == nil && bytes.Equal(existing, data) {
		return nil
	}
	return s.writeError(s.writeFile(path, data, flush))
}

func (s *Store) writeFile(path string, data []byte, flush bool) error {
	file, err := os.CreateTemp(filepath.Join(s.dir, stagingDir), "")
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Chmod(fileMode)
	}
	if err == nil && flush {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// Commit makes the batch's archives durable, and then the update that names them.
func (b *Batch) Commit(source string, update Update) error {
	if s := b.store; len(b.held) > 0 && s.scratch == nil {
		if err := syncDir(filepath.Join(s.dir, archivesDir)); err != nil {
			return s.writeError(err)
		}
	}
	return b.store.Commit(source, update)
}

// Close lets Collect have the files that no commit named.
func (b *Batch) Close() {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	for _, path := range b.held {
		if b.store.held[path]--; b.store.held[path] == 0 {
			delete(b.store.held, path)
		}
	}
	b.held = nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
