package daemon

import (
	"catalogsync/internal/build"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
)

// Graphs returns every catalog's upgrade graphs, with the namespaces that the config gives them.
func (c *Core) Graphs() []status.Graphs {
	return installs.GraphsOf(c.served.Current(), c.config.Load())
}

// GraphsWithPast also has the packages and the catalogs that were removed.
func (c *Core) GraphsWithPast() []status.Graphs { return installs.WithPast(c.Graphs(), c.History()) }

func (d *daemon) Unannounced(served *build.Catalog) bool {
	return source.Unannounced(d.config.Load().Sources, served.Name)
}

func (d *daemon) CatalogNamespace(served *build.Catalog) string {
	return served.Namespace(d.config.Load())
}
