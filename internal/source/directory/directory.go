// Package directory polls a folder of package folders, bundle folders and archives. An item's key is its path inside the folder.
//
// A poll compares each file's size, modification time, change time and inode, and reads only what differs. So it sees an edit
// even in a checkout whose modification times are fixed. A package that loses its package file is an error, and no removal.
package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"catalogsync/internal/source"
	"catalogsync/internal/source/checkout"
)

type folder struct {
	source.Settings
	// kinds is what the last poll found in each file, by the file's fingerprint. It spares reading the files that have not changed.
	kinds map[fileVersion]kind
	// kindsOf is the checkout that the last poll walked.
	kindsOf string
}

// New returns a source of type directory.
func New(settings source.Settings) source.Source { return &folder{Settings: settings} }

func (*folder) Traits() source.Traits { return source.Traits{KeysArePaths: true} }

// View walks the folder.
func (f *folder) View(ctx context.Context, _ source.Poll) (source.View, error) {
	for attempt := 1; ; attempt++ {
		v, err := f.walk(ctx)
		if attempt == checkout.Attempts || !errors.Is(err, source.ErrSuperseded) {
			return v, err
		}
	}
}

func (f *folder) walk(ctx context.Context) (source.View, error) {
	top, err := checkout.Open(f.Config.Path)
	if err != nil {
		return nil, err
	}
	if top.Resolved != f.kindsOf {
		f.kinds = nil
	}
	v := &view{Checkout: top, scan: &scan{
		folder: top.Files(), name: filepath.Base(f.Config.Path), limits: f.Limits,
		items: map[string]*item{}, kinds: map[fileVersion]kind{}, earlier: f.kinds,
		helpers: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0))), hints: new(sync.Map),
	}}
	_, err = v.scan.walk(ctx, ".")
	if err := cmp.Or(ctx.Err(), top.Superseded(), err); err != nil {
		v.Close()
		return nil, fmt.Errorf("read %s: %w", f.Config.Path, err)
	}
	f.kinds, f.kindsOf = v.scan.kinds, top.Resolved
	v.items = make([]source.Item, 0, len(v.scan.items))
	for _, key := range slices.Sorted(maps.Keys(v.scan.items)) {
		v.items = append(v.items, v.withCheckout(v.scan.items[key].Item))
	}
	return v, nil
}

type view struct {
	checkout.Checkout
	scan  *scan
	items []source.Item
}

func (v *view) Listing() source.Listing {
	return source.Listing{
		Items: v.items, OnDisk: true, EmptyHint: "the folder holds no package folder, bundle folder or .tar.gz; a file-based catalog needs type: fbc",
	}
}

// withCheckout adds the checkout to an item's fingerprint, since two checkouts may be on different disks, where the same stamp means nothing.
func (v *view) withCheckout(item source.Item) source.Item {
	if v.IsLinked() {
		item.Fingerprint += " " + v.Resolved
	}
	return item
}

// Lookup reads a path directly.
func (v *view) Lookup(_ context.Context, key string) (source.Item, error) {
	found, err := v.find(key)
	if err != nil {
		return source.Item{}, v.Explain(err)
	}
	return v.withCheckout(found.Item), nil
}

// find also returns what is still there but no longer looks like an operator: that is damage, and not a removal.
func (v *view) find(key string) (*item, error) {
	if found := v.scan.items[key]; found != nil {
		return found, nil
	}
	gone := source.Mark(fmt.Errorf("%s is no longer in the folder", key), source.ErrGone)
	var successors []string
	enclosed := false
	for other, found := range v.scan.items {
		if inside(key, other) && found.err != nil {
			return nil, found.err
		} else if inside(key, other) || inside(other, key) {
			successors, enclosed = append(successors, other), inside(key, other)
		}
	}
	info, err := fs.Stat(v.scan.folder, key)
	switch {
	case len(successors) > 0:
		slices.Sort(successors)
		return nil, &source.ReplacedError{By: successors, StillThere: enclosed && (err == nil || v.scan.hasArchives(key))}
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrInvalid):
		return nil, gone
	case err != nil:
		return nil, err
	case !info.IsDir() && slices.Contains([]kind{brokenArchive, unreadArchive}, v.scan.kinds[versionOf(key, info)]):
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

// CheckAccess passes, since a folder has no credentials, and Lookup fails if the checkout is on its way out.
func (v *view) CheckAccess(context.Context) error { return nil }
