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
	// Absences are sorted by package. A package that `packages` does not choose has none.
	Absences []Absence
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
			if first, found := due[name]; absence.Reason == TooYoung && (!found || absence.Until.Before(first)) {
				due[name] = absence.Until
			}
		}
	}
	return due
}

// AbsencesOf returns what is kept out of one package.
func (r *Result) AbsencesOf(pkg string) []Absence {
	return slices.DeleteFunc(slices.Clone(r.Absences), func(a Absence) bool { return a.Package != pkg })
}

// Reason is the kind of cause that keeps a bundle out. Users match on these words, in JSON and in metrics.
type Reason string

// The reasons. Where several hold, a bundle is given the first of them.
const (
	Pinned            Reason = "pin"
	Blocked           Reason = "block"
	OtherChannel      Reason = "channels"
	OutOfRange        Reason = "versions"
	KubernetesVersion Reason = "kubernetesVersion"
	OpenShiftVersion  Reason = "openshiftVersion"
	TooYoung          Reason = "minAge"
	NotLatest         Reason = "latest"
	// NotJoined is for a bundle that the rules keep, and that no edge which may be added joins to its channel.
	NotJoined Reason = "notJoined"
)

// Reasons lists every reason.
func Reasons() []Reason {
	return []Reason{Pinned, Blocked, OtherChannel, OutOfRange, KubernetesVersion, OpenShiftVersion, TooYoung, NotLatest, NotJoined}
}

// Absence says why a channel of the source has a bundle that the same channel of the catalog lacks.
// A bundle has one for each such channel, and may still be served in another.
type Absence struct {
	Source  string `json:"source,omitempty"`
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
	Version string `json:"version"`
	Channel string `json:"channel"`
	// ServedElsewhere is set if another channel of the catalog has the bundle.
	ServedElsewhere bool   `json:"servedElsewhere,omitempty"`
	Reason          Reason `json:"reason"`
	// Rule is the setting's place in its catalog or source, such as rules[2].block, kubernetesVersion or pins. It is empty for NotJoined.
	Rule string `json:"rule,omitempty"`
	// Message is one printable line for users.
	Message string `json:"message"`
	// Until is when the bundle comes of age. It is set only for TooYoung.
	Until time.Time `json:"until,omitzero"`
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
	reason     Reason
	rule, text string
	until      time.Time
}
