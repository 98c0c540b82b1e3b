package curate

import (
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/age"
	"catalogsync/internal/graph"
	"catalogsync/internal/memory"
)

// remember returns the memory as this curation leaves it.
func (c *curation) remember() *memory.Catalog {
	next := &memory.Catalog{Standing: c.standing(), Packages: make(map[string]*memory.Package, len(c.chosen))}
	for name, pkg := range c.chosen {
		if pkg.served != nil {
			next.Packages[name] = memory.Of(pkg.served, memory.Note{
				From: pkg.from, Source: pkg.Source, Repository: pkg.Repository, Release: pkg.Release,
				Since: c.servedSince(pkg), AwaitedDefault: pkg.awaitedDefault(), Images: c.imagesOf(pkg),
			})
		}
	}
	for name, last := range c.Memory.Packages {
		isOffered := c.result.packages[name] != nil && c.result.packages[name].keptFor == ""
		if next.Packages[name] == nil && !isOffered && (c.isInDoubt(last) || c.mayHave(last, (*Source).isUnread)) {
			// Today's keys may never vouch for it, so it cannot be retained. If they do, it must not have to pass the holds again.
			if !c.isStillTrusted(last) {
				last = last.WithoutContent()
			}
			next.Packages[name] = last
		}
	}
	next.Seen = c.withDeparted(next.Packages)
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
	if c.Config.Mirror.To == "" {
		next.Rewrites = c.Config.RewriteImages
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
		// A permission is not used up before the catalog knows what it would remove.
		last := slices.MaxFunc([]time.Time{root.RemovalsAllowed, c.Memory.RemovalsAllowed[name]}, time.Time.Compare)
		if !last.IsZero() && !next.Blank {
			next.RemovalsAllowed[name] = last
		}
	}
	return next
}

// servedSince returns when each bundle of a package was first served, but for those that the catalog began with.
func (c *curation) servedSince(pkg *curated) map[string]age.Time {
	served := pkg.served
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
				since[bundle.Name] = c.firstServed(pkg, bundle, last)
			}
		}
	}
	if len(since) == 0 {
		return nil
	}
	return since
}

// firstServed is now, unless `latest` falls back on a bundle because a newer one has gone. That bundle has only been passed over,
// and a later stage would have nothing of the package if it waited for it. It counts from when it could have been served.
func (c *curation) firstServed(pkg *curated, bundle *catalog.Bundle, last lastServed) age.Time {
	hasLatest := slices.ContainsFunc(pkg.rules, func(r *rule) bool { return r.Latest != nil })
	isNewer := func(served *catalog.Bundle) bool {
		return pkg.served.Bundle(served.Name) == nil && graph.Compare(served.Node(), bundle.Node()) > 0
	}
	if !hasLatest || last.form == nil || !slices.ContainsFunc(last.form.Bundles, isNewer) {
		return age.At(c.Now)
	}
	stamp := firstSeen(sourceNamed(c.Sources, pkg.from), c.Memory, pkg.Member, bundle)
	if stamp.Old {
		return 0
	}
	ready := stamp.Start()
	if longest := longestMinAge(pkg.rules); longest != nil {
		ready = ready.Add(longest.MinAge)
	}
	return min(age.At(ready), age.At(c.Now))
}
