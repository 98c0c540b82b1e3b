package guard

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"
)

// This file has the rules for a catalog that has holds, and whose store knows less than the output does.

// keepUntilReplaced keeps what the catalog would retain while its replacement waits, if only its store had the content.
func (j *judgement) keepUntilReplaced() {
	for i, v := range j.verdicts {
		if v.keeps() || v.reason == blocked || v.reason == leftOut || len(j.Waiting[v.item.Package]) == 0 || j.isDistrusted(v.item) {
			continue
		}
		for n, name := range v.item.Bundles {
			alone := v.item
			alone.Bundles = []string{name}
			if slices.Contains(j.Recovered[v.item.Package], name) || j.isBlocked(alone) {
				continue
			}
			isKnown := func(o *origin) bool { return o.stored.has(v.item, n) || o.goneForm(v.item, n) != nil }
			leavesGap := slices.Contains(j.Waiting[v.item.Package], name) || !j.wantedPackages[v.item.Package] || j.LackChannels[v.item.Package]
			if leavesGap && j.wantedBundles[bundleName{v.item.Package, name}] == nil && !slices.ContainsFunc(j.originsOf(v.item), isKnown) {
				j.verdicts[i].reason = failed
				j.verdicts[i].why = "what replaces it is waiting, and this store does not have the earlier content; `catalogsync pending` says until when"
			}
		}
	}
}

// keepFromAssumedAges makes the bundles that are new to a folder wait, if a new store has only taken them for old.
// The folder records the end of each wait, so that a job which always starts with no store gets there too.
func (j *judgement) keepFromAssumedAges() {
	isOwnWork := !j.Founded.IsZero() && !j.before.Founded.Before(j.Founded)
	if j.before.Now.IsZero() || len(j.before.Files) == 0 || isOwnWork {
		return
	}
	for _, file := range slices.Sorted(maps.Keys(j.wanted)) {
		item := j.wanted[file][0]
		until, isAssumed := j.AssumedOld[item.Package]
		if !isAssumed {
			continue
		}
		gained, key := j.gainedBy(file)
		losesDistrusted := slices.ContainsFunc(j.verdicts, func(v verdict) bool { return v.item.Package == item.Package && j.isDistrusted(v.item) })
		if len(gained) == 0 || losesDistrusted || j.onlyStandsIn(file) {
			continue
		}
		if recorded, found := j.before.Waits[key]; found && recorded.Before(until) {
			until = recorded
		}
		j.waits[file] = wait{key, until}
		if j.before.Now.Before(until) {
			j.keepPackage(file, item, "this store is newer than the folder and cannot tell how old the new bundles are, so minAge holds them until "+
				until.UTC().Format(time.RFC3339)+"; the folder records that time, so keep or commit it")
		}
	}
}

// wait is the time until which a file's new bundles are not written. key stands for those bundles.
type wait struct {
	key   string
	until time.Time
}

// keepPackage keeps a file from being written, and with it the other files of its package that it may replace.
func (j *judgement) keepPackage(file string, item Item, why string) {
	for i, v := range j.verdicts {
		if v.item.Package == item.Package && !v.keeps() && v.reason != blocked && !j.rulesOut(v.item) {
			j.verdicts[i].reason, j.verdicts[i].why = failed, why
		}
	}
	j.keep(file, item, failed, why)
}

// gainedBy returns the bundles of a wanted file that the output lacks or has in another form, and a sum of them.
func (j *judgement) gainedBy(file string) (names []string, sum string) {
	if had := j.before.Files[file]; had != nil && !gains(had, j.wanted[file]) {
		return nil, ""
	}
	hash := sha256.New()
	for _, item := range j.wanted[file] {
		for i, name := range item.Bundles {
			if !j.heldBundles.has(item, i) {
				names = append(names, name)
				fmt.Fprintln(hash, item.Package, name, item.content(i))
			}
		}
	}
	return names, fmt.Sprintf("%.8x", hash.Sum(nil))
}

// keepUntilRead keeps a package as it is while the catalog cannot tell which source it comes from. The output may know better than the store.
func (j *judgement) keepUntilRead() {
	const why = "the catalog has yet to read a source that may have it"
	for i, v := range j.verdicts {
		if j.AwaitsSource[v.item.Package] && !v.keeps() && v.reason != blocked && !j.rulesOut(v.item) && !j.isUnwanted(v.item) {
			j.verdicts[i].reason, j.verdicts[i].why = failed, why
		}
	}
	kept := j.keptFiles()
	for _, file := range slices.Sorted(maps.Keys(j.wanted)) {
		had, item := j.before.Files[file], j.wanted[file][0]
		if j.AwaitsSource[item.Package] && !kept[file] && item.Removed.IsZero() && (had == nil || gains(had, j.wanted[file])) {
			j.keep(file, item, failed, why)
		}
	}
}
