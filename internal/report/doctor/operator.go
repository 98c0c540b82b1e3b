package doctor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/manifest"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

// operator is a Subscription, a ClusterExtension or a CSV with neither, and what is known of its bundles.
type operator struct {
	cluster.Install
	object      cluster.Object
	startingCSV string
	// csv is the installed one, if it was read.
	csv *cluster.CSV
	// served is nil unless one of our catalogs can judge it, and pkg unless that has its package.
	served *status.Graphs
	pkg    *catalog.Package
	// coming is the bundle that OLM installs next, or nil. A new Subscription takes one of its fallbacks if that cannot be resolved.
	coming    *catalog.Bundle
	fallbacks []*catalog.Bundle
	// path has the bundles that it has or will get, on its way to the head.
	path []*catalog.Bundle
	// isDependency is set if it has no Subscription yet. Its object is then the one that needs it.
	isDependency bool
}

func (op *operator) risk(code, problem, consequence, fix string) Risk {
	if op.isDependency {
		problem = fmt.Sprintf("OLM installs %s for it. %s", op.coming.Name, problem)
	}
	return Risk{Code: code, Object: op.object.String(), Problem: problem, Consequence: consequence, Fix: fix}
}

func (op *operator) isInstalled() bool { return op.Bundle != "" }

// running returns the installed bundle as the catalog has it, or else as much as its CSV tells, or nil.
func (op *operator) running() *catalog.Bundle {
	if op.pkg != nil && op.pkg.Bundle(op.Bundle) != nil {
		return op.pkg.Bundle(op.Bundle)
	}
	if op.csv == nil {
		return nil
	}
	return bundleOf(op.csv)
}

// latest returns the bundle that it has after OLM's next move, or nil if that is not known.
func (op *operator) latest() *catalog.Bundle {
	if op.coming != nil {
		return op.coming
	}
	return op.running()
}

// hasPassed reports whether OLM has itself found the operator sound in its group, and has nothing further to install for it.
func (op *operator) hasPassed(g *group) bool {
	return op.coming == nil && op.csv != nil && op.csv.Status.Phase == v1alpha1.CSVPhaseSucceeded && g != nil && g.IsFromCluster()
}

// bundleOf returns a CSV's version and the APIs that it owns.
func bundleOf(csv *cluster.CSV) *catalog.Bundle {
	bundle := &catalog.Bundle{Name: csv.Name, Version: csv.Spec.Version}
	for _, key := range []string{"customresourcedefinitions", "apiservicedefinitions"} {
		for _, owned := range manifest.Objects(csv.Manifest, "spec", key, "owned") {
			_, group, _ := strings.Cut(manifest.Field[string](owned, "name"), ".")
			bundle.Provides = append(bundle.Provides, catalog.GVK{
				Group:   cmp.Or(manifest.Field[string](owned, "group"), group),
				Version: manifest.Field[string](owned, "version"), Kind: manifest.Field[string](owned, "kind"),
			})
		}
	}
	return bundle
}

// canJudge notes a catalog that cannot, since all its packages would seem gone.
func (x *examination) canJudge(served *status.Graphs, kind string) bool {
	if !served.Synced {
		x.report.skip("the content of %ss to %s, which has a source that has never been synced, or has yet to learn what it served before", kind, served.Name)
		x.report.Unsynced = append(x.report.Unsynced, served.Name)
	}
	return served.Synced
}

// blockRisks names a block on the version that is installed or, if there is none, on the one that is asked for.
func (x *examination) blockRisks(op *operator, bundle, version string) []Risk {
	asked := op.Install
	if !op.isInstalled() {
		asked.Bundle, asked.Version = bundle, version
	}
	verdict := x.judge.Judge(asked)
	switch {
	case verdict.State != installs.Blocked:
		return nil
	case op.isInstalled():
		problem := fmt.Sprintf("It runs %s. %s", op.Bundle, verdict.Reason)
		return []Risk{op.risk("blocked-version", problem, "A block removes nothing from a cluster, so the version runs until it is upgraded.", verdict.Next)}
	}
	problem := fmt.Sprintf("It asks for %s. %s", cmp.Or(verdict.Version, bundle), verdict.Reason)
	return []Risk{op.risk("blocked-version", problem, "Catalog "+verdict.Catalog+" does not serve that version.", "Ask for another version.")}
}

func packageGone(op *operator, consequence, fix string) Risk {
	if doubt, missing := op.served.Doubts.Missing(); missing {
		fix = fmt.Sprintf("Mend the catalog's source first, since the package may only have failed to arrive: %s.", doubt)
	}
	return op.risk("package-gone", fmt.Sprintf("Catalog %s has no package %s.", op.served.Name, op.Package), consequence, fix)
}

// channelField is where an operator's object names its channels.
func (op *operator) channelField() string {
	if op.Kind == cluster.ExtensionKind {
		return "spec.source.catalog.channels"
	}
	return "spec.channel"
}

func channelGone(op *operator, consequence string) Risk {
	return op.risk("channel-gone", fmt.Sprintf("Package %s has no channel %s.", op.Package, strings.Join(op.Channels, " or ")), consequence,
		fmt.Sprintf("Set %s to one that it has: %s.", op.channelField(), channelNames(op.pkg.Channels)))
}
