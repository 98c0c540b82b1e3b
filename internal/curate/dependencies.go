package curate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/redact"
)

// demand is one requirement of a served package, with the bundles that have it.
type demand struct {
	pkg *curated
	*providers
	dependents []*catalog.Bundle
}

// resolve adds the packages that `include` asks for, and returns a finding for each need that is still unmet.
func (c *curation) resolve() []catalog.Finding {
	s := c.newSearch()
	for _, name := range slices.Sorted(maps.Keys(c.Memory.Packages)) {
		// A dependency may be met only by what is retained, and the source's packages would not show that.
		_, isAvailable := c.available[name]
		mayBeServed := c.chosen[name] != nil || c.Config.Dependencies == config.DependenciesInclude
		if isAvailable && mayBeServed && len(c.curate(name).retained) > 0 {
			c.retaining = append(c.retaining, c.curate(name))
		}
	}
	var demands []demand
	for _, name := range slices.Sorted(maps.Keys(c.chosen)) {
		demands = append(demands, demandsOf(c.chosen[name], s)...)
	}
	// What only one package can meet goes first, so that a choice among several can fall on a package that is there already.
	for open := slices.Clone(demands); c.Config.Dependencies == config.DependenciesInclude && len(open) > 0; {
		i := max(0, slices.IndexFunc(open, func(d demand) bool { return len(d.bundles) <= 1 }))
		next := open[i]
		open = slices.Delete(open, i, i+1)
		if c.isMet(next) {
			continue
		}
		if added := c.include(next); added != nil {
			more := demandsOf(added, s)
			demands, open = append(demands, more...), append(open, more...)
		}
	}
	slices.SortFunc(c.result.Inclusions, func(a, b Inclusion) int { return strings.Compare(a.Package, b.Package) })
	var findings []catalog.Finding
	for _, d := range demands {
		if !c.isMet(d) {
			findings = append(findings, c.reportUnmet(d)...)
		}
	}
	return findings
}

func demandsOf(pkg *curated, s *search) []demand {
	if pkg.served == nil {
		return nil
	}
	var demands []demand
	for _, bundle := range pkg.served.Bundles {
		for _, p := range bundle.Needs().Requirements {
			found := s.providersOf(requirement{p.Type, string(p.Value)})
			if slices.Contains(found.in(pkg), bundle) {
				continue
			}
			i := slices.IndexFunc(demands, func(d demand) bool { return d.providers == found })
			if i < 0 {
				i, demands = len(demands), append(demands, demand{pkg: pkg, providers: found})
			}
			demands[i].dependents = append(demands[i].dependents, bundle)
		}
	}
	return demands
}

// offerers returns the packages that have what is needed, before any rule: the earliest source's first, and then by name.
// The dependent's own is none of them, since OLM runs only one version of a package.
func (c *curation) offerers(d demand) []offer {
	offers := map[string]offer{}
	for pkg := range d.bundles {
		offers[pkg.Name] = c.available[pkg.Name]
	}
	for _, pkg := range c.retaining {
		if len(d.in(pkg)) > 0 {
			offers[pkg.Name] = pkg.offer
		}
	}
	delete(offers, d.pkg.Name)
	return slices.SortedFunc(maps.Values(offers), func(a, b offer) int {
		return cmp.Or(slices.Index(c.Config.Sources, a.from)-slices.Index(c.Config.Sources, b.from), strings.Compare(a.Name, b.Name))
	})
}

func (c *curation) isMet(d demand) bool {
	return slices.ContainsFunc(c.offerers(d), func(offered offer) bool {
		chosen := c.chosen[offered.Name]
		return chosen != nil && installsAny(chosen.served, d.in(chosen))
	})
}

// include adds one package that meets a demand under its rules, and prefers one whose default channel's head does. It returns nil if there is none.
func (c *curation) include(d demand) *curated {
	var best *curated
	for _, member := range c.offerers(d) {
		pkg := c.curate(member.Name)
		bundles := d.in(pkg)
		if !installsAny(pkg.served, bundles) {
			continue
		}
		best = cmp.Or(best, pkg)
		if slices.Contains(bundles, pkg.served.Channel(pkg.served.DefaultChannel).Head().Bundle) {
			best = pkg
			break
		}
	}
	if best == nil {
		c.awaitProvider(d)
		return nil
	}
	name, dependent := best.Name, d.dependents[len(d.dependents)-1].Name
	c.chosen[name] = best
	for _, source := range c.Sources {
		if other, offered := source.Package(name); offered && source.Name != best.from {
			c.reportClash(best.offer, offer{other, source.Name})
		}
	}
	c.result.Inclusions = append(c.result.Inclusions, Inclusion{
		Source: best.Source, Package: name, ForPackage: d.pkg.Name, ForBundle: dependent, Need: redact.Line(d.words),
		Message: redact.Line(fmt.Sprintf("package %s is included since %s needs %s", name, dependent, d.words)),
	})
	return best
}

// awaitProvider notes the first package that has a waiting bundle which would meet a demand, so that its holds get their answers.
func (c *curation) awaitProvider(d demand) {
	for _, member := range c.offerers(d) {
		pkg := c.curate(member.Name)
		wanted := pkg.wanted()
		if slices.ContainsFunc(d.bundles[pkg.Package], func(bundle *catalog.Bundle) bool { return wanted[bundle.Name] }) {
			c.neededPackages[pkg.Name] = true
			return
		}
	}
}

// reportUnmet names every dependent, in as many findings as that takes.
func (c *curation) reportUnmet(d demand) []catalog.Finding {
	const namesInFinding = 8
	problem := fmt.Sprintf("has a malformed dependency: %v", d.malformed)
	if d.malformed == nil {
		problem = fmt.Sprintf("needs %s, and %s", d.words, c.whyUnmet(d))
	}
	var findings []catalog.Finding
	for bundles := range slices.Chunk(d.dependents, namesInFinding) {
		names := make([]string, len(bundles))
		for i, bundle := range bundles {
			names[i] = bundle.Name
		}
		subject := strings.Join(names, ", ")
		if len(names) > 1 {
			subject = "each of " + subject
		}
		found := catalog.Findingf(finding.UnmetDependency, "in catalog %s, %s %s", c.Config.Name, subject, problem)
		findings = append(findings, found.About(finding.Bundles(d.pkg.Name, names...)).In(d.pkg.Repository, ""))
	}
	return findings
}

func (c *curation) whyUnmet(d demand) string {
	var unchosen, ruledOut []string
	for _, member := range c.offerers(d) {
		pkg := c.result.packages[member.Name]
		if pkg == nil {
			unchosen = append(unchosen, member.Name)
			continue
		}
		absences := slices.DeleteFunc(slices.Clone(pkg.absences), func(a catalog.Absence) bool {
			return !slices.ContainsFunc(d.bundles[member.Package], func(b *catalog.Bundle) bool { return b.Name == a.Bundle })
		})
		if len(absences) > 0 {
			ruledOut = append(ruledOut, fmt.Sprintf("the versions of %s that have it are left out by %s", member.Name, placesOf(absences)))
		} else {
			ruledOut = append(ruledOut, fmt.Sprintf("the versions of %s that have it are skipped, so OLM installs none of them", member.Name))
		}
	}
	switch {
	case len(ruledOut) > 0:
		return redact.FirstFew(ruledOut)
	case len(unchosen) > 0:
		return fmt.Sprintf("`packages` leaves out what has it: %s; add that, or set `dependencies: include`", redact.FirstFew(unchosen))
	case d.unsure:
		return "some stored bundles could not be read to see whether they have it"
	}
	return "no source of the catalog has it, once pins and filters apply and the earlier of two sources with one package wins, so OLM must find it in another catalog"
}
