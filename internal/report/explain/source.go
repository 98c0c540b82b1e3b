package explain

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// witness is a source as it bears on one package.
type witness struct {
	*sync.State
	// Status has what the last poll found, beside what it committed.
	Status status.Source
	// Items are those that hold the package, or are in a repository that may.
	Items []Item
}

// Item is something that a source has listed.
type Item struct {
	Key, Repository string
	// Release is the name of the one that is served, or would be.
	Release      string
	SingleBundle bool
	// Bundles are the package's, before any pin or join. There are none unless the config selects the item and it has been read.
	Bundles []*catalog.Bundle
}

func statusOf(state *sync.State, statuses []status.Source) status.Source {
	if i := slices.IndexFunc(statuses, func(s status.Source) bool { return s.Name == state.Config.Name }); i >= 0 {
		return statuses[i]
	}
	return status.Source{}
}

// itemsOf returns the items of every repository that holds a package or is named after it, whether or not they have been read.
func itemsOf(state *sync.State, pkg string) []Item {
	var items []Item
	repositories := bundleformat.RepositoriesNamedAfter(pkg)
	add := func(item Item) {
		if tag, isTag := strings.CutPrefix(item.Key, item.Repository+":"); isTag {
			item.Release = tag
		}
		items = append(items, item)
		if len(item.Bundles) > 0 && !slices.Contains(repositories, item.Repository) {
			repositories = append(repositories, item.Repository)
		}
	}
	for key, record := range state.Records {
		item := Item{Key: key, Repository: record.Repository, SingleBundle: record.SingleBundle}
		if record.Served != nil {
			item.Release = record.Served.Name
		}
		if artifact := state.ArtifactOf(record); artifact != nil && source.Selects(state.Config, key, record.Repository) {
			for _, part := range artifact.Parts() {
				if part.Package == pkg {
					item.Bundles = append(item.Bundles, part.Bundles...)
				}
			}
		}
		add(item)
	}
	for key, unread := range state.Stored.Listings.Unread {
		if _, recorded := state.Records[key]; !recorded {
			add(Item{Key: key, Repository: cmp.Or(unread.Repository, key)})
		}
	}
	items = slices.DeleteFunc(items, func(item Item) bool { return !slices.Contains(repositories, item.Repository) })
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Key, b.Key) })
	return items
}
