package sync

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/explain"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// Explain says why a package or a version is or is not served. It fails only with explain.ErrUnknownCatalog.
func (e *Engine) Explain(question explain.Question) (explain.Answer, error) {
	c := e.Catalog(question.Catalog)
	if c == nil {
		return explain.Answer{}, explain.ErrUnknownCatalog
	}
	facts := explain.Facts{Config: c.Config, Curation: c.curation, FirstSeen: e.ages.FirstSeen}
	for _, name := range c.Config.Sources {
		if f := e.follower(name); f != nil {
			state, stored, served := f.reporter.status(), f.keeper.stored(), f.keeper.content.Load()
			facts.Sources = append(facts.Sources, explain.Source{
				Config: f.keeper.Config, State: state, Snapshot: served.snapshot, Items: f.keeper.itemsOf(question.Package, served, stored), Removed: stored.Removed,
				Sightings: stored.Ages[question.Package],
			})
		}
	}
	return explain.Explain(facts, question), nil
}

// Gaps says what a catalog lacks, by package. With inherit, a derived catalog's has its sources' findings too.
func (e *Engine) Gaps(c *Catalog, inherit bool) []explain.Gap {
	var sources []explain.SourceFindings
	for _, name := range c.Config.Sources {
		if f := e.follower(name); f != nil {
			source := explain.SourceFindings{Name: name, Packages: f.keeper.content.Load().packagesByRepository()}
			if inherit || name == c.Name {
				source.Findings = f.reporter.findings(f.reporter.lastPoll.Load())
			}
			sources = append(sources, source)
		}
	}
	return explain.Gaps(c.Config, c.curation, c.allFindings(), sources)
}

// itemsOf returns the items of every repository that holds a package or is named after it, whether or not they have been read.
func (k *keeper) itemsOf(pkg string, served *content, stored store.Source) []explain.Item {
	var items []explain.Item
	repositories := bundleformat.RepositoriesNamedAfter(pkg)
	add := func(item explain.Item) {
		if tag, isTag := strings.CutPrefix(item.Key, item.Repository+":"); isTag {
			item.Release = tag
		}
		if items = append(items, item); len(item.Bundles) > 0 && !slices.Contains(repositories, item.Repository) {
			repositories = append(repositories, item.Repository)
		}
	}
	for key, record := range served.records {
		item := explain.Item{Key: key, Repository: record.Repository, SingleBundle: record.SingleBundle}
		if record.Served != nil {
			item.Release = record.Served.Name
		}
		if artifact := served.artifactOf(record); artifact != nil && source.Selects(k.Config, key, record.Repository) {
			for _, part := range artifact.Parts() {
				if part.Package == pkg {
					item.Bundles = append(item.Bundles, part.Bundles...)
				}
			}
		}
		add(item)
	}
	for key, unread := range stored.Listings.Unread {
		if _, recorded := served.records[key]; !recorded {
			add(explain.Item{Key: key, Repository: cmp.Or(unread.Repository, key)})
		}
	}
	items = slices.DeleteFunc(items, func(item explain.Item) bool { return !slices.Contains(repositories, item.Repository) })
	slices.SortFunc(items, func(a, b explain.Item) int { return strings.Compare(a.Key, b.Key) })
	return items
}
