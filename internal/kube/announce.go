package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/serve/grpcserver"
)

// foreignError is about an object that has a name we want. Its removal brings a new pass, so it is not retried.
type foreignError struct {
	ref
	outcome string
}

func (e *foreignError) Error() string {
	return fmt.Sprintf("%s is not ours, and is left alone; %s", e.ref, e.outcome)
}

// announce gives a catalog that has ever had content its Service and CatalogSource.
// A notice is a clash that was worked around.
func (c *Controller) announce(ctx context.Context, p *pass, t *target) (notice, err error) {
	existing, err := c.lookUp(ctx, c.catalogSources[t.catalogSource.namespace], t.Name)
	if err != nil {
		return nil, err
	}
	if t.service, notice, err = c.chooseService(ctx, p, t); err != nil {
		return nil, err
	}
	service := c.services.get(t.service)
	if len(t.Packages()) > 0 || c.client.owns(existing) || c.client.owns(service) {
		c.hadContent[t.Name] = true
	}
	mayTake := func(o *object) bool {
		return t.legacy != nil && marketplaceMade(o, c.client.namespace, t.Name) && t.canReplaceMarketplace()
	}
	switch foreign := existing != nil && !c.client.owns(existing) && !mayTake(existing); {
	case foreign && t.legacy != nil && marketplaceMade(existing, c.client.namespace, t.Name):
		return nil, nil // Marketplace's pod serves on until we can.
	case foreign:
		return nil, &foreignError{t.catalogSource, "delete it, or give the catalog another name"}
	case !c.hadContent[t.Name]:
		return nil, nil
	}

	// The Service is the only record of where the CatalogSource was, so that goes before the record does.
	if was := annotation(service, namespaceAnnotation); was != "" && was != t.catalogSource.namespace && c.client.owns(service) {
		if err := c.removeCatalogSource(ctx, ref{catalogSourceKind, was, t.Name}); err != nil {
			return notice, err
		}
	}
	if err := c.ensure(ctx, c.client.desiredService(t), service, func(*object) bool { return false }); err != nil {
		return notice, err
	}
	digest := t.Digest()
	if len(t.Packages()) == 0 && !t.synced() && c.client.owns(existing) {
		// A new leader with an empty store does not speak for the replicas that have content.
		digest = cmp.Or(annotation(existing, digestAnnotation), digest)
	}
	return notice, c.ensure(ctx, c.client.desiredCatalogSource(t, digest), existing, mayTake)
}

// lookUp reads from the cache, or from the API server while the cache is not whole.
func (c *Controller) lookUp(ctx context.Context, v *view, name string) (*object, error) {
	if v.listed() {
		return v.get(name), nil
	}
	return c.client.get(ctx, ref{v.of.kind, v.of.namespace, name})
}

// chooseService returns the catalog's own name if that is free to be a Service's, and else its alias.
func (c *Controller) chooseService(ctx context.Context, p *pass, t *target) (name string, notice, err error) {
	alias := grpcserver.Alias(t.Name)
	reserved := t.Name == appName || t.Name == "localhost" ||
		slices.ContainsFunc(p.targets, func(other *target) bool { return grpcserver.Alias(other.Name) == t.Name })
	if reserved || len(validation.IsDNS1035Label(t.Name)) > 0 {
		return alias, nil, nil
	}
	named, err := c.lookUp(ctx, c.services, t.Name)
	if err != nil {
		return "", nil, err
	}
	if named != nil && !c.client.owns(named) {
		// Marketplace's is kept for going back, and the new address makes OLM drop what it has cached.
		if !marketplaceMade(named, c.client.namespace, t.Name) {
			notice = &foreignError{c.client.own(serviceKind, t.Name), "the catalog uses Service " + alias}
		}
		return alias, notice, nil
	}
	// An address that is in use stays, even when the better name has come free.
	if aliased, err := c.lookUp(ctx, c.services, alias); err != nil || c.client.owns(aliased) {
		return alias, nil, err
	}
	return t.Name, nil, nil
}

// ensure writes only if the object differs, by the cache and then by the API server.
func (c *Controller) ensure(ctx context.Context, want desired, cached *object, mayTake func(*object) bool) error {
	if want.matches(cached) {
		return nil
	}
	live, err := c.client.get(ctx, want.ref)
	if err != nil || want.matches(live) {
		return err
	}
	if live != nil {
		if !c.client.owns(live) && !mayTake(live) {
			return &foreignError{want.ref, "delete it, or give the catalog another name"}
		}
		if patch := want.undo(live); patch != nil {
			err = c.client.merge(ctx, want.ref, patch)
		}
	}
	if err = errors.Join(err, c.client.apply(ctx, want.ref, want.body)); err == nil {
		c.log.Info("applied", "object", want.String(), "adopted", live != nil && !c.client.owns(live))
	}
	return err
}

func annotation(o *object, key string) string {
	if o == nil {
		return ""
	}
	return o.GetAnnotations()[key]
}
