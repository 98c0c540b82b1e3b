package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
	"catalogsync/internal/status"
)

const resolvesNothing = "OLM v1 cannot resolve it, so it is neither installed nor upgraded."

// examineExtensions returns each operator once. subscribed are those of OLM v0.
func (x *examination) examineExtensions(subscribed []*operator) (operators []*operator) {
	for _, e := range x.Extensions {
		if err := cmp.Or(e.Malformed, checkExtension(e)); err != nil {
			x.report.add(malformed(e.Object, err))
			continue
		}
		op := &operator{Install: e.Install(x.ClusterCatalogs), object: e.Object}
		operators = append(operators, op)
		x.examineExtension(op, e)
		x.examineOutcome(op, e)
	}
	operators = lists.Distinct(operators, func(op *operator) string { return op.Name })
	x.examineCRDs(subscribed, operators)
	return operators
}

// checkExtension finds what the API server refuses, beyond the fields' types.
func checkExtension(e *cluster.Extension) error {
	wanted := e.Spec.Source.Catalog
	_, rangeErr := semver.NewConstraint(cmp.Or(wanted.Version, "*"))
	_, selectorErr := metav1.LabelSelectorAsSelector(wanted.Selector)
	badName, hasBadName := lists.Find(append([]string{wanted.Package}, wanted.Channels...), func(name string) bool {
		return len(validation.IsDNS1123Subdomain(name)) > 0
	})
	switch {
	case len(validation.IsDNS1123Label(e.Spec.Namespace)) > 0:
		return errors.New("spec.namespace must be the name of a namespace")
	case hasBadName:
		return fmt.Errorf("spec.source.catalog names %q, and OLM v1 takes only lower-case letters, digits, - and . for a package or a channel", badName)
	case e.Spec.Source.Type != "Catalog":
		return errors.New("spec.source.sourceType must be Catalog")
	case !slices.Contains([]string{"", "CatalogProvided", "SelfCertified"}, wanted.Policy):
		return errors.New("spec.source.catalog.upgradeConstraintPolicy must be CatalogProvided or SelfCertified")
	case rangeErr != nil:
		return fmt.Errorf("spec.source.catalog.version %q is no version and no range", wanted.Version)
	case selectorErr != nil:
		return fmt.Errorf("spec.source.catalog.selector: %w", selectorErr)
	}
	return nil
}

func (x *examination) examineExtension(op *operator, e *cluster.Extension) {
	if _, exists := x.namespace(op.Namespace); !exists && x.Listed(cluster.NamespaceKind, "") {
		x.report.add(op.risk("namespace-missing", fmt.Sprintf("Its namespace, %s, does not exist.", op.Namespace),
			"OLM v1 does not create it, and installs nothing.", "Create the namespace."))
	}
	// The ClusterCatalogs among manifests are seldom all that their cluster has.
	hasAllCatalogs := x.Listed(cluster.ClusterCatalogKind, "") || slices.ContainsFunc(x.ClusterCatalogs, (*cluster.ClusterCatalog).IsFromCluster)
	if hasAllCatalogs && len(op.Selection.Catalogs) == 0 {
		x.report.add(op.risk("catalog-missing", "It selects no ClusterCatalog that is available.", resolvesNothing,
			"Correct spec.source.catalog.selector, or create the ClusterCatalog."))
		return
	} else if !hasAllCatalogs && len(op.Selection.Catalogs) == 0 {
		op.Install = e.Install(nil)
	}
	x.examineServing(op)
	if x.Unavailable != nil {
		return
	}
	ours := x.judge.CatalogsOf(op.Install)
	if len(ours) == 0 {
		x.report.skip("the content of %s, which selects none of our catalogs", op.object)
	}
	if synced := lists.Filter(ours, func(served *status.Graphs) bool { return x.canJudge(served, op.Kind) }); len(ours) == 0 || len(synced) < len(ours) {
		return
	}
	pinned := strings.TrimLeft(op.Range, "=v ")
	if _, err := semver.StrictNewVersion(pinned); err == nil || op.isInstalled() {
		x.report.add(x.blockRisks(op, op.Package+".v"+pinned, pinned)...)
	}
	x.resolveAmong(op, ours, hasAllCatalogs)
}

// examineServing names the selected catalogs that catalogd does not serve. OLM v1 waits for each, even if another has the package.
func (x *examination) examineServing(op *operator) {
	for _, c := range x.ClusterCatalogs {
		var state struct {
			Status struct {
				Conditions cluster.Conditions `json:"conditions"`
			} `json:"status"`
		}
		isSelected := slices.ContainsFunc(op.Selection.Catalogs, func(selected cluster.Selected) bool { return selected.Name == c.Name })
		if !isSelected || !c.IsFromCluster() || c.Decode(&state) != nil {
			continue
		}
		if _, isServed := state.Status.Conditions.Find("Serving", metav1.ConditionTrue); !isServed && len(state.Status.Conditions) > 0 {
			progress, _ := lists.Find(state.Status.Conditions, func(c cluster.Condition) bool { return c.Type == "Progressing" })
			x.report.add(op.risk("catalog-unreachable", fmt.Sprintf("It selects ClusterCatalog %s, which is not served: %s.", c.Name, causeOf(progress)),
				resolvesNothing, "Mend that catalog, set its spec.availabilityMode to Unavailable, or leave it out with spec.source.catalog.selector."))
		}
	}
}

// resolveAmong names a failure only if no catalog can resolve the extension, since OLM v1 takes its bundle from whichever can.
func (x *examination) resolveAmong(op *operator, ours []*status.Graphs, hasAllCatalogs bool) {
	type attempt struct {
		operator
		risks []Risk
	}
	attempts := lists.Map(ours, func(served *status.Graphs) *attempt {
		a := &attempt{operator: *op}
		a.served, a.pkg = served, x.judge.Package(served, op.Package)
		a.risks = x.resolveExtension(&a.operator)
		return a
	})
	resolving := lists.Filter(attempts, func(a *attempt) bool { return len(a.path) > 0 })
	// A deprecated bundle yields to one that is not, whatever the priorities of their catalogs.
	if current := lists.Filter(resolving, func(a *attempt) bool { return !a.resolvesToDeprecated() }); len(current) > 0 {
		resolving = current
	}
	knowing := lists.Filter(attempts, func(a *attempt) bool { return a.pkg != nil })
	best := slices.Concat(resolving, knowing, attempts)[0]
	// With no word on which catalogs there are, a package that we have is taken to come from us.
	hasOthers := len(ours) < len(op.Selection.Catalogs)+len(op.Selection.Names)
	mayHaveOthers := hasOthers || (!hasAllCatalogs && op.Selection.Names == nil && best.pkg == nil)
	if len(resolving) == 0 && mayHaveOthers {
		x.report.skip("the content of %s, which may use catalogs that are not ours. %s", op.object, best.risks[0].Problem)
		return
	}
	*op = best.operator
	x.report.add(best.risks...)
	x.report.add(op.deprecationRisks()...)
	if hasAllCatalogs && len(resolving) > 1 {
		x.examinePriorities(op, resolving[0].served, resolving[1].served)
	}
}

func (op *operator) resolvesToDeprecated() bool {
	return slices.ContainsFunc(op.pkg.Deprecations, func(d catalog.Deprecation) bool { return d.Bundle == op.latest().Name })
}

// examinePriorities takes the two catalogs of the highest priority that can resolve the extension.
func (x *examination) examinePriorities(op *operator, first, second *status.Graphs) {
	priorities := map[*status.Graphs]int{}
	for _, c := range x.ClusterCatalogs {
		alone := op.Install
		alone.Selection.Catalogs = lists.Filter(op.Selection.Catalogs, func(selected cluster.Selected) bool { return selected.Name == c.Name })
		for _, served := range x.judge.CatalogsOf(alone) {
			priorities[served] = c.Spec.Priority
		}
	}
	// A catalog of somebody else's may outrank both.
	areAllOurs := len(x.judge.CatalogsOf(op.Install)) == len(op.Selection.Catalogs)
	if areAllOurs && first != second && priorities[first] == priorities[second] {
		x.report.add(op.risk("ambiguous-catalog", fmt.Sprintf("Catalogs %s and %s both have it, and have one priority.", first.Name, second.Name),
			resolvesNothing, "Select one with spec.source.catalog.selector, or give the ClusterCatalogs different priorities."))
	}
}

// resolveExtension follows OLM v1's resolver in one catalog. It leaves the path empty, and returns a risk, if that finds no bundle.
func (x *examination) resolveExtension(op *operator) []Risk {
	if op.pkg == nil {
		return []Risk{packageGone(op, resolvesNothing, "Restore the package, or select another catalog.")}
	}
	if len(candidateChannels(op.pkg, op.Channels)) == 0 {
		return []Risk{channelGone(op, resolvesNothing)}
	}
	matching := x.judge.Matching(op.served, op.Install)
	if len(matching) == 0 {
		free := op.Install
		free.Range = ""
		return []Risk{op.risk("version-gone", fmt.Sprintf("No version in %s matches %q.", op.describeChannel(), op.Range), resolvesNothing,
			fmt.Sprintf("Let spec.source.catalog.version allow one that is there, such as %s.", x.judge.Matching(op.served, free)[0].Version))}
	}
	if !op.isInstalled() {
		op.follow(matching[0].Name, nil)
		return op.refusalRisks()
	}
	steps, stuck := x.judge.Steps(op.served, op.Install)
	installed := graph.Node{Name: op.Bundle, Version: op.Version, Release: op.Release}
	mayStay := slices.ContainsFunc(matching, func(b *catalog.Bundle) bool { return b.Name == op.Bundle || graph.Compare(b.Node(), installed) == 0 })
	if len(steps) == 0 && !mayStay && op.Range != "" {
		return []Risk{op.risk("upgrade-forbidden", fmt.Sprintf("No version that matches %q is an upgrade from %s.", op.Range, op.Bundle), resolvesNothing,
			"Let spec.source.catalog.version allow the next step. To jump or to go back, which the author has not tested, set upgradeConstraintPolicy: SelfCertified.")}
	}
	if len(steps) > 0 || mayStay {
		op.follow(op.Bundle, steps)
	}
	risks := op.refusalRisks()
	if stuck != "" || len(op.path) == 0 {
		risks = append(risks, op.risk("no-upgrade-path", cmp.Or(stuck, "The catalog has neither "+op.Bundle+" nor an upgrade from it."),
			"The operator stays where it is and gets no updates.", "Choose a channel that leads on from it, or add an edge with `upgrades`."))
	}
	return risks
}

// refusalRisks looks along the whole path, since OLM v1 takes each step as soon as it has made the last.
func (op *operator) refusalRisks() []Risk {
	// Whoever sets a namespace to watch has the feature that allows the other install modes.
	watched := manifest.Field[string](op.object.Manifest, "spec", "config", "inline", "watchNamespace")
	refused, found := lists.Find(op.path, func(b *catalog.Bundle) bool {
		isExcused := watched != "" && b.RefusedByOLMv1 == "it has no AllNamespaces install mode"
		return b.Name != op.Bundle && b.RefusedByOLMv1 != "" && !isExcused
	})
	if !found {
		return nil
	}
	verb := "It resolves to"
	if refused != op.coming {
		verb = "Its upgrades lead to"
	}
	return []Risk{op.risk("refused-by-olmv1", fmt.Sprintf("%s %s, and %s.", verb, refused.Name, refused.RefusedByOLMv1),
		"OLM v1 refuses that bundle, unless an alpha feature allows it, and tries no other.",
		"Choose another version with spec.source.catalog.version, or install it with a Subscription.")}
}

// examineOutcome gives OLM v1's own words. It keeps Progressing true both while it retries and once it has succeeded.
func (x *examination) examineOutcome(op *operator, e *cluster.Extension) {
	failure, hasFailed := lists.Find(e.Status.Conditions, func(c cluster.Condition) bool {
		return c.Type == "Progressing" && (c.Status == metav1.ConditionFalse || c.Reason == "Retrying")
	})
	if hasFailed {
		x.report.add(op.risk("extension-failed", fmt.Sprintf("OLM v1 reports: %s.", causeOf(failure)), "It is not installed or upgraded.",
			"Mend what OLM names, or the other risks of this extension."))
	} else if !op.isInstalled() && e.IsFromCluster() {
		x.report.skip("the outcome of %s, which OLM has not installed yet", e.Object)
	}
}
