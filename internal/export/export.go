// Package export writes catalogs out of a store, and into a user's folder.
// The two halves meet in a stream, which may pass through a daemon's HTTP API.
package export

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/store"
)

// ErrUnknownCatalog means that neither the config nor the store has the name.
var ErrUnknownCatalog = errors.New("no such catalog")

// FBC writes a catalog as JSON lines.
func FBC(w io.Writer, snapshot *catalog.Snapshot) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for _, member := range snapshot.Packages() {
		if err := member.WriteFBC(buffered, nil); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// Selection says which originals to export.
type Selection struct {
	// Catalog lists its sources. For a source that only the store still has, that is its own name.
	Catalog config.Catalog
	// Snapshot is nil for such a source.
	Snapshot *catalog.Snapshot
	Removed  bool
}

// Archives writes the originals as a tar of files named REPOSITORY@RELEASE.tar.gz, which a directory source can serve.
// A damaged one is reported after all the others are written.
func Archives(w io.Writer, from *store.Store, selection Selection) error {
	entries := tar.NewWriter(w)
	written := map[string]string{}
	var damaged error
	for _, a := range selection.originals(from) {
		name := fileName(a.Repository, a.Release)
		if file, taken := written[name]; taken && file != a.ID() {
			name = fileName(a.Repository, fmt.Sprintf("%s+%.12s", a.Release, a.ID()))
		}
		if _, taken := written[name]; taken {
			continue
		}
		written[name] = a.ID()
		data, err := from.Archive(a.Original)
		if err != nil {
			damaged = errors.Join(damaged, fmt.Errorf("%s: %w", name, err))
		} else if err := archive.WriteFile(entries, archive.File{Path: name, Data: data}); err != nil {
			return err
		}
	}
	return errors.Join(entries.Close(), damaged)
}

// original is a stored original, with the names that it is exported under.
type original struct {
	Repository, Release string
	store.Original
}

func (s Selection) originals(from *store.Store) []original {
	var live, removed []original
	for _, name := range s.Catalog.Sources {
		source := from.Source(name)
		for _, key := range slices.Sorted(maps.Keys(source.Records)) {
			record := source.Records[key]
			if record.Served == nil {
				continue
			}
			a := original{record.Repository, record.Served.Name, record.Served.Original}
			if !record.Retired.IsZero() {
				removed = append(removed, a)
			} else if name == s.Catalog.Name || s.serves(name, record.Repository) {
				live = append(live, a)
			}
		}
		for _, r := range source.Removed {
			removed = append(removed, original{r.Repository, r.Release, r.Original()})
		}
	}
	if !s.Removed {
		return live
	}
	// A derived catalog gets all that its sources removed, since their package names are no longer known.
	return append(live, removed...)
}

func (s Selection) serves(source, repository string) bool {
	return slices.ContainsFunc(s.Snapshot.Packages(), func(m catalog.Member) bool { return m.Source == source && m.Repository == repository })
}

var (
	unsafeText      = regexp.MustCompile(`^[.-]|[^A-Za-z0-9._+-]`)
	archiveFileName = regexp.MustCompile(`^[A-Za-z0-9_+][A-Za-z0-9._+@-]*\.tar\.gz$`)
)

// fileName turns a stranger's names into a plain file name. A hash keeps altered ones apart.
func fileName(repository, release string) string {
	safe := func(text string) string {
		if plain := unsafeText.ReplaceAllString(text, "_"); plain != text || len(plain) > 100 {
			return fmt.Sprintf("%.90s-%.4x", plain, sha256.Sum256([]byte(text)))
		}
		return text
	}
	if release == "" {
		return safe(repository) + ".tar.gz"
	}
	return safe(repository) + "@" + safe(release) + ".tar.gz"
}
