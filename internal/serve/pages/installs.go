package pages

import (
	"cmp"
	"net/url"
	"slices"

	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/installs"
)

// installList is some of what the daemon's own cluster runs.
type installList struct {
	Watched, NamespacesHidden bool
	// Problem says why the list may lack something.
	Problem string
	// Groups has the worst state first, and then the highest version.
	Groups capped[installGroup]
	Total  int
}

// installGroup is the installs that run one version, and stand alike.
type installGroup struct {
	installs.Verdict
	Count      int
	Namespaces folded[string]
}

func listInstalls(live installs.Live, verdicts []installs.Verdict, groupsShown int) installList {
	const namespacesUnfolded = 9
	keyOf := func(v installs.Verdict) [6]string {
		return [6]string{v.Catalog, v.Package, v.Bundle, v.Version, v.Reason, v.Next}
	}
	byKey, firsts := lists.Group(verdicts, keyOf), lists.Distinct(verdicts, keyOf)
	slices.SortStableFunc(firsts, func(a, b installs.Verdict) int {
		return cmp.Or(a.State.Compare(b.State), graph.Compare(graph.Node{Version: b.Version}, graph.Node{Version: a.Version}))
	})
	groups := firstAs(groupsShown, firsts, func(v installs.Verdict) installGroup {
		alike := byKey[keyOf(v)]
		group := installGroup{Verdict: v, Count: len(alike)}
		if !live.NamespacesHidden {
			group.Namespaces = fold(namespacesUnfolded, lists.Map(alike, func(each installs.Verdict) string { return each.Namespace }))
		}
		return group
	})
	return installList{live.Watched, live.NamespacesHidden, live.Problem, groups, len(verdicts)}
}

// installsOf lists who runs a package or, if bundle is set, one version of it.
func installsOf(live installs.Live, catalogName, pkg, bundle string) installList {
	const groupsShown = 200
	verdicts := lists.Filter(live.Of(catalogName, pkg), func(v installs.Verdict) bool { return bundle == "" || v.Bundle == bundle })
	return listInstalls(live, verdicts, groupsShown)
}

// Label is the version or, if that is not known, the bundle's name.
func (g installGroup) Label() string { return cmp.Or(g.Version, g.Bundle) }

// URL is the page that says where the version upgrades to, whether or not it is served.
func (g installGroup) URL() string {
	return packageURL(g.Catalog, g.Package) + "?" + url.Values{"version": {g.Label()}}.Encode()
}

// Tone colours the state.
func (g installGroup) Tone() tone {
	switch {
	case g.State.NeedsAttention():
		return bad
	case g.State == installs.Deprecated:
		return warning
	case g.State == installs.Current:
		return good
	}
	return neutral
}
