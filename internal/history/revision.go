package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/klauspost/compress/flate"

	"catalogsync/internal/diff"
)

const (
	// A catalog keeps its newest revisions up to these bounds, and always the very newest.
	keptRevisions = 200
	keptBytes     = 512 << 10
	// A revision lists this many, and counts the rest.
	listedBundles, listedEdges = 10_000, 5_000
)

// Revision is what one cause did to one catalog at one time.
type Revision struct {
	// ID rises with each revision of a catalog.
	ID       int            `json:"id"`
	Catalog  string         `json:"catalog"`
	Time     time.Time      `json:"time"`
	Cause    Cause          `json:"cause"`
	Packages []diff.Package `json:"packages"`
}

// storedRevision has a header, its exported fields, that is enough to choose revisions without unpacking them.
type storedRevision struct {
	ID       int       `json:"id"`
	Time     time.Time `json:"time"`
	Cause    Cause     `json:"cause"`
	Packages []string  `json:"packages"`
	// entry is the header as a line of JSON, and then the packed changes: a line for each of the header's packages.
	entry []byte
}

func (r storedRevision) key(catalog string) string {
	return fmt.Sprintf("%s%s/%012d", revisionKey, catalog, r.ID)
}

// changes decodes only the wanted package, since a first sync is one revision with every package in it. With "", it decodes all.
func (r storedRevision) changes(wanted string) ([]diff.Package, error) {
	_, body, _ := bytes.Cut(r.entry, []byte("\n"))
	lines := bufio.NewReader(flate.NewReader(bytes.NewReader(body)))
	changes := []diff.Package{}
	for _, name := range r.Packages {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return nil, err
		}
		if wanted == "" || name == wanted {
			var change diff.Package
			if err := json.Unmarshal(line, &change); err != nil {
				return nil, err
			}
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// addRevision appends to a catalog's revisions, and drops the oldest ones that are then past the bounds.
func (h *History) addRevision(catalog string, record *catalogRecord, at time.Time, cause Cause, changes []diff.Package) {
	added := storedRevision{ID: 1, Time: at, Cause: cause}
	if count := len(record.revisions); count > 0 {
		added.ID = record.revisions[count-1].ID + 1
	}
	var lines []byte
	for _, change := range bounded(changes) {
		added.Packages, lines = append(added.Packages, change.Name), append(append(lines, encode(change)...), '\n')
	}
	added.entry = slices.Concat(encode(added), []byte("\n"), packed(lines))
	h.unsaved[added.key(catalog)] = added.entry

	size, oldest := len(added.entry), len(record.revisions)
	for oldest > 0 && len(record.revisions)-oldest+1 < keptRevisions && size+len(record.revisions[oldest-1].entry) <= keptBytes {
		oldest--
		size += len(record.revisions[oldest].entry)
	}
	for _, dropped := range record.revisions[:oldest] {
		h.unsaved[dropped.key(catalog)] = nil
	}
	record.revisions = slices.Concat(record.revisions[oldest:], []storedRevision{added})
}

// bounded cuts the lists of bundles and edges. Updated packages have the first claim, since the others simply came or went whole.
func bounded(changes []diff.Package) []diff.Package {
	changes = slices.Clone(changes)
	bundlesLeft, edgesLeft := listedBundles, listedEdges
	for _, kind := range []diff.Kind{diff.Updated, diff.Removed, diff.Added} {
		for i := range changes {
			if p := &changes[i]; p.Kind == kind {
				p.Bundles, p.Omitted.Bundles = take(p.Bundles, &bundlesLeft)
				p.Edges, p.Omitted.Edges = take(p.Edges, &edgesLeft)
				if kind != diff.Updated {
					p.Channels = withoutEntries(p.Channels)
				}
			}
		}
	}
	return changes
}

// withoutEntries is for a package that came or went whole, whose channels would only name its bundles again.
func withoutEntries(channels []diff.Channel) []diff.Channel {
	channels = slices.Clone(channels)
	for i := range channels {
		channels[i].Entered, channels[i].Left = nil, nil
	}
	return channels
}

func take[T any](items []T, left *int) (taken []T, omitted int) {
	count := min(len(items), *left)
	*left -= count
	return items[:count], len(items) - count
}

// Query chooses revisions.
type Query struct {
	Catalogs []string
	// Package, unless it is empty, is the one whose changes are wanted.
	Package string
	// WithoutEchoes leaves out what a derived catalog has only taken over from a source.
	WithoutEchoes bool
	// Limit, unless it is zero, is how many revisions to return.
	Limit int
}

// Revisions returns the chosen revisions, the newest first, and the number of those that the limit left out.
func (s State) Revisions(query Query) (revisions []Revision, more int, err error) {
	type found struct {
		catalog string
		storedRevision
	}
	var all []found
	for _, name := range query.Catalogs {
		for _, stored := range slices.Backward(s.catalogs[name].revisions) {
			if query.WithoutEchoes && stored.Cause.Source != "" && stored.Cause.Source != name {
				continue
			}
			if query.Package == "" || slices.Contains(stored.Packages, query.Package) {
				all = append(all, found{name, stored})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b found) int { return b.Time.Compare(a.Time) })
	if query.Limit > 0 && len(all) > query.Limit {
		all, more = all[:query.Limit], len(all)-query.Limit
	}
	revisions = make([]Revision, len(all))
	for i, r := range all {
		changes, err := r.changes(query.Package)
		if err != nil {
			return nil, 0, fmt.Errorf("revision %d of catalog %s: %w", r.ID, r.catalog, err)
		}
		revisions[i] = Revision{r.ID, r.catalog, r.Time, r.Cause, changes}
	}
	return revisions, more, nil
}

// Dropped is the start of a catalog's history that is no longer kept.
type Dropped struct {
	Catalog   string
	Revisions int
	// Before is the time of the oldest revision that is kept.
	Before time.Time
}

// Dropped says what the bounds have pushed out of a catalog's history. Its Revisions is 0 if that is whole.
func (s State) Dropped(catalog string) Dropped {
	kept := s.catalogs[catalog].revisions
	if len(kept) == 0 {
		return Dropped{Catalog: catalog}
	}
	return Dropped{catalog, kept[0].ID - 1, kept[0].Time}
}

// LastChanges returns when each package of a catalog last changed. It lacks those whose last change is no longer kept.
func (s State) LastChanges(catalog string) map[string]time.Time {
	last := map[string]time.Time{}
	for _, revision := range s.catalogs[catalog].revisions {
		for _, name := range revision.Packages {
			last[name] = revision.Time
		}
	}
	return last
}
