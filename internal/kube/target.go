package kube

import (
	"cmp"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// pass is the daemon's state, read once for one round of reconciling.
type pass struct{ targets []*target }

// target is a catalog, with all that its objects are made from.
type target struct {
	*sync.Catalog
	catalogSource ref
	// legacy is the object that asked for it, if the config did not.
	legacy      *legacyObject
	sources     []status.Source
	missing     []string
	pullSecrets []string

	// service is the name of its Service, once that is chosen.
	service string
	// failure is why it is not announced as it should be.
	failure error
}

func (c *Controller) newPass() *pass {
	// The status comes first: a poll that it shows as ended is then in the catalogs too.
	state := c.daemon.EngineStatus()
	cfg := c.daemon.Config()
	served, sources := c.legacy.served(cfg), c.legacy.Extend(cfg).Sources
	p := &pass{}
	for _, catalog := range c.daemon.Catalogs() {
		t := &target{Catalog: catalog}
		namespace := cmp.Or(cfg.Kubernetes.CatalogNamespace, c.client.namespace)
		if i := slices.IndexFunc(served, func(o legacyObject) bool { return o.Name == t.Name }); i >= 0 {
			// Subscriptions from marketplace's time look for an OperatorSource's catalog beside it.
			t.legacy, namespace = &served[i], c.client.namespace
		}
		t.catalogSource = ref{catalogSourceKind, cmp.Or(t.Config.TargetNamespace, namespace), t.Name}
		for _, s := range state.Sources {
			if slices.Contains(t.Config.Sources, s.Name) {
				t.sources = append(t.sources, s)
			}
		}
		if i := slices.IndexFunc(state.Catalogs, func(s status.Catalog) bool { return s.Name == t.Name }); i >= 0 {
			t.missing = state.Catalogs[i].Missing
		}
		for _, s := range sources {
			secret := s.AuthorizationToken.SecretName
			if s.Type == config.TypeOCI && secret != "" && slices.Contains(t.Config.Sources, s.Name) && !slices.Contains(t.pullSecrets, secret) {
				t.pullSecrets = append(t.pullSecrets, secret)
			}
		}
		p.targets = append(p.targets, t)
	}
	return p
}

func (p *pass) target(name string) *target {
	if i := slices.IndexFunc(p.targets, func(t *target) bool { return t.Name == name }); i >= 0 {
		return p.targets[i]
	}
	return nil
}

// pending reports whether one of its sources is still in its first poll since it was configured.
func (t *target) pending() bool {
	return slices.ContainsFunc(t.sources, func(s status.Source) bool { return s.Phase == status.Pending && !s.Paused })
}

// synced reports whether each of its sources has been read at some time, so that what it lacks is really gone.
func (t *target) synced() bool {
	return len(t.sources) == len(t.Config.Sources) && !slices.ContainsFunc(t.sources, func(s status.Source) bool { return s.LastSuccess.IsZero() })
}

// canReplaceMarketplace reports whether we have the content that Subscriptions may be relying on.
func (t *target) canReplaceMarketplace() bool {
	return len(t.Packages()) > 0 && (len(t.missing) == 0 || t.synced())
}
