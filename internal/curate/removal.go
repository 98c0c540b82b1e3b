package curate

import (
	"maps"
	"slices"

	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/memory"
	"catalogsync/internal/redact"
)

// holdRemovals goes on serving the packages that the catalog would lose, if they are so many that it looks like an accident.
// What a block, `exclude` or a lack of signatures takes away is never held, and does not count.
func (c *curation) holdRemovals() {
	var missing []string
	for name, last := range c.Memory.Packages {
		isServed := c.chosen[name] != nil && c.chosen[name].served != nil
		if !isServed && !c.isInDoubt(last) && !c.mayRemove(last) {
			missing = append(missing, name)
		}
	}
	if !c.isAccident(missing) {
		return
	}
	held := map[string]*curated{}
	for _, name := range missing {
		if kept := c.asLastServed(name); kept != nil && kept.served != nil {
			held[name] = kept
		}
	}
	if !c.isAccident(slices.Collect(maps.Keys(held))) {
		return
	}
	causes := c.causesOfLosing(held)
	maps.Copy(c.chosen, held)
	c.result.Held = slices.Sorted(maps.Keys(held))
	c.report(finding.RemovalsHeld, "catalog %s would lose %d of its %d packages, which is more than maxRemovalPercent allows, so it serves them as they were: %s; "+
		"the cause is %s; mend its rules or its sources or, if that is meant, run `catalogsync trigger %s --allow-removals`, or give that flag to `sync`",
		c.Config.Name, len(held), len(c.Memory.Packages), redact.FirstFew(c.result.Held), redact.FirstFew(causes), c.Config.Name)
}

// causesOfLosing says what would take the packages away. Once they are held, they have no absences that could say so.
func (c *curation) causesOfLosing(packages map[string]*curated) []string {
	causes := map[string]bool{}
	for name, pkg := range packages {
		switch chosen := c.chosen[name]; {
		case chosen != nil:
			causes[placesOf(chosen.absences)] = true
		case !Chooses(c.Config, name, pkg.Repository):
			causes["`packages`"] = true
		default:
			causes["what its sources offer"] = true
		}
	}
	return slices.Sorted(maps.Keys(causes))
}

// isAccident goes by the strictest bound among the catalog's sources.
func (c *curation) isAccident(lost []string) bool {
	isGone := func(name string) bool { return c.chosen[name] == nil }
	isEmptied := !slices.ContainsFunc(lost, isGone)
	for _, pkg := range c.chosen {
		isEmptied = isEmptied && pkg.served == nil
	}
	return slices.ContainsFunc(c.roots, func(root Root) bool {
		return limit.TooManyLost(len(lost), len(c.Memory.Packages), root.Config.MaxRemovalPercent, isEmptied)
	})
}

// isInDoubt reports whether a failure of its source may be all that keeps a package from being served.
func (c *curation) isInDoubt(last *memory.Package) bool {
	return c.mayHave(last, func(source *Source) bool { return source.isFailing(last.Repository) })
}

// mayRemove reports whether an admin has just allowed removals from a package's source. A permission counts once.
func (c *curation) mayRemove(last *memory.Package) bool {
	return slices.ContainsFunc(c.rootsFor(last.Source), func(root Root) bool {
		return root.RemovalsAllowed.After(c.Memory.RemovalsAllowed[root.Config.Name])
	})
}

// asLastServed returns a package from the memory under no rule but the blocks, since any other may be the mistake. It is nil if the memory has lost it.
func (c *curation) asLastServed(name string) *curated {
	req := request{last: c.lastServed(name, nil), keptFor: RemovalHeld}
	if req.last.form == nil {
		return nil
	}
	req.offer = offerOf(c.Memory.Packages[name], req.last.form)
	for _, r := range slices.Concat(rulesFor(c.rules, name), c.blocksFor(req.offer)) {
		req.rules = append(req.rules, r.onlyBlocks())
	}
	return curatePackage(req, nil, c.Cuts)
}
