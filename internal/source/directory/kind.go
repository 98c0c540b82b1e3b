package directory

import (
	"bytes"
	"crypto/sha256"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/compile"
	"catalogsync/internal/fbc"
	"catalogsync/internal/source"
)

// kind is as much of what a file holds as tells where an item starts. The compiler has the last word.
type kind int

const (
	otherFile kind = iota
	subfolder
	packageFile
	csvFile
	packageArchive
	bundleArchive
	// semverBundleArchive is the backup of a bundle whose ci.yaml asked for semver-mode.
	semverBundleArchive
	// catalogArchive holds a package of a file-based catalog, as `export --archives` writes it.
	catalogArchive
	brokenArchive
	// unreadArchive could not be read from the disk, which says nothing of what it holds.
	unreadArchive
)

var csvKind = regexp.MustCompile(`kind"?: *["']?ClusterServiceVersion\b`)

type entry struct {
	path string
	info fs.FileInfo
	kind kind
	err  error
	// strayCSV is set on a subfolder that holds a CSV which belongs to no item.
	strayCSV bool
}

func (s *scan) classify(dir string, children []fs.DirEntry) []entry {
	var entries []entry
	for _, child := range children {
		if archive.Hidden(child.Name()) || child.Name() == "lost+found" {
			continue
		}
		e := entry{path: path.Join(dir, child.Name())}
		switch e.info, e.err = archive.Stat(s.folder, e.path, child); {
		case e.err != nil:
		// A ConfigMap volume links its top folders. Following deeper links could go round in circles.
		case e.info.IsDir() && (child.IsDir() || dir == "."):
			e.kind = subfolder
		case e.info.Mode().IsRegular():
			e.kind, e.err = s.kindOf(e.path, e.info)
		}
		entries = append(entries, e)
	}
	return entries
}

// fileVersion is the sum of a file's fingerprint, which takes less memory than its text.
type fileVersion [sha256.Size]byte

func versionOf(file string, info fs.FileInfo) fileVersion {
	return sha256.Sum256([]byte(fileFingerprint(file, info)))
}

func (s *scan) kindOf(file string, info fs.FileInfo) (found kind, err error) {
	version := versionOf(file, info)
	found, known := s.earlier[version]
	switch {
	case known && found != unreadArchive:
	case isArchive(file) && s.startsWithBlob(file):
		found = catalogArchive
	case isArchive(file):
		found = s.archiveKind(file)
	case isManifest(file):
		if found, err = s.manifestKind(file); err != nil {
			return otherFile, err
		}
	}
	s.kinds[version] = found
	return found, nil
}

func isArchive(file string) bool {
	return strings.HasSuffix(file, ".tar.gz") || strings.HasSuffix(file, ".tgz")
}

func isManifest(file string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file)))
}

func (s *scan) manifestKind(name string) (kind, error) {
	if compile.NamesPackageFile(name) {
		return packageFile, nil
	}
	file, err := s.folder.Open(name)
	if err != nil {
		return otherFile, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(s.limits.FileSize)))
	switch {
	case bytes.Contains(data, []byte("packageName")) && bytes.Contains(data, []byte("currentCSV")):
		return packageFile, err
	case csvKind.Match(data):
		return csvFile, err
	}
	return otherFile, err
}

// startsWithBlob reads no further than an archive's first file. Whatever fails here fails again in archiveKind, which tells why.
func (s *scan) startsWithBlob(name string) (isBlob bool) {
	file, err := s.folder.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	_ = archive.EachOfCatalog(file, s.limits, func(first string, _ int64, _ io.Reader) error {
		_, _, isBlob = fbc.ParseStoredName(first)
		return fs.SkipAll
	})
	return isBlob
}

// archiveKind streams through an archive, and keeps none of its files.
func (s *scan) archiveKind(name string) kind {
	file, err := s.folder.Open(name)
	if err != nil {
		return unreadArchive
	}
	defer file.Close()
	disk := &source.WatchedReader{From: file}
	names, err := archive.Names(disk, s.limits)
	isSemverMode := slices.Contains(names, source.SemverModeFile)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix("/"+name, "/"+bundleformat.AnnotationsFile) })
	switch {
	case disk.Err != nil:
		return unreadArchive
	case err != nil:
		return brokenArchive
	case len(names) == 1 && isSemverMode:
		return semverBundleArchive
	case len(names) == 1:
		return bundleArchive
	}
	return packageArchive
}
