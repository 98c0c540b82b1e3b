package kube

import (
	"context"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// prune deletes the objects of ours that no catalog wants.
func (c *Controller) prune(ctx context.Context, p *pass) error {
	maps.DeleteFunc(c.hadContent, func(name string, _ bool) bool { return p.target(name) == nil })
	var failures []error
	for _, service := range c.services.all() {
		if c.client.owns(service) {
			failures = append(failures, c.pruneService(ctx, p, service))
		}
	}
	for namespace, v := range c.catalogSources {
		for _, o := range v.all() {
			r := ref{catalogSourceKind, namespace, o.GetName()}
			if t := p.target(r.name); !c.client.owns(o) || (t != nil && t.catalogSource == r) {
				continue
			}
			unseen, err := c.hasUnseenOwner(ctx, r.name)
			if err == nil && !unseen {
				err = c.removeCatalogSource(ctx, r)
			}
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (c *Controller) pruneService(ctx context.Context, p *pass, service *object) error {
	for _, t := range p.targets {
		if t.service == service.GetName() {
			return nil
		}
	}
	catalog := service.GetLabels()[catalogLabel]
	t := p.target(catalog)
	if t != nil && t.failure != nil {
		return nil // Its CatalogSource may still point here.
	}
	if unseen, err := c.hasUnseenOwner(ctx, catalog); unseen || err != nil {
		return err
	}
	// A CatalogSource with no Service would block installs, so it goes first.
	r := ref{catalogSourceKind, annotation(service, namespaceAnnotation), catalog}
	if r.namespace != "" && r.name != "" && (t == nil || t.catalogSource != r) {
		if err := c.removeCatalogSource(ctx, r); err != nil {
			return err
		}
	}
	return c.remove(ctx, c.client.own(serviceKind, service.GetName()))
}

// hasUnseenOwner asks the API server for a legacy object that we have not taken in yet, since a cache may lag or be empty.
func (c *Controller) hasUnseenOwner(ctx context.Context, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	for _, v := range c.legacyViews {
		o, err := c.client.get(ctx, c.client.own(v.of.kind, name))
		if err != nil {
			return false, err
		}
		if o == nil || o.GetDeletionTimestamp() != nil {
			continue
		}
		// One that is malformed, with no good spec on record, has no catalog to answer for it.
		if parsed, err := parseLegacy(v.of.kind, o); err == nil && !c.legacy.has(parsed) {
			return true, nil
		}
	}
	return false, nil
}

func (c *Controller) removeCatalogSource(ctx context.Context, r ref) error {
	err := c.remove(ctx, r)
	// Our RoleBinding goes when its namespace does, and so does the CatalogSource.
	if apierrors.IsForbidden(err) && c.catalogSources[r.namespace] == nil {
		c.log.Warn("if this object still exists, delete it by hand", "object", r.String(), "error", err)
		return nil
	}
	return err
}

func (c *Controller) remove(ctx context.Context, r ref) error {
	live, err := c.client.get(ctx, r)
	if !c.client.owns(live) || live.GetDeletionTimestamp() != nil {
		return err
	}
	if err = c.client.delete(ctx, r, live.GetUID()); err == nil {
		c.log.Info("deleted", "object", r.String())
	}
	return err
}
