package archive

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"catalogsync/internal/limit"
)

// Walk visits the regular files of a folder in order. It follows links to files,
// which is how a ConfigMap volume holds them; pass an os.Root's FS to keep them inside.
func Walk(folder fs.FS, visit func(name string, info fs.FileInfo) error) error {
	return walk(folder, ".", visit)
}

func walk(folder fs.FS, dir string, visit func(name string, info fs.FileInfo) error) error {
	entries, err := fs.ReadDir(folder, dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		var info fs.FileInfo
		switch entry, name := entries[i], path.Join(dir, entries[i].Name()); {
		case Hidden(entry.Name()):
		case entry.IsDir():
			err = walk(folder, name, visit)
		default:
			if info, err = Stat(folder, name, entry); err == nil && info.Mode().IsRegular() {
				err = visit(name, info)
			}
		}
	}
	return err
}

// Stat is fs.Stat for a name that a folder has just listed. Only a link needs another call to the system.
func Stat(folder fs.FS, name string, entry fs.DirEntry) (fs.FileInfo, error) {
	if entry.Type()&fs.ModeSymlink != 0 {
		return fs.Stat(folder, name)
	}
	return entry.Info()
}

// ReadFolder returns a folder's files under the limits that hold for an archive.
func ReadFolder(folder fs.FS, limits limit.Set) ([]File, error) {
	var files []File
	budget := Budget{Limits: limits}
	err := Walk(folder, func(name string, info fs.FileInfo) error {
		if err := budget.Spend(name, info.Size()); err != nil {
			return err
		}
		data, err := fs.ReadFile(folder, name)
		files = append(files, File{name, data})
		return err
	})
	return files, err
}

// ReadBlob reads a downloaded or stored tar.gz whole.
func ReadBlob(from io.Reader, limits limit.Set) ([]byte, error) {
	blob, err := io.ReadAll(limit.Reader(from, "blobSize", limits.BlobSize))
	if err != nil {
		return nil, fmt.Errorf("read blob: %w", err)
	}
	return blob, nil
}

// ReadPath returns the files of a folder or a tar.gz on disk.
func ReadPath(name string, limits limit.Set) ([]File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return ReadFolder(os.DirFS(name), limits)
	}
	blob, err := ReadBlob(file, limits)
	if err != nil {
		return nil, err
	}
	return Unpack(blob, limits)
}
