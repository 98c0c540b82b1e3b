package announce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/kube"
	"catalogsync/internal/serve/grpcserver"
)

// conflictError is about someone else's object that has a name we want.
type conflictError struct {
	object kube.Ref
	advice string
}

const deleteOrRename = "delete it, or give the catalog another name"

func (e *conflictError) Error() string {
	return fmt.Sprintf("%s is not ours, and is left alone; %s", e.object, e.advice)
}

// Announce writes each catalog's Service and CatalogSource, and sets its Failure and Conflict.
// It returns the failures that are worth a retry. A conflict is not one, because a watch tells us when the other object goes.
func (a *Announcer) Announce(ctx context.Context, catalogs Catalogs) error {
	var failures []error
	for _, c := range catalogs {
		c.Failure = a.announce(ctx, c, catalogs)
		if _, conflict := errors.AsType[*conflictError](c.Failure); conflict {
			c.Conflict = c.Failure
		} else {
			failures = append(failures, c.Failure)
		}
	}
	return errors.Join(failures...)
}

// announce writes nothing for a catalog that has never had content.
func (a *Announcer) announce(ctx context.Context, c *Catalog, all Catalogs) error {
	existing, err := a.catalogSources[c.CatalogSource.Namespace].Lookup(ctx, c.Name)
	if err != nil {
		return err
	}
	var serviceConflict error
	if c.service, serviceConflict, err = a.chooseService(ctx, c, all); err != nil {
		return err
	}
	service := a.services.Get(c.service)
	if !c.Empty() || a.owns(existing) || a.owns(service) {
		a.hadContent[c.Name] = true
	}
	fromMarketplace := func(o *kube.Object) bool { return c.Owner != nil && a.legacy.MadeByMarketplace(o, c.Name) }
	mayAdopt := func(o *kube.Object) bool { return fromMarketplace(o) && c.canReplaceMarketplace() }
	taken := existing != nil && !a.owns(existing) && !mayAdopt(existing)
	switch {
	case taken && fromMarketplace(existing):
		return nil // Marketplace's pod goes on serving until we have the content to replace it.
	case taken:
		return &conflictError{c.CatalogSource, deleteOrRename}
	case !a.hadContent[c.Name]:
		return nil
	}
	c.Conflict = serviceConflict

	// Only the Service records where the CatalogSource was. So if that has moved, the old one is deleted before the Service is updated.
	if was := kube.Annotation(service, namespaceAnnotation); was != "" && was != c.CatalogSource.Namespace && a.owns(service) {
		if err := a.removeCatalogSource(ctx, kube.CatalogSource.Ref(was, c.Name)); err != nil {
			return err
		}
	}
	if err := a.ensure(ctx, a.desiredService(c), service, func(*kube.Object) bool { return false }); err != nil {
		return err
	}
	digest := c.Digest()
	if c.Empty() && !c.allSourcesRead() && a.owns(existing) {
		// A new leader with an empty store keeps the announced digest, because other replicas may be serving that content.
		digest = cmp.Or(kube.Annotation(existing, digestAnnotation), digest)
	}
	return a.ensure(ctx, a.desiredCatalogSource(c, digest), existing, mayAdopt)
}

// chooseService names the Service after the catalog if it can, and otherwise uses the catalog's alias.
// It returns a conflict if someone else's Service is the reason for the alias.
func (a *Announcer) chooseService(ctx context.Context, c *Catalog, all Catalogs) (name string, conflict, err error) {
	alias := grpcserver.Alias(c.Name)
	reserved := c.Name == appName || c.Name == "localhost" ||
		slices.ContainsFunc(all, func(other *Catalog) bool { return grpcserver.Alias(other.Name) == c.Name })
	if reserved || len(validation.IsDNS1035Label(c.Name)) > 0 {
		return alias, nil, nil
	}
	named, err := a.services.Lookup(ctx, c.Name)
	if err != nil {
		return "", nil, err
	}
	if named != nil && !a.owns(named) {
		// Marketplace's Service is no conflict. It stays so that the user can go back, and our new address makes OLM drop what it has cached.
		if !a.legacy.MadeByMarketplace(named, c.Name) {
			conflict = &conflictError{a.client.Local(kube.Service, c.Name), "the catalog uses Service " + alias}
		}
		return alias, conflict, nil
	}
	// An alias that is in use stays, even when the catalog's own name has become free.
	if aliased, err := a.services.Lookup(ctx, alias); err != nil || a.owns(aliased) {
		return alias, nil, err
	}
	return c.Name, nil, nil
}

// ensure writes an object only if both the cached copy and the API server's differ from what we want.
func (a *Announcer) ensure(ctx context.Context, want desired, cached *kube.Object, mayAdopt func(*kube.Object) bool) error {
	if want.matches(cached) {
		return nil
	}
	live, err := a.client.Get(ctx, want.ref)
	if err != nil || want.matches(live) {
		return err
	}
	if live != nil {
		if !a.owns(live) && !mayAdopt(live) {
			return &conflictError{want.ref, deleteOrRename}
		}
		if patch := want.undo(live); patch != nil {
			_, err = a.client.Merge(ctx, want.ref, patch)
		}
	}
	err = errors.Join(err, a.client.Apply(ctx, want.ref, want.body))
	if err == nil {
		a.log.Info("applied", "object", want.ref.String(), "adopted", live != nil && !a.owns(live))
	}
	return err
}
