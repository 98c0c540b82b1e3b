package gate

import (
	"fmt"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/review"
	"catalogsync/internal/status"
)

// Status returns the reasons among the findings of all sources and catalogs.
func (c Codes) Status(state status.Status, scope Scope) (reasons []Reason) {
	add := func(name string, findings []catalog.Finding) {
		inScope := lists.Filter(findings, func(found catalog.Finding) bool { return scope.HasFinding(name, found) })
		reasons = append(reasons, c.Findings(name, inScope)...)
	}
	for _, each := range state.Catalogs {
		add(each.Name, each.Findings)
	}
	for _, each := range state.Sources {
		add(each.Name, each.Findings)
	}
	return reasons
}

// MarkApproved marks the bundles among some changes that a person has approved, in their catalog or in an earlier stage.
func MarkApproved(changes []diff.Catalog, b *build.Build) {
	for _, c := range changes {
		stages := b.Config.Stages(c.Name)
		for _, pkg := range c.Packages {
			for i, bundle := range pkg.Bundles {
				pkg.Bundles[i].Approved = bundle.Kind != diff.Removed && slices.ContainsFunc(stages, func(stage *config.Catalog) bool {
					decision := b.Catalog(stage.Name).Curation.Decision(pkg.Name, bundle.Name)
					return decision != nil && decision.Approved
				})
			}
		}
	}
}

// FailedReviews returns a risk for each bundle that `approval` has tried in vain to review. Such a bundle waits, and so shows in no change.
func FailedReviews(b *build.Build) (risks []diff.Risk) {
	for _, c := range b.Catalogs {
		add := func(subject curate.Subject, failure string) {
			if failure != "" {
				risks = append(risks, diff.Risk{
					Code: diff.RiskCode(review.Unreviewed), Catalog: c.Name, Package: subject.Package, Bundle: subject.Name,
					Message: redact.Line(fmt.Sprintf("%s cannot be reviewed for `approval`: %s", subject.Name, failure)),
				})
			}
		}
		for _, subject := range c.Curation.Requests.Readings {
			add(subject, b.Facts.Reviews.Reading(subject).Failure)
		}
		for _, comparison := range c.Curation.Requests.Comparisons {
			add(comparison.To, b.Facts.Reviews.Verdict(comparison).Failure)
		}
	}
	return risks
}
