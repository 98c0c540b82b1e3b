package curate

import (
	"slices"

	"catalogsync/catalog"
)

// providers is what meets one requirement among the available packages, before any rule. It never changes.
type providers struct {
	need
	// malformed is why the requirement cannot be read. Nothing meets it then.
	malformed error
	// bundles has those that meet it, for each package that has any.
	bundles map[*catalog.Package][]*catalog.Bundle
	// unsure is set if some bundle could not be read, so that the next curation asks again.
	unsure bool
}

// in returns the bundles of a package that meet the requirement, with those that are retained.
func (p *providers) in(pkg *curated) []*catalog.Bundle {
	bundles := slices.Clip(p.bundles[pkg.Package])
	for _, item := range pkg.retained {
		bundle := pkg.served.Bundle(item.Bundle)
		if bundle != nil && p.malformed == nil && p.metBy(&candidate{pkg: pkg.Name, bundle: bundle}) {
			bundles = append(bundles, bundle)
		}
	}
	return bundles
}

// search finds providers, and asks only the packages that are new since the previous result.
type search struct {
	all, added []*catalog.Package
	found      map[requirement]*providers
	previous   *Result
	holds      map[*catalog.Package]bool
}

func (c *curation) newSearch() *search {
	s := &search{found: c.result.providers, previous: c.Previous, holds: make(map[*catalog.Package]bool, len(c.available))}
	for _, member := range c.available {
		s.all = append(s.all, member.Package)
		s.holds[member.Package] = true
		if !c.Previous.searched[member.Package] {
			s.added = append(s.added, member.Package)
		}
	}
	c.result.searched = s.holds
	return s
}

func (s *search) providersOf(r requirement) *providers {
	if known := s.found[r]; known != nil {
		return known
	}
	p, toAsk := &providers{bundles: map[*catalog.Package][]*catalog.Bundle{}}, s.all
	s.found[r] = p
	if before := s.previous.providers[r]; before != nil && !before.unsure {
		p.need, p.malformed, toAsk = before.need, before.malformed, s.added
		for pkg, bundles := range before.bundles {
			if s.holds[pkg] {
				p.bundles[pkg] = bundles
			}
		}
	} else {
		p.need, p.malformed = r.parse()
	}
	if p.malformed != nil {
		return p
	}
	asked := new(candidate)
	for _, pkg := range toAsk {
		for _, bundle := range pkg.Bundles {
			asked.pkg, asked.bundle = pkg.Name, bundle
			if p.metBy(asked) {
				p.bundles[pkg] = append(p.bundles[pkg], bundle)
			}
		}
	}
	p.unsure = asked.readFailed
	return p
}

// installsAny reports whether OLM v0 could install one of some bundles from a package, which may be nil. It passes over what is skipped.
func installsAny(pkg *catalog.Package, bundles []*catalog.Bundle) bool {
	if pkg == nil {
		return false
	}
	for _, channel := range pkg.Channels {
		if slices.Contains(bundles, channel.Head().Bundle) {
			return true
		}
	}
	for _, channel := range pkg.Channels {
		upgrades := channel.Graph()
		for _, entry := range upgrades.Chain() {
			if !upgrades.Skipped(entry.Name) && slices.ContainsFunc(bundles, func(b *catalog.Bundle) bool { return b.Name == entry.Name }) {
				return true
			}
		}
	}
	return false
}
