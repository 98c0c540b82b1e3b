// Package gate decides whether a pipeline may go on, from the codes that --fail-on names. It is pure.
//
// What could not be looked at never passes for harmless: an upgrade that was not reviewed stops a gate that names any risk of a review.
package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"catalogsync/catalog"
	"catalogsync/internal/diff"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/review"
)

const (
	// AnyRisk stands for the code of every risk, as a severity does for those of findings.
	AnyRisk = "risk"
	// Unknown is the code of a reason that says what a gate could not find out.
	Unknown = "unknown"
)

// Codes are the words that a gate fails on. With none, everything passes.
type Codes []string

// Reason is one thing that a gate fails on.
type Reason struct {
	Code    string `json:"code"`
	Catalog string `json:"catalog,omitempty"`
	Message string `json:"message"`
}

// Failure returns an error that names the codes of some reasons, or nil if there are none. It is for a log, while the report may go to a file.
func Failure(reasons []Reason) error {
	if len(reasons) == 0 {
		return nil
	}
	codes := lists.Union(lists.Map(reasons, func(reason Reason) string { return reason.Code }))
	return fmt.Errorf("--fail-on has found %s; the report says where", strings.Join(codes, ", "))
}

func textsOf[Code ~string](codes ...Code) Codes {
	return lists.Map(codes, func(code Code) string { return string(code) })
}

// OfContent lists the risks that a comparison of two catalogs can find.
func OfContent() Codes {
	ofGraphs := textsOf(diff.Stranded, diff.PackageRemoved, diff.ChannelRemoved, diff.HeadMovedDown, diff.DefaultChannelChanged)
	return slices.Concat(Codes{AnyRisk}, ofGraphs, textsOf(review.Codes()...))
}

// OfFindings lists the severities and the codes of findings.
func OfFindings() Codes {
	return append(textsOf(catalog.Error, catalog.Warning), textsOf(finding.Codes()...)...)
}

// OfSync lists what a sync can find.
func OfSync() Codes { return slices.Concat(OfContent(), textsOf(diff.CatalogRemoved), OfFindings()) }

// OfPlan lists what a plan can find.
func OfPlan() Codes {
	return slices.Concat(OfSync(), textsOf(diff.CatalogAnnounced, diff.ImagesMoved), OfInstalls())
}

// OfInstalls lists the risks that only a look at clusters can find.
func OfInstalls() Codes {
	return textsOf(diff.InstallBlocked, diff.InstallRemoved, diff.InstallStranded)
}

// Parse takes codes that are set apart by commas or spaces. It refuses one that is not among these, since that would never stop anything.
func (c Codes) Parse(text string) (Codes, error) {
	codes := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(codes) == 0 {
		return nil, fmt.Errorf("name at least one code, such as %s", c[0])
	}
	for _, code := range codes {
		if !slices.Contains(c, code) {
			return nil, c.refusal(code)
		}
	}
	return codes, nil
}

func (c Codes) refusal(code string) error {
	if slices.Contains(OfPlan(), code) {
		return fmt.Errorf("this command never finds %s", code)
	}
	distance := func(known string) int { return levenshtein.ComputeDistance(known, strings.ToLower(code)) }
	closest := slices.MinFunc(c, func(a, b string) int { return distance(a) - distance(b) })
	if distance(closest) <= len(closest)/3 {
		return fmt.Errorf("%q is no code; did you mean %q?", code, closest)
	}
	return fmt.Errorf("%q is no code; use any of: %s", code, strings.Join(c, ", "))
}

func (c Codes) hasAny(codes ...string) bool {
	return slices.ContainsFunc(codes, func(code string) bool { return slices.Contains(c, code) })
}

// FailsOn reports whether the gate names a risk.
func (c Codes) FailsOn(risk diff.RiskCode) bool { return c.hasAny(AnyRisk, string(risk)) }

// NeedsChanges reports whether the gate goes by how a catalog's content changes.
func (c Codes) NeedsChanges() bool { return c.hasAny(OfContent()...) }

// NeedsReviews reports whether the gate goes by the reviews of upgrades.
func (c Codes) NeedsReviews() bool {
	return c.hasAny(AnyRisk) || c.hasAny(textsOf(review.Codes()...)...)
}

// Risks returns the reasons among some risks.
func (c Codes) Risks(risks []diff.Risk) (reasons []Reason) {
	for _, risk := range risks {
		code := string(risk.Code)
		if c.FailsOn(risk.Code) || (code == string(review.Unreviewed) && c.NeedsReviews()) {
			reasons = append(reasons, Reason{code, risk.Catalog, risk.Message})
		}
	}
	return reasons
}

// Findings returns the reasons among a catalog's findings.
func (c Codes) Findings(catalogName string, findings []catalog.Finding) (reasons []Reason) {
	for _, found := range findings {
		// A plan has held removals among its risks, and a sync among its findings.
		isRisk := found.Code == finding.RemovalsHeld && c.hasAny(AnyRisk)
		if isRisk || c.hasAny(string(found.Severity), string(found.Code)) {
			reasons = append(reasons, Reason{string(found.Code), catalogName, found.Message})
		}
	}
	return reasons
}

// Changes returns the reasons among the changes to some catalogs.
func (c Codes) Changes(changes []diff.Catalog, scope Scope) []Reason {
	return c.Risks(thatCount(diff.NewReport(changes).Risks, changes, scope))
}

// Report returns the reasons in a plan or a comparison. Whatever that does not know may hide anything, and so fails any gate.
func (c Codes) Report(report diff.Report, scope Scope) []Reason {
	if len(c) == 0 {
		return nil
	}
	// A plan names no package of a catalog that goes, or of a removal that is held. The larger loss must not pass where the smaller fails.
	ofRisks := c
	if c.FailsOn(diff.PackageRemoved) {
		ofRisks = slices.Concat(c, textsOf(diff.CatalogRemoved, diff.RemovalsHeld))
	}
	unknowns := lists.Map(report.Unknowns, func(unknown diff.Unknown) Reason { return Reason{Unknown, unknown.Catalog, unknown.Message} })
	return slices.Concat(ofRisks.Risks(thatCount(report.Risks, report.Catalogs, scope)), c.Findings("", report.Findings), unknowns)
}

// thatCount adds the upgrades that have no review to the risks of some changes. It leaves out what reaches no cluster, and what a person has approved.
func thatCount(risks []diff.Risk, changes []diff.Catalog, scope Scope) []diff.Risk {
	approved := map[[3]string]bool{}
	for _, c := range changes {
		for _, pkg := range c.Packages {
			for _, bundle := range pkg.Bundles {
				approved[[3]string{c.Name, pkg.Name, bundle.Name}] = bundle.Approved
			}
		}
	}
	return lists.Filter(slices.Concat(risks, notReviewed(changes)), func(risk diff.Risk) bool {
		return scope.HasRisk(risk) && !approved[[3]string{risk.Catalog, risk.Package, risk.Bundle}]
	})
}

// notReviewed returns a risk for each upgrade among some changes that has no review.
func notReviewed(changes []diff.Catalog) (risks []diff.Risk) {
	for _, c := range changes {
		for _, pkg := range c.Packages {
			for _, bundle := range lists.Filter(pkg.Bundles, func(b diff.Bundle) bool { return b.NotReviewed != "" }) {
				why := "its manifests or those of the version before are not at hand"
				if bundle.NotReviewed == diff.TooMany {
					why = "the report has reached its bound"
				}
				risks = append(risks, diff.Risk{
					Code: diff.RiskCode(review.Unreviewed), Catalog: c.Name, Package: pkg.Name, Bundle: bundle.Name,
					Message: redact.Line(bundle.Name + " is not reviewed, since " + why),
				})
			}
		}
	}
	return risks
}
