package status

import (
	"encoding/json"
	"errors"
	"fmt"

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
	// Synced is false until each of its sources has had a successful poll, and it knows what it served before. Till then, what it lacks proves nothing.
	Synced bool `json:"synced"`
	// Doubts are those of all its sources.
	Doubts   Doubts             `json:"doubts,omitempty"`
	Packages []*catalog.Package `json:"packages"`
	// SkipRangesOnEntries is always true. It tells a reader that OLM is given an entry's skipRange, and not its bundle's.
	SkipRangesOnEntries bool `json:"skipRangesOnEntries"`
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
	return nil
}
