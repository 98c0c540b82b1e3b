package plan

import (
	"cmp"
	"fmt"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/cluster"
	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

// Impact is what a change does to some clusters.
type Impact struct {
	// Clusters names those that were read in full, and Unreadable the others.
	Clusters   []string         `json:"clusters"`
	Unreadable cluster.Failures `json:"unreadable"`
	// Installs has those that the change harms, the worst first.
	Installs []Harm `json:"installs"`
	// Judged counts the installs from our catalogs. Already counts those that need attention with or without the change.
	Judged  int `json:"judged"`
	Already int `json:"already"`
	// InDoubt has the installs from our catalogs of which the state after the change is not known.
	InDoubt []installs.Verdict `json:"inDoubt,omitempty"`
}

// Harm is an install as a change leaves it.
type Harm struct {
	installs.Verdict
	Was installs.State `json:"was,omitempty"`
	// Codes begins with that of its state. One that is blocked, and has no way off, is also stranded or removed.
	Codes []diff.RiskCode `json:"codes"`
}

// ImpactOn judges each install of a fleet by the catalogs before and after the change to a config. The report must have its graphs.
func ImpactOn(fleet cluster.Fleet, report diff.Report, next *config.Config) *Impact {
	impact := &Impact{Clusters: append([]string{}, fleet.Clusters...), Unreadable: append(cluster.Failures{}, fleet.Failures...), Installs: []Harm{}}
	before, after := installs.NewJudge(report.Graphs.Before), installs.NewJudge(report.Graphs.After)
	heldRemovals := lists.Filter(report.Risks, func(risk diff.Risk) bool { return risk.Code == diff.RemovalsHeld })
	for _, install := range fleet.Installs {
		was, is := before.Judge(install), after.Judge(install)
		if is.InDoubt {
			impact.InDoubt = append(impact.InDoubt, is)
			continue
		}
		held, isHeld := lists.Find(heldRemovals, func(risk diff.Risk) bool {
			return slices.Contains(risk.Held, is.Package) && (risk.Catalog == is.Catalog || derivesFrom(next, is.Catalog, risk.Catalog))
		})
		switch {
		case is.State == "" && was.State == "" && is.BlockedPlan == "":
			continue
		case is.State == "" && was.State != "":
			is = removed(was, fmt.Sprintf("Catalog %s is no longer there for it.", was.Catalog))
		case isHeld && is.State != installs.Blocked:
			is = removed(is, fmt.Sprintf("Its package goes once an admin allows the removals that %s would hold.", held.Catalog))
		}
		impact.Judged++
		codes, earlier := codesOf(is, after), codesOf(was, before)
		if slices.ContainsFunc(codes, func(code diff.RiskCode) bool { return !slices.Contains(earlier, code) }) {
			impact.Installs = append(impact.Installs, Harm{is, was.State, codes})
		} else if len(codes) > 0 {
			impact.Already++
		}
	}
	slices.SortStableFunc(impact.Installs, func(a, b Harm) int {
		return cmp.Or(a.State.Compare(b.State), len(b.Codes)-len(a.Codes), cmp.Compare(a.Package, b.Package))
	})
	return impact
}

func removed(verdict installs.Verdict, reason string) installs.Verdict {
	return installs.Verdict{Install: verdict.Install, Catalog: verdict.Catalog, State: installs.Removed, Reason: reason}
}

func codesOf(verdict installs.Verdict, judge *installs.Judge) []diff.RiskCode {
	hasPackage := func(in *status.Graphs) bool { return in.Package(verdict.Package) != nil }
	var ofPlan []diff.RiskCode
	if verdict.BlockedPlan != "" {
		ofPlan = append(ofPlan, diff.InstallBlocked)
	}
	switch {
	case verdict.State == installs.Removed:
		return append([]diff.RiskCode{diff.InstallRemoved}, ofPlan...)
	case verdict.State == installs.Stranded:
		return append([]diff.RiskCode{diff.InstallStranded}, ofPlan...)
	case verdict.State != installs.Blocked:
		return ofPlan
	case verdict.UpgradesTo != "":
		return []diff.RiskCode{diff.InstallBlocked}
	case slices.ContainsFunc(judge.CatalogsOf(verdict.Install), hasPackage):
		return []diff.RiskCode{diff.InstallBlocked, diff.InstallStranded}
	}
	return []diff.RiskCode{diff.InstallBlocked, diff.InstallRemoved}
}

// Place names the cluster and the namespace.
func (h Harm) Place() string { return h.Cluster + "/" + h.Namespace }

// Subject says what is installed, and how the change leaves it.
func (h Harm) Subject() string {
	if h.Codes[0] == diff.InstallBlocked && h.State != installs.Blocked {
		return fmt.Sprintf("%s %s would be blocked, and is about to be installed", h.Package, h.BlockedPlan)
	}
	return fmt.Sprintf("%s %s would be %s", h.Package, cmp.Or(h.Version, h.Bundle), h.State)
}

// InstallRisks returns one for each code of each harm. Installs that are harmed alike share it.
func (i *Impact) InstallRisks() (risks []diff.Risk) {
	for _, alike := range i.Groups() {
		first := alike[0]
		message := redact.Line(first.Subject() + " in " + redact.FirstFew(lists.Map(alike, Harm.Place)))
		for _, code := range first.Codes {
			risks = append(risks, diff.Risk{Code: code, Catalog: first.Catalog, Message: message})
		}
	}
	return risks
}

// Groups puts together the harms that differ only in their place.
func (i *Impact) Groups() [][]Harm {
	key := func(h Harm) string {
		return fmt.Sprintf("%q", []string{h.Catalog, h.Subject(), h.Reason, h.Next, fmt.Sprint(h.Codes)})
	}
	groups := lists.Group(i.Installs, key)
	return lists.Map(lists.Distinct(i.Installs, key), func(first Harm) []Harm { return groups[key(first)] })
}

// Doubts returns an unknown for each reason for doubt.
func (i *Impact) Doubts() (unknowns []diff.Unknown) {
	key := func(v installs.Verdict) string { return v.Reason }
	groups := lists.Group(i.InDoubt, key)
	for _, first := range lists.Distinct(i.InDoubt, key) {
		places := lists.Map(groups[first.Reason], func(v installs.Verdict) string { return v.Package + " in " + v.Cluster + "/" + v.Namespace })
		unknowns = append(unknowns, diff.Unknown{Catalog: first.Catalog, Message: redact.Line(redact.FirstFew(places) + " cannot be judged. " + first.Reason)})
	}
	return unknowns
}
