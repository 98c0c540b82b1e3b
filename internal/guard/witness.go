package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/internal/status"
)

// witness answers for one source, and counts what is absent from it.
type witness struct {
	Source
	byRepository, byPackage map[string][]Item
	gone                    map[Release]bool
	// outputPackages has the names of the packages that the output holds.
	outputPackages map[string]bool
	// knownToOutput is set if the output had items from a source of this name before it began to keep anything.
	knownToOutput bool
	// inOutput and absent count in the units of the source's own removal rule.
	inOutput, absent map[Release]bool
}

func newWitness(source Source, before Files) *witness {
	w := &witness{
		Source: source, byRepository: map[string][]Item{}, byPackage: map[string][]Item{}, gone: map[Release]bool{},
		outputPackages: map[string]bool{}, inOutput: map[Release]bool{}, absent: map[Release]bool{},
	}
	for _, item := range source.Stored {
		w.byRepository[item.Repository] = append(w.byRepository[item.Repository], item)
		w.byPackage[item.Package] = append(w.byPackage[item.Package], item)
	}
	for _, release := range source.Gone {
		w.gone[release] = true
	}
	for _, items := range before {
		for _, item := range items {
			w.outputPackages[item.Package] = true
			w.knownToOutput = w.knownToOutput || (item.Source == source.Name && !item.Late)
		}
	}
	return w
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
func (w *witness) judge(item Item) (Reason, string) {
	switch unparsed := w.unparsedFile(); {
	case w.leavesOut(item):
		return LeftOut, ""
	case unparsed != "" && !w.sawGo(item) && (len(item.Bundles) == 0 || !holdsBundles(w.byPackage[item.Package], item)):
		return Failed, unparsed
	case w.stores(item):
		return LeftOut, ""
	case w.sawGo(item):
		return Confirmed, ""
	}
	if why := w.failure(item); why != "" {
		return Failed, why
	}
	switch {
	case !item.Removed.IsZero() && !w.showsNothing(), len(item.Bundles) > 0 && holdsBundles(w.byPackage[item.Package], item):
		return Confirmed, ""
	case w.Unsettled:
		return Failed, fmt.Sprintf("the last poll of source %s has failed or is still running", w.Name)
	case slices.ContainsFunc(w.byRepository[w.repositoryOf(item)], func(stored Item) bool { return stored.Version == "" }):
		// A repository of whole packages serves one release, so another has replaced this one.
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
		return len(item.Bundles) > 0 && holdsBundles(w.byPackage[item.Package], item)
	}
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

func (w *witness) sawGo(item Item) bool {
	if item.Repository != "" {
		return w.gone[item.Release]
	}
	repository := w.repositoryOf(item)
	if w.SingleBundles {
		return w.gone[Release{repository, item.Version}] || w.gone[Release{repository, "v" + item.Version}]
	}
	return !w.hasTrouble(repository) && slices.ContainsFunc(w.Gone, func(gone Release) bool { return gone.Repository == repository })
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
	return len(w.Stored) == 0 && slices.Contains(w.Withheld, item.Release)
}

// showsNothing reports whether a store that has never served anything finds nothing to serve, not even something that fails.
func (w *witness) showsNothing() bool {
	failing := slices.ContainsFunc(w.Faults, w.hidesAll) || slices.ContainsFunc(w.Doubts, func(d status.Doubt) bool { return d.Repository != "" })
	return len(w.Stored)+len(w.Gone) == 0 && (w.ListingEmpty || !failing)
}

// reasonToHold says why what is absent looks like an accident, or returns "".
func (w *witness) reasonToHold() string {
	switch {
	case w.showsNothing():
		return fmt.Sprintf("source %s shows nothing", w.Name)
	case w.ListingCapped:
		return fmt.Sprintf("the registry cuts the list of source %s short", w.Name)
	case TooMany(len(w.absent), len(w.inOutput), w.MaxRemovalPercent):
		return fmt.Sprintf("%d of %d items are gone from source %s, which is more than maxRemovalPercent allows", len(w.absent), len(w.inOutput), w.Name)
	}
	return ""
}
