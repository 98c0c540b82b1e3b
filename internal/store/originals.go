package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/source"
	"catalogsync/internal/store/pack"
)

// Original names a release as its source gave it. At most one field is set.
type Original struct {
	// Archive is the SHA-256 of a tar.gz that is kept as it came.
	Archive string `json:"archive,omitempty"`
	// Tree names the list of an image's or a folder's files, each of which is kept once for all releases.
	Tree string `json:"tree,omitempty"`
}

// ID differs between any two originals, and is empty if there is none.
func (o Original) ID() string { return o.Archive + o.Tree }

// TreeFile is a stored file, with its place in a tree.
type TreeFile struct {
	Path string
	Size int64
	id   pack.ID
}

// treeEntry is the stored form of a TreeFile, whose ID is the tree's child at the same position.
type treeEntry struct {
	// Path is bytes, since JSON text would change a name that is not UTF-8.
	Path []byte `json:"path"`
	Size int64  `json:"size"`
}

const archiveSuffix = ".tar.gz"

func (s *Store) archivePath(name string) string {
	return filepath.Join(s.dir, archivesDir, name+archiveSuffix)
}

func archiveName(blob []byte) string {
	sum := sha256.Sum256(blob)
	return hex.EncodeToString(sum[:])
}

// PutArchive stores a tar.gz as it is.
func (w *Writer) PutArchive(blob []byte) (Original, error) {
	s, name := w.store, archiveName(blob)
	w.hold(pack.ParseID(name))
	if s.dry {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dryArchives[name] = blob
		return Original{Archive: name}, nil
	}
	err := s.unwritable
	if err == nil {
		err = s.writeDurably(s.archivePath(name), blob)
	}
	return Original{Archive: name}, s.writeError(err)
}

// writeDurably never leaves half a file under the name.
func (s *Store) writeDurably(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Join(s.dir, stagingDir), "")
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = errors.Join(file.Chmod(fileMode), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// PutFile stores one file for a tree.
func (w *Writer) PutFile(path string, data []byte) (TreeFile, error) {
	file := TreeFile{path, int64(len(data)), sha256.Sum256(data)}
	return file, w.putInOriginals(pack.Object{ID: file.id, Data: data})
}

// TakeFromCache makes a file for a tree of what is in a cache, without reading it.
func (w *Writer) TakeFromCache(path string, size int64, id source.CacheID) TreeFile {
	w.hold(id)
	return TreeFile{path, size, id}
}

// PutTree stores the list of files that make up a release.
func (w *Writer) PutTree(files []TreeFile) (Original, error) {
	var tree pack.Object
	var entries []treeEntry
	for _, file := range slices.SortedFunc(slices.Values(files), func(a, b TreeFile) int { return strings.Compare(a.Path, b.Path) }) {
		entries = append(entries, treeEntry{[]byte(file.Path), file.Size})
		tree.Children = append(tree.Children, file.id)
	}
	tree.Data, _ = json.Marshal(entries) // This type always encodes.
	tree.ID = pack.ParentID(tree.Data, tree.Children)
	return Original{Tree: tree.ID.String()}, w.putInOriginals(tree)
}

func (w *Writer) putInOriginals(object pack.Object) error {
	w.hold(object.ID)
	return w.store.putInOriginals(object)
}

func (s *Store) putInOriginals(object pack.Object) error {
	switch {
	case s.dry:
		return s.originals.PutInMemory(object)
	case s.unwritable != nil:
		return s.writeError(s.unwritable)
	}
	return s.writeError(s.originals.Put(object))
}

// Tree lists a tree's files by path.
func (s *Store) Tree(name string) ([]TreeFile, error) {
	var entries []treeEntry
	children, err := readParent(s.originals, pack.ParseID(name), &entries)
	files := make([]TreeFile, len(entries))
	for i, entry := range entries {
		files[i] = TreeFile{string(entry.Path), entry.Size, children[i]}
	}
	return files, err
}

// readParent decodes an object that holds JSON, and returns its children.
func readParent[T any](packs *pack.Folder, id pack.ID, into *T) ([]pack.ID, error) {
	children, err := packs.Children(id)
	if err != nil {
		return nil, err
	}
	data, err := packs.Append(nil, id)
	if err != nil {
		return nil, err
	}
	return children, json.Unmarshal(data, into)
}

// ReadFiles returns the content of a tree's files. It puts them in room, which may be nil, for as long as they fit.
func (s *Store) ReadFiles(files []TreeFile, room []byte) ([]archive.File, error) {
	contents := make([]archive.File, len(files))
	for i, file := range files {
		data, err := s.originals.Append(room[:0], file.id)
		if err != nil {
			return nil, err
		}
		contents[i] = archive.File{Path: file.Path, Data: slices.Clip(data)}
		room = room[min(len(data), len(room)):]
	}
	return contents, nil
}

// Archive returns an original as a tar.gz: the very one that was downloaded, or else a new one of the tree's files and the added ones.
func (s *Store) Archive(original Original, added ...archive.File) ([]byte, error) {
	if original.Tree != "" {
		return s.packTree(original.Tree, added...)
	}
	var blob bytes.Buffer
	if err := s.copyArchive(&blob, original.Archive); err != nil {
		return nil, err
	}
	return blob.Bytes(), nil
}

// copyArchive fails with ErrDamaged if what it has copied is not the archive of that name.
func (s *Store) copyArchive(into io.Writer, name string) error {
	s.mu.Lock()
	blob, found := s.dryArchives[name]
	s.mu.Unlock()
	if found {
		_, err := into.Write(blob)
		return err
	}
	sum := sha256.New()
	file, err := os.Open(s.archivePath(name))
	if err == nil {
		defer file.Close()
		_, err = io.Copy(into, io.TeeReader(file, sum))
	}
	switch {
	case pack.OutOfResources(err):
		return err
	case err != nil:
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	case hex.EncodeToString(sum.Sum(nil)) != name:
		return fmt.Errorf("%s: %w", file.Name(), ErrDamaged)
	}
	return nil
}

func (s *Store) packTree(name string, added ...archive.File) ([]byte, error) {
	listed, err := s.Tree(name)
	if err != nil {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(file TreeFile) bool { return file.Path == bundleformat.HazardsFile })
	files, err := s.ReadFiles(listed, nil)
	if err != nil {
		return nil, err
	}
	blob, _, err := archive.Pack(append(files, added...))
	return blob, err
}

// CheckOriginal reads an original from the disk, and fails with ErrDamaged if it is no longer whole.
func (s *Store) CheckOriginal(original Original) error {
	if original.Tree != "" {
		return s.originals.Check(pack.ParseID(original.Tree))
	}
	return s.copyArchive(io.Discard, original.Archive)
}
