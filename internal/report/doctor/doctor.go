// Package doctor finds the risks in Subscriptions that no catalog can remove. It only reads.
package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize/english"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// Risk is one thing to mend. All its text is printable.
type Risk struct {
	Code        string `json:"code"`
	Object      string `json:"object"`
	Problem     string `json:"problem"`
	Consequence string `json:"consequence"`
	Fix         string `json:"fix"`
	// Example is YAML of the right shape.
	Example string `json:"example,omitempty"`
}

// Report is the result of an examination.
type Report struct {
	Subscriptions int    `json:"subscriptions"`
	InstallPlans  int    `json:"installPlans"`
	Risks         []Risk `json:"risks"`
	// Unapplied counts the Subscriptions from files that have no status, so that nothing is known of what OLM makes of them.
	Unapplied int `json:"unapplied,omitempty"`
	// NotInFiles has the kinds that would tell more, and of which files from a cluster had no object.
	NotInFiles []string `json:"notInFiles,omitempty"`
	// Skipped says what was not checked, and why.
	Skipped []string `json:"skipped"`
	// Unsynced has those of our catalogs that a Subscription uses, and that could not judge it because they have never been synced.
	Unsynced []string `json:"unsynced,omitempty"`
}

func (r *Report) add(risks ...Risk) {
	for _, risk := range risks {
		for _, text := range []*string{&risk.Object, &risk.Problem, &risk.Consequence, &risk.Fix} {
			*text = redact.Line(*text)
		}
		r.Risks = append(r.Risks, risk)
	}
}

func (r *Report) skip(format string, args ...any) {
	if note := redact.Line(fmt.Sprintf(format, args...)); !slices.Contains(r.Skipped, note) {
		r.Skipped = append(r.Skipped, note)
	}
}

// Examine checks the objects, by themselves and against the catalogs. If the catalogs could not be read, unavailable says why.
// accountsOf is asked only about the bundles that could share a ServiceAccount, and whose catalog names none.
func Examine(objects *Objects, catalogs []status.Graphs, unavailable error, accountsOf AccountReader) Report {
	report := Report{Subscriptions: len(objects.subscriptions), InstallPlans: len(objects.plans), Risks: []Risk{}, Skipped: []string{}}
	report.NotInFiles = objects.kindsNotInFiles()
	report.add(objects.unreadable...)
	for _, note := range objects.skipped {
		report.skip("%s", note)
	}
	if unavailable != nil {
		report.skip("the checks of packages, channels, startingCSVs, upgrade paths and ServiceAccounts, which need the catalogs: %v", unavailable)
	}

	accounts := accountFinder{read: accountsOf, known: map[*catalog.Bundle]foundAccounts{}}
	namespaces := map[string][]*subscription{}
	for _, s := range objects.subscriptions {
		namespaces[s.namespace] = append(namespaces[s.namespace], s)
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		neighbours := namespaces[namespace]
		slices.SortStableFunc(neighbours, func(a, b *subscription) int { return cmp.Compare(a.name, b.name) })
		claims := accountClaims{}
		for _, s := range neighbours {
			report.add(s.shapeRisks()...)
			report.noteUndecided(objects, s)
			if unavailable != nil || s.malformed != nil {
				continue
			}
			if served := report.catalogOf(s, catalogs); served != nil {
				bundles, risks := s.resolve(served, objects.installedVersion(s))
				report.add(risks...)
				if pkg := s.packageIn(served); pkg != nil {
					report.add(s.deprecationRisks(pkg)...)
				}
				if len(neighbours) > 1 {
					names, err := accounts.of(s, bundles)
					claims.add(s, names)
					if err != nil {
						report.skip("the ServiceAccounts of package %s, which only its bundles' images name: %v", s.spec.Package, err)
					}
				}
			}
		}
		report.add(sharedApproval(namespace, neighbours)...)
		report.add(claims.risks(namespace)...)
		report.add(objects.groupRisks(namespace)...)
	}
	for _, p := range objects.plans {
		report.add(p.risks()...)
	}
	// OLM's own words come last, since they often only repeat a cause that is named above.
	report.examineUnowned(objects)
	report.examineCatalogSources(objects)
	report.add(objects.unpackRisks()...)
	report.add(objects.reportedRisks()...)
	return report
}

// catalogOf returns nil, and notes why, if none of our catalogs can judge the Subscription.
func (r *Report) catalogOf(s *subscription, catalogs []status.Graphs) *status.Graphs {
	i := slices.IndexFunc(catalogs, func(c status.Graphs) bool {
		return c.Name == s.spec.Source && (c.Namespace == "" || c.Namespace == s.spec.SourceNamespace)
	})
	switch {
	case i < 0:
		r.skip("the content of Subscriptions to %s/%s, which is not one of our catalogs", s.spec.SourceNamespace, s.spec.Source)
	case !catalogs[i].Synced:
		r.skip("the content of Subscriptions to %s, which has a source that has never been synced, or has yet to learn what it served before", s.spec.Source)
		if !slices.Contains(r.Unsynced, s.spec.Source) {
			r.Unsynced = append(r.Unsynced, s.spec.Source)
		}
	default:
		return &catalogs[i]
	}
	return nil
}

// list joins words as a sentence does.
func list(words []string) string { return english.WordSeries(words, "and") }

func describeNamespace(name string) string {
	if name == "" {
		return "Subscriptions with no namespace"
	}
	return "Namespace " + name
}
