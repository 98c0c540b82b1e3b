// Package legacy serves the marketplace operator's two kinds of object. An OperatorSource becomes a source,
// a CatalogSourceConfig becomes a catalog, and each gets the status that marketplace would have given it.
package legacy

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/kube"
	"catalogsync/internal/kube/announce"
	"catalogsync/internal/lists"
)

// Controller follows the objects in the daemon's namespace. It is for use by one goroutine.
// Unless Watch is called it sees no objects, which is how the legacy API is turned off.
type Controller struct {
	client *kube.Client
	serve  func(Specs) error
	// specs are those that the daemon was last given.
	specs  Specs
	caches []*kube.Cache
}

// NewController starts from the specs that the daemon already has. serve must return only once the new specs' catalogs are served.
func NewController(client *kube.Client, specs Specs, serve func(Specs) error) *Controller {
	return &Controller{client: client, specs: specs, serve: serve}
}

// Watch follows both kinds until ctx ends.
func (c *Controller) Watch(ctx context.Context, changed func()) {
	for _, k := range []kube.Kind{kube.OperatorSource, kube.CatalogSourceConfig} {
		c.caches = append(c.caches, c.client.Watch(ctx, c.client.Local(k, ""), changed))
	}
}

// Loading reports whether the first list of either kind is still on its way.
func (c *Controller) Loading() bool { return slices.ContainsFunc(c.caches, (*kube.Cache).Loading) }

// Problem returns why watches are broken, or nil.
func (c *Controller) Problem() error {
	return errors.Join(lists.Map(c.caches, (*kube.Cache).Problem)...)
}

// Specs returns the specs that the daemon was last given.
func (c *Controller) Specs() Specs { return c.specs }

// Update gives the daemon the cluster's specs, if they have changed.
func (c *Controller) Update() error {
	next := lists.FlatMap(c.caches, c.currentSpecs)
	slices.SortStableFunc(next, func(a, b Spec) int { return cmp.Compare(a.Created, b.Created) })
	if slices.EqualFunc(next, c.specs, Spec.equal) {
		return nil
	}
	if err := c.serve(next); err != nil {
		return err
	}
	c.specs = next
	return nil
}

// currentSpecs returns the specs of one kind. A failure is not a removal, so a kind that
// could not be listed keeps the specs that it had, and so does an object that an edit has broken.
func (c *Controller) currentSpecs(cache *kube.Cache) []Spec {
	if !cache.Listed() {
		return slices.DeleteFunc(slices.Clone(c.specs), func(s Spec) bool { return s.Kind != cache.Kind().Name })
	}
	var specs Specs
	for _, o := range cache.All() {
		spec, err := parse(cache.Kind(), o)
		good := err == nil
		if !good {
			spec, good = lists.Find(c.specs, func(s Spec) bool { return s.UID == o.GetUID() })
		}
		if good && o.GetDeletionTimestamp() == nil {
			specs = append(specs, spec)
		}
	}
	return specs
}

// Owners returns the objects that get a catalog. Each has the name of its catalog.
func (c *Controller) Owners(cfg *config.Config) []announce.Owner {
	var owners []announce.Owner
	for _, s := range c.specs.served(cfg) {
		kind := kube.CatalogSourceConfig
		if s.OperatorSource != nil {
			kind = kube.OperatorSource
		}
		owners = append(owners, announce.Owner{Ref: c.client.Local(kind, s.Name), UID: s.UID, CatalogSourceLabels: s.catalogSourceLabels(c.client.Namespace())})
	}
	return owners
}

// HasUnseenObject reports whether there is a valid object of that name which the daemon has not been given.
// It asks the API server, because a cache may lag or be empty, and the caller is about to delete something.
func (c *Controller) HasUnseenObject(ctx context.Context, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	for _, cache := range c.caches {
		o, err := c.client.Get(ctx, c.client.Local(cache.Kind(), name))
		if err != nil {
			return false, err
		}
		if o == nil || o.GetDeletionTimestamp() != nil {
			continue
		}
		// A malformed object does not count, because seeing it would not add a catalog.
		if spec, err := parse(cache.Kind(), o); err == nil && !c.specs.contains(spec) {
			return true, nil
		}
	}
	return false, nil
}
