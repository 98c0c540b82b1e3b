package history

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/compile"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/version"
)

// round is one comparison of a build with what is on record.
type round struct {
	*History
	now time.Time
	// migrating is set if the record is of what a store of format 1 had served, under a config that is not known.
	migrating    bool
	before, next State
	// causes has why each package has changed in this round, by catalog, for the catalogs that are derived from that one.
	causes map[string]map[string]Cause
	// news has the changes to the sources that are in the config.
	news     []diff.Catalog
	failures error
}

// Record notes how the catalogs of a build differ from those on record, and returns the changes to the sources' own catalogs.
// A catalog that the last build had too costs nothing. If the store fails, the history is kept in memory until a later call can write it.
func (h *History) Record(now time.Time, b *build.Build) ([]diff.Catalog, error) {
	h.writing.Lock()
	defer h.writing.Unlock()
	r := &round{History: h, now: now.UTC(), before: h.State(), causes: map[string]map[string]Cause{}}
	if !r.before.Begun() {
		r.begin(b)
	}
	r.next = State{maps.Clone(r.before.catalogs)}
	for name, record := range r.before.catalogs {
		if b.Catalog(name) == nil && record.configured() {
			r.recordRemoval(name, record)
		}
	}
	recorded := make(map[string]*build.Catalog, len(b.Catalogs))
	for _, c := range b.InOrder {
		if h.recorded[c.Name] != c {
			r.recordCatalog(b, c)
		}
		recorded[c.Name] = c
	}
	h.recorded = recorded
	return r.news, errors.Join(r.failures, h.commit(r.next))
}

// begin puts on record what a store holds when its history begins, since that has not come just now.
func (r *round) begin(b *build.Build) {
	r.migrating = true
	r.before = State{map[string]catalogRecord{}}
	for _, c := range b.InOrder {
		record, snapshot := catalogRecord{circumstances: circumstancesOf(b, c)}, c.Curation.Snapshot
		if !c.Derived {
			source := b.Source(c.Name)
			snapshot = cmp.Or(source.BeforeMigration, snapshot)
			for _, revision := range source.Stored.Revisions {
				r.addRevision(c.Name, &record, revision.Time, unknownCause, diff.FromSummaries(revision.Changes))
			}
		}
		record.packages = r.packagesOf(c.Name, catalogRecord{}, &curate.Result{Snapshot: snapshot}, nil)
		r.before.catalogs[c.Name] = record
		r.unsaved[catalogKey+c.Name] = encode(record.circumstances)
	}
	r.baseline.Store(new(r.before))
}

func circumstancesOf(b *build.Build, c *build.Catalog) circumstances {
	now := circumstances{Build: version.String() + " " + compile.Options{}.Key(), ComesOfAge: c.Curation.ComingOfAge()}
	if c.Derived {
		now.Settings, now.Standing = derivedSettings(c.Config), c.Curation.Memory.Standing
	} else {
		now.Settings = SettingsOf(b.Source(c.Name))
	}
	return now
}

func (c catalogRecord) configured() bool { return c.Build != "" && c.Removed.IsZero() }

func (r *round) recordRemoval(name string, earlier catalogRecord) {
	record, cause := earlier, removalCause(name, earlier.Settings)
	record.Removed, record.absences, record.seen = r.now, nil, nil
	r.unsaved[seenKey+name] = nil
	record.packages = r.packagesOf(name, earlier, &curate.Result{Snapshot: catalog.NewSnapshot(nil)}, nil)
	if changes := r.compare(earlier, record); len(changes) > 0 {
		r.note(name, &record, cause, cause, changes)
	}
	r.next.catalogs[name], r.unsaved[catalogKey+name] = record, encode(record.circumstances)
}

func (r *round) recordCatalog(b *build.Build, c *build.Catalog) {
	earlier := r.before.catalogs[c.Name]
	record := earlier
	record.absences, record.circumstances = c.Curation.Absences, circumstancesOf(b, c)
	if entry := encode(record.circumstances); !slices.Equal(entry, encode(earlier.circumstances)) {
		r.unsaved[catalogKey+c.Name] = entry
	}
	damaged := map[string]bool{}
	for _, source := range b.RootsOf(c) {
		maps.Copy(damaged, r.before.DamagedPackages(source))
	}
	record.packages = r.packagesOf(c.Name, earlier, c.Curation, damaged)
	if c.Derived && !maps.EqualFunc(record.seen, c.Curation.Memory.Seen, slices.Equal) {
		record.seen = c.Curation.Memory.Seen
		r.unsaved[seenKey+c.Name] = packed(encode(record.seen))
	}
	if changes := r.compare(earlier, record); len(changes) > 0 {
		addReasons(changes, record.absences)
		addSigners(changes, b, c)
		r.addRevisions(b, c, earlier, &record, changes)
	}
	r.next.catalogs[c.Name] = record
}

// addRevisions adds a revision for each cause.
func (r *round) addRevisions(b *build.Build, c *build.Catalog, earlier catalogRecord, record *catalogRecord, changes []diff.Package) {
	var causes []Cause
	if c.Derived {
		approvals := record.Settings.newApprovals(earlier.Settings)
		causes = lists.Map(changes, func(change diff.Package) Cause { return r.derivedCause(c, *record, earlier, approvals, change) })
	} else {
		keys := record.Settings.ChangedKeys(earlier.Settings)
		causes = lists.Map(changes, func(change diff.Package) Cause {
			return r.sourceCause(b.Source(c.Name), keys, *record, earlier, change)
		})
		r.news = append(r.news, diff.Catalog{Name: c.Name, Kind: diff.Updated, Packages: changes})
	}
	byCause := map[string][]diff.Package{}
	for i, cause := range causes {
		byCause[cause.Message] = append(byCause[cause.Message], changes[i])
	}
	for _, cause := range lists.Distinct(causes, func(cause Cause) string { return cause.Message }) {
		if cause.Source == "" {
			cause.Rules = record.Settings.quoteChanged(earlier.Settings, cause.Settings)
		}
		passedOn := cause.ofStage(c.Name)
		cause.Rules = r.withReasons(cause.Rules, record.Settings, byCause[cause.Message])
		r.note(c.Name, record, cause, passedOn, byCause[cause.Message])
	}
}

// note adds one revision with its removals. passedOn is its cause as the catalogs that derive from this one tell it.
func (r *round) note(name string, record *catalogRecord, cause, passedOn Cause, changes []diff.Package) {
	r.addRevision(name, record, r.now, cause, changes)
	r.addRemovals(name, record, changes)
	if r.causes[name] == nil {
		r.causes[name] = make(map[string]Cause, len(changes))
	}
	for _, change := range changes {
		r.causes[name][change.Name] = passedOn
	}
}

func (r *round) compare(earlier, record catalogRecord) []diff.Package {
	changes, err := comparePackages(earlier.packages, record.packages)
	r.failures = errors.Join(r.failures, err)
	return changes
}
