package upgrade

import (
	"fmt"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
)

// route is one package on its way to a catalog. It starts with what that catalog serves, and ends with all that the source has.
type route struct {
	pkg   string
	stops []stop
}

// stop is what one catalog has of the package.
type stop struct {
	*build.Catalog
	// member has no package if the catalog serves none.
	member  catalog.Member
	bundles []*catalog.Bundle
}

func routeOf(b *build.Build, c *build.Catalog, pkg string) route {
	own := stop{Catalog: c}
	if member, isServed := c.Curation.Snapshot.Package(pkg); isServed {
		own.member, own.bundles = member, member.Bundles
	}
	if !c.Derived {
		unpinned := stop{Catalog: c, member: catalog.Member{Source: c.Name}, bundles: explain.BundlesIn(b.Source(c.Name), pkg)}
		return route{pkg, []stop{own, unpinned}}
	}
	// The catalog takes the package from none of its sources if `packages` does not choose it, or if an earlier stage keeps all of it out.
	for _, name := range slices.Concat([]string{c.Curation.TakenFrom(pkg)}, c.Config.Sources) {
		if from := b.Catalog(name); from != nil && slices.Contains(c.Config.Sources, name) {
			if rest := routeOf(b, from, pkg); len(rest.bundles()) > 0 {
				return route{pkg, append([]stop{own}, rest.stops...)}
			}
		}
	}
	return route{pkg, []stop{own}}
}

func (r route) bundles() (all []*catalog.Bundle) {
	for _, each := range r.stops {
		all = append(all, each.bundles...)
	}
	return all
}

// form is a bundle with the content that it has at some stop. stage is the last catalog that has been offered it.
type form struct {
	curate.Subject
	stage *build.Catalog
}

// preference says which form is meant by the name of a bundle that has been rebuilt.
type preference int

const (
	offeredFirst preference = iota
	servedFirst
)

// find takes a version as a user has typed it.
func (r route) find(version string, prefer preference) (form, error) {
	named := explain.FindBundle(r.bundles(), version)
	if named == nil {
		text := fmt.Sprintf("neither catalog %s nor its sources have %s of package %s", r.stops[0].Name, version, r.pkg)
		return form{}, fmt.Errorf("%w: %s", ErrUnknownVersion, redact.Line(text))
	}
	if prefer == offeredFirst && r.stops[0].Derived && len(r.stops) > 1 {
		if offered := r.formAt(1, named.Name); offered != nil {
			return *offered, nil
		}
	}
	for i := 0; ; i++ {
		if found := r.formAt(i, named.Name); found != nil {
			return *found, nil
		}
	}
}

// formAt returns nil if the stop has no bundle of that name.
func (r route) formAt(i int, name string) *form {
	at, next := r.stops[i], r.stops[max(0, i-1)]
	bundle := lists.First(at.bundles, func(bundle *catalog.Bundle) bool { return bundle.Name == name })
	if bundle == nil {
		return nil
	}
	if decision := next.Curation.Decision(r.pkg, name); decision != nil && i > 0 {
		return &form{decision.Subject, next.Catalog}
	}
	// A tag is not read again if a catalog serves the bundle by its digest.
	for _, each := range []stop{at, next} {
		if each.Derived && bundle.ContentDigest() == "" {
			bundle = bundle.AtDigest(each.Curation.Memory.Image(r.pkg, bundle).ServedDigest())
		}
	}
	return &form{curate.Subject{Source: at.member.Source, Package: r.pkg, Bundle: bundle}, next.Catalog}
}

// earlierForm returns what the catalog serves in the place of a bundle that has been rebuilt, or nil.
func (r route) earlierForm(of form) *form {
	served := r.formAt(0, of.Name)
	if served == nil {
		return nil
	}
	hasMoved := served.ContentDigest() != "" && of.ContentDigest() != "" && served.ContentDigest() != of.ContentDigest()
	if served.ContentID() == of.ContentID() && !hasMoved {
		return nil
	}
	return served
}

type baseline struct {
	curate.Subject
	role Role
}

// baselines has all that `approval` compares a bundle with, so that the review has every risk for which the bundle waits.
func (r route) baselines(to form, from, before string) ([]baseline, error) {
	if from == FromNothing {
		return nil, nil
	} else if from != "" {
		chosen, err := r.find(from, servedFirst)
		return []baseline{{chosen.Subject, Chosen}}, err
	}
	var all []baseline
	if served := r.earlierForm(to); served != nil {
		all = append(all, baseline{served.Subject, ServedForm})
	}
	if decision := to.stage.Curation.Decision(r.pkg, to.Name); decision != nil && decision.Base.Bundle != nil {
		all = append(all, baseline{decision.Base, NearestApproved})
		if decision.Previous.Bundle != nil {
			all = append(all, baseline{decision.Previous, LastPassed})
		}
	}
	if len(all) > 0 || before == "" {
		return all, nil
	}
	found, err := r.find(before, servedFirst)
	return []baseline{{found.Subject, VersionBefore}}, err
}

// before returns the name of the bundle that a cluster would upgrade from, if there is one.
func (r route) before(to form) string {
	var packages []*catalog.Package
	for _, each := range r.stops {
		packages = append(packages, each.member.Package)
	}
	if before := lineageOf(packages...).before(to.Bundle); before != nil {
		return before.Name
	}
	return ""
}

// deprecations returns those of a bundle and of its package, as the first stop that has the bundle states them.
func (r route) deprecations(bundle string) []catalog.Deprecation {
	for _, each := range r.stops {
		if pkg := each.member.Package; pkg != nil && pkg.Bundle(bundle) != nil {
			return lists.Filter(pkg.Deprecations, func(d catalog.Deprecation) bool { return d.Channel == "" && (d.Bundle == "" || d.Bundle == bundle) })
		}
	}
	return nil
}
