// Package guard is the removal rule for outputs, such as an export's folder or a published catalog. It is pure.
//
// A source protects what its store holds. An output outlives stores, so it may hold more, or newer, content than the store
// that is about to overwrite it. Each output therefore records the Items in its files, and asks Judge before it changes them.
//
// Judge looks at each item that would vanish from the output, or get other content. The first case that fits applies:
//
//   - A block names it. It goes, whatever else is kept.
//   - A derived catalog leaves out too many whole packages at once, or all of several. It is held, unless `exclude` names it.
//   - The config leaves it out. It goes, but a filter that leaves the whole output empty is taken for a typo.
//   - This store saw it removed after the output was written, or withholds it. It goes, unless the keys admit nothing of its source.
//   - Its repository cannot be read, or its source's last poll failed or is still running. It is kept until that is mended.
//   - This store once had it with just that content. It goes.
//   - The catalog would retain it, and this store never had it. It is kept until its replacement is served.
//   - The output was written after the source's last poll. It is kept until the next poll or re-check.
//   - Its repository serves another release of the whole package. It goes.
//   - The source shows nothing, its list is capped, or too many items are absent at once. It is held.
//   - The source no longer lists it. It goes.
//
// `--allow-removals` releases what is held, and never what is kept because of a failure. An output that is newer than the last poll
// also gains nothing from that source, since an older store could bring back what was withdrawn.
//
// A folder of archives keeps single files. An FBC keeps a whole package, since its graph must stay valid.
// An output with no record of its items is taken to have each package from the repository of that name, or else from any failing one.
package guard

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/lists"
)

// Judge decides how far an output may go from what it holds to the files that are wanted.
func Judge(before Output, wanted Files, evidence Evidence) Decision {
	// A store that was lost no longer has the removed archives, so those in the output may be the only copies. They stay.
	before.Files = maps.Clone(before.Files)
	maps.DeleteFunc(before.Files, func(file string, items []Item) bool {
		return wanted[file] == nil && !before.RemovedSince.IsZero() && items[0].Removed.After(before.RemovedSince)
	})
	j := newJudgement(before, wanted, evidence)
	if err := evidence.Refusal(); err != nil {
		j.keepAll(strings.ReplaceAll(err.Error(), "\n", ", and "))
		return j.decision()
	}
	j.judgeLosses()
	j.keepUntilReplaced()
	j.keepUntilRead()
	j.holdMassRemovals()
	j.holdMassFiltering()
	j.keepDependencies()
	j.keepFromOlderStore()
	j.keepFromAssumedAges()
	j.keepPackagesToOneSource()
	return j.decision()
}

// judgement is one call of Judge. After the first step, each step can only keep more.
type judgement struct {
	Evidence
	before   Output
	wanted   Files
	origins  []*origin
	verdicts []verdict
	// heldItems and heldBundles are those of the whole output, and the wanted ones are those that it is to have.
	heldItems                  []Item
	wantedPackages             map[string]bool
	heldBundles, wantedBundles bundleSet
	waits                      map[string]wait
}

func newJudgement(before Output, wanted Files, evidence Evidence) *judgement {
	j := &judgement{Evidence: evidence, before: before, wanted: wanted, waits: map[string]wait{}}
	j.heldItems, j.wantedPackages = before.Files.items(), packagesOf(wanted.items())
	j.heldBundles, j.wantedBundles = bundlesOf(j.heldItems), bundlesOf(wanted.items())
	j.origins = lists.Map(evidence.Sources, func(source SourceEvidence) *origin { return newOrigin(source, j.heldItems) })
	for file, items := range before.Files {
		for _, item := range items {
			for _, o := range j.originsOf(item) {
				o.countInOutput(item, before.Written[file])
			}
		}
	}
	return j
}

// originsOf returns the sources that an item may have come from. If its own has left the catalog, that may
// only have been renamed, so the item is checked against the sources that are new to the output.
func (j *judgement) originsOf(item Item) []*origin {
	if item.Source == "" {
		return j.origins
	}
	if i := slices.IndexFunc(j.origins, func(o *origin) bool { return o.Name == item.Source }); i >= 0 {
		return j.origins[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(j.origins), func(o *origin) bool { return o.knownToOutput })
}

// keepAll lets nothing change but for what is blocked.
func (j *judgement) keepAll(why string) {
	for _, files := range []Files{j.before.Files, j.wanted} {
		for _, file := range slices.Sorted(maps.Keys(files)) {
			if i := slices.IndexFunc(files[file], func(item Item) bool { return !j.isBlocked(item) }); i >= 0 {
				j.keep(file, files[file][i], failed, why)
			}
		}
	}
}

// judgeLosses gives a verdict on each item that the output would lose.
func (j *judgement) judgeLosses() {
	for _, file := range slices.Sorted(maps.Keys(j.before.Files)) {
		bundles := bundlesOf(j.wanted[file])
		for _, item := range j.before.Files[file] {
			isLost := !keepsAllOf(item, j.wanted[file], bundles)
			if isLost && j.isBlocked(item) {
				j.verdicts = append(j.verdicts, verdict{file: file, item: item, reason: blocked})
			} else if why := j.mayLoseParts(file, item); why != "" {
				j.keep(file, item, failed, why)
			} else if isLost {
				j.verdicts = append(j.verdicts, j.judgeLoss(file, item))
			}
		}
	}
}

func (j *judgement) judgeLoss(file string, item Item) verdict {
	v := verdict{file: file, item: item, reason: leftOut}
	origins := j.originsOf(item)
	switch {
	case j.rulesOut(item), j.isUnwanted(item):
	case len(origins) == 0:
		// The item's source has left the catalog with no new one in its place, but another may have taken over its repository.
		if why := firstWhy(j.origins, func(o *origin) string { return o.failure(item) }); why != "" {
			v.reason, v.why = failed, why
		}
	default:
		v.reason, v.why, v.absentFrom = ask(origins, item, j.before.Written[file])
	}
	o := lists.First(origins, func(o *origin) bool { return o.withholdsAllWith(item) })
	switch {
	case v.reason == confirmed && o != nil:
		j.hold(&v, fmt.Sprintf("the keys of source %s admit nothing that it has, as when a wrong file is named", o.Name), o)
	case v.reason == leftOut && len(j.wanted) == 0 && j.mayHaveTypo(item) && !j.curates(item):
		j.hold(&v, "the config selects nothing, as after a typo in `packages` or `tags`", j.origins...)
	}
	return v
}

// ask merges the answers of the sources that an item may have come from. A source that knows the item settles the matter.
func ask(origins []*origin, item Item, written time.Time) (_ reason, why string, absentFrom []*origin) {
	isReplaced := false
	for _, o := range origins {
		switch answer, cause := o.judge(item, written); {
		case answer == confirmed && !o.stored.holds(item) && !o.isFromThePast(item):
			isReplaced = true // Its own release of that name replaces the item, unless that came from a source which is failing.
		case answer == confirmed, answer == leftOut && o.stores(item):
			return answer, "", nil
		case answer == failed:
			why = cause
		case answer == absent:
			absentFrom = append(absentFrom, o)
		}
	}
	switch {
	case why != "":
		return failed, why, nil
	case isReplaced:
		return confirmed, "", nil
	case len(absentFrom) > 0:
		return absent, "", absentFrom
	}
	return leftOut, "", nil
}

// holdMassRemovals holds the items that are absent from a source, if their absence looks like an accident.
func (j *judgement) holdMassRemovals() {
	for _, v := range j.verdicts {
		for _, o := range v.absentFrom {
			o.countAbsent(v.item)
		}
	}
	for i := range j.verdicts {
		v := &j.verdicts[i]
		for _, o := range v.absentFrom {
			if why := o.reasonToHold(); why != "" && !v.keeps() {
				j.hold(v, why, o)
			}
		}
	}
}

// keepDependencies keeps the packages that were included as dependencies for as long as any package is kept, since that one may need them.
// The catalog drops a dependency along with the package that it can no longer see.
func (j *judgement) keepDependencies() {
	first, anyIsKept := lists.Find(j.verdicts, verdict.keeps)
	if !anyIsKept {
		return
	}
	for i, v := range j.verdicts {
		if v.reason == leftOut && !j.wantedPackages[v.item.Package] && j.isOnlyDependency(v.item) && !j.curates(v.item) {
			j.verdicts[i].follow(first)
		}
	}
}

// keepPackagesToOneSource makes a package pass from one source to another as a whole or not at all.
// That needs care only where a package has several files, as in a folder of archives.
func (j *judgement) keepPackagesToOneSource() {
	keptOf, kept := map[string]verdict{}, j.keptFiles()
	for _, v := range j.verdicts {
		if v.keeps() && v.item.Package != "" {
			keptOf[v.item.Package] = v
		}
	}
	rivalOf := func(item Item) (verdict, bool) {
		rival, found := keptOf[item.Package]
		return rival, found && !j.shareOrigin(rival.item, item)
	}
	for i, v := range j.verdicts {
		// An item that was only to make way for another source's copy stays, if that copy is not added.
		rival, found := rivalOf(v.item)
		had := j.before.Files[rival.file]
		if found && v.reason == leftOut && (had == nil || !j.shareOrigin(had[0], rival.item)) {
			j.verdicts[i].follow(rival)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(j.wanted)) {
		item := j.wanted[file][0]
		if rival, found := rivalOf(item); found && j.before.Files[file] == nil && !kept[file] && item.Removed.IsZero() {
			j.keep(file, item, rival.reason, rival.why)
		}
	}
}

// shareOrigin reports whether two items may be from one source, which may have been renamed in between.
func (j *judgement) shareOrigin(a, b Item) bool {
	others := j.originsOf(b)
	return a.mayShareSource(b) || slices.ContainsFunc(j.originsOf(a), func(o *origin) bool { return slices.Contains(others, o) })
}

// firstWhy returns the first answer that is not empty.
func firstWhy(origins []*origin, why func(*origin) string) string {
	for _, o := range origins {
		if answer := why(o); answer != "" {
			return answer
		}
	}
	return ""
}

func (j *judgement) keep(file string, item Item, reason reason, why string) {
	j.verdicts = append(j.verdicts, verdict{file: file, item: item, reason: reason, why: why})
}

// hold keeps an item, unless the admin allowed removals from one of the sources after the item was written.
func (j *judgement) hold(v *verdict, why string, sources ...*origin) {
	if slices.ContainsFunc(sources, func(o *origin) bool { return o.RemovalsAllowed.After(j.before.Written[v.file]) }) {
		v.reason, v.why = allowed, ""
	} else {
		v.reason, v.why = held, why+"; "+howToAllow(sources[0].Name)
	}
}

func howToAllow(source string) string {
	return fmt.Sprintf("if that is meant, run `catalogsync sync --allow-removals`, or `catalogsync trigger %s --allow-removals`", source)
}
