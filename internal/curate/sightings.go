package curate

import (
	"slices"

	"catalogsync/internal/age"
)

// Sightings returns the ages that the catalog's minAges go by, for every bundle that they cover, by package.
// They are what another store needs as its memory's Seen.
func (r *Result) Sightings() map[string]age.Sightings {
	seen := map[string]age.Sightings{}
	// A failure must not begin the wait anew for what it hides.
	mayBeHidden := slices.ContainsFunc(r.sources, (*Source).mayHideContent)
	for name, sightings := range r.Memory.Seen {
		if kept := slices.DeleteFunc(slices.Clone(sightings), func(s age.Sighting) bool { return s.Gone == 0 && !mayBeHidden }); len(kept) > 0 {
			seen[name] = kept
		}
	}
	shown := map[string][]age.Shown{}
	for _, source := range r.sources {
		for _, member := range source.Packages() {
			if longestMinAge(rulesFor(r.rules, member.Name)) == nil {
				continue
			}
			for _, bundle := range member.Bundles {
				identity := identityOf(bundle)
				shown[member.Name] = append(shown[member.Name], age.Shown{Identity: identity, IfNew: firstSeen(source, r.Memory, member, bundle)})
			}
		}
	}
	for name, bundles := range shown {
		seen[name] = seen[name].After(age.Look{Shown: bundles, Partial: true})
	}
	return seen
}

func (s *Source) mayHideContent() bool {
	return s.isUnfilled() || slices.ContainsFunc(s.Roots, func(r Root) bool { return len(r.Failing) > 0 })
}
