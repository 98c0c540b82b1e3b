// Package directory polls a folder of package folders, bundle folders and archives.
package directory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/source"
)

var errChanged = errors.New("it changed while it was being read, and will be read again")

// Source implements source.Source. An item's key is its path inside the folder.
type Source struct {
	config config.Source
	limits config.Limits
	// root keeps a poll on one checkout when the link at the top is swapped, and keeps other links inside.
	root *os.Root
	scan *scan
}

// New returns a source that has read nothing yet.
func New(cfg config.Source, limits config.Limits) *Source {
	return &Source{config: cfg, limits: limits, scan: &scan{}}
}

// List walks the folder. It reads only files that it has not seen with that size and time.
func (s *Source) List(ctx context.Context) (source.Listing, error) {
	s.Close()
	var err error
	if s.root, err = os.OpenRoot(s.config.Path); err != nil {
		return source.Listing{}, err
	}
	s.scan = &scan{
		folder: s.root.FS(), name: filepath.Base(s.config.Path), limits: s.limits,
		artifacts: map[string]*artifact{}, kinds: map[string]kind{}, earlier: s.scan.kinds,
	}
	if _, err := s.scan.walk(ctx, "."); err != nil {
		return source.Listing{}, fmt.Errorf("read %s: %w", s.config.Path, err)
	}
	listing := source.Listing{EmptyHint: "the folder holds no package folder, bundle folder or .tar.gz"}
	for _, key := range slices.Sorted(maps.Keys(s.scan.artifacts)) {
		listing.Items = append(listing.Items, s.scan.artifacts[key].Item)
	}
	return listing, ctx.Err()
}

// Lookup reads a path directly.
func (s *Source) Lookup(_ context.Context, key string) (source.Item, error) {
	found, err := s.find(key)
	if err != nil {
		return source.Item{}, err
	}
	return found.Item, nil
}

// find also returns what is still there but no longer looks like an operator: that is damage, and not a removal.
func (s *Source) find(key string) (*artifact, error) {
	if found := s.scan.artifacts[key]; found != nil {
		return found, nil
	}
	gone := source.Mark(fmt.Errorf("%s is no longer in the folder", key), source.ErrGone)
	for other, found := range s.scan.artifacts {
		if inside(key, other) && found.err != nil {
			return nil, found.err
		} else if inside(key, other) || inside(other, key) {
			return nil, gone
		}
	}
	info, err := fs.Stat(s.scan.folder, key)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrInvalid):
		return nil, gone
	case err != nil:
		return nil, err
	case !info.IsDir() && s.scan.kinds[fileStamp(key, info)] == brokenArchive:
		return bundleArchiveAt(key, info), nil
	case !info.IsDir():
		return nil, gone
	}
	found := s.scan.folderAt(key, s.scan.isFolder(key, "manifests") || s.scan.isFolder(key, "metadata"))
	if found.err == nil && !found.hasManifests {
		return nil, gone
	}
	return found, nil
}

func inside(name, folder string) bool { return folder == "." || strings.HasPrefix(name, folder+"/") }

// Resolve hashes the content, so that a new checkout of the same files compiles nothing.
func (s *Source) Resolve(_ context.Context, item source.Item, release string) (source.Ref, error) {
	files, _, err := s.read(item.Key, release)
	return source.Ref{Release: release, Digest: digest(files)}, err
}

// Fetch returns an archive as it is, and packs a folder.
func (s *Source) Fetch(_ context.Context, item source.Item, ref source.Ref) ([]byte, error) {
	files, packed, err := s.read(item.Key, ref.Release)
	switch {
	case err != nil:
		return nil, err
	case digest(files) != ref.Digest:
		return nil, errChanged
	case packed:
		return files[0].Data, nil
	}
	blob, _, err := archive.Pack(files)
	return blob, err
}

// read returns a folder's files, or an archive as one file.
func (s *Source) read(key, release string) (files []archive.File, packed bool, err error) {
	found, err := s.find(key)
	switch {
	case err != nil:
		return nil, false, err
	case found.err != nil:
		return nil, false, found.err
	case !slices.Contains(found.Releases, release):
		return nil, false, source.Mark(fmt.Errorf("the folder has no %s@%s.tar.gz", found.Repository, release), source.ErrGone)
	case found.archives != nil:
		blob, err := s.scan.readArchive(found.archives[release])
		return []archive.File{{Data: blob}}, true, err
	}
	if files, err = archive.ReadFolder(s.scan.view(key, found.Bundle), s.limits); err != nil {
		return nil, false, err
	}
	// git-sync deletes a checkout once it has swapped the link, and half a package must not be served.
	if s.scan.folderAt(key, found.Bundle).Stamp != found.Stamp {
		return nil, false, errChanged
	}
	return files, false, s.checkTop()
}

func digest(files []archive.File) string {
	if files == nil {
		return ""
	}
	sum := sha256.New()
	for _, file := range files {
		fmt.Fprintf(sum, "%q %d\n", file.Path, len(file.Data))
		sum.Write(file.Data)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// CheckAccess fails if the path no longer leads to the folder that was listed, whose files may then be on their way out.
func (s *Source) CheckAccess(context.Context) error { return s.checkTop() }

func (s *Source) checkTop() error {
	now, err := os.Stat(s.config.Path)
	if err != nil {
		return err
	}
	listed, err := s.root.Stat(".")
	if err == nil && !os.SameFile(now, listed) {
		return fmt.Errorf("%s: %w", s.config.Path, errChanged)
	}
	return err
}

// Close releases the folder.
func (s *Source) Close() {
	if s.root != nil {
		s.root.Close()
	}
}
