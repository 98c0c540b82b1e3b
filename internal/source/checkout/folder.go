package checkout

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// Folder is os.Root's file system, but that it opens files without blocking.
// Go would otherwise switch that mode on and off again for each, which is most of the calls that an open takes.
type Folder struct{ root *os.Root }

func (f Folder) open(name string) (*os.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	return f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// Open is fs.FS's.
func (f Folder) Open(name string) (fs.File, error) {
	file, err := f.open(name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// ReadDir is fs.ReadDirFS's.
func (f Folder) ReadDir(name string) ([]fs.DirEntry, error) {
	dir, err := f.open(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// Stat is fs.StatFS's.
func (f Folder) Stat(name string) (fs.FileInfo, error) { return fs.Stat(f.root.FS(), name) }

// Close releases a folder that Near returned.
func (f Folder) Close() { f.root.Close() }
