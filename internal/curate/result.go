package curate

import (
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
)

// Result is a derived catalog, with the reason for all that it keeps out or adds. It never changes.
type Result struct {
	Snapshot *catalog.Snapshot
	// Absences are the bundles that were taken out of channels. A package that `packages` does not choose has none.
	Absences catalog.Absences
	// Clashes are the packages that were chosen from one source, and are taken from another or from none.
	Clashes catalog.Absences
	// Inclusions has one item for each package that is served only as a dependency, sorted by package.
	Inclusions []Inclusion
	Findings   []catalog.Finding
	// Missing has the entries of `packages` that match nothing.
	Missing []string
	// NextChange is when the next bundle comes of age. It is zero if none is waiting.
	NextChange time.Time

	// These are the work that the next curation can take over. searched has the packages in which the providers were sought.
	packages  map[string]*curated
	providers map[requirement]*providers
	searched  map[*catalog.Package]bool
}

// Outdated reports whether a bundle has come of age since the result was made.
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
		for _, absence := range pkg.absences {
			if first, found := due[name]; absence.Reason == catalog.TooYoung && (!found || absence.Until.Before(first)) {
				due[name] = absence.Until
			}
		}
	}
	return due
}

// Reasons lists those for which an entry is taken out of a channel. Where several hold, a bundle is given the first of them.
func Reasons() []catalog.Reason {
	return []catalog.Reason{
		catalog.Pinned, catalog.Blocked, catalog.OtherChannel, catalog.OutOfRange,
		catalog.KubernetesVersion, catalog.OpenShiftVersion, catalog.TooYoung, catalog.NotLatest, catalog.NotJoined,
	}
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

// cause is the part of an Absence that says why.
type cause struct {
	reason     catalog.Reason
	rule, text string
	until      time.Time
}
