package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/compile"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/search"
	"catalogsync/internal/store"
	"catalogsync/internal/version"
)

// Served is a catalog as it is being served. It never changes, so one that Record has seen before costs nothing.
type Served struct {
	Name     string
	Derived  bool
	Settings Settings
	Curation *curate.Result
	// Damaged has the packages that damage to the store has hit. That is a failure and no change, so they stay on record as they were.
	Damaged map[string]bool
	// Earlier is what a source's own records tell of its changes before the history began.
	Earlier []store.Revision
}

// round is one call of Record.
type round struct {
	*History
	now time.Time
	// build differs between two programs that may make other catalogs of the same files.
	build        string
	before, next State
	// changedSources has what has happened to the sources in this round, for the catalogs that are derived from them.
	changedSources map[string]sourceChange
	// released has the names of the packages whose earlier outlines may have no further use, by digest.
	released map[string]string
	failures error
}

type sourceChange struct {
	cause    Cause
	packages map[string]bool
}

// Record notes how the catalogs differ from those on record. Sources must come before derived catalogs.
// If the store fails, the history is kept in memory until a later call can write it.
func (h *History) Record(now time.Time, catalogs []*Served) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	before := h.State()
	r := &round{
		History: h, now: now.UTC(), build: version.String() + " " + compile.Options{}.Key(), before: before, next: State{maps.Clone(before.catalogs)},
		changedSources: map[string]sourceChange{}, released: map[string]string{},
	}
	given := make(map[string]*Served, len(catalogs))
	for _, served := range catalogs {
		given[served.Name] = served
	}
	for name, record := range before.catalogs {
		if given[name] == nil && record.configured() {
			r.recordRemoval(name, record)
		}
	}
	for _, served := range catalogs {
		if h.recorded[served.Name] != served {
			r.recordCatalog(served)
		}
	}
	for digest, name := range r.released {
		if r.next.outline(name, digest) == nil {
			h.unsaved[outlineKey+digest] = nil
		}
	}
	h.recorded = given
	return errors.Join(r.failures, h.commit(r.next))
}

func (c catalogRecord) configured() bool { return c.Build != "" && c.Removed.IsZero() }

// outline returns the packed outline of a package, if some catalog serves it in that form.
func (s State) outline(name, digest string) []byte {
	for _, record := range s.catalogs {
		if served := record.packages[name]; served.Digest == digest {
			return served.outline
		}
	}
	return nil
}

func (r *round) recordRemoval(name string, earlier catalogRecord) {
	record, cause := earlier, removalCause(name, earlier.Settings)
	record.Removed, record.absences = r.now, nil
	record.packages = r.packagesOf(name, earlier, catalog.NewSnapshot(nil), nil)
	if changes := r.compare(earlier, record); len(changes) > 0 {
		r.addRevision(name, &record, r.now, cause, changes)
		r.addRemovals(name, &record, changes)
		r.noteSourceChange(name, cause, changes)
	}
	r.next.catalogs[name], r.unsaved[catalogKey+name] = record, encode(record.circumstances)
}

func (r *round) recordCatalog(served *Served) {
	earlier := r.before.catalogs[served.Name]
	record := earlier
	record.absences = served.Curation.Absences
	record.circumstances = circumstances{Settings: served.Settings, Build: r.build, ComesOfAge: served.Curation.ComingOfAge()}
	if entry := encode(record.circumstances); !slices.Equal(entry, encode(earlier.circumstances)) {
		r.unsaved[catalogKey+served.Name] = entry
	}
	record.packages = r.packagesOf(served.Name, earlier, served.Curation.Snapshot, served.Damaged)
	if r.before.Begun() {
		r.addRevisions(served, earlier, &record)
	} else {
		// What a store holds when its history begins has not come just now.
		for _, revision := range served.Earlier {
			r.addRevision(served.Name, &record, revision.Time, unknownCause, diff.FromSummaries(revision.Changes))
		}
	}
	r.next.catalogs[served.Name] = record
}

// addRevisions adds a revision for each cause.
func (r *round) addRevisions(served *Served, earlier catalogRecord, record *catalogRecord) {
	changes := r.compare(earlier, *record)
	if len(changes) == 0 {
		return
	}
	addReasons(changes, record.absences)
	if !served.Derived {
		cause := sourceCause(served, earlier, r.build)
		r.addRevision(served.Name, record, r.now, cause, changes)
		r.addRemovals(served.Name, record, changes)
		r.noteSourceChange(served.Name, cause, changes)
		return
	}
	var causes []Cause
	byCause := map[string][]diff.Package{}
	for _, change := range changes {
		cause := r.derivedCause(served, earlier, change)
		if byCause[cause.Message] == nil {
			causes = append(causes, cause)
		}
		byCause[cause.Message] = append(byCause[cause.Message], change)
	}
	for _, cause := range causes {
		r.addRevision(served.Name, record, r.now, cause, byCause[cause.Message])
		r.addRemovals(served.Name, record, byCause[cause.Message])
	}
}

func (r *round) noteSourceChange(name string, cause Cause, changes []diff.Package) {
	packages := make(map[string]bool, len(changes))
	for _, change := range changes {
		packages[change.Name] = true
	}
	r.changedSources[name] = sourceChange{cause, packages}
}

func (r *round) compare(earlier, record catalogRecord) []diff.Package {
	changes, err := comparePackages(earlier.packages, record.packages)
	r.failures = errors.Join(r.failures, err)
	return changes
}

// packagesOf returns the records of a snapshot's packages, and has those stored that differ from the earlier ones.
func (r *round) packagesOf(name string, earlier catalogRecord, snapshot *catalog.Snapshot, damaged map[string]bool) map[string]packageRecord {
	packages := make(map[string]packageRecord, len(snapshot.Packages()))
	for _, member := range snapshot.Packages() {
		if old, known := earlier.packages[member.Name]; old.Digest == member.Digest() || (known && damaged[member.Name]) {
			packages[member.Name] = old
			continue
		}
		record := packageRecord{Digest: member.Digest(), outline: r.next.outline(member.Name, member.Digest())}
		if record.outline == nil {
			record.outline = packed(encode(storedOutline{diff.OutlineOf(member.Package), search.TermsOf(member)}))
			r.unsaved[outlineKey+record.Digest] = record.outline
		}
		packages[member.Name], r.unsaved[packageKey+name+"/"+member.Name] = record, encode(record)
	}
	for pkg, old := range earlier.packages {
		if _, served := packages[pkg]; !served && damaged[pkg] {
			packages[pkg] = old
		} else if !served {
			r.unsaved[packageKey+name+"/"+pkg] = nil
		}
		if packages[pkg].Digest != old.Digest {
			r.released[old.Digest] = pkg
		}
	}
	return packages
}

// comparePackages returns the changes by package name. It unpacks only the outlines whose digests differ.
func comparePackages(before, after map[string]packageRecord) (changes []diff.Package, failures error) {
	var names []string
	for name, record := range after {
		if before[name].Digest != record.Digest {
			names = append(names, name)
		}
	}
	for name := range before {
		if _, kept := after[name]; !kept {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		old, oldErr := before[name].unpack()
		now, nowErr := after[name].unpack()
		if err := errors.Join(oldErr, nowErr); err != nil {
			failures = errors.Join(failures, fmt.Errorf("the outline of package %q: %w", name, err))
			continue
		}
		changes = append(changes, diff.Compare(old, now))
	}
	return changes, failures
}

// unpack returns nil for the record of an absent package.
func (p packageRecord) unpack() (*diff.Outline, error) {
	if p.Digest == "" {
		return nil, nil
	}
	return unpacked[*diff.Outline](p.outline)
}
