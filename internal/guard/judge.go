package guard

import (
	"fmt"
	"maps"
	"slices"
)

// So many items may always go, whatever share of the source they are.
const freeRemovals = 10

// TooMany reports whether removals look more like an accident than a clean-up.
func TooMany(removals, among, maxPercent int) bool {
	return removals > freeRemovals && removals*100 > among*maxPercent
}

// Judge returns a verdict on each item that would vanish if an output's files became those of now.
func Judge(before Output, now Files, catalog Catalog) Verdicts {
	sources := make([]*witness, len(catalog.Sources))
	for i, source := range catalog.Sources {
		sources[i] = newWitness(source, before.Files)
	}
	var verdicts Verdicts
	// absentFrom has the sources that each verdict's item is absent from. The bound can be applied only once all are counted.
	var absentFrom [][]*witness
	for _, file := range slices.Sorted(maps.Keys(before.Files)) {
		for _, item := range before.Files[file] {
			origins := possibleOrigins(item, sources)
			for _, origin := range origins {
				if !item.Late {
					origin.inOutput[origin.unit(item)] = true
				}
			}
			if !vanishes(item, now[file]) {
				continue
			}
			verdict, absent := Verdict{File: file, Item: item, Reason: LeftOut}, []*witness(nil)
			switch {
			case catalog.filtersOut(item, before.Files):
			case len(origins) == 0:
				verdict.Reason, verdict.Why = judgeOrphan(item, sources)
			default:
				verdict.Reason, verdict.Why, absent = ask(origins, item)
			}
			for _, origin := range absent {
				origin.absent[origin.unit(item)] = true
			}
			verdicts, absentFrom = append(verdicts, verdict), append(absentFrom, absent)
		}
	}
	for i, origins := range absentFrom {
		for _, origin := range origins {
			switch v, why := &verdicts[i], origin.reasonToHold(); {
			case why == "" || v.Reason == Held:
			case origin.RemovalsAllowed.After(before.Written[v.File]):
				v.Reason = Allowed
			default:
				v.Reason, v.Why = Held, fmt.Sprintf("%s; if that is meant, run `catalogsync sync --allow-removals`, or `catalogsync trigger %s --allow-removals`", why, origin.Name)
			}
		}
	}
	return verdicts
}

// vanishes reports whether a file that is to hold those items loses anything of this one.
// A whole package's release counts as well as its bundles, since an older release may have bundles of the same names.
func vanishes(item Item, now []Item) bool {
	if len(now) == 0 || !holdsBundles(now, item) {
		return true
	}
	isWholePackage := item.Repository != "" && item.Package != "" && item.Version == ""
	return isWholePackage && !slices.ContainsFunc(now, func(other Item) bool { return other.Release == item.Release })
}

func holdsBundles(items []Item, item Item) bool {
	return !slices.ContainsFunc(item.Bundles, func(bundle string) bool {
		return !slices.ContainsFunc(items, func(other Item) bool { return other.Package == item.Package && slices.Contains(other.Bundles, bundle) })
	})
}

// filtersOut reports whether a derived catalog's `packages` names neither the item's package nor any repository of it.
func (c Catalog) filtersOut(item Item, before Files) bool {
	if len(c.Packages) == 0 || item.Package == "" || item.Repository == "" || c.Packages.Match(item.Package) {
		return false
	}
	for _, items := range before {
		if slices.ContainsFunc(items, func(other Item) bool { return other.Package == item.Package && c.Packages.Match(other.Repository) }) {
			return false
		}
	}
	return true
}

func possibleOrigins(item Item, sources []*witness) []*witness {
	if item.Source == "" {
		return sources
	}
	return slices.DeleteFunc(slices.Clone(sources), func(w *witness) bool { return w.Name != item.Source })
}

// judgeOrphan judges an item whose source has left the catalog. That source may only have been renamed.
func judgeOrphan(item Item, sources []*witness) (Reason, string) {
	for _, source := range sources {
		if why := source.failure(item); why != "" {
			return Failed, why
		}
	}
	return LeftOut, ""
}

// ask merges the answers of the sources that an item may have come from. A source that knows the item settles the matter.
func ask(origins []*witness, item Item) (reason Reason, why string, absentFrom []*witness) {
	reason = LeftOut
	for _, origin := range origins {
		switch answer, cause := origin.judge(item); {
		case answer == Confirmed, answer == LeftOut && origin.stores(item):
			return answer, "", nil
		case answer == Failed:
			reason, why = Failed, cause
		case answer == Absent:
			absentFrom = append(absentFrom, origin)
		}
	}
	if reason == Failed || len(absentFrom) == 0 {
		return reason, why, nil
	}
	return Absent, "", absentFrom
}
