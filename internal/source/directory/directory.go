// Package directory polls a folder of package folders, bundle folders and archives. An item's key is its path inside the folder.
package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"catalogsync/internal/source"
)

var errChanged = errors.New("it changed while it was being read, and will be read again")

type folder struct {
	source.Settings
	// kinds is what the last poll found in each file, by the file's fingerprint. It spares reading the files that have not changed.
	kinds map[string]kind
}

// New returns a source of type directory.
func New(settings source.Settings) source.Source { return &folder{Settings: settings} }

func (f *folder) Origin() string { return f.Config.Path }

func (f *folder) Close() {}

// View walks the folder.
func (f *folder) View(ctx context.Context) (source.View, error) {
	root, err := os.OpenRoot(f.Config.Path)
	if err != nil {
		return nil, err
	}
	v := &view{path: f.Config.Path, root: root, scan: &scan{
		folder: root.FS(), name: filepath.Base(f.Config.Path), limits: f.Limits,
		items: map[string]*item{}, kinds: map[string]kind{}, earlier: f.kinds,
	}}
	if _, err := v.scan.walk(ctx, "."); err != nil || ctx.Err() != nil {
		root.Close()
		return nil, fmt.Errorf("read %s: %w", f.Config.Path, cmp.Or(err, ctx.Err()))
	}
	f.kinds = v.scan.kinds
	return v, nil
}

type view struct {
	path string
	// root keeps the poll on one checkout when the link at the top is swapped, and keeps other links from leading outside.
	root *os.Root
	scan *scan
}

func (v *view) Listing() source.Listing {
	listing := source.Listing{EmptyHint: "the folder holds no package folder, bundle folder or .tar.gz"}
	for _, key := range slices.Sorted(maps.Keys(v.scan.items)) {
		listing.Items = append(listing.Items, v.scan.items[key].Item)
	}
	return listing
}

func (v *view) Close() { v.root.Close() }

// Lookup reads a path directly.
func (v *view) Lookup(_ context.Context, key string) (source.Item, error) {
	found, err := v.find(key)
	if err != nil {
		return source.Item{}, err
	}
	return found.Item, nil
}

// find also returns what is still there but no longer looks like an operator: that is damage, and not a removal.
func (v *view) find(key string) (*item, error) {
	if found := v.scan.items[key]; found != nil {
		return found, nil
	}
	gone := source.Mark(fmt.Errorf("%s is no longer in the folder", key), source.ErrGone)
	for other, found := range v.scan.items {
		if inside(key, other) && found.err != nil {
			return nil, found.err
		} else if inside(key, other) || inside(other, key) {
			return nil, gone
		}
	}
	info, err := fs.Stat(v.scan.folder, key)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrInvalid):
		return nil, gone
	case err != nil:
		return nil, err
	case !info.IsDir() && v.scan.kinds[fileFingerprint(key, info)] == brokenArchive:
		return bundleArchiveAt(key, info), nil
	case !info.IsDir():
		return nil, gone
	}
	found := v.scan.folderAt(key, v.scan.isFolder(key, "manifests") || v.scan.isFolder(key, "metadata"))
	if found.err == nil && !found.hasManifests {
		return nil, gone
	}
	return found, nil
}

func inside(name, folder string) bool { return folder == "." || strings.HasPrefix(name, folder+"/") }

// CheckAccess fails if the path no longer leads to the folder that was listed, whose files may then be on their way out.
func (v *view) CheckAccess(context.Context) error { return v.checkTop() }

func (v *view) checkTop() error {
	now, err := os.Stat(v.path)
	if err != nil {
		return err
	}
	listed, err := v.root.Stat(".")
	if err == nil && !os.SameFile(now, listed) {
		return fmt.Errorf("%s: %w", v.path, errChanged)
	}
	return err
}
