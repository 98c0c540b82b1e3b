package explain

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// sourceView is a source as it bears on one package.
type sourceView struct {
	*sync.State
	// status has what the last poll found, beside what it committed.
	status status.Source
	// repositories are those that hold the package or are named after it, and items are theirs, whether or not they have been read.
	repositories map[string]bool
	items        []item
	// bundles are the package's, before any pin or join.
	bundles []*catalog.Bundle
}

// item is something that a source has listed.
type item struct {
	key, repository string
	// release is the name of the one that is served, or would be.
	release      string
	singleBundle bool
}

func statusOf(state *sync.State, statuses []status.Source) status.Source {
	return lists.First(statuses, func(s status.Source) bool { return s.Name == state.Config.Name })
}

// BundlesIn returns all that a source has of a package, before any pin or join.
func BundlesIn(state *sync.State, pkg string) []*catalog.Bundle {
	return viewOf(state, nil, pkg).bundles
}

func viewOf(state *sync.State, statuses []status.Source, pkg string) sourceView {
	s := sourceView{State: state, status: statusOf(state, statuses), repositories: map[string]bool{}}
	for _, repository := range bundleformat.RepositoriesNamedAfter(pkg) {
		s.repositories[repository] = true
	}
	for _, record := range state.Selected() {
		artifact := state.ArtifactOf(record)
		if artifact == nil {
			continue
		}
		for _, part := range artifact.Parts() {
			if part.Package == pkg {
				s.repositories[record.Repository] = true
				s.bundles = append(s.bundles, part.Bundles...)
			}
		}
	}
	s.items = lists.Filter(itemsOf(state), func(it item) bool { return s.repositories[it.repository] })
	slices.SortFunc(s.items, func(a, b item) int { return strings.Compare(a.key, b.key) })
	return s
}

// itemsOf returns all that a source has listed, in no order.
func itemsOf(state *sync.State) []item {
	items := make([]item, 0, len(state.Records))
	add := func(it item) {
		if tag, isTag := strings.CutPrefix(it.key, it.repository+":"); isTag {
			it.release = tag
		}
		items = append(items, it)
	}
	for key, record := range state.Records {
		it := item{key: key, repository: record.Repository, singleBundle: record.SingleBundle}
		if record.Served != nil {
			it.release = record.Served.Name
		}
		add(it)
	}
	for key, unread := range state.Stored.Listings.Unread {
		if _, recorded := state.Records[key]; !recorded {
			add(item{key: key, repository: cmp.Or(unread.Repository, key)})
		}
	}
	return items
}

// pinOfWholePackage returns the pin that keeps the source from reading any other release of the package, or nil.
func (s sourceView) pinOfWholePackage() *catalog.Absence {
	for _, it := range s.items {
		if pin := s.Config.Pin(it.repository); !it.singleBundle && pin != "" && pin == it.release {
			return new(catalog.PinAbsence(s.Config.Name, it.repository, "release "+pin))
		}
	}
	return nil
}
