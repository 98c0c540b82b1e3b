package search

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"catalogsync/internal/lists"
)

// Rank orders matches, from the best.
type Rank int

const (
	exactName Rank = iota
	exactTitle
	exactBundle
	exactAPI
	exactFormerAPI
	nearName
	startOfName
	partOfName
	partOfProvider
	partOfAPI
	partOfBundle
	partOfSummary
	scattered
)

// Match says how a package matches.
type Match struct {
	Rank Rank
	// What names the thing that matched, in words. It is empty for the empty query.
	What string
	// Bundle is set if the match is a version's name, and Channel if only the head of that channel matches.
	Bundle, Channel string
}

// Match returns the best way in which a package matches, if there is any.
func (q Query) Match(t Terms) (Match, bool) {
	if q.Empty() {
		return Match{}, true
	} else if q.is(t.Name) {
		return Match{Rank: exactName, What: "the package's name"}, true
	} else if i := slices.IndexFunc(t.Titles, q.is); i >= 0 {
		return Match{Rank: exactTitle, What: "the display name " + t.Titles[i]}, true
	} else if i := slices.IndexFunc(t.Bundles, func(bundle string) bool { return q.isBundle(t.Name, bundle) }); i >= 0 {
		return bundleMatch(exactBundle, t.Bundles[i]), true
	} else if i := slices.IndexFunc(t.APIs, q.isAPI); i >= 0 && t.APIs[i].Bundle == "" {
		return q.apiMatch(exactAPI, t.APIs[i]), true
	} else if i >= 0 {
		return q.apiMatch(exactFormerAPI, t.APIs[i]), true
	} else if q.isNearly(t.Name) {
		return Match{Rank: nearName, What: "the package's name"}, true
	} else if i := slices.IndexFunc(t.Titles, q.isNearly); i >= 0 {
		return Match{Rank: nearName, What: "the display name " + t.Titles[i]}, true
	}
	return q.matchPart(t)
}

func (q Query) matchPart(t Terms) (Match, bool) {
	inOne := func(text string) bool { return q.In(text) }
	if strings.HasPrefix(strings.ToLower(t.Name), q.whole) {
		return Match{Rank: startOfName, What: "the package's name"}, true
	} else if q.In(t.Name) {
		return Match{Rank: partOfName, What: "the package's name"}, true
	} else if i := slices.IndexFunc(t.Titles, inOne); i >= 0 {
		return Match{Rank: partOfName, What: "the display name " + t.Titles[i]}, true
	} else if q.In(t.Repository) {
		return Match{Rank: partOfName, What: "the repository " + t.Repository}, true
	} else if q.In(t.Provider) {
		return Match{Rank: partOfProvider, What: "the provider " + t.Provider}, true
	} else if i := slices.IndexFunc(t.APIs, q.inAPI); i >= 0 {
		return q.apiMatch(partOfAPI, t.APIs[i]), true
	} else if i := slices.IndexFunc(t.Bundles, func(bundle string) bool { return q.In(t.Name, bundle) }); i >= 0 {
		return bundleMatch(partOfBundle, t.Bundles[i]), true
	} else if q.In(t.Summary) {
		return Match{Rank: partOfSummary, What: "what it says of itself"}, true
	}
	kinds := lists.Map(t.APIs, func(api API) string { return api.Kind })
	texts := slices.Concat([]string{t.Name, t.Repository, t.Summary, t.Provider}, t.Titles, kinds)
	return Match{Rank: scattered, What: "words of its names, APIs and summary"}, q.In(texts...)
}

// isBundle takes a bundle's name, and its package's name with its version.
func (q Query) isBundle(pkg, bundle string) bool {
	version := strings.TrimPrefix(q.VersionOf(pkg), "v")
	return q.is(bundle) || (version != "" && strings.HasSuffix(bundle, version) && holds(bundle, version))
}

// inAPI takes parts of a kind and its group, and the whole of GROUP/VERSION or GROUP/VERSION/KIND.
func (q Query) inAPI(api API) bool {
	text := strings.ToLower(api.Kind + " " + api.resource())
	return !slices.ContainsFunc(q.words, func(word string) bool {
		group, rest, hasVersion := strings.Cut(word, "/")
		if !hasVersion {
			return !holds(text, word) && word != api.Version
		}
		version, kind, _ := strings.Cut(rest, "/")
		isOtherVersion := api.Version != "" && version != "" && version != api.Version
		return group != api.Group || isOtherVersion || (kind != "" && !strings.EqualFold(kind, api.Kind))
	})
}

// isAPI takes a kind, and a kind or its plural with the group, as kubectl does.
func (q Query) isAPI(api API) bool {
	name, group, hasGroup := strings.Cut(q.whole, ".")
	if !hasGroup || !strings.EqualFold(group, api.Group) {
		return q.is(api.Kind)
	}
	// A catalog does not say what a kind's plural is. Besides the guess, there are those that only add a letter or two.
	ending, hasKind := strings.CutPrefix(name, strings.ToLower(api.Kind))
	return q.is(api.resource()) || (hasKind && slices.Contains([]string{"", "s", "es"}, ending))
}

// resource guesses the name of the API's CRD.
func (api API) resource() string {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: api.Group, Kind: api.Kind})
	return plural.GroupResource().String()
}

func bundleMatch(rank Rank, name string) Match {
	return Match{Rank: rank, What: "the version " + name, Bundle: name}
}

func (q Query) apiMatch(rank Rank, api API) Match {
	what := fmt.Sprintf("the API %s of %s", api.Kind, api.Group)
	if api.Version != "" && strings.Contains(q.whole, api.Version) {
		what += "/" + api.Version
	}
	if api.Channel != "" {
		what += ", in channel " + api.Channel
	} else if api.Bundle != "" {
		what += ", in " + api.Bundle + " and in no head"
	}
	return Match{Rank: rank, What: what, Channel: api.Channel}
}

// VersionMatch is for a query that is a package's name and a version. bundle is the one that has that version, or "" if none does.
func VersionMatch(version, bundle string) Match {
	if bundle == "" {
		return Match{Rank: startOfName, What: "the package's name, but " + version + " is not served here", Bundle: version}
	}
	return bundleMatch(exactBundle, bundle)
}
