package search

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"catalogsync/internal/lists"
)

// Query is what a user has typed, in lower case. The empty one matches everything.
type Query struct {
	whole string
	words []string
}

// Parse returns the query of some text.
func Parse(text string) Query {
	// `explain` writes a version as PACKAGE@VERSION.
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(text, "@", " ")))
	return Query{strings.Join(words, " "), words}
}

// Empty reports whether the query has no word.
func (q Query) Empty() bool { return len(q.words) == 0 }

// In reports whether the texts together hold every word.
func (q Query) In(texts ...string) bool {
	text := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(q.words, func(word string) bool { return !strings.Contains(text, word) })
}

func (q Query) is(text string) bool { return strings.EqualFold(q.whole, text) }

// Rank orders matches, from the best.
type Rank int

const (
	exactName Rank = iota
	exactTitle
	exactBundle
	exactAPI
	exactFormerAPI
	startOfName
	partOfName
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
	} else if i := slices.IndexFunc(t.Bundles, q.is); i >= 0 {
		return bundleMatch(exactBundle, t.Bundles[i]), true
	} else if i := slices.IndexFunc(t.APIs, q.isAPI); i >= 0 && t.APIs[i].Bundle == "" {
		return apiMatch(exactAPI, t.APIs[i]), true
	} else if i >= 0 {
		return apiMatch(exactFormerAPI, t.APIs[i]), true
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
	} else if i := slices.IndexFunc(t.APIs, func(api API) bool { return q.In(api.Kind, api.resource()) }); i >= 0 {
		return apiMatch(partOfAPI, t.APIs[i]), true
	} else if i := slices.IndexFunc(t.Bundles, inOne); i >= 0 {
		return bundleMatch(partOfBundle, t.Bundles[i]), true
	} else if q.In(t.Summary) {
		return Match{Rank: partOfSummary, What: "what it says of itself"}, true
	}
	kinds := lists.Map(t.APIs, func(api API) string { return api.Kind })
	texts := slices.Concat([]string{t.Name, t.Repository, t.Summary}, t.Titles, kinds)
	return Match{Rank: scattered, What: "words of its names, APIs and summary"}, q.In(texts...)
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

func apiMatch(rank Rank, api API) Match {
	what := fmt.Sprintf("the API %s of %s", api.Kind, api.Group)
	if api.Channel != "" {
		what += ", in channel " + api.Channel
	} else if api.Bundle != "" {
		what += ", in " + api.Bundle + " and in no head"
	}
	return Match{Rank: rank, What: what, Channel: api.Channel}
}
