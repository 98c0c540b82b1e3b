// Package build makes every catalog of a config from the states of its sources. It is pure, so serving,
// exports and plans can all use it: the time, and all else that is learnt along the way, comes in as Facts.
package build

import (
	"context"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/redirect"
	"catalogsync/sync"
)

// Facts is what a build depends on, beside the config and the sources.
type Facts struct {
	Now time.Time
	// FirstSeen says when a source first showed a bundle, or returns the zero time if the bundle counts as old.
	FirstSeen func(source, pkg string, bundle *catalog.Bundle) time.Time
	// AgeCorrections rises whenever FirstSeen has changed its answer about content that is the same.
	AgeCorrections int
	// AwaitsPeers is set while other replicas may know that a bundle is younger than it seems.
	AwaitsPeers bool
	// Published has the images that `serveImages` may send OLM to.
	Published *redirect.Published
}

// Build is every catalog at one moment, with all that it was made from. It never changes.
type Build struct {
	sync.Sources
	Facts Facts
	// Catalogs has the sources' own in the config's order, and then the derived ones.
	Catalogs []*Catalog
	byName   map[string]*Catalog
}

// Run builds the catalogs. It takes over from the previous build whatever would come out the same, which
// saves work and has no effect on the result. The zero Build will do for that. It fails only if ctx ends.
func Run(ctx context.Context, sources sync.Sources, facts Facts, previous *Build) (*Build, error) {
	b := &Build{Sources: sources, Facts: facts, byName: map[string]*Catalog{}}
	for _, state := range sources.States {
		earlier := previous.Catalog(state.Config.Name)
		c := earlier
		if !b.mayKeep(earlier, previous, []*sync.State{state}) {
			c = ofSource(state)
		}
		b.add(c, earlier, previous)
	}
	for _, cfg := range sources.Config.Catalogs {
		earlier, states := previous.Catalog(cfg.Name), b.SourcesOf(cfg)
		c := earlier
		if !b.mayKeep(earlier, previous, states) {
			var err error
			if c, err = derive(ctx, cfg, states, facts, earlier); err != nil {
				return nil, err
			}
		}
		b.add(c, earlier, previous)
	}
	return b, nil
}

// mayKeep reports whether a catalog of the previous build, which may be nil, would be curated just as it was.
func (b *Build) mayKeep(earlier *Catalog, previous *Build, states []*sync.State) bool {
	return earlier != nil && b.Config == previous.Config && b.Facts.AgeCorrections == previous.Facts.AgeCorrections &&
		slices.Equal(earlier.inputs, snapshotsOf(states)) && !earlier.Curation.Outdated(b.Facts.Now)
}

func (b *Build) add(c, earlier *Catalog, previous *Build) {
	if c != earlier || b.Facts.Published != previous.Facts.Published {
		c = b.withImages(c, earlier)
	}
	b.Catalogs = append(b.Catalogs, c)
	b.byName[c.Name] = c
}

func ofSource(state *sync.State) *Catalog {
	cfg := state.Config
	var repositories []string
	if len(cfg.Packages) > 0 {
		for _, record := range state.Selected() {
			if state.ArtifactOf(record) != nil {
				repositories = append(repositories, record.Repository)
			}
		}
	}
	return &Catalog{
		Name:     cfg.Name,
		Config:   config.Catalog{Name: cfg.Name, Sources: config.Names{cfg.Name}, DisplayName: cfg.DisplayName, Publisher: cfg.Publisher, Publish: cfg.Publish},
		Curation: &curate.Result{Snapshot: state.Snapshot, Absences: state.PinnedEntries, Missing: cfg.Packages.Unmatched(repositories)},
		KeptOut:  state.PinnedEntries.CountKeptOut(),
		inputs:   []*catalog.Snapshot{state.Snapshot},
	}
}

// derive merges and curates sources. It takes over the work that went into the earlier catalog, which may be nil.
func derive(ctx context.Context, cfg config.Catalog, states []*sync.State, facts Facts, earlier *Catalog) (*Catalog, error) {
	input := curate.Input{Config: cfg, Sources: snapshotsOf(states), Withheld: map[*catalog.Snapshot][]string{}, Now: facts.Now, FirstSeen: facts.FirstSeen}
	for _, state := range states {
		input.Withheld[state.Snapshot] = state.Withheld
	}
	if earlier != nil {
		input.Previous = earlier.Curation
	}
	curation, err := curate.Curate(ctx, input)
	if err != nil {
		return nil, err
	}
	hasMinAge := slices.ContainsFunc(cfg.Rules, func(rule config.Rule) bool { return rule.MinAge > 0 })
	return &Catalog{
		Name: cfg.Name, Config: cfg, Derived: true, Curation: curation, KeptOut: curation.Absences.CountKeptOut(),
		AwaitsAges: facts.AwaitsPeers && hasMinAge, inputs: input.Sources,
	}, nil
}

func snapshotsOf(states []*sync.State) []*catalog.Snapshot {
	snapshots := make([]*catalog.Snapshot, len(states))
	for i, state := range states {
		snapshots[i] = state.Snapshot
	}
	return snapshots
}

// Catalog returns the catalog of that name, or nil.
func (b *Build) Catalog(name string) *Catalog { return b.byName[name] }

// SourcesOf returns the states of a catalog's sources, in the order of their precedence.
// It leaves out a source that does not exist yet, which a catalog of the legacy API can name.
func (b *Build) SourcesOf(cfg config.Catalog) []*sync.State {
	var states []*sync.State
	for _, name := range cfg.Sources {
		if state := b.Source(name); state != nil {
			states = append(states, state)
		}
	}
	return states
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
