package diff

import (
	"fmt"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/status"
)

// Report is what `plan` and `diff` print.
type Report struct {
	// Changed is set if something differs, or will once a source has been polled.
	Changed bool `json:"changed"`
	// Risks has those of every catalog and package, the gravest first.
	Risks    []Risk    `json:"risks"`
	Unknowns []Unknown `json:"unknowns"`
	// Catalogs has those that differ.
	Catalogs []Catalog `json:"catalogs"`
	// Findings are those that a changed config gives rise to.
	Findings []catalog.Finding `json:"findings,omitempty"`
	// Notes say what a plan against a base config has assumed, and what would wait.
	Notes []string `json:"notes,omitempty"`
	// Graphs is set in a plan, and is not printed. A daemon sends it only if it is asked to.
	Graphs *Graphs `json:"graphs,omitempty"`
}

// Graphs has what installs are judged by, before and after a change.
type Graphs struct {
	Before []status.Graphs `json:"before"`
	After  []status.Graphs `json:"after"`
}

// Catalog is how one catalog changed.
type Catalog struct {
	// Name is empty in a comparison of two catalogs.
	Name     string    `json:"name,omitempty"`
	Kind     Kind      `json:"change"`
	Packages []Package `json:"packages"`
	// OtherBlobsChanged is set in such a comparison if the blobs that belong to no package differ.
	OtherBlobsChanged bool `json:"otherBlobsChanged,omitempty"`
}

// Unknown is something that a report cannot tell.
type Unknown struct {
	Catalog string `json:"catalog,omitempty"`
	Package string `json:"package,omitempty"`
	Message string `json:"message"`
}

// NewReport gathers the risks of some changed catalogs.
func NewReport(catalogs []Catalog) Report {
	r := Report{Changed: len(catalogs) > 0, Risks: []Risk{}, Unknowns: []Unknown{}, Catalogs: append([]Catalog{}, catalogs...)}
	for _, c := range catalogs {
		// One risk stands for all the packages of a catalog that goes, which would bury the others.
		if c.Kind == Removed {
			message := fmt.Sprintf("catalog %s goes, so its Subscriptions get no more upgrades and no longer resolve", c.Name)
			r.Risks = append(r.Risks, Risk{Code: CatalogRemoved, Catalog: c.Name, Message: message})
			continue
		}
		for _, p := range c.Packages {
			for _, risk := range p.Risks {
				risk.Catalog = c.Name
				r.Risks = append(r.Risks, risk)
			}
		}
	}
	slices.SortStableFunc(r.Risks, ByGravity)
	return r
}

// AddRisk adds a change that shows in no catalog's content.
func (r *Report) AddRisk(risk Risk) {
	r.Changed = true
	r.Risks = append(r.Risks, risk)
	slices.SortStableFunc(r.Risks, ByGravity)
}

// Tally counts changes by their kind.
type Tally map[Kind]int

// Count tallies the packages, bundles and edges that changed.
func Count(changes []Package) (packages, bundles, edges Tally) {
	packages, bundles, edges = Tally{}, Tally{}, Tally{}
	for _, p := range changes {
		packages[p.Kind]++
		for _, b := range p.Bundles {
			bundles[b.Kind]++
		}
		for _, e := range p.Edges {
			edges[e.Kind]++
		}
	}
	return packages, bundles, edges
}

// CountNotReviewed counts the upgrades whose risks a report lacks. One that several catalogs have counts once.
func CountNotReviewed(catalogs []Catalog) map[NotReviewed]int {
	counts, seen := map[NotReviewed]int{}, map[[2]string]bool{}
	for _, c := range catalogs {
		for _, p := range c.Packages {
			for _, b := range p.Bundles {
				if key := [2]string{p.Name, b.Name}; b.NotReviewed != "" && !seen[key] {
					seen[key] = true
					counts[b.NotReviewed]++
				}
			}
		}
	}
	return counts
}
