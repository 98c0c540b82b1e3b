package announce

import (
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"catalogsync/internal/kube"
	"catalogsync/internal/lists"
)

// Prune deletes those of our objects that no catalog needs. It must follow Announce, which chooses each catalog's Service.
func (a *Announcer) Prune(ctx context.Context, catalogs Catalogs) error {
	maps.DeleteFunc(a.hadContent, func(name string, _ bool) bool { return catalogs.Find(name) == nil })
	var failures []error
	for _, service := range lists.Filter(a.services.All(), a.owns) {
		failures = append(failures, a.pruneService(ctx, service, catalogs))
	}
	for namespace, cache := range a.catalogSources {
		for _, o := range lists.Filter(cache.All(), a.owns) {
			failures = append(failures, a.pruneCatalogSource(ctx, kube.CatalogSource.Ref(namespace, o.GetName()), catalogs))
		}
	}
	return errors.Join(failures...)
}

func (a *Announcer) pruneService(ctx context.Context, service *kube.Object, catalogs Catalogs) error {
	if slices.ContainsFunc(catalogs, func(c *Catalog) bool { return c.service == service.GetName() }) {
		return nil
	}
	name := service.GetLabels()[catalogLabel]
	c := catalogs.Find(name)
	if c != nil && c.Failure != nil {
		return nil // The catalog's CatalogSource may still point to this Service.
	}
	if unseen, err := a.legacy.HasUnseenObject(ctx, name); unseen || err != nil {
		return err
	}
	// A CatalogSource with no Service would block installs, so it is deleted first.
	r := kube.CatalogSource.Ref(kube.Annotation(service, namespaceAnnotation), name)
	if r.Namespace != "" && r.Name != "" && (c == nil || c.CatalogSource != r) {
		if err := a.removeCatalogSource(ctx, r); err != nil {
			return err
		}
	}
	return a.remove(ctx, a.client.Local(kube.Service, service.GetName()))
}

func (a *Announcer) pruneCatalogSource(ctx context.Context, r kube.Ref, catalogs Catalogs) error {
	if c := catalogs.Find(r.Name); c != nil && c.CatalogSource == r {
		return nil
	}
	if unseen, err := a.legacy.HasUnseenObject(ctx, r.Name); unseen || err != nil {
		return err
	}
	return a.removeCatalogSource(ctx, r)
}

func (a *Announcer) removeCatalogSource(ctx context.Context, r kube.Ref) error {
	err := a.remove(ctx, r)
	// A refusal in a namespace that we no longer use most likely means that it was deleted, with our RoleBinding and the CatalogSource.
	if apierrors.IsForbidden(err) && a.catalogSources[r.Namespace] == nil {
		a.log.Warn("if this object still exists, delete it by hand", "object", r.String(), "error", err)
		return nil
	}
	return err
}

// remove deletes an object only if the API server confirms that it is ours.
func (a *Announcer) remove(ctx context.Context, r kube.Ref) error {
	live, err := a.client.Get(ctx, r)
	if !a.owns(live) || live.GetDeletionTimestamp() != nil {
		return err
	}
	if err = a.client.Delete(ctx, r, live.GetUID()); err == nil {
		a.log.Info("deleted", "object", r.String())
	}
	return err
}
