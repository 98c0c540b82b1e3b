package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/review"
	"catalogsync/internal/signature"
	"catalogsync/internal/status"
)

// Make reviews a version of a build. statuses say how the polling of its sources stands.
// If a bundle cannot be read, the error comes with all that is known without it, and the review's Risks are nil.
func Make(ctx context.Context, b *build.Build, statuses []status.Source, read Reader, q Question) (Review, error) {
	c := b.Catalog(q.Catalog)
	if c == nil {
		return Review{}, status.ErrUnknownCatalog
	}
	way := routeOf(b, c, q.Package)
	to, err := way.find(q.Version, offeredFirst)
	if err != nil {
		return Review{}, err
	}
	r := Review{
		Catalog: c.Name, Package: q.Package, Source: to.Source, Release: releaseOf(b, to.Subject), Listed: to.Bundle,
		Rebuilt: way.earlierForm(to) != nil, Against: []Baseline{}, Before: way.before(to), Deprecations: way.deprecations(to.Name),
	}
	if source := b.Source(to.Source); source != nil {
		r.Verified = source.Keys != nil
	}
	// This fails only for an unknown catalog.
	r.Explanation, _ = explain.Explain(b, statuses, explain.Question{Catalog: c.Name, Package: q.Package, Version: to.Name})
	r.addState()

	profile, content, err := read(ctx, to.Subject)
	if err != nil {
		r.addApproval(to, to.ContentDigest())
		return r, redact.Error(fmt.Errorf("%s cannot be reviewed: %w", to.Name, err))
	}
	r.Profile = profile
	r.addApproval(to, content)
	against, err := way.baselines(to, q.From, r.Before)
	if err != nil {
		return r, err
	}
	for _, each := range against {
		r.Against = append(r.Against, Baseline{releaseOf(b, each.Subject), each.role})
	}
	err = r.compare(ctx, read, against)
	return r, err
}

func releaseOf(b *build.Build, subject curate.Subject) Release {
	release := Release{Bundle: subject.Name, Version: subject.Version, Image: subject.Image}
	if source := b.Source(subject.Source); source != nil {
		release.SignedBy = source.SignersOf(subject.Package, subject.Bundle)
	}
	return release
}

func (r *Review) addState() {
	why := r.Explanation
	r.State = KeptOut
	if why.Served {
		r.State = Served
	}
	for _, item := range why.Retained {
		if item.Bundle == r.Bundle && !r.Rebuilt {
			r.State = Retained
			r.addReason(item.Message)
		}
	}
	if why.Served && !r.Rebuilt {
		return
	}
	for _, item := range why.Waiting {
		r.Until = item.Until
		r.addReason(item.Message)
	}
	for _, cause := range why.KeptOut {
		r.addReason(cause.Message)
	}
	isWait := func(cause catalog.Absence) bool { return slices.Contains(curate.WaitReasons(), cause.Reason) }
	if r.Rebuilt || slices.ContainsFunc(why.KeptOut, isWait) {
		r.State = Waiting
	}
}

func (r *Review) addReason(text string) {
	if !slices.Contains(r.Reasons, text) {
		r.Reasons = append(r.Reasons, text)
	}
}

func (r *Review) addApproval(to form, content string) {
	r.Approval = config.Approval{Bundle: to.Name, Content: content}
	if !to.stage.Derived {
		return
	}
	r.ApproveIn = to.stage.Name
	if entry := to.stage.Config.ApprovalOf(to.Name, content); entry != nil {
		r.Approved, r.Approval = true, *entry
	}
	r.NeedsApproval = slices.ContainsFunc(to.stage.Curation.NeedsApproval, func(needs curate.NeedsApproval) bool {
		return needs.Package == to.Package && needs.Name == to.Name
	})
}

func (r *Review) compare(ctx context.Context, read Reader, against []baseline) error {
	risks := []Risk{}
	if len(against) == 0 {
		report := review.Compare(nil, r.Profile)
		risks, r.Changes = withRisks(risks, report.Risks, ""), report.Changes
	}
	for i, from := range against {
		profile, _, err := read(ctx, from.Subject)
		if err != nil {
			return redact.Error(fmt.Errorf("%s cannot be compared with %s: %w", r.Bundle, from.Name, err))
		}
		report := review.Compare(profile, r.Profile)
		if from.role == LastPassed {
			report.Risks = slices.DeleteFunc(report.Risks, func(risk review.Risk) bool { return !risk.Code.IsLoss() })
		}
		risks = withRisks(risks, report.Risks, from.Name)
		if i == 0 {
			r.Changes = append(signerChange(r.Against[0].SignedBy, r.SignedBy), report.Changes...)
		}
	}
	slices.SortStableFunc(risks, func(a, b Risk) int { return review.ByGravity(a.Risk, b.Risk) })
	r.Risks = risks
	return nil
}

// withRisks adds those that an earlier comparison has not found.
func withRisks(risks []Risk, found []review.Risk, against string) []Risk {
	for _, risk := range found {
		isKnown := slices.ContainsFunc(risks, func(known Risk) bool {
			return known.Message == risk.Message && slices.Equal(known.Details, risk.Details)
		})
		if !isKnown {
			risks = append(risks, Risk{risk, against})
		}
	}
	return risks
}

func signerChange(before, after []signature.Signer) []review.Change {
	if len(before) == 0 || len(after) == 0 || slices.Equal(before, after) {
		return []review.Change{}
	}
	message := fmt.Sprintf("Signer: %s (was %s)", signersInWords(after), signersInWords(before))
	return []review.Change{{Topic: review.TopicSigner, Message: redact.Line(message)}}
}

// Signature says who signed the bundle, or why that is not known.
func (r Review) Signature() string {
	switch {
	case len(r.SignedBy) > 0:
		return redact.Line("Signed by " + signersInWords(r.SignedBy))
	case r.Verified:
		return "Its source no longer has it, so who signed it is not known"
	}
	return "Its source checks no signature"
}

func signersInWords(signers []signature.Signer) string {
	return strings.Join(lists.Map(signers, signature.Signer.String), " and ")
}
