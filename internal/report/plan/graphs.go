package plan

import (
	"cmp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

func graphsOf(b *build.Build) []status.Graphs { return installs.GraphsOf(b, b.Config) }

// graphsSince returns what installs are judged by, before and after a trial. With no earlier build, it goes by the history.
func (t *trial) graphsSince(earlier *build.Build, before history.State, changes []diff.Catalog) *diff.Graphs {
	graphs := &diff.Graphs{After: graphsOf(t.Build)}
	if earlier.Config != nil {
		graphs.Before = graphsOf(earlier)
		return graphs
	}
	for _, name := range before.Catalogs() {
		settings, wasServed := before.Settings(name)
		if !wasServed {
			continue
		}
		now := lists.First(graphs.After, func(g status.Graphs) bool { return g.Name == name })
		changed := lists.First(changes, func(c diff.Catalog) bool { return c.Name == name }).Packages
		graphs.Before = append(graphs.Before, status.Graphs{
			Name: name, Repository: now.Repository, Unannounced: settings.Announcement.Off, Synced: true, SkipRangesOnEntries: true,
			Namespace: cmp.Or(settings.Announcement.Namespace, t.Config.Kubernetes.CatalogNamespace, t.Config.Kubernetes.Namespace),
			Packages:  t.packagesBefore(before, name, now.Packages, changed), KeptOut: &status.KeptOut{Blocks: t.blocksBefore(before, name)},
		})
	}
	return graphs
}

func (t *trial) packagesBefore(before history.State, name string, now []*catalog.Package, changes []diff.Package) []*catalog.Package {
	isChanged := lists.Set(changes, func(change diff.Package) string { return change.Name })
	packages := lists.Filter(now, func(pkg *catalog.Package) bool { return !isChanged[pkg.Name] })
	for _, change := range changes {
		if pkg := t.history.Outline(before, name, change.Name); pkg != nil {
			packages = append(packages, pkg)
		}
	}
	slices.SortFunc(packages, func(a, b *catalog.Package) int { return cmp.Compare(a.Name, b.Name) })
	return packages
}

// blocksBefore adds the blocks that have come with a source's image, which no config changes.
func (t *trial) blocksBefore(before history.State, name string) []catalog.Block {
	blocks := before.Blocks(name)
	if c := t.Catalog(name); c != nil {
		for _, root := range t.RootsOf(c) {
			blocks = append(blocks, root.Stored.Blocks...)
		}
	}
	return blocks
}
