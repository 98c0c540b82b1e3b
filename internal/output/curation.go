package output

import (
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/graph"
	"catalogsync/internal/guard"
	"catalogsync/internal/lists"
)

// addCuration puts a derived catalog's rules and holds, and those of its earlier stages, in the terms of the guard.
func (c *Content) addCuration(b *build.Build) {
	e := &c.Evidence
	e.Derived, e.Filter = true, filterOf(c.Config)
	for i, source := range e.Sources {
		e.Sources[i].Stages = stagesFrom(b, c.Catalog, source.Name)
	}
	e.Waiting, e.AssumedOld = map[string][]string{}, map[string]time.Time{}
	e.LackChannels = map[string]bool{}
	e.AwaitsSource = map[string]bool{}
	e.Recovered = c.Curation.Memory.Recovered
	curated := map[string]bool{}
	for _, stage := range b.Config.Stages(c.Name) {
		curation := b.Catalog(stage.Name).Curation
		for _, pkg := range curation.Narrowed() {
			curated[pkg] = true
		}
		for _, absence := range curation.Waiting {
			e.Waiting[absence.Package] = append(e.Waiting[absence.Package], absence.Bundle)
			member, isServed := curation.Snapshot.Package(absence.Package)
			if isServed && slices.ContainsFunc(absence.Channels, func(name string) bool { return member.Channel(name) == nil }) {
				e.LackChannels[absence.Package] = true
			}
			if absence.Reason == catalog.NotSynced {
				e.AwaitsSource[absence.Package] = true
			}
		}
		for _, item := range curation.Retained {
			if item.Reason == curate.SourceUnread {
				e.AwaitsSource[item.Package] = true
			}
		}
		// A store that has recalled its ages has assumed nothing itself.
		founded := curation.Memory.Founded
		if curation.Memory.Recalled {
			founded = curation.AssumedAt.UTC()
		}
		for pkg, until := range curation.AssumedOld {
			e.AssumedOld[pkg] = later(e.AssumedOld[pkg], until)
			e.Founded = later(e.Founded, founded)
		}
	}
	e.Curated = slices.Sorted(maps.Keys(curated))
	e.RuledOut = map[string]bool{}
	for _, absence := range c.Curation.Absences {
		if absence.Reason != curate.Blocked {
			e.RuledOut[absence.Package] = true
		}
	}
	c.addBlocked()
	c.addRetained()
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func filterOf(cfg config.Catalog) guard.Filter {
	return guard.Filter{Packages: cfg.Packages, IncludesDependencies: cfg.Dependencies == config.DependenciesInclude, Rules: cfg.Rules}
}

// stagesFrom returns the filters of the earlier stages that all of a source's content passes through on its way to a catalog.
func stagesFrom(b *build.Build, c *build.Catalog, source string) []guard.Filter {
	direct := lists.Map(c.Config.Sources, b.Catalog)
	ways := lists.Filter(direct, func(from *build.Catalog) bool { return from != nil && slices.Contains(from.Roots, source) })
	if len(ways) != 1 || !ways[0].Derived {
		return nil
	}
	return append(stagesFrom(b, ways[0], source), filterOf(ways[0].Config))
}

// channel returns nil unless the catalog serves it.
func (c *Content) channel(pkg, name string) *catalog.Channel {
	if member, served := c.Curated().Package(pkg); served {
		return member.Channel(name)
	}
	return nil
}

func (c *Content) addBlocked() {
	e := &c.Evidence
	e.Blocked, e.StandIns = map[string][]string{}, map[string][]string{}
	for _, absence := range c.Curation.Absences {
		if absence.Reason != curate.Blocked {
			continue
		}
		if !absence.ServedElsewhere {
			e.Blocked[absence.Package] = append(e.Blocked[absence.Package], absence.Bundle)
		}
		for _, name := range absence.Channels {
			channel, blocked := c.channel(absence.Package, name), graph.Node{Name: absence.Bundle, Version: absence.Version}
			if channel != nil && len(channel.Entries) == 1 && graph.Compare(channel.Head().Bundle.Node(), blocked) < 0 {
				e.StandIns[absence.Package] = append(e.StandIns[absence.Package], channel.Head().Name)
			}
		}
	}
}

// addRetained gives an origin to the bundles that the catalog serves from its memory, and that no source has a record of.
func (c *Content) addRetained() {
	for _, member := range c.Curated().Packages() {
		isStored := map[string]bool{}
		for _, item := range narrowed(c.Origins[member.Name], member.Package, hasContentOf) {
			for _, name := range item.Bundles {
				isStored[name] = true
			}
		}
		if len(isStored) < len(member.Bundles) {
			retained := slices.DeleteFunc(slices.Clone(member.Bundles), func(bundle *catalog.Bundle) bool { return isStored[bundle.Name] })
			c.Origins[member.Name] = append(c.Origins[member.Name], RetainedItem(member, retained))
		}
	}
}

// RetainedItem returns the item for some bundles of a package that no stored release holds.
func RetainedItem(member catalog.Member, bundles []*catalog.Bundle) guard.Item {
	origin := guard.Item{Source: member.Source, Release: guard.Release{Repository: member.Repository}, Retained: true}
	return itemOf(origin, catalog.ArtifactPart{Package: member.Name, Bundles: bundles})
}
