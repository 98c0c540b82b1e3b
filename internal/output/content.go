package output

import (
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/guard"
	"catalogsync/internal/history"
	"catalogsync/internal/signature"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Content is all that an output needs of a catalog, taken at one moment.
type Content struct {
	*build.Catalog
	Evidence guard.Evidence
	// Originals are those of all that a source stores, or of what a derived catalog serves.
	Originals []Original
	Retention time.Duration
	// Keys has those of each source that checks signatures, by its name. They judge what retention keeps.
	Keys map[string]*signature.Keys
	// Origins has the items that each package is made of, by the package's name.
	Origins map[string][]guard.Item
}

// Original is a stored original, with the items that it holds.
type Original struct {
	guard.Release
	store.Original
	Items []guard.Item
}

// ContentOf returns a catalog of a build, or nil if there is none of that name.
func ContentOf(b *build.Build, name string, changes history.State) *Content {
	built := b.Catalog(name)
	if built == nil {
		return nil
	}
	c := &Content{Catalog: built, Retention: b.Config.Retention, Keys: map[string]*signature.Keys{}, Origins: map[string][]guard.Item{}}
	evidence := &c.Evidence
	if c.Derived {
		evidence.Packages, evidence.IncludesDependencies = c.Config.Packages, c.Config.Dependencies == config.DependenciesInclude
		evidence.Rules, evidence.Curated = c.Config.Rules, c.Curation.Narrowed()
	}
	for _, state := range b.RootsOf(built) {
		c.addSource(state, b.RemovalsAllowed(state))
	}
	for _, source := range c.Roots {
		// An OperatorSource that the cluster has not shown yet is no source that was removed.
		if b.Source(source) == nil {
			doubts := status.Doubts{{Reason: status.NeverSynced, Missing: true}}
			evidence.Sources = append(evidence.Sources, guard.SourceEvidence{Name: source, Doubts: doubts})
		}
	}
	if slices.ContainsFunc(evidence.Sources, guard.SourceEvidence.MayBeStale) {
		evidence.OutByPosition, evidence.ChangedAt = outByPosition(c.Curation), changes.LastChanges(name)
		for i, source := range evidence.Sources {
			evidence.Sources[i].ChangedAt = evidence.ChangedAt
			if c.Derived {
				evidence.Sources[i].ChangedAt = changes.LastChanges(source.Name)
			}
		}
	}
	return c
}

// Unconfigured returns the content of a source that only the store still has. It serves nothing.
func Unconfigured(name string) *Content {
	empty := catalog.NewSnapshot(nil)
	source := guard.SourceEvidence{Name: name, MaxRemovalPercent: config.DefaultSource().MaxRemovalPercent}
	return &Content{
		Catalog:  &build.Catalog{Name: name, Snapshot: empty, Curation: &curate.Result{Snapshot: empty}},
		Evidence: guard.Evidence{Sources: []guard.SourceEvidence{source}},
	}
}

// Curated returns the catalog before `serveImages` and `rewriteImages`, so its bundles are inline wherever their sources have them so.
func (c *Content) Curated() *catalog.Snapshot { return c.Curation.Snapshot }

func outByPosition(curation *curate.Result) map[string][]string {
	bundles := map[string][]string{}
	for _, absence := range curation.Absences {
		if absence.Reason == catalog.OtherChannel || absence.Reason == catalog.NotLatest {
			bundles[absence.Package] = append(bundles[absence.Package], absence.Bundle)
		}
	}
	return bundles
}
