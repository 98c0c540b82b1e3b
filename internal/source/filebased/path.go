package filebased

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"catalogsync/internal/limit"
	"catalogsync/internal/source"
	"catalogsync/internal/source/checkout"
)

var errChanged = errors.New("it changed while it was being read, and will be read again")

// readPath brings the memory up to date with a folder or a file.
func (c *catalog) readPath(ctx context.Context) (err error) {
	for range checkout.Attempts {
		if err = c.readCheckout(ctx); !errors.Is(err, source.ErrSuperseded) && !errors.Is(err, errChanged) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", c.Config.Path, err)
	}
	return nil
}

func (c *catalog) readCheckout(ctx context.Context) error {
	top, err := openFolder(c.Config.Path, c.Limits)
	if err != nil {
		return err
	}
	defer top.Close()
	listed, err := top.list(ctx)
	if err != nil {
		return top.Explain(err)
	}
	files := slices.Clone(listed)
	readIgnoreFiles, err := c.fill(ctx, top, files, isIgnoreFile)
	if err != nil {
		return top.Explain(err)
	}
	ignored := ignoredBy(filesOf(files))
	files = slices.DeleteFunc(files, func(f found) bool { return ignored(f.Path) })
	readOthers, err := c.fill(ctx, top, files, func(name string) bool { return !isIgnoreFile(name) })
	if err = cmp.Or(top.Superseded(), err); err != nil {
		return err
	}
	next := memory{Key: c.memory.Key, Files: filesOf(files)}
	if !readIgnoreFiles && !readOthers && slices.EqualFunc(next.Files, c.memory.Files, func(a, b file) bool {
		return a.Path == b.Path && a.Stamp == b.Stamp && a.Content.Problem == b.Content.Problem
	}) {
		return nil
	}
	// A folder that is being written to may have given us some files from before and some from after.
	again, err := top.list(ctx)
	isIgnored := func(f found) bool { return ignored(f.Path) }
	if err == nil && !slices.EqualFunc(slices.DeleteFunc(listed, isIgnored), slices.DeleteFunc(again, isIgnored), func(a, b found) bool { return a.Path == b.Path && a.Stamp == b.Stamp }) {
		err = errChanged
	}
	if err = cmp.Or(top.Explain(err), checkTotals(next.Files, c.Limits)); err != nil {
		return err
	}
	return c.remember(next, nil)
}

// fill gives the wanted files their content, from the memory if their stamp is the same. It reports whether it read any.
func (c *catalog) fill(ctx context.Context, top folder, files []found, wanted func(name string) bool) (read bool, err error) {
	remembered := make(map[string]file, len(c.memory.Files))
	for _, f := range c.memory.Files {
		remembered[f.Path] = f
	}
	var unread []*found
	var size int64
	for i, f := range files {
		if !wanted(f.Path) || f.Content.Problem != "" {
			continue
		}
		if size += f.size; size > int64(c.Limits.CatalogSize) {
			return false, tooLarge(c.Limits)
		}
		if earlier := remembered[f.Path]; earlier.Stamp == f.Stamp && !c.recheck && earlier.Content.isOn(c.Shelf) {
			files[i].Content = earlier.Content
		} else {
			unread = append(unread, &files[i])
		}
	}
	if len(unread) == 0 {
		return false, nil
	}
	r, readings := c.newReader(ctx), map[*found]*reading{}
	for _, f := range unread {
		started, err := top.start(r, f.Path)
		if _, fromDisk := errors.AsType[*fs.PathError](err); fromDisk && r.ctx.Err() == nil {
			// With no stamp, the next poll tries the file again.
			f.Stamp, f.Content.Problem = "", err.Error()
		} else if err != nil {
			return false, cmp.Or(r.finish(), err)
		} else {
			readings[f] = started
		}
	}
	err = r.finish()
	for f, finished := range readings {
		f.Content = finished.content
	}
	return true, err
}

// folder is a checkout that holds a catalog, or the folder of a catalog that is one file.
type folder struct {
	checkout.Checkout
	onlyFile string
	limits   limit.Set
}

// found is a file in a folder.
type found struct {
	file
	size int64
}

func filesOf(all []found) []file {
	files := make([]file, len(all))
	for i, f := range all {
		files[i] = f.file
	}
	return files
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
func (f folder) list(ctx context.Context) ([]found, error) {
	if f.onlyFile != "" {
		info, err := fs.Stat(f.Files(), f.onlyFile)
		return []found{f.describe(f.onlyFile, info, err)}, err
	}
	var files []found
	entries := 0
	var walk func(dir string) error
	walk = func(dir string) error {
		children, err := fs.ReadDir(f.Files(), dir)
		if err != nil && dir != "." {
			files, err = append(files, f.describe(dir, nil, err)), nil
		}
		if entries += len(children); entries > f.limits.CatalogFiles {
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
				files = append(files, f.describe(name, info, statErr))
			}
		}
		return cmp.Or(err, ctx.Err())
	}
	err := walk(".")
	return files, err
}

func (f folder) describe(name string, info fs.FileInfo, err error) found {
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is no regular file")
	}
	if err != nil {
		return found{file: file{Path: name, Content: content{Problem: err.Error()}}}
	}
	// The files of two checkouts can agree in size and time, and still differ.
	return found{file{Path: name, Stamp: fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode(), " ", f.Resolved)}, info.Size()}
}
