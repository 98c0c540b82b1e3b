package pages

import (
	"cmp"
	"net/url"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/search"
)

type packageCard struct {
	Name, Title, Summary, Version, URL, IconURL string
	Channels                                    int
	// Deprecation is the message about the whole package.
	Deprecation string
	// Matched says what a search found it by.
	Matched string
}

// cardOf speaks of one bundle of a package.
func cardOf(catalogName string, member catalog.Member, bundle *catalog.Bundle) packageCard {
	link := packageURL(catalogName, member.Name)
	return packageCard{
		Name: member.Name, Title: cmp.Or(bundle.DisplayName, member.Name), Summary: bundle.Summary, Version: bundle.Version,
		URL: link, IconURL: link + "/icon", Channels: len(member.Channels), Deprecation: deprecationOf(member.Package, "", ""),
	}
}

// hit is a package that a search has found.
type hit struct {
	catalog.Member
	search.Match
}

// find returns the packages that match, the best first.
func (s site) find(q search.Query, c *build.Catalog) []hit {
	if !q.Empty() {
		s.terms.gather(c.Packages())
	}
	var hits []hit
	for _, member := range c.Packages() {
		if q.Empty() {
			hits = append(hits, hit{Member: member})
		} else if match, matches := s.match(q, member); matches {
			hits = append(hits, hit{member, match})
		}
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.Rank, b.Rank) })
	return hits
}

// match means by PACKAGE@VERSION the bundle that `explain` does. If there is none, the package's page can still say why.
func (s site) match(q search.Query, member catalog.Member) (search.Match, bool) {
	version := q.VersionOf(member.Name)
	if version == "" {
		return q.Match(s.terms.of(member))
	}
	if bundle := explain.FindBundle(member.Bundles, version); bundle != nil {
		return search.VersionMatch(version, bundle.Name), true
	}
	return search.VersionMatch(version, ""), true
}

// bundle returns the one that matched, or else the default channel's head.
func (h hit) bundle() *catalog.Bundle {
	if channel := h.Member.Channel(h.Channel); channel != nil {
		return channel.Head().Bundle
	}
	return cmp.Or(h.Member.Bundle(h.Bundle), h.Head())
}

// cardsOf returns the first n hits, and links each card to the channel or the version that matched.
func (s site) cardsOf(catalogName string, n int, hits []hit) capped[packageCard] {
	return firstAs(n, hits, func(found hit) packageCard {
		card := cardOf(catalogName, found.Member, found.bundle())
		card.Matched = found.What
		if card.Summary == "" && found.bundle() == found.Head() {
			card.Summary = shorten(s.terms.of(found.Member).Summary, 300)
		}
		if found.Bundle != "" {
			card.URL += "?" + url.Values{"version": {found.Bundle}}.Encode()
		} else if found.Channel != "" {
			card.URL += "?" + url.Values{"channel": {found.Channel}}.Encode()
		}
		return card
	})
}
