package directory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/appregistry"
	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/source"
)

// item is a package folder, a bundle folder, a bundle's archive, or the archives of one repository.
type item struct {
	source.Item
	// archives has the file of each release. It is nil for a folder.
	archives     map[string]string
	hasManifests bool
	// err is why it cannot be read, which harms no other item.
	err error
}

// scan is one walk through the folder.
type scan struct {
	folder fs.FS
	// name is the repository if the folder is itself a package or bundle.
	name   string
	limits config.Limits
	items  map[string]*item
	// kinds and earlier say what files hold, by their fingerprints, in this walk and the one before.
	kinds, earlier map[string]kind
}

// walk finds the items at and under a folder, and reports whether it holds a CSV that belongs to none.
func (s *scan) walk(ctx context.Context, dir string) (strayCSV bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if s.isFolder(dir, "manifests") && s.isFolder(dir, "metadata") {
		s.add(s.folderAt(dir, true))
		return false, nil
	}
	entries, err := s.list(dir)
	if err != nil {
		return false, err
	}
	holds := func(wanted kind) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return e.kind == wanted })
	}
	if holds(packageFile) {
		s.add(s.folderAt(dir, false))
		return false, nil
	}
	before, strayBelow := len(s.items), false
	for _, e := range entries {
		switch e.kind {
		case subfolder:
			var stray bool
			stray, e.err = s.walk(ctx, e.path)
			strayBelow = strayBelow || stray
		case bundleArchive:
			s.add(bundleArchiveAt(e.path, e.info))
		case packageArchive, brokenArchive, unreadArchive:
			s.addRelease(e.path, e.info)
		}
		if e.err != nil {
			repository, _ := splitArchiveName(e.path)
			s.add(&item{Item: source.Item{Key: e.path, Repository: repository, Releases: []string{""}, Fingerprint: e.err.Error()}, err: e.err})
		}
	}
	// CSVs with no package file or annotations are worth a finding, which compiling them gives.
	if len(s.items) == before && dir != "." && (strayBelow || (holds(csvFile) && path.Dir(dir) == ".")) {
		s.add(s.folderAt(dir, s.isFolder(dir, "manifests")))
		return false, nil
	}
	return holds(csvFile), nil
}

func (s *scan) add(found *item) { s.items[found.Key] = found }

func (s *scan) isFolder(dir, name string) bool {
	info, err := fs.Stat(s.folder, path.Join(dir, name))
	return err == nil && info.IsDir()
}

// folderAt describes a folder. A package is named by it; a bundle's folder is a release of the folder above.
func (s *scan) folderAt(dir string, bundle bool) *item {
	found := &item{Item: source.Item{Key: dir, Repository: path.Base(dir), SingleBundle: bundle, Releases: []string{""}}}
	release := releaseFolder(dir)
	if dir == "." {
		found.Repository = s.name
	} else if parent := path.Dir(release); bundle && parent != "." {
		found.Repository, found.Releases[0] = path.Base(parent), path.Base(release)
	} else if bundle {
		found.Repository = path.Base(release)
	}
	sum, outline := sha256.New(), sha256.New()
	found.err = archive.Walk(s.itemFolder(dir, bundle), func(name string, info fs.FileInfo) error {
		found.hasManifests = found.hasManifests || isManifest(name)
		fmt.Fprint(outline, fileOutline(name, info))
		_, err := fmt.Fprintln(sum, fileFingerprint(name, info))
		return err
	})
	found.Fingerprint = fmt.Sprintf("%x %v", sum.Sum(nil), found.err)
	found.Outline = string(outline.Sum(nil))
	if bundle {
		found.GraphHint = s.graphHint(release)
	}
	if found.GraphHint != (source.GraphHint{}) {
		found.Fingerprint += fmt.Sprint(" ", found.GraphHint)
	}
	return found
}

// releaseFolder returns the folder that names a bundle's release. That is the bundle's own,
// except in PACKAGE/VERSION/bundle, where the authors have copied in the folder that operator-sdk makes.
func releaseFolder(dir string) string {
	parent := path.Dir(dir)
	if _, err := semver.ParseTolerant(path.Base(parent)); path.Base(dir) == "bundle" && err == nil {
		return parent
	}
	return dir
}

func bundleArchiveAt(file string, info fs.FileInfo) *item {
	repository, release := splitArchiveName(file)
	return &item{
		Item:     source.Item{Key: file, Repository: repository, SingleBundle: true, Releases: []string{release}, Fingerprint: fileFingerprint(file, info), Outline: fileOutline(file, info)},
		archives: map[string]string{release: file},
	}
}

// addRelease gathers a repository's archives, of which one is served, as in an app registry.
func (s *scan) addRelease(file string, info fs.FileInfo) {
	repository, release := splitArchiveName(file)
	key := path.Join(path.Dir(file), repository+"@*")
	if s.items[key] == nil {
		s.add(&item{Item: source.Item{Key: key, Repository: repository}, archives: map[string]string{}})
	}
	found := s.items[key]
	found.archives[release] = file
	found.Releases = appregistry.SortReleases(append(found.Releases, release))
	found.Fingerprint += fileFingerprint(file, info)
	found.Outline += fileOutline(file, info)
}

// hasArchives reports whether a key is one that addRelease makes, and some archive of that repository is there.
func (s *scan) hasArchives(key string) bool {
	wanted, isArchives := strings.CutSuffix(path.Base(key), "@*")
	if !isArchives {
		return false
	}
	children, _ := fs.ReadDir(s.folder, path.Dir(key))
	return slices.ContainsFunc(children, func(child fs.DirEntry) bool {
		repository, _ := splitArchiveName(child.Name())
		return repository == wanted && isArchive(child.Name())
	})
}

// splitArchiveName reads REPOSITORY@RELEASE.tar.gz, where the release is optional.
func splitArchiveName(file string) (repository, release string) {
	repository, release, _ = strings.Cut(strings.TrimSuffix(strings.TrimSuffix(path.Base(file), ".tar.gz"), ".tgz"), "@")
	return repository, release
}

func fileOutline(name string, info fs.FileInfo) string {
	return fmt.Sprintf("%q %d", name, info.Size())
}

func fileFingerprint(name string, info fs.FileInfo) string {
	return fmt.Sprintf("%q %d %d %d", name, info.Size(), info.ModTime().UnixNano(), info.Mode())
}

// itemFolder shows one item's folder. Of a bundle's it shows what an image would hold, and not its tests or Dockerfile.
func (s *scan) itemFolder(dir string, bundle bool) fs.FS { return subfolderFS{s.folder, dir, bundle} }

type subfolderFS struct {
	top    fs.FS
	dir    string
	bundle bool
}

func (v subfolderFS) Open(name string) (fs.File, error) { return v.top.Open(path.Join(v.dir, name)) }

// Stat spares the walk from opening files, which would hang on a pipe.
func (v subfolderFS) Stat(name string) (fs.FileInfo, error) {
	return fs.Stat(v.top, path.Join(v.dir, name))
}

func (v subfolderFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(v.top, path.Join(v.dir, name))
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return v.bundle && name == "." && !bundleformat.Holds(e.Name()+"/")
	}), err
}
