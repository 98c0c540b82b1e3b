package directory

import (
	"io/fs"
	"path"
	"slices"
	"strconv"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/source/checkout"
)

// A file's outline is its name and size, which a fresh checkout leaves as they were. Its fingerprint adds its stamp.
// An idle poll makes both for every file, so they are put together without fmt.

func appendOutline(text []byte, name string, info fs.FileInfo) []byte {
	return strconv.AppendInt(append(strconv.AppendQuote(text, name), ' '), info.Size(), 10)
}

func fileOutline(name string, info fs.FileInfo) string { return string(appendOutline(nil, name, info)) }

func fileFingerprint(name string, info fs.FileInfo) string {
	return string(checkout.AppendStamp(appendOutline(nil, name, info), info))
}

// subfolderFS shows one item's folder. Of a bundle's it shows what an image would hold, and not its tests or Dockerfile.
type subfolderFS struct {
	top    fs.FS
	dir    string
	bundle bool
	// children, if they are set, are those of the folder itself, which was listed a moment ago.
	children []fs.DirEntry
	// near, if it is set, is a quicker way to the same files. What fails there is tried from the top, which has the last word.
	near fs.FS
}

func (v subfolderFS) Open(name string) (fs.File, error) { return fromNearest(v, name, fs.FS.Open) }

func fromNearest[T any](v subfolderFS, name string, get func(fs.FS, string) (T, error)) (T, error) {
	if v.near != nil {
		if found, err := get(v.near, name); err == nil {
			return found, nil
		}
	}
	return get(v.top, path.Join(v.dir, name))
}

// Stat spares the walk from opening files, which would hang on a pipe.
func (v subfolderFS) Stat(name string) (fs.FileInfo, error) {
	return fs.Stat(v.top, path.Join(v.dir, name))
}

func (v subfolderFS) ReadDir(name string) (entries []fs.DirEntry, err error) {
	if name == "." && v.children != nil {
		entries = slices.Clone(v.children)
	} else {
		entries, err = fromNearest(v, name, fs.ReadDir)
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return v.bundle && name == "." && !bundleformat.Holds(e.Name()+"/")
	}), err
}
