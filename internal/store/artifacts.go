package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"weak"

	"catalogsync/catalog"
	"catalogsync/internal/artifact"
	"catalogsync/internal/store/pack"
)

// PutArtifact stores a draft and returns its name. If the disk cannot take it, it stays readable in memory and Commit fails.
func (w *Writer) PutArtifact(draft *artifact.Draft) (string, error) {
	index, err := json.Marshal(draft.Index)
	if err != nil {
		return "", err
	}
	var children []pack.ID
	for _, content := range draft.Contents {
		if !content.Stored {
			if err := w.putInCompiled(pack.Object{ID: content.Sum, Data: content.Data}); err != nil {
				return "", err
			}
		}
		children = append(children, content.Sum)
	}
	id := pack.ParentID(index, children)
	return id.String(), w.putInCompiled(pack.Object{ID: id, Data: index, Children: children})
}

// PutContent stores a small piece ahead of the artifact that will name it.
func (w *Writer) PutContent(content artifact.Content) error {
	return w.putInCompiled(pack.Object{ID: content.Sum, Data: content.Data, LowEffort: true})
}

func (w *Writer) putInCompiled(object pack.Object) error {
	s := w.store
	s.forked.spend(len(object.Data))
	w.hold(object.ID)
	if s.writable() && s.compiled.Put(object) == nil {
		return nil
	}
	return s.compiled.PutInMemory(object)
}

// OpenArtifact loads an artifact. Collect spares its content for as long as any of its bundles is in use, so an old snapshot stays whole.
func (s *Store) OpenArtifact(name string) (*catalog.Artifact, error) {
	reader := s.readerOf(name)
	var index artifact.Index
	_, err := readParent(s.compiled, reader.id, &index)
	if err == nil {
		return catalog.Load(index, reader)
	}
	if s.forked != nil {
		return s.forked.parent.OpenArtifact(name)
	}
	// Format 1 kept each artifact in a file of its own. Such a file is served until its release compiles again.
	info, statErr := os.Stat(reader.path())
	if statErr != nil {
		return nil, err
	}
	s.handles.Close(reader.path())
	index, pieces, err := artifact.OpenFile(reader, info.Size())
	if errors.Is(err, artifact.ErrDamaged) {
		return nil, fmt.Errorf("%s: %w", reader.path(), ErrDamaged)
	} else if err != nil {
		return nil, err
	}
	return catalog.Load(index, pieces)
}

// CheckArtifact reads an artifact from the disk, and fails with ErrDamaged if it is no longer whole.
func (s *Store) CheckArtifact(name string) error {
	if err := s.compiled.Check(pack.ParseID(name)); !errors.Is(err, ErrDamaged) {
		return err
	}
	_, err := s.OpenArtifact(name)
	return err
}

// artifactReader is what an artifact's bundles hold on to. The store knows that they are in use by its being reachable.
type artifactReader struct {
	store *Store
	id    pack.ID
	// Without this padding a reader is as large as a map's header, and so is allocated among the maps of parsed YAML.
	// On the 2026 set, the pages that the readers then keep in use are 3 MiB.
	_ [16]byte
}

func (s *Store) readerOf(name string) *artifactReader {
	id := pack.ParseID(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	reader := s.readers[id].Value()
	if reader == nil {
		reader = &artifactReader{store: s, id: id}
		s.readers[id] = weak.Make(reader)
	}
	return reader
}

// Name is the artifact's.
func (r *artifactReader) Name() string { return r.id.String() }

func (r *artifactReader) path() string { return filepath.Join(r.store.dir, compiledDir, r.id.String()) }

// ReadAt reads the artifact's file of format 1.
func (r *artifactReader) ReadAt(data []byte, offset int64) (int, error) {
	return r.store.handles.ReadAt(r.path(), data, offset)
}

// AppendPiece reads a piece from the packs.
func (r *artifactReader) AppendPiece(dst []byte, piece artifact.Piece) ([]byte, error) {
	dst, err := r.store.compiled.AppendChild(dst, r.id, int(piece.At))
	if err != nil {
		return nil, artifact.ReadError(err)
	}
	return dst, nil
}
