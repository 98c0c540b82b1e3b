// Package pending says what waits to enter a catalog, and what a catalog retains meanwhile. It is pure.
// The command, the page, `explain` and the metrics all take their answer from here.
package pending

import (
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/finding"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// Report is the reply of the pending route. Its lists are in the order of the catalogs, and none is null.
type Report struct {
	Waiting  []Item `json:"waiting"`
	Retained []Item `json:"retained"`
	// Approvals has all that needs a person.
	Approvals []Approval `json:"approvals"`
	// Findings are those about a whole catalog that bear on its holds, such as how to release its held removals.
	Findings []Finding `json:"findings"`
}

// Item is something that is waiting or retained.
type Item struct {
	Catalog string `json:"catalog"`
	Package string `json:"package"`
	// Bundle and Version are empty for a whole package, a default channel, and a removal that a source holds.
	Bundle   string   `json:"bundle"`
	Version  string   `json:"version"`
	Channels []string `json:"channels,omitempty"`
	// SourceItem is the repository, tag or folder whose removal a source holds.
	SourceItem string `json:"item,omitempty"`
	// Reason is a catalog.Reason if the item is waiting, and a curate.RetainReason if it is retained.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Until is when the wait ends, if time alone will end it.
	Until time.Time `json:"until,omitzero"`
	// Rebuilt is set for the new form of a bundle whose earlier form is served.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// NeedsApproval is set if the wait ends only when a person approves this very bundle.
	NeedsApproval bool `json:"needsApproval,omitempty"`
	// RetainedBy names the earlier stage or the source that retains the item, if the catalog only passes it on.
	RetainedBy string `json:"retainedBy,omitempty"`
}

// Finding is a finding with the name of its catalog.
type Finding struct {
	Catalog string `json:"catalog"`
	catalog.Finding
}

// RetainReasons lists the reasons for which something can be retained.
func RetainReasons() []string {
	return []string{string(curate.Rebuilt), string(curate.Replaced), string(curate.DefaultMoved), string(curate.SourceUnread), string(curate.RemovalHeld)}
}

// In reports on some catalogs. statuses say which removals their sources hold.
func In(statuses []status.Source, catalogs ...*build.Catalog) Report {
	report := Report{Waiting: []Item{}, Retained: []Item{}, Approvals: []Approval{}, Findings: []Finding{}}
	for _, c := range catalogs {
		report.addWaiting(c)
		report.addRetained(c)
		report.addApprovals(c)
		for _, source := range statuses {
			report.addHeldBySource(c, source)
		}
		for _, found := range c.Findings {
			if slices.Contains([]finding.Code{finding.RemovalsHeld, finding.AwaitsMemory, finding.AgesAssumed}, found.Code) {
				report.Findings = append(report.Findings, Finding{c.Name, found})
			}
		}
	}
	return report
}

type bundleOfPackage struct{ pkg, bundle string }

// addWaiting lists a bundle once. If it waits for different steps in different channels, the wait that ends first is given.
func (r *Report) addWaiting(c *build.Catalog) {
	isRebuilt := map[bundleOfPackage]bool{}
	for _, kept := range c.Curation.Retained {
		if kept.Reason == curate.Rebuilt && kept.Catalog == "" {
			isRebuilt[bundleOfPackage{kept.Package, kept.Bundle}] = true
		}
	}
	needsApproval := map[bundleOfPackage]bool{}
	for _, needs := range c.Curation.NeedsApproval {
		needsApproval[bundleOfPackage{needs.Package, needs.Name}] = !needs.Served
	}
	positions := map[bundleOfPackage]int{}
	for _, wait := range c.Curation.Waiting {
		key := bundleOfPackage{wait.Package, wait.Bundle}
		item := Item{
			Catalog: c.Name, Package: wait.Package, Bundle: wait.Bundle, Version: wait.Version, Channels: wait.Channels,
			Reason: string(wait.Reason), Message: wait.Message, Until: wait.Until, Rebuilt: isRebuilt[key], NeedsApproval: needsApproval[key],
		}
		i, listed := positions[key]
		if !listed {
			positions[key] = len(r.Waiting)
			r.Waiting = append(r.Waiting, item)
			continue
		}
		channels := slices.Concat(r.Waiting[i].Channels, item.Channels)
		if compareUntil(item.Until, r.Waiting[i].Until) < 0 {
			r.Waiting[i] = item
		}
		r.Waiting[i].Channels = channels
	}
}

func (r *Report) addRetained(c *build.Catalog) {
	listed := map[bundleOfPackage]bool{}
	for _, kept := range c.Curation.Retained {
		// Two stages may retain one bundle. The catalog's own reason comes first.
		key := bundleOfPackage{kept.Package, kept.Bundle}
		if listed[key] {
			continue
		}
		listed[key] = true
		r.Retained = append(r.Retained, Item{
			Catalog: c.Name, Package: kept.Package, Bundle: kept.Bundle, Version: kept.Version, Channels: kept.Channels,
			Reason: string(kept.Reason), Message: kept.Message, Until: kept.Until, RetainedBy: kept.Catalog,
		})
	}
}

// addHeldBySource adds the removals that a source holds, of the packages that the catalog serves from it.
func (r *Report) addHeldBySource(c *build.Catalog, source status.Source) {
	for _, held := range source.Held {
		item := Item{Catalog: c.Name, SourceItem: held.Item, Reason: string(curate.RemovalHeld)}
		item.Message = redact.Line("it is gone from source " + source.Name + ", and is kept until an admin allows its removal: " + held.Reason)
		if c.Derived {
			item.RetainedBy = source.Name
		}
		if len(held.Packages) == 0 && c.Name == source.Name {
			r.Retained = append(r.Retained, item)
		}
		for _, item.Package = range held.Packages {
			if member, served := c.Package(item.Package); served && member.Source == source.Name {
				r.Retained = append(r.Retained, item)
			}
		}
	}
}

// Only returns the report with just the items that pass a test.
func (r Report) Only(passes func(Item) bool) Report {
	fails := func(item Item) bool { return !passes(item) }
	r.Waiting, r.Retained = slices.DeleteFunc(slices.Clone(r.Waiting), fails), slices.DeleteFunc(slices.Clone(r.Retained), fails)
	r.Approvals = slices.DeleteFunc(slices.Clone(r.Approvals), func(a Approval) bool {
		return fails(Item{Catalog: a.Catalog, Package: a.Package, Bundle: a.Bundle, Version: a.Version})
	})
	return r
}

// CountByReason returns nil if there are no items.
func CountByReason(items []Item) (counts map[string]int) {
	for _, item := range items {
		if counts == nil {
			counts = map[string]int{}
		}
		counts[item.Reason]++
	}
	return counts
}
