// Package installs says how each operator that a cluster runs stands against our catalogs. It is pure.
package installs

import (
	"slices"

	"catalogsync/internal/cluster"
)

// State is how an install stands. Users match on these words, in JSON and in metrics.
type State string

// An install has the first of these states that fits.
const (
	// Blocked means that a block names the version, whether or not the source still has it.
	Blocked State = "blocked"
	// Removed means that the catalog does not have the package.
	Removed State = "removed"
	// Stranded means that no upgrades lead to the head of its channel, or that the channel is gone.
	Stranded State = "stranded"
	// Deprecated is said of the package, the channel or the version.
	Deprecated State = "deprecated"
	Behind     State = "behind"
	Current    State = "current"
)

// States lists them from the worst to the best.
func States() []State { return []State{Blocked, Removed, Stranded, Deprecated, Behind, Current} }

// NeedsAttention holds for the states that people are alerted to.
func (s State) NeedsAttention() bool { return s == Blocked || s == Removed || s == Stranded }

// Compare puts the worse state first.
func (s State) Compare(other State) int {
	return slices.Index(States(), s) - slices.Index(States(), other)
}

// Verdict is an install with its state. Its Version is taken from the catalog or the bundle's name if the cluster did not give one.
// Reason and Next are printable sentences. The other texts are as the cluster or the catalog has them.
type Verdict struct {
	cluster.Install
	// Catalog is empty if none of ours is known to serve it.
	Catalog string `json:"catalog,omitempty"`
	// State is empty if it was not judged, and Reason then says why.
	State  State  `json:"state,omitempty"`
	Reason string `json:"reason"`
	// Next is what a person should do, or what OLM will. It is empty if there is nothing.
	Next string `json:"next,omitempty"`
	// UpgradesTo is the version that OLM takes next, and Head is that of the channel's head.
	UpgradesTo string `json:"upgradesTo,omitempty"`
	Head       string `json:"head,omitempty"`
	// BlockedIn names a catalog of ours that blocks the version, and that the install does not follow.
	BlockedIn string `json:"blockedIn,omitempty"`
	// BlockedPlan is the version that its InstallPlan is about to install, if that is blocked.
	BlockedPlan string `json:"blockedPlan,omitempty"`
	// InDoubt is set if it is installed from one of our catalogs, and the facts to judge it by are lacking.
	InDoubt bool `json:"inDoubt,omitempty"`
}

// Report is what some clusters run.
type Report struct {
	// Clusters names those that were read in full, and Unreadable the others.
	Clusters   []string         `json:"clusters"`
	Unreadable cluster.Failures `json:"unreadable"`
	// Installs have a state, and NotJudged have none.
	Installs  []Verdict `json:"installs"`
	NotJudged []Verdict `json:"notJudged"`
}

// Report judges all that a fleet runs, in the fleet's order.
func (j *Judge) Report(fleet cluster.Fleet) Report {
	report := Report{
		Clusters: append([]string{}, fleet.Clusters...), Unreadable: append(cluster.Failures{}, fleet.Failures...),
		Installs: make([]Verdict, 0, len(fleet.Installs)), NotJudged: []Verdict{},
	}
	for _, install := range fleet.Installs {
		if verdict := j.Judge(install); verdict.State != "" {
			report.Installs = append(report.Installs, verdict)
		} else {
			report.NotJudged = append(report.NotJudged, verdict)
		}
	}
	return report
}
