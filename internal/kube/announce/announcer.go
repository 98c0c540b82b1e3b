// Package announce tells OLM about catalogs. It keeps a Service and a CatalogSource for each, and sends Events when their content changes.
package announce

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"catalogsync/internal/kube"
	"catalogsync/internal/lists"
)

// Legacy is what announcing needs to know about OperatorSources, CatalogSourceConfigs and the marketplace operator that once served them.
type Legacy interface {
	// MadeByMarketplace reports whether marketplace made this Service or CatalogSource for the catalog.
	MadeByMarketplace(o *kube.Object, catalog string) bool
	// HasUnseenObject reports whether the API server has a valid object of that name which the daemon has not acted on yet.
	HasUnseenObject(ctx context.Context, name string) (bool, error)
}

// Announcer keeps the Services and CatalogSources in step with the catalogs. It is for use by one goroutine.
type Announcer struct {
	client *kube.Client
	legacy Legacy
	log    *slog.Logger
	// changed is called when a watched object changes.
	changed func()

	services *kube.Cache
	// catalogSources has a cache for each namespace that gets a CatalogSource.
	catalogSources map[string]*kube.Cache
	// hadContent holds the names of the catalogs that have had packages at some time.
	hadContent map[string]bool
}

// NewAnnouncer returns an Announcer that watches nothing yet.
func NewAnnouncer(client *kube.Client, legacy Legacy, changed func(), log *slog.Logger) *Announcer {
	return &Announcer{client: client, legacy: legacy, log: log, changed: changed, catalogSources: map[string]*kube.Cache{}, hadContent: map[string]bool{}}
}

// WatchServices must be called once, before any other method. The watch lasts until ctx ends.
func (a *Announcer) WatchServices(ctx context.Context) {
	a.services = a.client.Watch(ctx, a.client.Local(kube.Service, ""), a.changed)
}

// WatchCatalogSources must be called before the catalogs are passed to any other method.
// It watches only their namespaces and the default one, so that the daemon needs no cluster-wide rights.
func (a *Announcer) WatchCatalogSources(ctx context.Context, defaultNamespace string, catalogs Catalogs) {
	wanted := lists.Set(catalogs, func(c *Catalog) string { return c.CatalogSource.Namespace })
	wanted[defaultNamespace] = true
	for namespace := range wanted {
		if a.catalogSources[namespace] == nil {
			a.catalogSources[namespace] = a.client.Watch(ctx, kube.CatalogSource.Ref(namespace, ""), a.changed)
		}
	}
	for namespace, cache := range a.catalogSources {
		if !wanted[namespace] {
			cache.Stop()
			delete(a.catalogSources, namespace)
		}
	}
}

// Loading reports whether a first list of CatalogSources is still on its way.
func (a *Announcer) Loading() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.catalogSources)), (*kube.Cache).Loading)
}

// Problem returns why watches are broken, or nil.
func (a *Announcer) Problem() error {
	problem := a.services.Problem()
	for _, cache := range a.catalogSources {
		problem = errors.Join(problem, cache.Problem())
	}
	return problem
}

// AnnouncedDigest returns the digest that the leader last wrote to the catalog's CatalogSource, or "".
func (a *Announcer) AnnouncedDigest(c *Catalog) string {
	if o := a.catalogSources[c.CatalogSource.Namespace].Get(c.Name); a.owns(o) {
		return kube.Annotation(o, digestAnnotation)
	}
	return ""
}
