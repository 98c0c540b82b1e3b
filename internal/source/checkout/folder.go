package checkout

import (
	"io/fs"
	"os"
	"syscall"
)

// Folder is os.Root's file system, except that it opens files without blocking.
// Go would otherwise switch that mode on and off again for each, which is most of the calls that an open takes.
type Folder struct{ root *os.Root }

// Open is fs.FS's.
func (f Folder) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	file, err := f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Stat is fs.StatFS's.
func (f Folder) Stat(name string) (fs.FileInfo, error) { return fs.Stat(f.root.FS(), name) }

// Close releases a folder that Near returned.
func (f Folder) Close() { f.root.Close() }
