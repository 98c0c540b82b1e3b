package export

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"time"

	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/output"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// removedOriginals returns those that retention keeps, and that `verify` admits.
// A derived catalog gets all that its sources removed, since their package names are no longer known.
func removedOriginals(c *output.Content, from *store.Store) []output.Original {
	var originals []output.Original
	add := func(repository, name string, original store.Original, removed time.Time) {
		release := guard.Release{Repository: repository, Name: name}
		originals = append(originals, output.Original{Release: release, Original: original, Items: []guard.Item{{Release: release, Removed: removed}}})
	}
	for _, each := range c.Evidence.Sources {
		stored, keys := from.Source(each.Name), c.Keys[each.Name]
		for _, key := range slices.Sorted(maps.Keys(stored.Records)) {
			if record := stored.Records[key]; record.Served != nil && !record.Retired.IsZero() && keys.Admit(record.Served.Evidence) {
				add(record.Repository, record.Served.Name, record.Served.Original, record.Retired)
			}
		}
		for _, removed := range stored.Removed {
			if keys.Admit(removed.Evidence) {
				add(removed.Repository, removed.Release, removed.Original(), removed.Removed)
			}
		}
	}
	return originals
}

// archiveFiles names the originals REPOSITORY@RELEASE.tar.gz, which a directory source can serve.
func archiveFiles(c *output.Content, from *store.Store, removed bool) []file {
	originals := c.Originals
	if removed {
		originals = slices.Concat(originals, removedOriginals(c, from))
	}
	files, isRetaining := retainingFiles(c)
	named, hints := map[string]string{}, graphHints(c, from)
	for _, a := range originals {
		if !slices.ContainsFunc(a.Items, func(item guard.Item) bool { return !isRetaining[item.Package] }) {
			continue
		}
		name := fileName(a.Repository, a.Name)
		if id, taken := named[name]; taken && id != a.ID() {
			name = fileName(a.Repository, fmt.Sprintf("%s+%.12s", a.Name, a.ID()))
		}
		if _, taken := named[name]; !taken {
			named[name] = a.ID()
			files = append(files, file{name, a.Items, func() ([]byte, error) { return from.Archive(a.Original, hints[a.Original]...) }})
		}
	}
	return files
}

// retainingFiles returns an archive for each package that retains a bundle, and the names of those packages.
// No original has such a package as it is served, so the archive holds its FBC, as that of an fbc source does.
func retainingFiles(c *output.Content) (files []file, packages map[string]bool) {
	packages = map[string]bool{}
	for _, member := range c.Curated().Packages() {
		if !slices.ContainsFunc(c.Origins[member.Name], func(item guard.Item) bool { return item.Retained }) || member.FBC() == nil {
			continue
		}
		packages[member.Name] = true
		item := output.RetainedItem(member, member.FBC().Bundles)
		item.Digest = guard.ShortDigest(member.Digest())
		files = append(files, file{fileName(member.Name, "retained"), []guard.Item{item}, func() ([]byte, error) {
			lines, err := c.FBCFile(member.Package)
			if err != nil {
				return nil, err
			}
			blobs, err := fbc.StoredFiles(lines)
			if err != nil {
				return nil, err
			}
			packed, _, err := archive.Pack(blobs)
			return packed, err
		}})
	}
	return files, packages
}

// graphHints returns the files that say, in each bundle's archive, what its ci.yaml asked for. Without them a backup would get another graph.
func graphHints(c *output.Content, from *store.Store) map[store.Original][]archive.File {
	hints := map[store.Original][]archive.File{}
	for _, each := range c.Evidence.Sources {
		for _, record := range from.Source(each.Name).Records {
			if record.Served != nil && record.GraphHint.SemverMode {
				hints[record.Served.Original] = []archive.File{{Path: source.SemverModeFile}}
			}
		}
	}
	return hints
}

// Archives writes the originals as a plain tar. A damaged one is reported after all the others are written.
func Archives(w io.Writer, content *output.Content, from *store.Store, removed bool) error {
	if content.AwaitsMemory {
		return guard.ErrAwaitsMemory
	}
	entries := tar.NewWriter(w)
	var damaged error
	for _, f := range archiveFiles(content, from, removed) {
		data, err := f.read()
		if err != nil {
			damaged = errors.Join(damaged, fmt.Errorf("%s: %w", f.name, err))
		} else if err := archive.WriteFile(entries, archive.File{Path: f.name, Data: data}); err != nil {
			return err
		}
	}
	return errors.Join(entries.Close(), damaged)
}

var (
	unsafeText      = regexp.MustCompile(`^[.-]|[^A-Za-z0-9._+-]`)
	archiveFileName = regexp.MustCompile(`^[A-Za-z0-9_+][A-Za-z0-9._+@-]*\.tar\.gz$`)
)

// fileName turns a source's names into a plain file name. A hash keeps altered ones apart.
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
