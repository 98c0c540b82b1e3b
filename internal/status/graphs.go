package status

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
)

// Graphs is one catalog in the reply of /api/v1/graphs: its packages' channels and bundles, with no manifests.
type Graphs struct {
	Name string `json:"name"`
	// Namespace is where its CatalogSource is, if that is known.
	Namespace string `json:"namespace,omitempty"`
	// Unannounced is set if it has no CatalogSource, so that no Subscription can use it.
	Unannounced bool `json:"unannounced,omitempty"`
	// Removed is set if it has left the config within `retention`. It is then Unannounced too, and has no packages.
	Removed bool `json:"removed,omitempty"`
	// Repository is where its image is published, if it is.
	Repository string `json:"repository,omitempty"`
	// OpenShiftVersion is that of the clusters that it is for, if the config says.
	OpenShiftVersion string `json:"openshiftVersion,omitempty"`
	// KeptOut is nil in the reply of an earlier release.
	KeptOut *KeptOut `json:"keptOut,omitempty"`
	// Synced is false until each of its sources has had a successful poll, and it knows what it served before. Till then, what it lacks proves nothing.
	Synced bool `json:"synced"`
	// Doubts are those of all its sources.
	Doubts   Doubts             `json:"doubts,omitempty"`
	Packages []*catalog.Package `json:"packages"`
	// Dropped names the packages that it has served within `retention`, and no longer does.
	Dropped []string `json:"dropped,omitempty"`
	// SkipRangesOnEntries is always true. It tells a reader that OLM is given an entry's skipRange, and not its bundle's.
	SkipRangesOnEntries bool `json:"skipRangesOnEntries"`
}

// Package returns nil if the catalog lacks the package.
func (g *Graphs) Package(name string) *catalog.Package {
	if i, found := slices.BinarySearchFunc(g.Packages, name, func(p *catalog.Package, name string) int { return strings.Compare(p.Name, name) }); found {
		return g.Packages[i]
	}
	return nil
}

// KeptOut is what a catalog's rules, and those of its earlier stages, do not let in.
type KeptOut struct {
	Blocks []catalog.Block `json:"blocks,omitempty"`
	// Absences are by package. Sources has each package's source, if some block applies only to some sources.
	Absences map[string][]catalog.Absence `json:"absences,omitempty"`
	Sources  map[string]string            `json:"sources,omitempty"`
}

// UnmarshalJSON checks and links each package, so that its channels can be asked for their graphs.
// The reply has no manifests, so the bundles cannot be read, and the digests are not the daemon's.
func (g *Graphs) UnmarshalJSON(data []byte) error {
	type withoutMethods Graphs
	if err := json.Unmarshal(data, (*withoutMethods)(g)); err != nil {
		return err
	}
	for i, draft := range g.Packages {
		err := errors.New("a package is null")
		if draft != nil {
			g.Packages[i], err = catalog.NewPackage(*draft)
		}
		if err != nil {
			// The names come from the server, and this text goes to a terminal.
			return redact.Error(fmt.Errorf("catalog %s: %w", g.Name, err))
		}
	}
	slices.SortFunc(g.Packages, func(a, b *catalog.Package) int { return strings.Compare(a.Name, b.Name) })
	return nil
}
