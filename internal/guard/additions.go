package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// This file has the rules for what an output must not gain. An older store that cannot ask its source
// might bring back a bundle that was withdrawn, or undo a new channel or a deprecation.

// keepNewerFiles returns verdicts on the files that such a store would add or change, although they lose nothing.
// earlier has the verdicts so far. A package that is only meant to lose something, as to a block, is left to those.
func (c Catalog) keepNewerFiles(sources []*witness, before Output, now Files, earlier Verdicts) Verdicts {
	if !slices.ContainsFunc(sources, (*witness).MayBeStale) {
		return nil
	}
	kept := earlier.Kept()
	// losing has what goes by its package, or by its repository if it is an archive that records no package.
	losing := map[string][]Item{}
	for _, verdict := range earlier {
		if name := cmp.Or(verdict.Item.Package, verdict.Item.Repository); !verdict.Keeps() {
			losing[name] = append(losing[name], verdict.Item)
		}
	}
	lastWritten := lastWrites(sources, before)
	var verdicts Verdicts
	for _, file := range slices.Sorted(maps.Keys(now)) {
		item, isNew := now[file][0], before.Files[file] == nil
		isOfItsSource := func(lost Item) bool { return shareOrigin(lost, item, sources) }
		isLosing := slices.ContainsFunc(losing[item.Package], isOfItsSource) || slices.ContainsFunc(losing[item.Repository], isOfItsSource)
		switch {
		case kept[file].Keeps(), !item.Removed.IsZero(), !changes(before.Files[file], now[file]):
			continue
		case isLosing && (isNew || c.onlyLoses(before.Files[file], now[file], before.Written[file])):
			continue
		case slices.ContainsFunc(losing[item.Package], func(lost Item) bool { return isDistrusted(lost, sources) }):
			continue // What a withdrawn key signed must not stay for the sake of a doubt.
		case isNew && c.IncludesDependencies && !c.Packages.Match(item.Package):
			continue // A package of another source may need this one.
		}
		for _, origin := range possibleOrigins(item, sources) {
			written := before.Written[file]
			if isNew {
				written = lastWritten[origin]
			}
			changed := c.ChangedAt[item.Package]
			// Another source's change may be what brings this copy in, and that says nothing of its age.
			if isNew || !isOfItsSource(before.Files[file][0]) {
				changed = origin.ChangedAt[item.Package]
			}
			if why := origin.whyOlder(before.Files[file], now[file], written, changed); why != "" {
				verdicts = append(verdicts, Verdict{file, item, Failed, why})
				break
			}
		}
	}
	return verdicts
}

func isDistrusted(item Item, sources []*witness) bool {
	return slices.ContainsFunc(possibleOrigins(item, sources), func(w *witness) bool { return w.distrusts(item) })
}

// onlyLoses reports whether a file gains no bundle, and loses none that a store which is behind would misjudge.
func (c Catalog) onlyLoses(before, now []Item, written time.Time) bool {
	if gains(before, now) {
		return false
	}
	pkg, has := now[0].Package, bundlesOf(now)
	// If the package has changed here since the file was written, an edit of the config has done that.
	if c.ChangedAt[pkg].After(written) {
		return true
	}
	had := bundlesOf(before)
	return !slices.ContainsFunc(c.OutByPosition[pkg], func(name string) bool {
		return had[bundleName{pkg, name}] != nil && has[bundleName{pkg, name}] == nil
	})
}

// MayBeStale reports whether the last poll has left some of what is stored unconfirmed.
func (s Source) MayBeStale() bool { return !s.Paused && (s.Unsettled || len(s.Unconfirmed) > 0) }

// lastWrites returns when a file of each source was last written. A file that the output lacks may have been deleted at any time up to then.
func lastWrites(sources []*witness, before Output) map[*witness]time.Time {
	last := map[*witness]time.Time{}
	for file, items := range before.Files {
		for _, origin := range possibleOrigins(items[0], sources) {
			if before.Written[file].After(last[origin]) {
				last[origin] = before.Written[file]
			}
		}
	}
	return last
}

func (w *witness) isFailing() bool { return w.Unsettled && !w.Paused }

// whyOlder says why the items that a file is to get may be older than those that it has, or returns "".
// changed is when their package last changed in this store's catalog.
func (w *witness) whyOlder(before, now []Item, written, changed time.Time) string {
	if w.isFailing() && w.mayBeBehind(written) {
		return fmt.Sprintf("source %s cannot be polled, and the output may be newer than this store; "+
			"mend the source, or set `paused` on it to go by the store", w.Name)
	}
	// If the package has changed here since the file was written, that explains why the two differ.
	if w.Paused || !written.After(changed) {
		return ""
	}
	had := bundlesOf(before)
	for _, item := range now {
		isUnchangedBundle := item.Version != "" && had.holds(item)
		if w.unconfirmed[item.Release] && !isUnchangedBundle {
			return fmt.Sprintf("the last poll of source %s could not confirm what is stored of %s, and the output may be newer than this store; "+
				"mend that, or set `paused` on the source to go by the store", w.Name, item.Repository)
		}
	}
	return ""
}

// changes reports whether a file that held the items of before has other content with those of now.
func changes(before, now []Item) bool {
	return len(before) == 0 || !mayBeEqual(before[0].Digest, now[0].Digest) || gains(before, now)
}

// gains is false of a bare archive, which does not show the bundles that it has.
func gains(before, now []Item) bool {
	had := bundlesOf(before)
	return len(had) > 0 && slices.ContainsFunc(now, func(item Item) bool { return !had.holds(item) })
}

// keepPackagesToOneSource makes a package pass from one source to another as a whole or not at all.
// That needs care only where a package has several files, as in a folder of archives.
func keepPackagesToOneSource(sources []*witness, before, now Files, verdicts Verdicts) Verdicts {
	keptOf, kept := map[string]Verdict{}, verdicts.Kept()
	for _, verdict := range verdicts {
		if verdict.Keeps() && verdict.Item.Package != "" {
			keptOf[verdict.Item.Package] = verdict
		}
	}
	rivalOf := func(item Item) (Verdict, bool) {
		rival, found := keptOf[item.Package]
		return rival, found && !shareOrigin(rival.Item, item, sources)
	}
	for i, verdict := range verdicts {
		// What was only to make way for another source's copy stays, if that copy is not added.
		rival, found := rivalOf(verdict.Item)
		isIncoming := found && (before[rival.File] == nil || !shareOrigin(before[rival.File][0], rival.Item, sources))
		if isIncoming && verdict.Reason == LeftOut {
			verdicts[i].Reason, verdicts[i].Why = rival.Reason, rival.Why
		}
	}
	for _, file := range slices.Sorted(maps.Keys(now)) {
		item := now[file][0]
		if rival, found := rivalOf(item); found && before[file] == nil && !kept[file].Keeps() && item.Removed.IsZero() {
			verdicts = append(verdicts, Verdict{file, item, rival.Reason, rival.Why})
		}
	}
	return verdicts
}

// shareOrigin reports whether two items may be from one source, which may have been renamed in between.
func shareOrigin(a, b Item, sources []*witness) bool {
	others := possibleOrigins(b, sources)
	return a.mayShareSource(b) || slices.ContainsFunc(possibleOrigins(a, sources), func(w *witness) bool { return slices.Contains(others, w) })
}
