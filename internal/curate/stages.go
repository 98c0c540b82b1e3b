package curate

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
)

// BlocksOf returns the blocks that a catalog passes on: its own, and those that came with its sources.
func BlocksOf(cfg config.Catalog, sources []*Source) []catalog.Block {
	var blocks []catalog.Block
	for i, r := range cfg.Rules {
		if len(r.Block) > 0 {
			blocks = append(blocks, catalog.Block{Catalog: cfg.Name, Rule: i, Package: r.Package, InChannels: r.InChannels, Versions: r.Block})
		}
	}
	for _, source := range sources {
		others := otherRoots(sources, source)
		for _, block := range source.Blocks {
			block.NotFor = slices.Concat(block.NotFor, others)
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// otherRoots names the roots of some sources that are not also those of one of them.
func otherRoots(sources []*Source, one *Source) (names []string) {
	for _, source := range sources {
		for _, root := range source.Roots {
			if !slices.ContainsFunc(one.Roots, func(own Root) bool { return own.Config.Name == root.Config.Name }) {
				names = append(names, root.Config.Name)
			}
		}
	}
	return names
}

func rulesOfBlocks(blocks []catalog.Block) []*rule {
	rules := make([]*rule, len(blocks))
	for i, b := range blocks {
		rules[i] = parseRule(config.Rule{Package: b.Package, InChannels: b.InChannels, Block: b.Versions}, b.Rule)
		rules[i].origin, rules[i].notFor = b.Catalog, b.NotFor
	}
	return rules
}

// inheritFromStages takes over why an earlier stage lacks a bundle, and what it retains, so that each catalog can answer for itself.
func (c *curation) inheritFromStages() {
	r := c.result
	for _, source := range c.Sources {
		if source.Stage == nil {
			continue
		}
		for _, absence := range source.Stage.Absences {
			member, isServed := r.Snapshot.Package(absence.Package)
			if isServed && member.Bundle(absence.Bundle) != nil || !c.wouldTake(source, absence.Package) {
				continue
			}
			absence.ServedElsewhere = false
			r.Absences = append(r.Absences, absence.InStage(source.Name))
		}
		for _, item := range source.Stage.Retained {
			member, isServed := r.Snapshot.Package(item.Package)
			if isServed && c.chosen[item.Package].from == source.Name && (item.Bundle == "" || member.Bundle(item.Bundle) != nil) {
				item.Catalog = cmp.Or(item.Catalog, source.Name)
				r.Retained = append(r.Retained, item)
			}
		}
	}
	r.Absences.Sort()
	slices.SortStableFunc(r.Retained, func(a, b Retained) int { return strings.Compare(a.Package, b.Package) })
}

// wouldTake reports whether the catalog takes a package from a stage, or would if the stage served it.
func (c *curation) wouldTake(stage *Source, pkg string) bool {
	if chosen := c.chosen[pkg]; chosen != nil {
		return chosen.from == stage.Name
	}
	repository := pkg
	if inStage := stage.Stage.packages[pkg]; inStage != nil {
		repository = inStage.Repository
	}
	return Chooses(c.Config, pkg, repository)
}
