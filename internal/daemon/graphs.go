package daemon

import (
	"cmp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
)

// Graphs returns every catalog's upgrade graphs, with the namespaces that the config gives them.
func (c *Core) Graphs() []status.Graphs {
	cfg, sources := c.config.Load(), c.engine.Statuses()
	all := []status.Graphs{}
	for _, served := range c.Catalogs() {
		graphs := status.Graphs{
			Name: served.Name, Namespace: catalogNamespace(served, cfg), Unannounced: source.Unannounced(cfg.Sources, served.Name),
			Packages: []*catalog.Package{}, SkipRangesOnEntries: true,
		}
		for _, name := range served.Roots {
			// With the legacy API, a catalog can name a source that does not exist yet.
			doubts := status.Doubts{{Reason: status.NeverSynced, Missing: true}}
			if i := slices.IndexFunc(sources, func(s status.Source) bool { return s.Name == name }); i >= 0 {
				doubts = sources[i].Doubts
			}
			graphs.Doubts = append(graphs.Doubts, doubts...)
		}
		graphs.Synced = !graphs.Doubts.Has(status.NeverSynced, "") && !served.AwaitsMemory
		for _, member := range served.Packages() {
			graphs.Packages = append(graphs.Packages, member.Package)
		}
		all = append(all, graphs)
	}
	return all
}

func catalogNamespace(served *build.Catalog, cfg *config.Config) string {
	inFile := slices.ContainsFunc(cfg.Sources, func(s config.Source) bool { return s.Name == served.Name }) ||
		slices.ContainsFunc(cfg.Catalogs, func(c config.Catalog) bool { return c.Name == served.Name })
	if !inFile {
		// It is a legacy object's, and an OperatorSource's catalog is beside that object.
		return cmp.Or(served.Config.TargetNamespace, cfg.Kubernetes.Namespace)
	}
	return cmp.Or(served.Config.TargetNamespace, cfg.Kubernetes.CatalogNamespace, cfg.Kubernetes.Namespace)
}

func (d *daemon) Unannounced(served *build.Catalog) bool {
	return source.Unannounced(d.config.Load().Sources, served.Name)
}

func (d *daemon) CatalogNamespace(served *build.Catalog) string {
	return catalogNamespace(served, d.config.Load())
}
