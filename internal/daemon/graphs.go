package daemon

import (
	"cmp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// GraphsUnder returns every catalog's upgrade graphs, with the namespaces that these settings give them.
func (c *Core) GraphsUnder(kubernetes config.Kubernetes) []status.Graphs {
	unsynced := func(source string) bool { return c.store.Source(source).LastSuccess.IsZero() }
	all := []status.Graphs{}
	for _, served := range c.Catalogs() {
		graphs := status.Graphs{
			Name: served.Name, Namespace: catalogNamespace(served, kubernetes),
			Synced: !slices.ContainsFunc(served.Config.Sources, unsynced), Packages: []*catalog.Package{},
		}
		for _, member := range served.Packages() {
			graphs.Packages = append(graphs.Packages, member.Package)
		}
		all = append(all, graphs)
	}
	return all
}

func catalogNamespace(served *sync.Catalog, kubernetes config.Kubernetes) string {
	return cmp.Or(served.Config.TargetNamespace, kubernetes.CatalogNamespace, kubernetes.Namespace)
}

func (d *daemon) Graphs() []status.Graphs { return d.GraphsUnder(d.config.Load().Kubernetes) }

func (d *daemon) CatalogNamespace(served *sync.Catalog) string {
	return catalogNamespace(served, d.config.Load().Kubernetes)
}
