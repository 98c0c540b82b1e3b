// Package doctor finds the risks in what clusters ask of OLM, which no catalog can remove. It only reads.
//
// It makes OLM's own checks ahead of OLM, and names a risk only where it has all the facts. What it cannot tell, it lists as skipped.
// For OLM v0 the checks follow the resolver (resolve.go, dependencies.go, catalogs.go), the OperatorGroup controller (groups.go, apis.go),
// a CSV's way from Pending to Installing (requirements.go) and the openshift controller (openshift.go).
// For OLM v1 they follow its resolver (extensions.go) and its installer (crds.go).
// It leaves to OLM a CSV's native APIs, the rights of a group's ServiceAccount, and whether a CRD's upgrade suits the resources that exist.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

// Options say what clusters are held against.
type Options struct {
	// Catalogs are ours. If they could not be read, Unavailable says why.
	Catalogs    []status.Graphs
	Unavailable error
	Bundles     Bundles
	// GlobalNamespace has the catalogs that every namespace sees. If it is empty, it is told from the objects.
	GlobalNamespace string
	// OpenShift, if set, is the release that the clusters are to be upgraded to. Next, if set, names our catalog for it.
	OpenShift *semver.Version
	Next      string
	// Several is set if more than one cluster is examined, so that what is said of each must name it.
	Several bool
}

// Bundles reads what the graphs do not have.
type Bundles interface {
	Declared(ctx context.Context, catalog, pkg, bundle string) (status.Declared, error)
	// ServiceAccounts fetches the bundle's image.
	ServiceAccounts(ctx context.Context, catalog, pkg, bundle string) ([]string, error)
}

// Doctor examines clusters, and asks about each bundle once. It is safe for concurrent use.
type Doctor struct {
	Options
	judge *installs.Judge
	next  *status.Graphs

	mu        sync.Mutex
	accounts  map[*catalog.Bundle]answer[[]string]
	declared  map[*catalog.Bundle]answer[status.Declared]
	providers map[providerKey][]offered
}

type answer[T any] struct {
	value T
	err   error
}

// New fails if the catalogs cannot answer what is asked about OpenShift.
func New(options Options) (*Doctor, error) {
	d := &Doctor{
		Options: options, judge: installs.NewJudge(options.Catalogs), accounts: map[*catalog.Bundle]answer[[]string]{},
		declared: map[*catalog.Bundle]answer[status.Declared]{}, providers: map[providerKey][]offered{},
	}
	if d.OpenShift != nil && d.isDaemonOld() {
		return nil, errors.New("the daemon is of an earlier release, which does not say what its bundles need; upgrade it, or use --config")
	}
	if d.Next == "" || d.Unavailable != nil {
		return d, nil
	}
	d.next = lists.Ref(d.Catalogs, func(c status.Graphs) bool { return c.Name == d.Next })
	if d.next == nil {
		names := lists.Map(d.Catalogs, func(c status.Graphs) string { return c.Name })
		return nil, fmt.Errorf("%w: %q; there are: %s", status.ErrUnknownCatalog, d.Next, redact.Line(list(names)))
	} else if !d.next.Synced {
		return nil, fmt.Errorf("catalog %s has a source that has never been synced; run `catalogsync sync` first", d.Next)
	}
	return d, nil
}

// ExamineCluster checks a cluster or its dump as it would be with the files applied. The files may be nil. timeout bounds its further reads.
func (d *Doctor) ExamineCluster(ctx context.Context, c *cluster.Cluster, files *Files, timeout time.Duration) Report {
	if files != nil {
		for _, o := range lists.FlatMap(files.sets, (*cluster.Cluster).Objects) {
			c.Apply(o)
		}
	}
	x := &examination{Doctor: d, Cluster: c}
	if c.Client != nil {
		reading, cancel := context.WithTimeout(ctx, cmp.Or(timeout, cluster.DefaultTimeout))
		defer cancel()
		x.readSurroundings(reading)
	}
	report := x.run(ctx)
	if d.Several {
		report.label(c.Name)
		report.Skipped = lists.Map(report.Skipped, func(note string) string { return fmt.Sprintf("%s (cluster %s)", note, redact.Line(c.Name)) })
	}
	return report
}

// ExamineFiles checks each set of files as a cluster of its own.
func (d *Doctor) ExamineFiles(ctx context.Context, files *Files) Report {
	var reports []Report
	for _, set := range files.sets {
		x := &examination{Doctor: d, Cluster: set, isAllThereIs: len(files.sets) == 1 && len(files.Report.Skipped) == 0}
		report := x.run(ctx)
		if len(files.sets) > 1 {
			report.label(set.Name)
		}
		reports = append(reports, report)
	}
	return Join(reports...)
}

// Report has what holds for every cluster.
func (d *Doctor) Report() (report Report) {
	if d.Unavailable != nil {
		report.skip("the checks of packages, channels, versions, upgrade paths and bundles, which need the catalogs: %v", d.Unavailable)
	} else if d.isDaemonOld() {
		report.skip("blocked versions and what bundles need, of which a daemon of an earlier release says nothing; upgrade it")
	}
	return report
}

func (d *Doctor) isDaemonOld() bool {
	return slices.ContainsFunc(d.Catalogs, func(c status.Graphs) bool { return c.KeptOut == nil })
}

// examination is the work on one cluster.
type examination struct {
	*Doctor
	*cluster.Cluster
	surroundings
	report Report
	// isAllThereIs is set for manifests beside which nothing else was found.
	isAllThereIs bool
	// dependencies are the operators that OLM v0 will install because others need them.
	dependencies []*operator

	// These are by namespace.
	subscriptionsIn map[string][]*cluster.Subscription
	csvsIn          map[string][]*cluster.CSV
	groupsIn        map[string][]*group
	sourcesIn       map[string][]*cluster.CatalogSource
	plansIn         map[string][]*cluster.Plan
}

func (x *examination) run(ctx context.Context) Report {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.report = Report{Subscriptions: len(x.Subscriptions), Extensions: len(x.Extensions), InstallPlans: len(x.Plans), NotInFiles: x.kindsNotInFiles()}
	x.report.addUnreadable(x.Unreadable)
	for _, each := range x.Skipped {
		x.report.skip("%s: %v", each.What, each.Err)
	}
	x.index()

	var operators []*operator
	for _, namespace := range slices.Sorted(maps.Keys(x.subscriptionsIn)) {
		operators = append(operators, x.examineNamespace(ctx, namespace)...)
	}
	for _, op := range x.dependencies {
		x.examineRequirements(ctx, op)
	}
	x.examineSharedAPIs(slices.Concat(operators, x.dependencies))
	operators = append(operators, x.examineExtensions(operators)...)
	x.examineOpenShift(operators)
	for _, p := range x.Plans {
		x.report.add(planRisks(p)...)
	}
	// OLM's own words come last, since they often only repeat a cause that is named above.
	x.examineUnowned()
	x.examineCatalogSources()
	x.report.add(x.unpackRisks()...)
	x.report.add(x.reportedRisks()...)
	return x.report
}

func (x *examination) index() {
	x.subscriptionsIn = lists.Group(x.Subscriptions, func(s *cluster.Subscription) string { return s.Namespace })
	x.csvsIn = lists.Group(x.CSVs, func(c *cluster.CSV) string { return c.Namespace })
	x.sourcesIn = lists.Group(x.CatalogSources, func(c *cluster.CatalogSource) string { return c.Namespace })
	x.plansIn = lists.Group(x.Plans, func(p *cluster.Plan) string { return p.Namespace })
	x.indexSurroundings()
	x.indexGroups()
}
