package explain

import (
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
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
	Served bool   `json:"served"`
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
