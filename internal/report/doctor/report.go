package doctor

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// Risk is one thing to mend. All its text is printable.
type Risk struct {
	// Cluster is set if several clusters, or several sets of files, were examined.
	Cluster     string `json:"cluster,omitempty"`
	Code        string `json:"code"`
	Object      string `json:"object"`
	Problem     string `json:"problem"`
	Consequence string `json:"consequence"`
	Fix         string `json:"fix"`
	// Example is YAML of the right shape.
	Example string `json:"example,omitempty"`
}

// Order is how one cluster gets to another release of OpenShift.
type Order struct {
	Cluster string   `json:"cluster,omitempty"`
	Steps   []string `json:"steps"`
}

// Report is the result of an examination.
type Report struct {
	Subscriptions int     `json:"subscriptions"`
	Extensions    int     `json:"clusterExtensions"`
	InstallPlans  int     `json:"installPlans"`
	Risks         []Risk  `json:"risks"`
	Order         []Order `json:"order,omitempty"`
	// Unapplied counts the Subscriptions from files that have no status, so that nothing is known of what OLM makes of them.
	Unapplied int `json:"unapplied,omitempty"`
	// NotInFiles has the kinds that would tell more, and that the files lack.
	NotInFiles []string `json:"notInFiles,omitempty"`
	// Skipped says what was not checked, and why.
	Skipped []string `json:"skipped"`
	// Incomplete is set if files were skipped that may hold a Subscription or a ClusterExtension, or if all were.
	Incomplete bool `json:"incomplete,omitempty"`
	// Unsynced has those of our catalogs that an operator uses, and that could not judge it because they have never been synced.
	Unsynced []string `json:"unsynced,omitempty"`
	// Unreadable has the clusters that could not be read, or only in part.
	Unreadable cluster.Failures `json:"unreadable,omitempty"`
}

// Join makes one report of several, and says each thing once.
func Join(reports ...Report) Report {
	var all Report
	for _, each := range reports {
		all.Subscriptions += each.Subscriptions
		all.Extensions += each.Extensions
		all.InstallPlans += each.InstallPlans
		all.Unapplied += each.Unapplied
		all.Incomplete = all.Incomplete || each.Incomplete
		all.Risks = append(all.Risks, each.Risks...)
		all.Order = append(all.Order, each.Order...)
		all.NotInFiles = append(all.NotInFiles, each.NotInFiles...)
		all.Skipped = append(all.Skipped, each.Skipped...)
		all.Unsynced = append(all.Unsynced, each.Unsynced...)
	}
	all.Risks = append([]Risk{}, distinct(all.Risks)...)
	all.Skipped = append([]string{}, distinct(all.Skipped)...)
	all.NotInFiles, all.Unsynced = distinct(all.NotInFiles), distinct(all.Unsynced)
	return all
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
	r.Skipped = append(r.Skipped, redact.Line(fmt.Sprintf(format, args...)))
}

// skipUnrendered is skip for manifests that could be checked once they are rendered.
func (r *Report) skipUnrendered(format string, args ...any) {
	r.skip(format, args...)
	r.Incomplete = true
}

func (r *Report) addUnreadable(all []cluster.Unreadable) {
	for _, each := range all {
		r.add(Risk{Code: "unreadable", Object: each.What, Problem: each.Err.Error(), Consequence: "It was not checked.", Fix: "Mend it, and run doctor again."})
	}
}

// label tells the risks and the order apart from those of other clusters.
func (r *Report) label(name string) {
	for i := range r.Risks {
		r.Risks[i].Cluster = redact.Line(name)
	}
	for i := range r.Order {
		r.Order[i].Cluster = redact.Line(name)
	}
}

func distinct[T comparable](items []T) []T {
	return lists.Distinct(items, func(item T) T { return item })
}

func sorted(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

// list joins words as a sentence does.
func list(words []string) string { return english.WordSeries(words, "and") }
