package build

import (
	"reflect"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/curate"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// ofSource returns a source's own catalog. That is the earlier one, which may be nil, unless something has changed.
func (b *Build) ofSource(state *sync.State, earlier *Catalog, previous *Build) *Catalog {
	cfg, root := state.Config, b.rootOf(state)
	if b.mayKeep(earlier, previous) && earlier.source.Snapshot == state.Snapshot && reflect.DeepEqual(earlier.source.Roots[0], root) &&
		reflect.DeepEqual(earlier.source.Blocks, state.Stored.Blocks) {
		return earlier
	}
	var repositories []string
	if len(cfg.Packages) > 0 {
		for _, record := range state.Selected() {
			if state.ArtifactOf(record) != nil {
				repositories = append(repositories, record.Repository)
			}
		}
	}
	// The function outlives this build, and must not keep it in memory.
	ages := b.Facts.FirstSeen
	firstSeen := func(member catalog.Member, bundle *catalog.Bundle) age.Stamp {
		return ages(cfg.Name, member.Name, bundle)
	}
	return &Catalog{
		Name:     cfg.Name,
		Config:   config.Catalog{Name: cfg.Name, Sources: config.Names{cfg.Name}, DisplayName: cfg.DisplayName, Publisher: cfg.Publisher, Publish: cfg.Publish},
		Roots:    config.Names{cfg.Name},
		Curation: &curate.Result{Snapshot: state.Snapshot, Absences: state.PinnedEntries, Missing: cfg.Packages.Unmatched(repositories)},
		KeptOut:  state.PinnedEntries.CountKeptOut(),
		source: &curate.Source{
			Name: cfg.Name, Snapshot: state.Snapshot, FirstSeen: firstSeen, Roots: []curate.Root{root}, Blocks: state.Stored.Blocks, Pinned: state.PinnedEntries,
		},
	}
}

// awaitsRereading reports whether the next poll is to read all that is stored of a source, as when that has been out of the config.
func awaitsRereading(state *sync.State) bool {
	for _, record := range state.Selected() {
		if record.Fingerprint != "" {
			return false
		}
	}
	return len(state.Records) > 0 && !state.Config.Paused
}

func (b *Build) rootOf(state *sync.State) curate.Root {
	doubts := state.Doubts()
	root := curate.Root{
		Config: state.Config, Unread: doubts.Has(status.NeverSynced, ""), Unfilled: !state.Stored.Filled && len(state.Stored.Ages) == 0,
		Withheld: state.Withheld, Keys: state.Keys.Fingerprints(), RemovalsAllowed: b.RemovalsAllowed(state),
	}
	for _, doubt := range doubts {
		if doubt.Missing && doubt.Repository != "" && !slices.Contains(root.Failing, doubt.Repository) {
			root.Failing = append(root.Failing, doubt.Repository)
		}
	}
	return root
}
