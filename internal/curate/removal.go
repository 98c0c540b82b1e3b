package curate

import (
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/memory"
	"catalogsync/internal/redact"
)

// holdRemovals goes on serving the packages that the catalog would lose, if it looks like an accident:
// they are too many, or its own settings would leave it with nothing.
// What a block, `exclude` or a lack of signatures takes away is never held, and does not count.
func (c *curation) holdRemovals() {
	var missing []string
	for name, last := range c.Memory.Packages {
		isServed := c.chosen[name] != nil && c.chosen[name].served != nil
		if !isServed && !c.isInDoubt(last) && !c.mayRemove(last) {
			missing = append(missing, name)
		}
	}
	isEmptied := c.isEmptied()
	if !isEmptied && !c.areTooMany(len(missing)) {
		return
	}
	held := map[string]*curated{}
	for _, name := range missing {
		if kept := c.asLastServed(name); kept != nil && kept.served != nil {
			held[name] = kept
		}
	}
	if !c.areTooMany(len(held)) {
		maps.DeleteFunc(held, func(name string, _ *curated) bool { return !isEmptied || !c.isFilteredOut(name) })
	}
	if len(held) == 0 {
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
			causes[placesOf(chosen.absences)+chosen.prereleaseHint()+chosen.channelsHint()] = true
		case !Chooses(c.Config, name, pkg.Repository):
			causes["`packages`"] = true
		default:
			causes["what its sources offer"] = true
		}
	}
	return slices.Sorted(maps.Keys(causes))
}

// areTooMany goes by the strictest bound among the catalog's sources.
func (c *curation) areTooMany(lost int) bool {
	return slices.ContainsFunc(c.roots, func(root Root) bool {
		return limit.TooManyRemovals(lost, len(c.Memory.Packages), root.Config.MaxRemovalPercent)
	})
}

// isEmptied reports whether the catalog would serve nothing, and its bound does not allow that.
func (c *curation) isEmptied() bool {
	for _, pkg := range c.chosen {
		if pkg.served != nil {
			return false
		}
	}
	return slices.ContainsFunc(c.roots, func(root Root) bool { return limit.HoldsEmptying(root.Config.MaxRemovalPercent) })
}

// isFilteredOut reports whether a source still offers a package that is not served, and something other than a block leaves it out.
func (c *curation) isFilteredOut(name string) bool {
	if chosen := c.chosen[name]; chosen != nil {
		return slices.ContainsFunc(chosen.absences, func(absence catalog.Absence) bool { return absence.Reason != Blocked })
	}
	offered, isOffered := c.available[name]
	return isOffered && !Chooses(c.Config, name, offered.Repository)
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
