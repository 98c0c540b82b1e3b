package history

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/internal/build"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// RecordBuild is Record for the catalogs of a build. One that the last build had too costs nothing. Calls must not overlap.
func (h *History) RecordBuild(now time.Time, b *build.Build) error {
	described := make(map[*build.Catalog]*Served, len(b.Catalogs))
	served := make([]*Served, len(b.Catalogs))
	for i, c := range b.Catalogs {
		served[i] = h.described[c]
		if served[i] == nil {
			served[i] = describe(c, b.SourcesOf(c))
		}
		described[c] = served[i]
	}
	h.described = described
	return h.Record(now, served)
}

func describe(c *build.Catalog, sources []*sync.State) *Served {
	served := &Served{Name: c.Name, Derived: c.Derived, Curation: c.Curation, Damaged: map[string]bool{}}
	for _, state := range sources {
		maps.Copy(served.Damaged, state.DamagedPackages())
	}
	if c.Derived {
		served.Settings = DerivedSettings(c.Config)
		return served
	}
	own := sources[0]
	served.Settings, served.Earlier = SettingsOf(own), own.Stored.Revisions
	if len(own.Loaded.Changes) > 0 {
		served.Earlier = slices.Concat(served.Earlier, []store.Revision{own.Loaded})
	}
	return served
}

// SettingsOf returns a source's settings, where new content in a key file counts as a change to `verify`.
func SettingsOf(state *sync.State) Settings {
	settings := SourceSettings(state.Config, state.Limits)
	if state.Keys != nil {
		settings.Values["verify"] = fmt.Sprintf("%q", state.Keys.ID())
	}
	return settings
}
