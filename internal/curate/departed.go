package curate

import (
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/age"
	"catalogsync/internal/memory"
)

// withDeparted returns the memory's ages, with those of the bundles that the catalog has just stopped serving. Such a bundle need not
// wait again if it returns. A source knows that by itself, but an earlier stage or a new store would take the bundle for new.
func (c *curation) withDeparted(next map[string]*memory.Package) map[string]age.Sightings {
	seen, now := c.Memory.Seen, age.At(c.Now)
	changed := map[string]age.Sightings{}
	for name, last := range c.Memory.Packages {
		longest := longestMinAge(rulesFor(c.rules, name))
		if longest == nil || (next[name] != nil && next[name].Digest == last.Digest) || last.Form() == nil {
			continue
		}
		var stays lastServed
		if next[name] != nil {
			stays.form = next[name].Form()
		}
		sightings := seen[name]
		for _, bundle := range last.Form().Bundles {
			if !stays.serves(bundle) && !c.isOffered(name, bundle) {
				identity := identityOf(bundle)
				sightings = sightings.With(age.Sighting{Identity: identity, Stamp: age.Stamp{Seen: age.At(c.Now.Add(-longest.MinAge))}, Gone: now})
				changed[name] = sightings
			}
		}
	}
	if len(changed) == 0 {
		return seen
	}
	all := map[string]age.Sightings{}
	maps.Copy(all, seen)
	maps.Copy(all, changed)
	return all
}

func (c *curation) isOffered(pkg string, bundle *catalog.Bundle) bool {
	return lastServed{form: c.available[pkg].Package}.serves(bundle)
}

// withoutExpired returns a memory without the ages of the bundles that departed before the cutoff.
func withoutExpired(remembered *memory.Catalog, cutoff age.Time) *memory.Catalog {
	isExpired := func(s age.Sighting) bool { return s.Expired(cutoff) }
	next := remembered
	for name, sightings := range remembered.Seen {
		if !slices.ContainsFunc(sightings, isExpired) {
			continue
		}
		if next == remembered {
			next = &memory.Catalog{Standing: remembered.Standing, Packages: remembered.Packages, Seen: maps.Clone(remembered.Seen)}
		}
		next.Seen[name] = slices.DeleteFunc(slices.Clone(sightings), isExpired)
		if len(next.Seen[name]) == 0 {
			delete(next.Seen, name)
		}
	}
	return next
}
