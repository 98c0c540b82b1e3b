package upgrade

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/redact"
	"catalogsync/internal/registries"
	"catalogsync/internal/review"
)

// One report reads this many bytes of manifests, and a bundle counts as at least leastCost. So it has at most 200 reviews.
const (
	manifestBudget = 50 << 20
	leastCost      = manifestBudget / 400
)

// Finder returns a package of a catalog, or nil.
type Finder func(catalogName, pkg string) *catalog.Package

// Sides has the content behind a list of changes.
type Sides struct {
	// Earlier has the places that may know a package as it was.
	Earlier []Finder
	After   func(catalogName, pkg string) catalog.Member
	// IsDerived says which catalogs are reviewed first.
	IsDerived func(catalogName string) bool
}

// Between returns the sides of a change from one build to another. remembered has what the derived catalogs had served before.
func Between(remembered Finder, before, after *build.Build) Sides {
	member := func(b *build.Build, name, pkg string) (found catalog.Member) {
		if c := b.Catalog(name); c != nil {
			found, _ = c.Curation.Snapshot.Package(pkg)
		}
		return found
	}
	return Sides{
		Earlier:   []Finder{remembered, func(name, pkg string) *catalog.Package { return member(before, name, pkg).Package }},
		After:     func(name, pkg string) catalog.Member { return member(after, name, pkg) },
		IsDerived: func(name string) bool { return after.Catalog(name) != nil && after.Catalog(name).Derived },
	}
}

// AddRisks reviews the bundles that updated packages have gained or had rebuilt, and writes the results into the changes.
// No cluster upgrades within a package that has only just come, so a first sync reviews nothing.
// Past the budget bundles are only marked, and the newest of each package are the last to be left out.
func AddRisks(ctx context.Context, changes []diff.Catalog, sides Sides, reader *bundles.Reader) {
	addRisks(ctx, changes, sides, reader, manifestBudget)
}

// AddEveryRisk is AddRisks with no budget, for a report that a pipeline goes by.
func AddEveryRisk(ctx context.Context, changes []diff.Catalog, sides Sides, reader *bundles.Reader) {
	addRisks(ctx, changes, sides, reader, math.MaxInt)
}

func addRisks(ctx context.Context, changes []diff.Catalog, sides Sides, reader *bundles.Reader, budget int) {
	var jobs []job
	for _, c := range changes {
		for i := range c.Packages {
			if c.Packages[i].Kind == diff.Updated {
				jobs = append(jobs, jobsOf(c.Name, &c.Packages[i], sides)...)
			}
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Or(a.tier-b.tier, a.newer-b.newer) })
	r := reviewer{reader: reader, left: budget, done: map[pair]review.Report{}}
	for _, each := range jobs {
		if ctx.Err() == nil {
			r.do(ctx, each)
		}
	}
}

// job is one bundle to review.
type job struct {
	*changedPackage
	change *diff.Bundle
	// tier puts derived catalogs first, and newer counts the package's jobs for higher versions.
	tier, newer int
	// replacesAnother is set if a lower version has gone, so that some cluster upgrades to this one.
	replacesAnother bool
}

type changedPackage struct {
	*diff.Package
	after catalog.Member
	// lineage is worked out when it is first needed.
	lineage func() lineage
}

func jobsOf(catalogName string, change *diff.Package, sides Sides) (jobs []job) {
	pkg := &changedPackage{Package: change, after: sides.After(catalogName, change.Name)}
	pkg.lineage = sync.OnceValue(func() lineage {
		// A cluster may run what has just gone, so no form counts as the one that is served.
		forms := []*catalog.Package{nil, pkg.after.Package}
		for _, find := range sides.Earlier {
			forms = append(forms, find(catalogName, change.Name))
		}
		return lineageOf(forms...)
	})
	tier := 1
	if sides.IsDerived(catalogName) {
		tier = 0
	}
	lowestGone := slices.IndexFunc(change.Bundles, func(b diff.Bundle) bool { return b.Kind == diff.Removed })
	for i, bundle := range slices.Backward(change.Bundles) {
		if bundle.Kind != diff.Removed && pkg.after.Package != nil && pkg.after.Bundle(bundle.Name) != nil {
			jobs = append(jobs, job{pkg, &change.Bundles[i], tier, len(jobs), 0 <= lowestGone && lowestGone < i})
		}
	}
	return jobs
}

// earlierForm returns nil if the content that a rebuilt bundle had is gone.
func (p *changedPackage) earlierForm(of *catalog.Bundle) *catalog.Bundle {
	for _, pkg := range p.lineage().forms {
		if earlier := pkg.Bundle(of.Name); earlier != nil && !earlier.IsPlaceholder() && earlier.Digest() != of.Digest() {
			return earlier
		}
	}
	return nil
}

// pair has the digests of two bundles. A source and the catalogs that derive from it mostly have the same upgrades.
type pair struct{ from, to string }

type reviewer struct {
	reader *bundles.Reader
	left   int
	done   map[pair]review.Report
}

var errOverBudget = errors.New("the budget is spent")

func needsFetch(err error) bool {
	_, isUnlisted := errors.AsType[*registries.NotListedError](err)
	return isUnlisted || errors.Is(err, bundles.ErrNotAtHand)
}

func (r *reviewer) do(ctx context.Context, j job) {
	to := j.after.Bundle(j.change.Name)
	var from *catalog.Bundle
	against := "its earlier form"
	if j.change.Kind == diff.Updated {
		if from = j.earlierForm(to); from == nil {
			j.change.NotReviewed = diff.NotAtHand
			return
		}
		j.change.Differs = listedDifferences(from, to)
	} else {
		if from = j.lineage().before(to); from == nil {
			if j.replacesAnother {
				j.change.NotReviewed = diff.NotAtHand
			}
			return
		}
		against = from.Name
	}

	subject := func(bundle *catalog.Bundle) curate.Subject {
		return curate.Subject{Source: j.after.Source, Package: j.Name, Bundle: bundle}
	}
	report, err := r.compare(ctx, subject(from), subject(to))
	switch {
	case errors.Is(err, errOverBudget):
		j.change.NotReviewed = diff.TooMany
		return
	case needsFetch(err) || (err != nil && from.IsPlaceholder()):
		j.change.NotReviewed = diff.NotAtHand
		return
	case err != nil:
		report.Risks = []review.Risk{{Code: review.Unreviewed, Message: err.Error()}}
	}
	j.change.ReviewedAgainst = from.Name
	if j.change.Kind == diff.Updated && len(report.Changes) > 0 {
		j.change.Differs = nil
		for _, change := range report.Changes {
			j.change.Differs = append(j.change.Differs, change.Message)
		}
	}
	for _, risk := range report.Risks {
		j.AddRisk(diff.Risk{
			Code: diff.RiskCode(risk.Code), Package: j.Name, Bundle: to.Name, Grave: risk.Grave,
			Message: redact.Line(fmt.Sprintf("%s, against %s: %s", to.Name, against, risk.Message)),
		})
	}
}

func (r *reviewer) compare(ctx context.Context, from, to curate.Subject) (review.Report, error) {
	key := pair{from.Digest(), to.Digest()}
	report, isDone := r.done[key]
	switch {
	case isDone:
		return report, nil
	case !r.reader.Fetches() && (from.ContentDigest() == "" || to.ContentDigest() == ""):
		return review.Report{}, bundles.ErrNotAtHand // Only a registry knows what a tag names.
	case r.left <= 0:
		return review.Report{}, errOverBudget
	}
	var profiles []*review.Profile
	for _, subject := range []curate.Subject{from, to} {
		profile, err := r.profile(ctx, subject)
		if !needsFetch(err) {
			r.left -= max(leastCost, subject.MessageSize(true))
		}
		if err != nil {
			return review.Report{}, err
		}
		profiles = append(profiles, profile)
	}
	r.done[key] = review.Compare(profiles[0], profiles[1])
	return r.done[key], nil
}

func (r *reviewer) profile(ctx context.Context, subject curate.Subject) (*review.Profile, error) {
	if subject.IsNamedByTag() && subject.ContentDigest() == "" {
		subject.Bundle = subject.AsCompiled()
		digest, err := r.reader.ReadTag(ctx, subject)
		if err != nil {
			return nil, err
		}
		subject.Bundle = subject.AtDigest(digest)
	}
	return r.reader.Profile(ctx, subject)
}

// listedDifferences says how two forms of a bundle differ in what a catalog lists of them.
func listedDifferences(from, to *catalog.Bundle) (differences []string) {
	if from.Image != to.Image {
		differences = append(differences, fmt.Sprintf("Image: %s (was %s)", cmp.Or(to.Image, "none"), cmp.Or(from.Image, "none")))
	}
	before, beforeErr := from.Properties()
	after, afterErr := to.Properties()
	if types := differingTypes(before, after); beforeErr == nil && afterErr == nil && len(types) > 0 {
		differences = append(differences, "Properties: "+strings.Join(types, ", "))
	}
	if len(differences) == 0 {
		return []string{"Its manifests, metadata or related images"}
	}
	return differences
}

func differingTypes(before, after []property.Property) (types []string) {
	values := func(properties []property.Property) map[string][]byte {
		byType := map[string][]byte{}
		for _, each := range properties {
			byType[each.Type] = append(byType[each.Type], each.Value...)
		}
		return byType
	}
	old, now := values(before), values(after)
	for _, each := range slices.Concat(before, after) {
		if !bytes.Equal(old[each.Type], now[each.Type]) {
			types = append(types, each.Type)
		}
	}
	slices.Sort(types)
	return slices.Compact(types)
}
