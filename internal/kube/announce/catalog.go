package announce

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"catalogsync/internal/build"
	"catalogsync/internal/kube"
	"catalogsync/internal/lists"
	"catalogsync/internal/redirect"
	"catalogsync/internal/status"
)

// Catalog is a served catalog, with everything that its objects in the cluster are made from. It lasts for one round of reconciling.
type Catalog struct {
	*build.Catalog
	CatalogSource kube.Ref
	// Owner is nil for a catalog from the config file.
	Owner *Owner
	// Sources holds the status of those of its sources that exist.
	Sources []status.Source
	// MissingPackages are asked for by name, but no source has them.
	MissingPackages []string
	PullSecrets     []string
	// ServesImages is set if the catalog or one of its sources has `serveImages`.
	ServesImages bool

	// Announce sets the fields below.

	// Failure is why the catalog could not be announced.
	Failure error
	// Conflict is about someone else's object that has a name we want. It is also the Failure, unless another name would do.
	Conflict error
	// service is the name of the catalog's Service.
	service string
}

// Owner is the OperatorSource or CatalogSourceConfig that asked for a catalog.
type Owner struct {
	Ref                 kube.Ref
	UID                 types.UID
	CatalogSourceLabels map[string]string
}

// Catalogs is every catalog that the daemon serves.
type Catalogs []*Catalog

// Find returns the catalog of that name, or nil.
func (catalogs Catalogs) Find(name string) *Catalog {
	return lists.First(catalogs, func(c *Catalog) bool { return c.Name == name })
}

// Empty reports whether the catalog has no packages.
func (c *Catalog) Empty() bool { return len(c.Packages()) == 0 }

// Incomplete reports whether one of its sources may hold something that the store lacks.
func (c *Catalog) Incomplete() bool {
	return slices.ContainsFunc(c.Sources, func(s status.Source) bool { return s.Incomplete })
}

// AwaitsImages reports whether `serveImages` may yet give some bundle an image.
func (c *Catalog) AwaitsImages() bool {
	return c.ServesImages && redirect.CountInline(c.Snapshot) > 0
}

// InFirstPoll reports whether one of its sources has not finished a poll since it was configured.
func (c *Catalog) InFirstPoll() bool {
	return slices.ContainsFunc(c.Sources, func(s status.Source) bool { return s.Phase == status.Pending && !s.Paused })
}

// allSourcesRead reports whether each of its sources has been read at some time. Only then is a package that it lacks really gone.
func (c *Catalog) allSourcesRead() bool {
	neverSynced := func(s status.Source) bool { return s.Doubts.Has(status.NeverSynced, "") }
	return len(c.Sources) == len(c.Roots) && !slices.ContainsFunc(c.Sources, neverSynced)
}

// canReplaceMarketplace reports whether we have the content that existing Subscriptions may rely on.
func (c *Catalog) canReplaceMarketplace() bool {
	return !c.Empty() && (len(c.MissingPackages) == 0 || c.allSourcesRead())
}
