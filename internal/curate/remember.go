package curate

import (
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/age"
	"catalogsync/internal/memory"
)

// remember returns the memory as this curation leaves it.
func (c *curation) remember() *memory.Catalog {
	next := &memory.Catalog{Standing: c.standing(), Packages: make(map[string]*memory.Package, len(c.chosen)), Seen: c.Memory.Seen}
	for name, pkg := range c.chosen {
		if pkg.served != nil {
			next.Packages[name] = memory.Of(pkg.served, memory.Note{
				From: pkg.from, Source: pkg.Source, Repository: pkg.Repository, Release: pkg.Release,
				Since: c.servedSince(pkg.served), AwaitedDefault: pkg.awaitedDefault(),
			})
		}
	}
	for name, last := range c.Memory.Packages {
		isOffered := c.result.packages[name] != nil && c.result.packages[name].keptFor == ""
		if next.Packages[name] == nil && !isOffered && (c.isInDoubt(last) || c.mayHave(last, (*Source).isUnread)) && c.isStillTrusted(last) {
			next.Packages[name] = last
		}
	}
	return next
}

func (c *curated) awaitedDefault() memory.AwaitedDefault {
	if c.keptFor != "" {
		return c.last.awaited
	}
	return c.awaited
}

func (c *curation) isStillTrusted(last *memory.Package) bool {
	return !slices.ContainsFunc(c.rootsFor(last.Source), func(root Root) bool { return !trusts(root.Keys, c.Memory.Keys[last.Source]) })
}

func (c *curation) standing() memory.Standing {
	next := c.Memory.Standing
	if next.Founded.IsZero() && !next.Blank && !slices.ContainsFunc(c.Sources, (*Source).isUnfilled) {
		next.Founded = c.Now
	}
	next.Keys, next.RemovalsAllowed = map[string][]string{}, map[string]time.Time{}
	// What is retained from a source that has been renamed goes by the keys that it was served under.
	for _, last := range c.Memory.Packages {
		if keys := c.Memory.Keys[last.Source]; keys != nil {
			next.Keys[last.Source] = keys
		}
	}
	for _, root := range c.roots {
		name := root.Config.Name
		delete(next.Keys, name)
		if root.Keys != nil {
			next.Keys[name] = root.Keys
		}
		if last := slices.MaxFunc([]time.Time{root.RemovalsAllowed, c.Memory.RemovalsAllowed[name]}, time.Time.Compare); !last.IsZero() {
			next.RemovalsAllowed[name] = last
		}
	}
	return next
}

// servedSince returns when each bundle of a package was first served, but for those that the catalog began with.
func (c *curation) servedSince(served *catalog.Package) map[string]age.Time {
	remembered := c.Memory.Packages[served.Name]
	var last lastServed
	since := map[string]age.Time{}
	if remembered != nil {
		for name, moment := range remembered.Since {
			// Only a clock that was ahead can have written a later time.
			since[name] = min(moment, age.At(c.Now))
		}
	}
	if remembered == nil || remembered.Digest != served.Digest() {
		if remembered != nil {
			last.form = remembered.Form()
		}
		maps.DeleteFunc(since, func(name string, _ age.Time) bool { return served.Bundle(name) == nil })
		for _, bundle := range served.Bundles {
			if !last.serves(bundle) && (c.Memory.Recalled || !c.Memory.Founded.IsZero()) {
				since[bundle.Name] = age.At(c.Now)
			}
		}
	}
	if len(since) == 0 {
		return nil
	}
	return since
}
