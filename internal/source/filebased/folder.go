package filebased

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"catalogsync/internal/limit"
	"catalogsync/internal/source/checkout"
)

var errBadLink = errors.New("it is a link that cannot be followed; a link must be relative, and lead to a file inside the catalog's folder")

// folder is a checkout that holds a catalog, or the folder of a catalog that is one file.
type folder struct {
	checkout.Checkout
	onlyFile string
	limits   limit.Set
}

func openFolder(name string, limits limit.Set) (top folder, err error) {
	top.limits = limits
	if info, err := os.Stat(name); err != nil {
		return top, err
	} else if !info.IsDir() {
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return top, err
		}
		name, top.onlyFile = filepath.Dir(name), filepath.Base(name)
	}
	top.Checkout, err = checkout.Open(name)
	return top, err
}

func (f folder) start(r *reader, name string) (*reading, error) {
	opened, err := f.Files().Open(name)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return r.start(name, opened)
}

// list returns the files that are not hidden, by path and with no content. What is no readable file has a problem.
func (f folder) list(ctx context.Context) ([]file, error) {
	if f.onlyFile != "" {
		info, err := fs.Stat(f.Files(), f.onlyFile)
		return []file{f.describe(f.onlyFile, info, err)}, err
	}
	var files []file
	entries := 0
	var walk func(dir string) error
	walk = func(dir string) error {
		children, err := fs.ReadDir(f.Files(), dir)
		if err != nil && dir != "." {
			files, err = append(files, f.describe(dir, nil, err)), nil
		}
		entries += len(children)
		if entries > f.limits.CatalogFiles {
			return tooManyFiles(f.limits)
		}
		for i := 0; i < len(children) && err == nil; i++ {
			name := path.Join(dir, children[i].Name())
			if isHidden(name) || name == "lost+found" {
				continue
			}
			// Following links to folders below the top could go round in circles.
			if info, statErr := fs.Stat(f.Files(), name); statErr == nil && info.IsDir() && (children[i].IsDir() || dir == ".") {
				err = walk(name)
			} else {
				if statErr != nil && children[i].Type() == fs.ModeSymlink {
					statErr = errBadLink
				}
				files = append(files, f.describe(name, info, statErr))
			}
		}
		return cmp.Or(err, ctx.Err())
	}
	err := walk(".")
	return files, err
}

func (f folder) describe(name string, info fs.FileInfo, err error) file {
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is no regular file")
	}
	if err != nil {
		return file{Path: name, Content: content{Problem: err.Error()}}
	}
	// Two checkouts may be on different disks, where the same stamp means nothing.
	stamp := checkout.AppendStamp([]byte(f.Resolved), info)
	return file{Path: name, Stamp: string(stamp), size: info.Size()}
}
