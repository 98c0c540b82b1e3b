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
	for key, record := range state.Records {
		it := item{key: key, repository: record.Repository, singleBundle: record.SingleBundle}
		if record.Served != nil {
			it.release = record.Served.Name
		}
		s.add(it)
	}
	for key, unread := range state.Stored.Listings.Unread {
		if _, recorded := state.Records[key]; !recorded {
			s.add(item{key: key, repository: cmp.Or(unread.Repository, key)})
		}
	}
	slices.SortFunc(s.items, func(a, b item) int { return strings.Compare(a.key, b.key) })
	return s
}

func (s *sourceView) add(it item) {
	if !s.repositories[it.repository] {
		return
	}
	if tag, isTag := strings.CutPrefix(it.key, it.repository+":"); isTag {
		it.release = tag
	}
	s.items = append(s.items, it)
}
