package directory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/blang/semver/v4"
	"golang.org/x/sync/semaphore"

	"catalogsync/appregistry"
	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/intern"
	"catalogsync/internal/source"
	"catalogsync/internal/source/checkout"
)

// item is a package folder, a bundle folder, a bundle's archive, or the archives of one repository.
type item struct {
	source.Item
	// archives has the file of each release. It is nil for a folder.
	archives     map[string]archiveFile
	hasManifests bool
	// files are those of a folder, as the walk found them.
	files []fileToRead
	// err is why it cannot be read, which harms no other item.
	err error
}

type archiveFile struct {
	name string
	kind kind
}

type fileToRead struct {
	name string
	size int64
}

// scan is one walk through the folder.
type scan struct {
	folder fs.FS
	// name is the repository if the folder is itself a package or bundle.
	name   string
	limits config.Limits
	items  map[string]*item
	// kinds and earlier say what files hold, by their fingerprints, in this walk and the one before.
	kinds, earlier map[fileVersion]kind
	// helpers has room for the goroutines that may walk beside the first, and hints has what each ci.yaml says, by its path.
	helpers *semaphore.Weighted
	hints   *sync.Map
}

// walk finds the items at and under a folder, and reports whether it holds a CSV that belongs to none.
func (s *scan) walk(ctx context.Context, dir string) (strayCSV bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	children, err := fs.ReadDir(s.folder, dir)
	hasFolder := func(name string) bool {
		i := slices.IndexFunc(children, func(child fs.DirEntry) bool { return child.Name() == name })
		return (i >= 0 && children[i].IsDir()) || ((i >= 0 || err != nil) && s.isFolder(dir, name))
	}
	if hasFolder("manifests") && hasFolder("metadata") {
		s.add(s.describe(subfolderFS{top: s.folder, dir: dir, bundle: true, children: children}))
		return false, nil
	} else if err != nil {
		return false, err
	}
	entries := s.classify(dir, children)
	holds := func(wanted kind) bool {
		return slices.ContainsFunc(entries, func(e entry) bool { return e.kind == wanted })
	}
	if holds(packageFile) {
		s.add(s.folderAt(dir, false))
		return false, nil
	}
	before := len(s.items)
	s.walkSubfolders(ctx, entries)
	for _, e := range entries {
		switch e.kind {
		case bundleArchive, semverBundleArchive:
			found := bundleArchiveAt(e.path, e.info)
			found.GraphHint.SemverMode = e.kind == semverBundleArchive
			s.add(found)
		case packageArchive, catalogArchive, brokenArchive, unreadArchive:
			s.addRelease(e)
		}
		if e.err != nil {
			repository, _ := splitArchiveName(e.path)
			s.add(&item{Item: source.Item{Key: e.path, Repository: repository, Releases: []string{""}, Fingerprint: e.err.Error()}, err: e.err})
		}
	}
	// CSVs with no package file or annotations are worth a finding, which compiling them gives.
	strayBelow := slices.ContainsFunc(entries, func(e entry) bool { return e.strayCSV })
	if len(s.items) == before && dir != "." && (strayBelow || (holds(csvFile) && path.Dir(dir) == ".")) {
		s.add(s.folderAt(dir, s.isFolder(dir, "manifests")))
		return false, nil
	}
	return holds(csvFile), nil
}

// walkSubfolders hands a folder to a helper whenever one is free. A helper has a scan of its own, which is merged afterwards.
func (s *scan) walkSubfolders(ctx context.Context, entries []entry) {
	var helping sync.WaitGroup
	var parts []*scan
	for i := range entries {
		switch e := &entries[i]; {
		case e.kind != subfolder:
		case !s.helpers.TryAcquire(1):
			e.strayCSV, e.err = s.walk(ctx, e.path)
		default:
			part := *s
			part.items, part.kinds = map[string]*item{}, map[fileVersion]kind{}
			parts = append(parts, &part)
			helping.Go(func() {
				defer s.helpers.Release(1)
				e.strayCSV, e.err = part.walk(ctx, e.path)
			})
		}
	}
	helping.Wait()
	for _, part := range parts {
		maps.Copy(s.items, part.items)
		maps.Copy(s.kinds, part.kinds)
	}
}

// add makes the list of files compact. It is kept for the whole poll, and most versions of a package have the same names in it.
func (s *scan) add(found *item) {
	found.files = slices.Clone(found.files)
	for i := range found.files {
		intern.Strings(&found.files[i].name)
	}
	s.items[found.Key] = found
}

func (s *scan) isFolder(dir, name string) bool {
	info, err := fs.Stat(s.folder, path.Join(dir, name))
	return err == nil && info.IsDir()
}

func (s *scan) folderAt(dir string, bundle bool) *item {
	return s.describe(subfolderFS{top: s.folder, dir: dir, bundle: bundle})
}

// describe makes an item of a folder. A package is named by it; a bundle's folder is a release of the folder above.
func (s *scan) describe(files subfolderFS) *item {
	dir, bundle := files.dir, files.bundle
	found := &item{Item: source.Item{Key: dir, Repository: path.Base(dir), SingleBundle: bundle, Releases: []string{""}}}
	release := releaseFolder(dir)
	if dir == "." {
		found.Repository = s.name
	} else if parent := path.Dir(release); bundle && parent != "." {
		found.Repository, found.Releases[0] = path.Base(parent), path.Base(release)
	} else if bundle {
		found.Repository = path.Base(release)
	}
	var outlines, fingerprints []byte
	found.err = archive.Walk(files, func(name string, info fs.FileInfo) error {
		found.hasManifests = found.hasManifests || isManifest(name)
		found.files = append(found.files, fileToRead{name, info.Size()})
		start := len(outlines)
		outlines = appendOutline(outlines, name, info)
		fingerprints = append(checkout.AppendStamp(append(fingerprints, outlines[start:]...), info), '\n')
		return nil
	})
	outline := sha256.Sum256(outlines)
	found.Fingerprint, found.Outline = fmt.Sprintf("%x %v", sha256.Sum256(fingerprints), found.err), string(outline[:])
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
		Item: source.Item{
			Key: file, Repository: repository, SingleBundle: true, Releases: []string{release},
			Fingerprint: fileFingerprint(file, info), Outline: fileOutline(file, info),
		},
		archives: map[string]archiveFile{release: {file, bundleArchive}},
	}
}

// addRelease gathers a repository's archives, of which one is served, as in an app registry.
func (s *scan) addRelease(e entry) {
	file, info := e.path, e.info
	repository, release := splitArchiveName(file)
	key := path.Join(path.Dir(file), repository+"@*")
	if s.items[key] == nil {
		s.add(&item{Item: source.Item{Key: key, Repository: repository}, archives: map[string]archiveFile{}})
	}
	found := s.items[key]
	found.archives[release] = archiveFile{file, e.kind}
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
