package curate

import (
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/age"
	"catalogsync/internal/graph"
	"catalogsync/internal/memory"
)

// Result is a derived catalog, with the reason for all that it keeps out or adds. It never changes.
type Result struct {
	Snapshot *catalog.Snapshot
	// Absences are the bundles that were taken out of channels. A package that `packages` does not choose has none.
	Absences catalog.Absences
	// Clashes are the packages that were chosen from one source, and are taken from another or from none.
	Clashes catalog.Absences
	// Waiting has the bundles that the filters let in and that are not ready, and the packages that wait for an earlier source.
	// A rebuilt bundle is here and has no absence, since its earlier form is served.
	Waiting catalog.Absences
	// Retained has what is served although its source no longer has it in that form. It is sorted by package.
	Retained []Retained
	// NeedsApproval is sorted by package.
	NeedsApproval []NeedsApproval
	Requests      Requests
	// Held has the packages whose removal waits for an admin, sorted.
	Held []string
	// AssumedOld has the packages that a minAge would still hold back, had the catalog not begun with them, and until when it would.
	AssumedOld map[string]time.Time
	// AssumedAt is when the last of those bundles was first seen. If the memory was recalled, that was in an earlier store.
	AssumedAt age.Time
	// Memory is what the next curation is to start from. It is nil for a source's own catalog.
	Memory *memory.Catalog
	// Inclusions has one item for each package that is served only as a dependency, sorted by package.
	Inclusions []Inclusion
	Findings   []catalog.Finding
	// Missing has the entries of `packages` that match nothing.
	Missing []string
	// NextChange is when time alone will change the result. It is zero if it never will.
	NextChange time.Time

	sources []*Source
	rules   []*rule
	// decisions is by package, and then by bundle.
	decisions map[string]map[string]*Decision
	// These are the work that the next curation can take over. searched has the packages in which the providers were sought.
	packages  map[string]*curated
	providers map[requirement]*providers
	searched  map[*catalog.Package]bool
	sequences map[*catalog.Package]*graph.Sequence
}

// Retained is a bundle that a catalog serves from its memory or, if Bundle is empty, a default channel that it keeps.
type Retained struct {
	Reason   RetainReason `json:"reason"`
	Package  string       `json:"package"`
	Bundle   string       `json:"bundle,omitempty"`
	Version  string       `json:"version,omitempty"`
	Channels []string     `json:"channels"`
	// Catalog is set if an earlier stage retains it, and names that one.
	Catalog string `json:"catalog,omitempty"`
	Message string `json:"message"`
	// Until is when its successor is due, if that is known.
	Until time.Time `json:"until,omitzero"`
}

// RetainReason is why something is retained. Users match on these words, in JSON and in metrics.
type RetainReason string

// The reasons for retaining. There are no others, since a catalog is otherwise never stale.
const (
	Rebuilt      RetainReason = "rebuilt"
	Replaced     RetainReason = "replaced"
	DefaultMoved RetainReason = "defaultMoved"
	SourceUnread RetainReason = "sourceUnread"
	RemovalHeld  RetainReason = "removalHeld"
)

func (r *Result) changesAt(moment time.Time) {
	if r.NextChange.IsZero() || moment.Before(r.NextChange) {
		r.NextChange = moment
	}
}

// TakenFrom returns the entry of the catalog's `sources` that a package is taken from. It is empty if there is none.
func (r *Result) TakenFrom(pkg string) string {
	if r.Memory != nil && r.Memory.Packages[pkg] != nil {
		return r.Memory.Packages[pkg].From
	}
	if considered := r.packages[pkg]; considered != nil {
		return considered.from
	}
	return ""
}

// Outdated reports whether time has changed the result since it was made.
func (r *Result) Outdated(now time.Time) bool {
	return !r.NextChange.IsZero() && !now.Before(r.NextChange)
}

// SourceOf returns the source that a package is taken from, even if the rules leave nothing of it. It is empty if there is none.
func (r *Result) SourceOf(pkg string) string {
	if member, served := r.Snapshot.Package(pkg); served {
		return member.Source
	}
	if absences := r.Absences.Of(pkg); len(absences) > 0 {
		return absences[0].Source
	}
	return ""
}

// Narrowed returns the packages of which anything is left out, sorted. It includes those that were only considered as dependencies.
func (r *Result) Narrowed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.packages)), func(name string) bool { return len(r.packages[name].absences) == 0 })
}

// ComingOfAge says, for each package that has a bundle which waits for its age, when the first is due.
func (r *Result) ComingOfAge() map[string]time.Time {
	due := map[string]time.Time{}
	// A package that is not chosen counts too, since it may be a dependency that waits for its age.
	for name, pkg := range r.packages {
		for _, absence := range pkg.waiting {
			if first, found := due[name]; !absence.Until.IsZero() && (!found || absence.Until.Before(first)) {
				due[name] = absence.Until
			}
		}
	}
	return due
}

// Inclusion says why `dependencies: include` added a package.
type Inclusion struct {
	Source  string `json:"source"`
	Package string `json:"package"`
	// ForPackage and ForBundle name a bundle that needs it.
	ForPackage string `json:"forPackage"`
	ForBundle  string `json:"forBundle"`
	// Need is that bundle's dependency, in words.
	Need string `json:"need"`
	// Message is one printable line for users.
	Message string `json:"message"`
}
