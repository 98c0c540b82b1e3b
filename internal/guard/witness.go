package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"

	"catalogsync/internal/status"
)

// witness answers for one source, and counts what is absent from it.
type witness struct {
	Source
	byRepository, byPackage map[string][]Item
	stored                  bundleSet
	goneReleases            map[Release]time.Time
	goneBundles             map[bundleName][]GoneBundle
	distrusted, unconfirmed map[Release]bool
	// outputPackages has the names of the packages that the output holds.
	outputPackages map[string]bool
	// knownToOutput is set if the output had items from a source of this name before it began to keep anything.
	knownToOutput bool
	// inOutput is what the output had from the source, and absent is the part of that which the source no longer lists.
	inOutput, absent tally
}

// tally counts in both units of the removal rule.
type tally struct {
	items    map[Release]bool
	packages map[string]bool
}

func newTally() tally { return tally{map[Release]bool{}, map[string]bool{}} }

func newWitness(source Source, before Files) *witness {
	w := &witness{
		Source: source, byRepository: map[string][]Item{}, byPackage: map[string][]Item{}, stored: bundlesOf(source.Stored),
		goneReleases: map[Release]time.Time{}, goneBundles: map[bundleName][]GoneBundle{}, distrusted: setOf(source.Distrusted), unconfirmed: setOf(source.Unconfirmed),
		outputPackages: map[string]bool{}, inOutput: newTally(), absent: newTally(),
	}
	for _, item := range source.Stored {
		w.byRepository[item.Repository] = append(w.byRepository[item.Repository], item)
		w.byPackage[item.Package] = append(w.byPackage[item.Package], item)
	}
	for _, gone := range source.Gone {
		if !gone.At.Before(w.goneReleases[gone.Release]) {
			w.goneReleases[gone.Release] = gone.At
		}
	}
	for _, gone := range source.GoneBundles {
		key := bundleName{gone.Package, gone.Name}
		w.goneBundles[key] = append(w.goneBundles[key], gone)
	}
	for _, items := range before {
		for _, item := range items {
			w.outputPackages[item.Package] = true
			w.knownToOutput = w.knownToOutput || (item.Source == source.Name && !item.Late)
		}
	}
	return w
}

func setOf(releases []Release) map[Release]bool {
	set := make(map[Release]bool, len(releases))
	for _, release := range releases {
		set[release] = true
	}
	return set
}

func (w *witness) countInOutput(item Item) {
	w.inOutput.items[w.unit(item)] = true
	w.inOutput.packages[item.Package] = true
}

func (w *witness) countAbsent(item Item) {
	w.absent.items[w.unit(item)] = true
	if len(w.byPackage[item.Package]) == 0 {
		w.absent.packages[item.Package] = true
	}
}

func (w *witness) unit(item Item) Release {
	switch {
	case item.Repository != "":
		return item.Release
	case w.SingleBundles:
		return Release{item.Package, item.Version}
	}
	return Release{Repository: item.Package}
}

// judge returns LeftOut, Confirmed, Failed with its cause, or Absent, which is still subject to the bound.
// written is when the item's file was written.
func (w *witness) judge(item Item, written time.Time) (Reason, string) {
	hasAllBundles := len(item.Bundles) > 0 && w.stored.holds(item)
	isCertain := w.distrusts(item) || w.sawGoAfter(item, written)
	switch unparsed := w.unparsedFile(); {
	case w.TrustsNoKey && item.Repository != "" && cmp.Or(item.Source, w.Name) == w.Name:
		return Confirmed, ""
	case w.leavesOut(item):
		return LeftOut, ""
	case unparsed != "" && !isCertain && !hasAllBundles:
		return Failed, unparsed
	case w.stores(item):
		return LeftOut, ""
	case isCertain:
		return Confirmed, ""
	}
	if why := w.failure(item); why != "" {
		return Failed, why
	}
	switch {
	case !item.Removed.IsZero() && !w.showsNothing():
		return Confirmed, ""
	case w.isFromThePast(item) && (!w.Unsettled || !w.mayBeBehind(written)), hasAllBundles && !w.mayBeBehind(written):
		return Confirmed, ""
	case w.isFailing():
		return Failed, fmt.Sprintf("the last poll of source %s has failed or is still running; if it is gone for good, set `paused` on it", w.Name)
	}
	if why := cmp.Or(w.emptyFile(item, written), w.whyNewer(item, written)); why != "" {
		return Failed, why
	}
	// A repository of whole packages serves one release, so if it has any, that has replaced this one.
	isWholePackage := func(stored Item) bool { return stored.Version == "" }
	if w.storesRelease(item) || slices.ContainsFunc(w.byRepository[w.repositoryOf(item)], isWholePackage) {
		return Confirmed, ""
	}
	return Absent, ""
}

// unparsedFile says which of the source's files cannot be parsed, and so may hide anything, or returns "".
func (w *witness) unparsedFile() string {
	for _, doubt := range w.Doubts {
		if doubt.Reason == status.Unparsed {
			return fmt.Sprintf("%s in source %s; mend it, or list it in .indexignore", doubt, w.Name)
		}
	}
	return ""
}

// repositoryOf guesses the repository of an item that does not say.
func (w *witness) repositoryOf(item Item) string {
	if stored := w.byPackage[item.Package]; item.Repository == "" && len(stored) > 0 {
		return stored[0].Repository
	}
	return cmp.Or(item.Repository, item.Package)
}

// stores reports whether the item is compiled and selected, in which case no failure is what keeps it out of the catalog.
func (w *witness) stores(item Item) bool {
	if item.Repository == "" {
		return len(item.Bundles) > 0 && w.stored.holds(item)
	}
	return w.storesRelease(item) && w.stored.holds(item)
}

// storesRelease reports whether the store has a release of the item's name, which may have other content.
func (w *witness) storesRelease(item Item) bool {
	return slices.ContainsFunc(w.byRepository[item.Repository], func(stored Item) bool {
		return stored.Release == item.Release && (item.Package == "" || stored.Folder == item.Folder)
	})
}

func (w *witness) leavesOut(item Item) bool {
	cfg, repository := w.config(), w.repositoryOf(item)
	if !cfg.Selects(repository) {
		// Where the repository is a guess, the item may really be in one that is selected and failing.
		return item.Repository != "" || cfg.Exclude.Match(repository) || !w.hasUnknownContent()
	}
	if len(w.Tags) > 0 && item.Name != "" && !w.Tags.Match(item.Name) {
		return true
	}
	pin := cfg.Pin(repository)
	if pin == "" {
		return false
	}
	// A pinned release of a whole package leaves the others out only once it is here to take their place.
	if slices.ContainsFunc(w.byRepository[repository], func(stored Item) bool { return stored.Version == "" && stored.Name == pin }) {
		return true
	}
	if item.Version == "" && item.Package == "" {
		item.Version = item.Name // Of an archive that says no more, the release is the best guess.
	}
	ceiling, pinErr := semver.ParseTolerant(pin)
	version, versionErr := semver.ParseTolerant(item.Version)
	isSingle := w.SingleBundles || (item.Repository != "" && item.Package != "")
	return isSingle && pinErr == nil && versionErr == nil && version.GT(ceiling)
}

// hasUnknownContent reports whether something is failing that no package of the output is named after.
func (w *witness) hasUnknownContent() bool {
	return slices.ContainsFunc(w.Doubts, func(d status.Doubt) bool { return d.Missing && d.Repository != "" && !w.outputPackages[d.Repository] }) ||
		slices.ContainsFunc(w.Faults, func(f Fault) bool { return w.hidesAll(f) && !w.outputPackages[f.Repository] }) ||
		w.Doubts.Has(status.NeverSynced, "")
}

// hidesAll reports whether a fault leaves it unknown which packages its repository holds.
func (w *witness) hidesAll(f Fault) bool {
	return !f.NoOperator && len(w.byRepository[f.Repository]) == 0
}

// guessReleases returns the releases that an item which records none may have come from, among those that are no longer served.
func (w *witness) guessReleases(item Item) []Release {
	repository := w.repositoryOf(item)
	if w.SingleBundles {
		return []Release{{repository, item.Version}, {repository, "v" + item.Version}}
	}
	if w.hasTrouble(repository) {
		return nil
	}
	releases := slices.AppendSeq(slices.Clone(w.Distrusted), maps.Keys(w.goneReleases))
	return slices.DeleteFunc(releases, func(release Release) bool { return release.Repository != repository })
}

// distrusts reports whether the item's signatures were fetched, and no trusted key has made any.
func (w *witness) distrusts(item Item) bool {
	if item.Repository != "" {
		return w.distrusted[item.Release]
	}
	return slices.ContainsFunc(w.guessReleases(item), func(release Release) bool { return w.distrusted[release] })
}

// cannotShow reports whether the store has something of a repository whose bundles are unknown for now.
func (w *witness) cannotShow(repository string) bool {
	return w.Doubts.Has(status.Damaged, repository) || w.Doubts.Has(status.Unverified, repository)
}

func (w *witness) hasTrouble(repository string) bool {
	return slices.ContainsFunc(w.Doubts, func(d status.Doubt) bool { return d.Repository == repository && d.Reason != status.RemovalHeld }) ||
		slices.ContainsFunc(w.Faults, func(f Fault) bool { return f.Repository == repository })
}

// failure says what may be hiding the item, or returns "".
func (w *witness) failure(item Item) string {
	repository, isGuess := w.repositoryOf(item), item.Repository == ""
	for _, doubt := range w.Doubts {
		switch {
		case doubt.Reason == status.NeverSynced:
			return fmt.Sprintf("source %s has never been synced", w.Name)
		case doubt.Reason == status.NeverFilled, doubt.Reason == status.RemovalHeld:
		case doubt.Repository == repository, isGuess && doubt.Missing && !w.outputPackages[doubt.Repository]:
			return fmt.Sprintf("%s; mend that, or give up all of it with `exclude`", doubt)
		}
	}
	for _, fault := range w.Faults {
		if !w.hides(fault, item) {
			continue
		}
		what, problem := strings.TrimSuffix(fault.Repository+":"+fault.Name, ":"), "cannot be read"
		if fault.Rejected {
			problem = "is rejected"
		}
		return fmt.Sprintf("%s %s; mend or delete that, or give up all of it with `exclude`", what, problem)
	}
	return ""
}

func (w *witness) hides(fault Fault, item Item) bool {
	switch {
	case fault.Path == ".", fault.Path != "" && strings.HasPrefix(item.Folder+"/", fault.Path+"/"):
		return true
	case item.Repository == "" && fault.Repository == w.repositoryOf(item):
		return !fault.NoOperator
	case item.Repository == "":
		return w.hidesAll(fault) && !w.outputPackages[fault.Repository]
	case fault.Repository != item.Repository:
		return false
	}
	// A whole package stays until some release can take its place.
	return fault.Name == item.Name || fault.Name == "" || (item.Version == "" && w.hidesAll(fault))
}

// withholdsAllWith reports whether `verify` has taken the item away, and has left nothing.
func (w *witness) withholdsAllWith(item Item) bool {
	return !w.TrustsNoKey && len(w.Stored) == 0 && w.distrusted[item.Release]
}

// showsNothing reports whether a store that has never served anything finds nothing to serve, not even something that fails.
func (w *witness) showsNothing() bool {
	failing := slices.ContainsFunc(w.Faults, w.hidesAll) || slices.ContainsFunc(w.Doubts, func(d status.Doubt) bool { return d.Repository != "" })
	return len(w.Stored)+len(w.Gone)+len(w.Distrusted) == 0 && (w.ListingEmpty || !failing)
}

// reasonToHold says why what is absent looks like an accident, or returns "".
func (w *witness) reasonToHold() string {
	switch {
	case w.showsNothing():
		return fmt.Sprintf("source %s shows nothing", w.Name)
	case w.ListingCapped:
		return fmt.Sprintf("the registry cuts the list of source %s short", w.Name)
	case TooMany(len(w.absent.items), len(w.inOutput.items), w.MaxRemovalPercent):
		return w.tooMany(len(w.absent.items), len(w.inOutput.items), "items")
	case TooMany(len(w.absent.packages), len(w.inOutput.packages), w.MaxRemovalPercent):
		return w.tooMany(len(w.absent.packages), len(w.inOutput.packages), "packages")
	}
	return ""
}

func (w *witness) tooMany(absent, among int, unit string) string {
	return fmt.Sprintf("%d of %d %s are gone from source %s, which is more than maxRemovalPercent allows", absent, among, unit, w.Name)
}
