package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// This file has the rule for a store that may be older than the output, as it is once it has been restored from a backup,
// or when another replica wrote the output. It might bring back a bundle that was withdrawn, or undo a new channel or a deprecation.

// keepFromOlderStore keeps each file that such a store would add, change or delete.
func (j *judgement) keepFromOlderStore() {
	// losing has the items that go, by their package, or by their repository for an archive that records no package.
	losing := map[string][]Item{}
	for i, v := range j.verdicts {
		if v.keeps() {
			continue
		}
		name := cmp.Or(v.item.Package, v.item.Repository)
		losing[name] = append(losing[name], v.item)
		if why := j.whyKnownOlder(v.item); why != "" && v.reason != blocked {
			j.verdicts[i].reason, j.verdicts[i].why = failed, why
		}
	}
	kept := j.keptFiles()
	for _, file := range slices.Sorted(maps.Keys(j.wanted)) {
		item := j.wanted[file][0]
		if kept[file] || !item.Removed.IsZero() || !changes(j.before.Files[file], j.wanted[file]) {
			continue
		}
		if why := cmp.Or(j.whyMaybeOlder(file, losing), j.whyKnownOlder(item)); why != "" {
			j.keep(file, item, failed, why)
		}
	}
}

// whyKnownOlder returns "" unless the output records a later poll of the item's source than this store has made.
func (j *judgement) whyKnownOlder(item Item) string {
	return firstWhy(j.originsOf(item), func(o *origin) string {
		isAllowed := o.Paused && o.RemovalsAllowed.After(o.lastWritten)
		if isAllowed || !j.before.Polled[o.Name].After(o.ListedAt) {
			return ""
		}
		return fmt.Sprintf("the folder is from a later poll of source %s than this store has made; run `catalogsync sync` first, "+
			"or if the source is gone for good, set `paused` on it and add --allow-removals", o.Name)
	})
}

// whyMaybeOlder returns "" unless a file would get content that its source has not confirmed since the file was written.
// That is only a suspicion, so it does not delay a change that is meant to take something away, such as a block.
func (j *judgement) whyMaybeOlder(file string, losing map[string][]Item) string {
	had, wanted := j.before.Files[file], j.wanted[file]
	item, isNew := wanted[0], had == nil
	isOfItsSource := func(other Item) bool { return j.shareOrigin(other, item) }
	isLosing := slices.ContainsFunc(losing[item.Package], isOfItsSource) || slices.ContainsFunc(losing[item.Repository], isOfItsSource)
	switch {
	case isLosing && (isNew || j.onlyLoses(file) || j.onlyStandsIn(file)):
		return ""
	case slices.ContainsFunc(losing[item.Package], j.isDistrusted):
		return "" // What a withdrawn key signed must not stay for the sake of a doubt.
	case isNew && j.anyFilter(item, func(f Filter) bool { return f.IncludesDependencies && !f.Packages.Match(item.Package) }):
		return "" // A package of another source may need this one.
	}
	return firstWhy(j.originsOf(item), func(o *origin) string {
		written, changed := j.before.Written[file], j.ChangedAt[item.Package]
		if isNew {
			written = o.lastWritten
		}
		// Another source's change may be what brings this copy in, and that says nothing of its age.
		if isNew || !isOfItsSource(had[0]) {
			changed = o.ChangedAt[item.Package]
		}
		return o.whyUnconfirmed(had, wanted, written, changed)
	})
}

func (j *judgement) isDistrusted(item Item) bool {
	return slices.ContainsFunc(j.originsOf(item), func(o *origin) bool { return o.distrusts(item) })
}

// onlyLoses reports whether a file gains no bundle, and loses none that an older store would misjudge.
func (j *judgement) onlyLoses(file string) bool {
	before, wanted := j.before.Files[file], j.wanted[file]
	if gains(before, wanted) {
		return false
	}
	pkg := wanted[0].Package
	// If the package has changed here since the file was written, an edit of the config has done that.
	if j.ChangedAt[pkg].After(j.before.Written[file]) {
		return true
	}
	had, has := bundlesOf(before), bundlesOf(wanted)
	return !slices.ContainsFunc(j.OutByPosition[pkg], func(name string) bool {
		return had[bundleName{pkg, name}] != nil && has[bundleName{pkg, name}] == nil
	})
}

// mayBeBehind reports whether the source was last listed before a file was written, so that the file may be from a later poll.
func (o *origin) mayBeBehind(written time.Time) bool { return written.After(o.ListedAt) }

func (o *origin) isFailing() bool { return o.Unsettled && !o.Paused }

// whyUnconfirmed says why the items that a file is to get may be older than those that it has, or returns "".
// changed is when their package last changed in this store's catalog.
func (o *origin) whyUnconfirmed(before, wanted []Item, written, changed time.Time) string {
	if o.isFailing() && o.mayBeBehind(written) {
		return fmt.Sprintf("source %s cannot be polled, and the output may be newer than this store; "+
			"mend the source, or set `paused` on it to go by the store", o.Name)
	}
	// If the package has changed here since the file was written, that explains why the two differ.
	if o.Paused || !written.After(changed) {
		return ""
	}
	had := bundlesOf(before)
	for _, item := range wanted {
		isUnchangedBundle := !item.isWholePackage() && had.holds(item)
		if o.unconfirmed.Has(item.Release) && !isUnchangedBundle {
			return fmt.Sprintf("the last poll of source %s could not confirm what is stored of %s, and the output may be newer than this store; "+
				"mend that, or set `paused` on the source to go by the store", o.Name, item.Repository)
		}
	}
	return ""
}

// whyUnseen says why an item that the store has never had may be newer than what it has, or returns "".
func (o *origin) whyUnseen(item Item, written time.Time) string {
	switch {
	case o.Paused && o.RemovalsAllowed.After(written):
	case o.Paused && (o.Unsettled || o.mayBeBehind(written) || (o.storesRelease(item) && written.After(o.RecheckedAt))):
		return fmt.Sprintf("it has content that this store has never seen, and source %s is paused, so the output would go back; %s",
			o.Name, howToAllow(o.Name))
	case o.mayBeBehind(written):
		return fmt.Sprintf("it has content that this store has never seen, and was written after source %s was last polled; "+
			"run `catalogsync sync`, or `catalogsync trigger %[1]s`, and try again", o.Name)
	case o.storesRelease(item) && written.After(o.RecheckedAt):
		return fmt.Sprintf("it has content that this store has never seen, and was written after source %s was last re-checked; "+
			"run `catalogsync sync --recheck`, or `catalogsync trigger %[1]s`, and try again", o.Name)
	}
	return ""
}

// changes reports whether a file would get other content.
func changes(before, wanted []Item) bool {
	return len(before) == 0 || !mayBeEqual(before[0].Digest, wanted[0].Digest) || gains(before, wanted)
}

// gains reports whether a file would get a new bundle. It is false for an archive that does not record its bundles.
func gains(before, wanted []Item) bool {
	had := bundlesOf(before)
	return len(had) > 0 && slices.ContainsFunc(wanted, func(item Item) bool { return !had.holds(item) })
}
