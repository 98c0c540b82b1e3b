package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/internal/curate"
)

// So many items may always go, whatever share of the source they are.
const freeRemovals = 10

// TooMany reports whether removals look more like an accident than a clean-up.
func TooMany(removals, among, maxPercent int) bool {
	return removals > freeRemovals && removals*100 > among*maxPercent
}

// Judge returns a verdict on each item that would vanish if an output's files became those of now,
// and on each file that would change in another way and must not.
func Judge(before Output, now Files, catalog Catalog) Verdicts {
	sources := make([]*witness, len(catalog.Sources))
	for i, source := range catalog.Sources {
		sources[i] = newWitness(source, before.Files)
	}
	var verdicts Verdicts
	// absentFrom has the sources that each verdict's item is absent from. The bound can be applied only once all are counted.
	var absentFrom [][]*witness
	for _, file := range slices.Sorted(maps.Keys(before.Files)) {
		next := newFileContent(now[file])
		for _, item := range before.Files[file] {
			origins := possibleOrigins(item, sources)
			for _, origin := range origins {
				if !item.Late {
					origin.countInOutput(item)
				}
			}
			if why := mayLoseParts(item, now[file], origins, before.Written[file]); why != "" {
				verdicts, absentFrom = append(verdicts, Verdict{file, item, Failed, why}), append(absentFrom, nil)
				continue
			}
			if next.keepsAllOf(item) {
				continue
			}
			verdict, absent := Verdict{File: file, Item: item, Reason: LeftOut}, []*witness(nil)
			switch {
			case curate.RulesOut(catalog.Rules, item.Package, item.Version):
			case !catalog.IncludesDependencies && catalog.filtersOut(item, before.Files):
			case len(origins) == 0:
				verdict.Reason, verdict.Why = judgeOrphan(item, sources)
			default:
				verdict.Reason, verdict.Why, absent = ask(origins, item, before.Written[file])
			}
			if i := slices.IndexFunc(origins, func(w *witness) bool { return w.withholdsAllWith(item) }); i >= 0 && verdict.Reason == Confirmed {
				why := fmt.Sprintf("the keys of source %s admit nothing that it has, as when a wrong file is named", origins[i].Name)
				verdict.Reason, verdict.Why = holdUnlessAllowed(origins[i:i+1], before.Written[file], why)
			}
			for _, origin := range absent {
				origin.countAbsent(item)
			}
			if verdict.Reason == LeftOut && len(now) == 0 && catalog.mayHaveTypo(item) && !catalog.curates(item) {
				verdict.Reason, verdict.Why = holdUnlessAllowed(sources, before.Written[file], "the config selects nothing, as after a typo in `packages` or `tags`")
			}
			verdicts, absentFrom = append(verdicts, verdict), append(absentFrom, absent)
		}
	}
	for i, origins := range absentFrom {
		for _, origin := range origins {
			if v, why := &verdicts[i], origin.reasonToHold(); why != "" && v.Reason != Held {
				v.Reason, v.Why = holdUnlessAllowed([]*witness{origin}, before.Written[v.File], why)
			}
		}
	}
	if catalog.IncludesDependencies {
		catalog.keepDependencies(verdicts, before.Files, now)
	}
	verdicts = append(verdicts, catalog.keepNewerFiles(sources, before, now, verdicts)...)
	verdicts = keepFromOlderStore(sources, before, now, verdicts)
	return keepPackagesToOneSource(sources, before.Files, now, verdicts)
}

// keepDependencies keeps what was only included while any package is kept, since that may be what needs it.
// The catalog has dropped such a dependency along with the package that it could not see.
func (c Catalog) keepDependencies(verdicts Verdicts, before, now Files) {
	i := slices.IndexFunc(verdicts, Verdict.Keeps)
	if i < 0 {
		return
	}
	kept, served := verdicts[i], map[string]bool{}
	for _, items := range now {
		for _, item := range items {
			served[item.Package] = true
		}
	}
	for i, v := range verdicts {
		if v.Reason == LeftOut && !served[v.Item.Package] && c.filtersOut(v.Item, before) && !c.curates(v.Item) {
			verdicts[i].Reason, verdicts[i].Why = kept.Reason, kept.Why
		}
	}
}

// curates reports whether a rule, a cluster's version or an age is what leaves out some of the item's package.
func (c Catalog) curates(item Item) bool {
	return slices.Contains(c.Curated, item.Package) || curate.RulesOut(c.Rules, item.Package, item.Version)
}

// holdUnlessAllowed holds an item, unless the admin allowed removals from one of the sources after the item was written.
func holdUnlessAllowed(sources []*witness, written time.Time, why string) (Reason, string) {
	if slices.ContainsFunc(sources, func(w *witness) bool { return w.RemovalsAllowed.After(written) }) {
		return Allowed, ""
	}
	return Held, why + "; " + howToAllow(sources[0].Name)
}

func howToAllow(source string) string {
	return fmt.Sprintf("if that is meant, run `catalogsync sync --allow-removals`, or `catalogsync trigger %s --allow-removals`", source)
}

// mayHaveTypo reports whether a misspelled name could be what leaves the item out. That cannot be so if `exclude` names it.
func (c Catalog) mayHaveTypo(item Item) bool {
	hasFilter := len(c.Packages) > 0
	for _, source := range c.Sources {
		if source.Exclude.Match(cmp.Or(item.Repository, item.Package)) {
			return false
		}
		hasFilter = hasFilter || len(source.Repositories)+len(source.Packages)+len(source.Tags) > 0
	}
	return hasFilter && len(c.Sources) > 0
}

// mayLoseParts says why a file that was whole must not be replaced, or returns "". A lost channel or deprecation does not show in its items.
func mayLoseParts(item Item, now []Item, origins []*witness, written time.Time) string {
	if item.MayLackParts || !slices.ContainsFunc(now, func(other Item) bool { return other.MayLackParts }) {
		return ""
	}
	for _, origin := range origins {
		if origin.NeverWhole {
			return cmp.Or(origin.unparsedFile(), origin.anyEmptyFile(written))
		}
	}
	return ""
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

// possibleOrigins returns the sources that answer for an item. If its own has left the catalog, it may
// only have been renamed, so those answer that are new to the output.
func possibleOrigins(item Item, sources []*witness) []*witness {
	if item.Source == "" {
		return sources
	}
	if i := slices.IndexFunc(sources, func(w *witness) bool { return w.Name == item.Source }); i >= 0 {
		return sources[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(sources), func(w *witness) bool { return w.knownToOutput })
}

// judgeOrphan judges an item whose source has left the catalog, with no new one in its place. Another may have taken over its repository.
func judgeOrphan(item Item, sources []*witness) (Reason, string) {
	for _, source := range sources {
		if why := source.failure(item); why != "" {
			return Failed, why
		}
	}
	return LeftOut, ""
}

// ask merges the answers of the sources that an item may have come from. A source that knows the item settles the matter.
func ask(origins []*witness, item Item, written time.Time) (reason Reason, why string, absentFrom []*witness) {
	reason = LeftOut
	isReplaced := false
	for _, origin := range origins {
		switch answer, cause := origin.judge(item, written); {
		case answer == Confirmed && !origin.stored.holds(item) && !origin.isFromThePast(item):
			isReplaced = true // Its own release of that name replaces the item, unless that came from a source which is failing.
		case answer == Confirmed, answer == LeftOut && origin.stores(item):
			return answer, "", nil
		case answer == Failed:
			reason, why = Failed, cause
		case answer == Absent:
			absentFrom = append(absentFrom, origin)
		}
	}
	if isReplaced && reason != Failed {
		return Confirmed, "", nil
	}
	if reason == Failed || len(absentFrom) == 0 {
		return reason, why, nil
	}
	return Absent, "", absentFrom
}
