package guard

import (
	"cmp"
	"fmt"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/graph"
	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
)

// This file has the rules for what a derived catalog's config leaves out.

// Filter is what one derived catalog chooses from its sources.
type Filter struct {
	Packages config.Names `json:"packages,omitempty"`
	// IncludesDependencies is set if the catalog also serves what those packages need.
	IncludesDependencies bool          `json:"includesDependencies,omitempty"`
	Rules                []config.Rule `json:"rules,omitempty"`
}

// anyFilter reports whether the catalog's own filter passes a test, or that of an earlier stage which the item must have come through.
func (j *judgement) anyFilter(item Item, test func(Filter) bool) bool {
	origins := j.originsOf(item)
	passesNone := func(o *origin) bool { return !slices.ContainsFunc(o.Stages, test) }
	return test(j.Filter) || (len(origins) > 0 && !slices.ContainsFunc(origins, passesNone))
}

// rulesOut reports whether a rule keeps the item's version out, whatever its source has.
func (j *judgement) rulesOut(item Item) bool {
	return j.anyFilter(item, func(f Filter) bool { return curate.RulesOut(f.Rules, item.Package, item.Version) })
}

// isUnwanted reports whether `packages` leaves the item out, and no other package can bring it in.
func (j *judgement) isUnwanted(item Item) bool {
	return j.anyFilter(item, func(f Filter) bool { return !f.IncludesDependencies && j.filtersOut(f.Packages, item) })
}

// isOnlyDependency reports whether the item has a place in the catalog only while another package needs it.
func (j *judgement) isOnlyDependency(item Item) bool {
	return !j.isUnwanted(item) && j.anyFilter(item, func(f Filter) bool { return f.IncludesDependencies && j.filtersOut(f.Packages, item) })
}

// filtersOut reports whether a list of `packages` names neither the item's package nor any repository of it.
func (j *judgement) filtersOut(packages config.Names, item Item) bool {
	if len(packages) == 0 || item.Package == "" || item.Repository == "" || packages.Match(item.Package) {
		return false
	}
	isNamed := func(other Item) bool { return other.Package == item.Package && packages.Match(other.Repository) }
	return !slices.ContainsFunc(j.heldItems, isNamed)
}

// curates reports whether a rule, a cluster's version or an age is what leaves out some of the item's package.
func (j *judgement) curates(item Item) bool {
	return slices.Contains(j.Curated, item.Package) || j.rulesOut(item)
}

func (j *judgement) isExcluded(item Item) bool {
	return slices.ContainsFunc(j.origins, func(o *origin) bool { return o.Exclude.Match(cmp.Or(item.Repository, item.Package)) })
}

// mayHaveTypo reports whether a misspelled name could be what leaves the item out. That cannot be so if `exclude` names it.
func (j *judgement) mayHaveTypo(item Item) bool {
	hasFilter := j.anyFilter(item, func(f Filter) bool { return len(f.Packages) > 0 }) ||
		slices.ContainsFunc(j.origins, func(o *origin) bool { return len(o.Repositories)+len(o.Packages)+len(o.Tags) > 0 })
	return hasFilter && len(j.origins) > 0 && !j.isExcluded(item)
}

// CountBlocked returns how many of an item's bundles are known to be blocked. The item of a whole package records
// no versions or channels, so only its file can tell for certain.
func (e Evidence) CountBlocked(item Item) int {
	blocks, count := curate.BlocksOn(e.Blocks, item.Source, item.Package), 0
	for _, name := range item.Bundles {
		if len(blocks) > 0 && (slices.Contains(e.Blocked[item.Package], name) ||
			curate.BlockOf(blocks, cmp.Or(item.Version, graph.NodeFromName(name).Version)) != nil) {
			count++
		}
	}
	return count
}

func (e Evidence) isBlocked(item Item) bool {
	return len(item.Bundles) > 0 && e.CountBlocked(item) == len(item.Bundles)
}

// onlyStandsIn reports whether all that a file gains takes the place of a blocked bundle, as under `latest`.
// The block goes through in any case, so to keep such a file would empty a channel.
func (j *judgement) onlyStandsIn(file string) bool {
	pkg := j.wanted[file][0].Package
	isOther := func(name string) bool { return !slices.Contains(j.StandIns[pkg], name) }
	gained, _ := j.gainedBy(file)
	return len(gained) > 0 && !slices.ContainsFunc(gained, isOther) &&
		slices.ContainsFunc(j.verdicts, func(v verdict) bool { return v.item.Package == pkg && j.CountBlocked(v.item) > 0 })
}

// holdMassFiltering holds the packages that a derived catalog no longer chooses, if they are too many, or if none would be left.
// The catalog has the same rule, but in a new store it does not know what it served.
func (j *judgement) holdMassFiltering() {
	if !j.Derived {
		return
	}
	lost := map[string]bool{}
	var losses []*verdict
	for i, v := range j.verdicts {
		isInSource := slices.ContainsFunc(j.originsOf(v.item), func(o *origin) bool { return len(o.byPackage[v.item.Package]) > 0 })
		isFiltered := !v.keeps() && v.reason != blocked && (v.reason == leftOut || isInSource) && !j.isExcluded(v.item)
		if isFiltered && v.item.Package != "" && !j.wantedPackages[v.item.Package] {
			lost[v.item.Package] = true
			losses = append(losses, &j.verdicts[i])
		}
	}
	had := packagesOf(lists.Filter(j.heldItems, func(item Item) bool { return !item.Late && item.Package != "" }))
	isTooMany := func(o *origin) bool { return limit.TooManyRemovals(len(lost), len(had), o.MaxRemovalPercent) }
	if !slices.ContainsFunc(j.origins, isTooMany) {
		holdsEmptying := func(o *origin) bool { return limit.HoldsEmptying(o.MaxRemovalPercent) }
		if len(j.wantedPackages) > 0 || !slices.ContainsFunc(j.origins, holdsEmptying) {
			return
		}
		losses = lists.Filter(losses, func(v *verdict) bool { return j.RuledOut[v.item.Package] })
		lost = lists.Set(losses, func(v *verdict) string { return v.item.Package })
	}
	why := fmt.Sprintf("the catalog leaves out %d of %d packages, which is more than maxRemovalPercent allows, "+
		"as after a mistyped rule or a renamed channel", len(lost), len(had))
	for _, v := range losses {
		j.hold(v, why, j.origins...)
	}
}
