package curate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/memory"
	"catalogsync/internal/redact"
)

// Chooses reports whether a catalog's `packages` lets in a package, which it may name by its repository.
func Chooses(cfg config.Catalog, pkg, repository string) bool {
	return len(cfg.Packages) == 0 || cfg.Packages.Match(pkg) || cfg.Packages.Match(repository)
}

// NotChosen is the absence of a package that Chooses refuses. A result does not list those, since a small catalog refuses most of its sources.
func NotChosen(cfg config.Catalog, source, pkg string) catalog.Absence {
	return catalog.Absence{
		Reason: catalog.Filtered, Source: source, Package: pkg, Rule: "packages",
		Message: fmt.Sprintf("source %s has it, and `packages` of catalog %s does not choose %s", source, cfg.Name, pkg),
	}
}

// choose settles which source each package is available from, and returns the packages that `packages` selects.
func (c *curation) choose() []string {
	var matched []string
	chosen, waiting := map[string]bool{}, map[string][]string{}
	for i, source := range c.Sources {
		for _, member := range source.Packages() {
			offered := offer{member, source.Name}
			_, taken := c.available[member.Name]
			claim := c.claimOn(offered, c.Sources[:i])
			if !Chooses(c.Config, member.Name, member.Repository) {
				if !taken && claim.source == "" {
					c.available[member.Name] = offered
				}
				continue
			}
			matched = append(matched, member.Repository, member.Name)
			switch {
			case chosen[member.Name]:
				c.reportClash(c.available[member.Name], offered)
			case claim.isUnread:
				c.recordWait(offered, claim)
				waiting[claim.source] = append(waiting[claim.source], member.Name)
			case claim.source != "":
				found := catalog.Findingf(finding.PackageClash, "catalog %s does not take package %s from source %s while an earlier source %s",
					c.Config.Name, member.Name, source.Name, claim.why)
				c.recordClash(offered, found, found.Message)
			default:
				c.available[member.Name], chosen[member.Name] = offered, true
			}
		}
	}
	for _, source := range slices.Sorted(maps.Keys(waiting)) {
		c.report(finding.AwaitsSource, "catalog %s takes no new package from a later source until it has read source %s, which may have the same: %s",
			c.Config.Name, source, redact.FirstFew(waiting[source]))
	}
	for _, kept := range c.keepFromMemory() {
		if Chooses(c.Config, kept.Name, kept.Repository) {
			matched = append(matched, kept.Repository, kept.Name)
			chosen[kept.Name] = true
		}
	}
	c.result.Missing = c.Config.Packages.Unmatched(matched)
	return slices.Sorted(maps.Keys(chosen))
}

// claim is an earlier source's right to a package that it does not offer now. The zero value is no claim.
type claim struct {
	source, why string
	// isUnread is set if the source only may have the package.
	isUnread bool
}

// claimOn keeps a later source's copy, which anybody may have pushed, from standing in for an earlier source's package.
func (c *curation) claimOn(offered offer, earlier []*Source) claim {
	last := c.Memory.Packages[offered.Name]
	// A store of an earlier release does not say where a package came from.
	servedFromThere := last != nil && cmp.Or(last.From, offered.from) == offered.from
	for _, source := range earlier {
		switch {
		case source.withholds(offered.Name):
			return claim{source: source.Name, why: "withholds it for lack of a trusted signature"}
		case source.Stage != nil && source.Stage.SourceOf(offered.Name) != "":
			return claim{source: source.Name, why: "has it and keeps it out"}
		case servedFromThere:
		case source.isUnread():
			return claim{source.Name, "has never been read", true}
		case source.isFailing(offered.Name), source.isFailing(offered.Repository), last != nil && last.From == source.Name && source.isFailing(last.Repository):
			return claim{source.Name, "cannot read its own copy", true}
		}
	}
	return claim{}
}

func (c *curation) recordWait(offered offer, by claim) {
	absence := catalog.Absence{
		Reason: catalog.NotSynced, Source: offered.Source, Package: offered.Name, Rule: "sources",
		Message: fmt.Sprintf("source %s has it, but source %s comes earlier and %s", offered.from, by.source, by.why),
	}
	c.result.Clashes = append(c.result.Clashes, absence)
	c.result.Waiting = append(c.result.Waiting, absence)
}

// keepFromMemory makes available what the catalog served and no source offers, if its source has not been read yet,
// as after a rename, or keeps its successor out by a block or a pin.
func (c *curation) keepFromMemory() (kept []offer) {
	for name, last := range c.Memory.Packages {
		if _, offered := c.available[name]; offered {
			continue
		}
		if c.mayHave(last, (*Source).isUnread) {
			if form := last.Form(); form != nil {
				kept = append(kept, offerOf(last, form))
			}
		} else if offered, found := c.offerDespiteBlock(name, last); found {
			kept = append(kept, offered)
		}
	}
	for _, offered := range kept {
		c.available[offered.Name] = offered
	}
	return kept
}

// mayHave reports whether the source of a remembered package passes a test. If the catalog no longer has that source, any will do.
func (c *curation) mayHave(last *memory.Package, test func(*Source) bool) bool {
	if source := sourceNamed(c.Sources, last.From); source != nil {
		return test(source)
	}
	return slices.ContainsFunc(c.Sources, test)
}

func offerOf(last *memory.Package, form *catalog.Package) offer {
	return offer{catalog.Member{Package: form, Source: last.Source, Repository: last.Repository, Release: last.Release}, last.From}
}

func (c *curation) reportClash(winner, loser offer) {
	found := catalog.Findingf(finding.PackageClash,
		"catalog %s serves package %s from source %s, and not from source %s", c.Config.Name, winner.Name, winner.from, loser.from)
	c.recordClash(loser, found, fmt.Sprintf("source %s has it, but catalog %s takes the whole package from source %s, which comes earlier",
		loser.from, c.Config.Name, winner.from))
}

func (c *curation) recordClash(loser offer, found catalog.Finding, why string) {
	c.result.Findings = append(c.result.Findings, found.About(finding.Bundles(loser.Name)).In(loser.Repository, loser.Release))
	c.result.Clashes = append(c.result.Clashes, catalog.Absence{Reason: catalog.Clash, Source: loser.Source, Package: loser.Name, Rule: "sources", Message: why})
}
