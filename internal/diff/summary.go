package diff

import (
	"slices"
	"strings"

	"catalogsync/catalog"
)

// Summary is enough of a package to tell later how it changed.
type Summary struct {
	Digest string `json:"digest"`
	// Version is that of the default channel's head.
	Version    string `json:"version"`
	Repository string `json:"repository"`
}

// Change is how one package differs between two summaries.
type Change struct {
	Package string `json:"package"`
	Kind    Kind   `json:"change"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
}

// Summarize returns as much of each package as Packages needs, in a form that can be stored.
func Summarize(snapshot *catalog.Snapshot) map[string]Summary {
	summaries := make(map[string]Summary, len(snapshot.Packages()))
	for _, m := range snapshot.Packages() {
		summaries[m.Name] = Summary{Digest: m.Digest(), Version: m.Channel(m.DefaultChannel).Head().Bundle.Version, Repository: m.Repository}
	}
	return summaries
}

// Packages lists the packages that differ, by name.
func Packages(before, after map[string]Summary) []Change {
	var changes []Change
	for name, now := range after {
		if old, held := before[name]; !held {
			changes = append(changes, Change{Package: name, Kind: Added, To: now.Version})
		} else if old.Digest != now.Digest {
			changes = append(changes, Change{Package: name, Kind: Updated, From: old.Version, To: now.Version})
		}
	}
	for name, old := range before {
		if _, held := after[name]; !held {
			changes = append(changes, Change{Package: name, Kind: Removed, From: old.Version})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Package, b.Package) })
	return changes
}

// FromSummaries returns changes of which only the default channel's head is known.
func FromSummaries(changes []Change) []Package {
	packages := make([]Package, len(changes))
	for i, change := range changes {
		packages[i] = Package{Name: change.Package, Kind: change.Kind, From: change.From, To: change.To}
		packages[i].Risks = risksOf(packages[i], side{}, side{})
	}
	return packages
}
