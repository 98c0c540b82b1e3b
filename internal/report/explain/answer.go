package explain

import (
	"cmp"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/pending"
)

// Answer is the reply of the explain route. Its text for users is in printable lines.
type Answer struct {
	Catalog string `json:"catalog"`
	Package string `json:"package"`
	// Version is the one that was asked about, or empty.
	Version string `json:"version,omitempty"`
	// Bundle is the name of that version, if a source has it or an edge names it.
	Bundle string `json:"bundle,omitempty"`
	// BundleVersion is that bundle's own version, such as 1.2.0 where V1.2 was asked about.
	BundleVersion string `json:"bundleVersion,omitempty"`
	Served        bool   `json:"served"`
	// Source is the one that the catalog takes the package from, if any.
	Source string `json:"source,omitempty"`
	// Stage is the earlier catalog that the package comes through, if any.
	Stage string `json:"stage,omitempty"`
	// FirstSeen is when the source first showed the version. It is zero if that counts as old.
	FirstSeen time.Time `json:"firstSeen,omitzero"`
	// KeptOut is never empty if Served is false. Otherwise it has the versions, or the channels of one version, that are not served.
	KeptOut []catalog.Absence `json:"keptOut"`
	// Waiting and Retained have the items of `catalogsync pending` that bear on the question.
	Waiting  []pending.Item `json:"waiting,omitempty"`
	Retained []pending.Item `json:"retained,omitempty"`
	// Approval is the entry of `approved` that names the version, if the catalog has one for its content.
	Approval *config.Approval `json:"approval,omitempty"`
	// Included is set if the package is served only as a dependency.
	Included *curate.Inclusion `json:"included,omitempty"`
	// Deprecations are all of the package's or, with a version, those of the package, the version and the channels that it concerns.
	Deprecations []catalog.Deprecation `json:"deprecations,omitempty"`
	// LostChannels are those that the version is kept out of, and that the catalog does not serve at all.
	LostChannels []string `json:"lostChannels,omitempty"`
	// Channels are those that are served, the default one first.
	Channels []Channel         `json:"channels"`
	Findings []catalog.Finding `json:"findings"`
}

// Label names the version that the answer is about.
func (a Answer) Label() string { return cmp.Or(a.BundleVersion, a.Version) }

// IsAwaited reports whether the version only waits. It then lacks its edges, and is stuck only for a cluster that runs it already.
func (a Answer) IsAwaited() bool {
	isFilter := func(cause catalog.Absence) bool { return !slices.Contains(curate.WaitReasons(), cause.Reason) }
	return a.Bundle != "" && !a.Served && len(a.KeptOut) > 0 && !slices.ContainsFunc(a.KeptOut, isFilter)
}

// Caveat is a sentence to read before the version's upgrades, or "".
func (a Answer) Caveat() string {
	isNotInSource := func(cause catalog.Absence) bool { return cause.Reason == catalog.NotInSource }
	switch {
	case a.Version != "" && a.Bundle == "" && len(a.Channels) > 0 && slices.ContainsFunc(a.KeptOut, isNotInSource):
		return "No bundle or edge names it, so check the spelling. What follows holds only if a cluster does run it."
	case a.IsAwaited():
		return "It is waiting, so the upgrades below hold only for a cluster that runs it already."
	}
	return ""
}

// WaitingForAPerson returns the bundles that need an approval, in the catalog or in an earlier stage. The newest comes first.
func (a Answer) WaitingForAPerson() []pending.Item {
	items := lists.Filter(a.Waiting, func(item pending.Item) bool { return item.NeedsApproval })
	for _, cause := range a.KeptOut {
		if cause.Reason == curate.Unapproved && cause.Catalog != "" {
			items = append(items, pending.Item{Catalog: cause.Catalog, Package: a.Package, Bundle: cause.Bundle, Version: cause.Version})
		}
	}
	slices.SortStableFunc(items, func(x, y pending.Item) int {
		return graph.Compare(graph.Node{Version: y.Version}, graph.Node{Version: x.Version})
	})
	return lists.Distinct(items, func(item pending.Item) [2]string { return [2]string{item.Catalog, item.Bundle} })
}

// Channel is a channel that is served.
type Channel struct {
	Name    string `json:"name"`
	Default bool   `json:"default,omitempty"`
	Head    string `json:"head"`
	Bundles int    `json:"bundles"`
	// The rest is about the version that was asked about. KeepsOutVersion is set if a setting takes it out of this channel.
	HasVersion      bool `json:"hasVersion,omitempty"`
	KeepsOutVersion bool `json:"keepsOutVersion,omitempty"`
	// Upgrades has one for each OLM, v0 first.
	Upgrades []Upgrade `json:"upgrades,omitempty"`
}

// Upgrade is where one OLM takes a cluster that runs a version, and follows a channel.
type Upgrade struct {
	// OLM is v0 or v1.
	OLM         string `json:"olm"`
	Steps       []Step `json:"steps"`
	ReachesHead bool   `json:"reachesHead"`
	// Stuck says why the steps end short of the head, if they do.
	Stuck string `json:"stuck,omitempty"`
}

// Step is one upgrade.
type Step struct {
	Bundle  string   `json:"bundle"`
	Version string   `json:"version"`
	Edge    EdgeKind `json:"edge"`
}

// EdgeKind says who made an edge.
type EdgeKind string

// A bridged edge leads past versions that are kept out. An inferred one has no path in the source. An admin's comes from a rule.
const (
	Declared EdgeKind = "declared"
	Bridged  EdgeKind = "bridged"
	Inferred EdgeKind = "inferred"
	Admin    EdgeKind = "admin"
)

// SubjectOf says what is deprecated.
func SubjectOf(d catalog.Deprecation) string {
	switch {
	case d.Bundle != "":
		return "The version " + d.Bundle
	case d.Channel != "":
		return "The channel " + d.Channel
	}
	return "The package"
}
