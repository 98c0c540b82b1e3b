// Package build makes every catalog of a config from the states of its sources. It is pure, so serving,
// exports and plans can all use it: the time, and all else that is learnt along the way, comes in as Facts.
package build

import (
	"context"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/curate"
	"catalogsync/internal/memory"
	"catalogsync/internal/redirect"
	"catalogsync/sync"
)

// Facts is what a build depends on, beside the config and the sources.
type Facts struct {
	Now time.Time
	// Postponed, if set, is a time from which on nothing comes of age.
	Postponed time.Time
	// Memory returns what a derived catalog had last served when this process began to build it.
	Memory func(catalog string) *memory.Catalog
	// Recall, which may be nil, says how the search stands for what a catalog that has holds was served with elsewhere.
	Recall func(cfg *config.Config, catalog string) Recall
	// Damaged has the names of retained artifacts that have just been found damaged.
	Damaged map[string]bool
	// FirstSeen says when a source first showed a bundle.
	FirstSeen func(source, pkg string, bundle *catalog.Bundle) age.Stamp
	// AgeCorrections rises whenever FirstSeen has changed its answer about content that is the same.
	AgeCorrections int
	// AwaitsPeers is set while other replicas may know that a bundle is younger than it seems.
	AwaitsPeers bool
	// Cuts, which may be nil, takes the graphs that the build repairs, and lends those that it has. It has no effect on the result.
	Cuts curate.Cuts
	// Reviews, which may be nil, has what is known of the bundles' manifests.
	Reviews curate.Reviews
	// Copies says what is known of the images of a catalog that waits for them. If it is nil, nothing is.
	Copies func(cfg *config.Config, catalog string) curate.Copies
	// Published has the images that `serveImages` may send OLM to.
	Published *redirect.Published
}

// Build is every catalog at one moment, with all that it was made from. It never changes.
type Build struct {
	sync.Sources
	Facts Facts
	// Catalogs has the sources' own in the config's order, and then the derived ones.
	Catalogs []*Catalog
	// InOrder has the same, each after those that it derives from.
	InOrder []*Catalog
	byName  map[string]*Catalog
}

// Run builds the catalogs. The previous build has the memory of each catalog, and lends whatever would come out the same.
// For the first build of a process that is the zero Build. Run fails only if ctx ends.
func Run(ctx context.Context, sources sync.Sources, facts Facts, previous *Build) (*Build, error) {
	b := &Build{Sources: sources, Facts: facts, byName: map[string]*Catalog{}}
	for _, state := range sources.States {
		earlier := previous.Catalog(state.Config.Name)
		b.add(b.ofSource(state, earlier, previous), earlier, previous)
	}
	b.Catalogs = slices.Clone(b.InOrder)
	for _, wanted := range sources.Config.Catalogs {
		for _, cfg := range sources.Config.Stages(wanted.Name) {
			if b.Catalog(cfg.Name) != nil {
				continue
			}
			earlier := previous.Catalog(cfg.Name)
			c, err := b.derive(ctx, *cfg, earlier, previous)
			if err != nil {
				return nil, err
			}
			b.add(c, earlier, previous)
		}
		b.Catalogs = append(b.Catalogs, b.Catalog(wanted.Name))
	}
	return b, nil
}

// mayKeep reports whether a catalog of the previous build, which may be nil, would come out the same from the same sources.
func (b *Build) mayKeep(earlier *Catalog, previous *Build) bool {
	return earlier != nil && b.Config == previous.Config && b.Facts.AgeCorrections == previous.Facts.AgeCorrections &&
		len(b.Facts.Damaged) == 0 && !earlier.Curation.Outdated(b.Facts.Now)
}

func (b *Build) add(c, earlier *Catalog, previous *Build) {
	if c != earlier || b.Facts.Published != previous.Facts.Published {
		c = b.withImages(c, earlier)
	}
	b.InOrder = append(b.InOrder, c)
	b.byName[c.Name] = c
}

// Catalog returns the catalog of that name, or nil.
func (b *Build) Catalog(name string) *Catalog { return b.byName[name] }

// RootsOf returns the states of a catalog's roots, in the order of their precedence.
// It leaves out a source that does not exist yet, which a catalog of the legacy API can name.
func (b *Build) RootsOf(c *Catalog) []*sync.State {
	var states []*sync.State
	for _, name := range c.Roots {
		if state := b.Source(name); state != nil {
			states = append(states, state)
		}
	}
	return states
}

// FirstSeen returns when a catalog's source first showed a bundle, or the zero time if the bundle counts as old there.
func (b *Build) FirstSeen(c *Catalog, source, pkg string, bundle *catalog.Bundle) time.Time {
	stamp := b.Facts.FirstSeen(source, pkg, bundle)
	if c.Derived {
		stamp = c.Curation.FirstSeen(catalog.Member{Package: &catalog.Package{Name: pkg}, Source: source}, bundle)
	}
	if stamp.Old {
		return time.Time{}
	}
	return stamp.Seen.UTC()
}

// NextChange returns when time alone will change a catalog, or the zero time if it never will.
func (b *Build) NextChange() (first time.Time) {
	for _, c := range b.Catalogs {
		if next := c.Curation.NextChange; !next.IsZero() && (first.IsZero() || next.Before(first)) {
			first = next
		}
	}
	return first
}
