package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// origin is a source that an output's items may have come from: its evidence, indexed, and its share of the output.
type origin struct {
	SourceEvidence
	byRepository, byPackage map[string][]Item
	stored                  bundleSet
	goneReleases            map[Release]time.Time
	goneBundles             map[bundleName][]GoneBundle
	distrusted, unconfirmed sets.Set[Release]
	// outputPackages has the names of the packages that the output holds.
	outputPackages map[string]bool
	// knownToOutput is set if the output had items from a source of this name before it began to keep anything.
	knownToOutput bool
	// inOutput is what the output had from the source, and absent is the part of that which the source no longer lists.
	inOutput, absent tally
	// lastWritten is when a file of this source was last written. A file that the output lacks may have been deleted at any time up to then.
	lastWritten time.Time
}

// tally counts in both units of the removal rule.
type tally struct {
	items    map[Release]bool
	packages map[string]bool
}

func newTally() tally { return tally{map[Release]bool{}, map[string]bool{}} }

func newOrigin(source SourceEvidence, held []Item) *origin {
	o := &origin{
		SourceEvidence: source, stored: bundlesOf(source.Stored), goneReleases: map[Release]time.Time{},
		distrusted: sets.New(source.Distrusted...), unconfirmed: sets.New(source.Unconfirmed...),
		outputPackages: packagesOf(held), inOutput: newTally(), absent: newTally(),
	}
	o.byRepository = lists.Group(source.Stored, func(item Item) string { return item.Repository })
	o.byPackage = lists.Group(source.Stored, func(item Item) string { return item.Package })
	for _, gone := range source.Gone {
		if !gone.At.Before(o.goneReleases[gone.Release]) {
			o.goneReleases[gone.Release] = gone.At
		}
	}
	o.goneBundles = lists.Group(source.GoneBundles, func(gone GoneBundle) bundleName { return bundleName{gone.Package, gone.Name} })
	o.distrustSame(held)
	o.knownToOutput = slices.ContainsFunc(held, func(item Item) bool { return item.Source == source.Name && !item.Late })
	return o
}

// distrustSame lets a new store, which has nothing to withhold, see that the signer of an output's item has been withdrawn.
// An item that has other content than the untrusted release may be the last that was verified under that name.
func (o *origin) distrustSame(held []Item) {
	untrusted := lists.Group(o.Untrusted, func(item Item) Release { return item.Release })
	for _, item := range held {
		if same := untrusted[item.Release]; same != nil && len(item.Contents) > 0 && bundlesOf(same).holds(item) {
			o.distrusted.Insert(item.Release)
		}
	}
}

func (o *origin) countInOutput(item Item, written time.Time) {
	if written.After(o.lastWritten) {
		o.lastWritten = written
	}
	if !item.Late {
		o.inOutput.items[o.unit(item)] = true
		o.inOutput.packages[item.Package] = true
	}
}

func (o *origin) countAbsent(item Item) {
	o.absent.items[o.unit(item)] = true
	if len(o.byPackage[item.Package]) == 0 {
		o.absent.packages[item.Package] = true
	}
}

func (o *origin) unit(item Item) Release {
	switch {
	case item.Repository != "":
		return item.Release
	case o.SingleBundles:
		return Release{item.Package, item.Version}
	}
	return Release{Repository: item.Package}
}

// judge returns leftOut, confirmed, failed with its cause, or absent, which is still subject to the bound.
// written is when the item's file was written.
func (o *origin) judge(item Item, written time.Time) (reason, string) {
	hasAllBundles := len(item.Bundles) > 0 && o.stored.holds(item)
	// No failure casts doubt on a removal that the store saw after the file was written.
	wentAt, went := o.sawGo(item)
	isCertain := o.distrusts(item) || (went && !wentAt.Before(written))
	unparsed := o.unparsedFile()
	switch {
	case o.TrustsNoKey && item.Repository != "" && cmp.Or(item.Source, o.Name) == o.Name:
		return confirmed, ""
	case o.leavesOut(item):
		return leftOut, ""
	case unparsed != "" && !isCertain && !hasAllBundles:
		return failed, unparsed
	case o.stores(item):
		return leftOut, ""
	case isCertain:
		return confirmed, ""
	}
	if why := o.failure(item); why != "" {
		return failed, why
	}
	switch {
	case !item.Removed.IsZero() && !o.showsNothing():
		return confirmed, ""
	case o.isFromThePast(item) && (!o.Unsettled || !o.mayBeBehind(written)), hasAllBundles && !o.mayBeBehind(written):
		return confirmed, ""
	case o.isFailing():
		return failed, fmt.Sprintf("the last poll of source %s has failed or is still running; if it is gone for good, set `paused` on it", o.Name)
	}
	if why := cmp.Or(o.emptyFile(item, written), o.whyUnseen(item, written)); why != "" {
		return failed, why
	}
	// What was retained had left its source before, so it is no news while the package is there.
	if item.Retained && len(o.byPackage[item.Package]) > 0 {
		return confirmed, ""
	}
	// A repository of whole packages serves one release, so if it has any, that has replaced this one.
	if o.storesRelease(item) || slices.ContainsFunc(o.byRepository[o.repositoryOf(item)], Item.isWholePackage) {
		return confirmed, ""
	}
	return absent, ""
}

// unparsedFile says which of the source's files cannot be parsed, and so may hide anything, or returns "".
func (o *origin) unparsedFile() string {
	if doubt, found := lists.Find(o.Doubts, func(d status.Doubt) bool { return d.Reason == status.Unparsed }); found {
		return fmt.Sprintf("%s in source %s; mend it, or list it in .indexignore", doubt, o.Name)
	}
	return ""
}

// repositoryOf guesses the repository of an item that does not say.
func (o *origin) repositoryOf(item Item) string {
	if stored := o.byPackage[item.Package]; item.Repository == "" && len(stored) > 0 {
		return stored[0].Repository
	}
	return cmp.Or(item.Repository, item.Package)
}

// stores reports whether the item is compiled and selected, in which case no failure is what keeps it out of the catalog.
func (o *origin) stores(item Item) bool {
	if item.Repository == "" {
		return len(item.Bundles) > 0 && o.stored.holds(item)
	}
	return o.storesRelease(item) && o.stored.holds(item)
}

// storesRelease reports whether the store has a release of the item's name, which may have other content.
func (o *origin) storesRelease(item Item) bool {
	return slices.ContainsFunc(o.byRepository[item.Repository], func(stored Item) bool {
		return stored.Release == item.Release && (item.Package == "" || stored.Folder == item.Folder)
	})
}

func (o *origin) leavesOut(item Item) bool {
	cfg, repository := o.config(), o.repositoryOf(item)
	if !cfg.Selects(repository) {
		// Where the repository is a guess, the item may really be in one that is selected and failing.
		return item.Repository != "" || cfg.Exclude.Match(repository) || !o.hasUnknownContent()
	}
	if len(o.Tags) > 0 && item.Name != "" && !o.Tags.Match(item.Name) {
		return true
	}
	pin := cfg.Pin(repository)
	if pin == "" {
		return false
	}
	// A pinned release of a whole package leaves the others out only once it is here to take their place.
	if slices.ContainsFunc(o.byRepository[repository], func(stored Item) bool { return stored.isWholePackage() && stored.Name == pin }) {
		return true
	}
	if item.Version == "" && item.Package == "" {
		item.Version = item.Name // Of an archive that says no more, the release is the best guess.
	}
	ceiling, pinErr := semver.ParseTolerant(pin)
	version, versionErr := semver.ParseTolerant(item.Version)
	isSingle := o.SingleBundles || (item.Repository != "" && item.Package != "")
	return isSingle && pinErr == nil && versionErr == nil && version.GT(ceiling)
}

// hasUnknownContent reports whether something is failing that no package of the output is named after.
func (o *origin) hasUnknownContent() bool {
	isMissing := func(d status.Doubt) bool { return d.Missing && d.Repository != "" && !o.outputPackages[d.Repository] }
	isHidden := func(f Fault) bool { return o.hidesAll(f) && !o.outputPackages[f.Repository] }
	return o.neverSynced() || slices.ContainsFunc(o.Doubts, isMissing) || slices.ContainsFunc(o.Faults, isHidden)
}

// hidesAll reports whether a fault leaves it unknown which packages its repository holds.
func (o *origin) hidesAll(f Fault) bool {
	return !f.NoOperator && len(o.byRepository[f.Repository]) == 0
}

// guessReleases returns the releases that an item which records none may have come from, among those that are no longer served.
func (o *origin) guessReleases(item Item) []Release {
	repository := o.repositoryOf(item)
	if o.SingleBundles {
		return []Release{{repository, item.Version}, {repository, "v" + item.Version}}
	}
	if o.hasTrouble(repository) {
		return nil
	}
	releases := slices.AppendSeq(slices.Clone(o.Distrusted), maps.Keys(o.goneReleases))
	return slices.DeleteFunc(releases, func(release Release) bool { return release.Repository != repository })
}

// distrusts reports whether the item's signatures were fetched, and no trusted key has made any.
func (o *origin) distrusts(item Item) bool {
	if item.Repository != "" {
		return o.distrusted.Has(item.Release)
	}
	return slices.ContainsFunc(o.guessReleases(item), o.distrusted.Has)
}

func (o *origin) hasTrouble(repository string) bool {
	return slices.ContainsFunc(o.Doubts, func(d status.Doubt) bool { return d.Repository == repository && d.Reason != status.RemovalHeld }) ||
		slices.ContainsFunc(o.Faults, func(f Fault) bool { return f.Repository == repository })
}

// failure says what may be hiding the item, or returns "".
func (o *origin) failure(item Item) string {
	repository, isGuess := o.repositoryOf(item), item.Repository == ""
	for _, doubt := range o.Doubts {
		switch {
		case doubt.Reason == status.NeverSynced:
			return fmt.Sprintf("source %s has never been synced", o.Name)
		case doubt.Reason == status.NeverFilled, doubt.Reason == status.RemovalHeld:
		case doubt.Repository == repository, isGuess && doubt.Missing && !o.outputPackages[doubt.Repository]:
			return fmt.Sprintf("%s; mend that, or give up all of it with `exclude`", doubt)
		}
	}
	for _, fault := range o.Faults {
		if !o.hides(fault, item) {
			continue
		}
		what, problem := strings.TrimSuffix(fault.Repository+":"+fault.Name, ":"), "cannot be read"
		if fault.Rejected {
			problem = "is rejected"
		}
		return fmt.Sprintf("%s %s; mend or delete that, or give up all of it with `exclude`", what, problem)
	}
	return o.lacksPinned(item)
}

func (o *origin) hides(fault Fault, item Item) bool {
	switch {
	case fault.Path == ".", fault.Path != "" && strings.HasPrefix(item.Folder+"/", fault.Path+"/"):
		return true
	case item.Repository == "" && fault.Repository == o.repositoryOf(item):
		return !fault.NoOperator
	case item.Repository == "":
		return o.hidesAll(fault) && !o.outputPackages[fault.Repository]
	case fault.Repository != item.Repository:
		return false
	}
	// A whole package stays until some release can take its place.
	return fault.Name == item.Name || fault.Name == "" || (item.isWholePackage() && o.hidesAll(fault))
}

// withholdsAllWith reports whether `verify` has taken the item away, and has left nothing.
func (o *origin) withholdsAllWith(item Item) bool {
	return !o.TrustsNoKey && len(o.Stored) == 0 && o.distrusted.Has(item.Release)
}

// showsNothing reports whether a store that has never served anything finds nothing to serve, not even something that fails.
func (o *origin) showsNothing() bool {
	failing := slices.ContainsFunc(o.Faults, o.hidesAll) || slices.ContainsFunc(o.Doubts, func(d status.Doubt) bool { return d.Repository != "" })
	return len(o.Stored)+len(o.Gone)+len(o.Distrusted) == 0 && (o.ListingEmpty || !failing)
}

// reasonToHold says why what is absent looks like an accident, or returns "".
func (o *origin) reasonToHold() string {
	switch {
	case o.showsNothing():
		return fmt.Sprintf("source %s shows nothing", o.Name)
	case o.ListingCapped:
		return fmt.Sprintf("the registry cuts the list of source %s short", o.Name)
	case limit.TooManyRemovals(len(o.absent.items), len(o.inOutput.items), o.MaxRemovalPercent):
		return o.tooMany(len(o.absent.items), len(o.inOutput.items), "items")
	case limit.TooManyRemovals(len(o.absent.packages), len(o.inOutput.packages), o.MaxRemovalPercent):
		return o.tooMany(len(o.absent.packages), len(o.inOutput.packages), "packages")
	}
	return ""
}

func (o *origin) tooMany(absent, among int, unit string) string {
	return fmt.Sprintf("%d of %d %s are gone from source %s, which is more than maxRemovalPercent allows", absent, among, unit, o.Name)
}
