package filebased

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"catalogsync/internal/source"
	"catalogsync/internal/source/checkout"
)

// readPath brings the memory up to date with a folder or a file.
func (c *catalog) readPath(ctx context.Context, recheck bool) (err error) {
	for range checkout.Attempts {
		if err = c.readCheckout(ctx, recheck); !errors.Is(err, source.ErrSuperseded) && !errors.Is(err, checkout.ErrChanged) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", c.Config.Path, err)
	}
	return nil
}

func (c *catalog) readCheckout(ctx context.Context, recheck bool) error {
	top, err := openFolder(c.Config.Path, c.Limits)
	if err != nil {
		return err
	}
	defer top.Close()
	listed, err := top.list(ctx)
	if err != nil {
		return top.Explain(err)
	}
	// A re-check trusts no stamp, and reads every file.
	remembered := map[string]file{}
	if !recheck {
		for _, f := range c.memory.Files {
			remembered[f.Path] = f
		}
	}
	files := slices.Clone(listed)
	readIgnoreFiles, err := c.fill(ctx, top, files, remembered, isIgnoreFile)
	if err != nil {
		return top.Explain(err)
	}
	ignored, err := ignoredBy(files)
	if err != nil {
		return top.Explain(err)
	}
	isIgnored := func(f file) bool { return ignored(f.Path) }
	files = slices.DeleteFunc(files, isIgnored)
	readOthers, err := c.fill(ctx, top, files, remembered, func(name string) bool { return !isIgnoreFile(name) })
	if err := cmp.Or(top.Superseded(), err); err != nil {
		return err
	}
	next := memory{Key: c.memory.Key, Files: files}
	if !readIgnoreFiles && !readOthers && sameFiles(next.Files, c.memory.Files) {
		return nil
	}
	// A folder that is being written to may have given us some files from before and some from after.
	again, err := top.list(ctx)
	if err == nil && !sameFiles(slices.DeleteFunc(listed, isIgnored), slices.DeleteFunc(again, isIgnored)) {
		err = checkout.ErrChanged
	}
	if err := cmp.Or(top.Explain(err), checkTotals(next.Files, c.Limits)); err != nil {
		return err
	}
	return c.remember(next)
}

// sameFiles compares what a listing shows: the files' paths and stamps, and the problems of those that have no stamp.
func sameFiles(a, b []file) bool {
	return slices.EqualFunc(a, b, func(a, b file) bool {
		return a.Path == b.Path && a.Stamp == b.Stamp && (a.Stamp != "" || a.Content.Problem == b.Content.Problem)
	})
}

// fill gives the wanted files their content, from the remembered file if the stamp is the same. It reports whether it read any.
func (c *catalog) fill(ctx context.Context, top folder, files []file, remembered map[string]file, wanted func(name string) bool) (read bool, err error) {
	var unread []*file
	var size int64
	for i, f := range files {
		if !wanted(f.Path) || f.Content.Problem != "" {
			continue
		}
		size += f.size
		if size > int64(c.Limits.CatalogSize) {
			return false, tooLarge(c.Limits)
		}
		if earlier := remembered[f.Path]; earlier.Stamp == f.Stamp && earlier.Content.isIn(c.Cache) {
			files[i].Content = earlier.Content
		} else {
			unread = append(unread, &files[i])
		}
	}
	if len(unread) == 0 {
		return false, nil
	}
	r, readings := c.newReader(ctx), map[*file]*reading{}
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
