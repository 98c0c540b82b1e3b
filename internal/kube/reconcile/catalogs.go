package reconcile

import (
	"cmp"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/kube"
	"catalogsync/internal/kube/announce"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
)

// readCatalogs reads the daemon's state once, so that every step of a round sees the same catalogs.
func (l *Loop) readCatalogs() announce.Catalogs {
	// The status is read before the catalogs, so that they include the result of every poll that the status shows as finished.
	state := l.daemon.EngineStatus()
	cfg := l.daemon.Config()
	owners, sources := l.legacy.Owners(cfg), l.legacy.Specs().Extend(cfg).Sources
	var catalogs announce.Catalogs
	for _, served := range l.daemon.Catalogs() {
		if source.Unannounced(sources, served.Name) {
			continue
		}
		c := &announce.Catalog{Catalog: served, PullSecrets: pullSecrets(served.Config, sources)}
		namespace := l.defaultNamespace()
		if i := slices.IndexFunc(owners, func(o announce.Owner) bool { return o.Ref.Name == c.Name }); i >= 0 {
			// Subscriptions that were made under marketplace expect an OperatorSource's catalog in that object's namespace.
			c.Owner, namespace = &owners[i], l.client.Namespace()
		}
		c.CatalogSource = kube.CatalogSource.Ref(cmp.Or(c.Config.TargetNamespace, namespace), c.Name)
		for _, s := range state.Sources {
			if slices.Contains(c.Config.Sources, s.Name) {
				c.Sources = append(c.Sources, s)
			}
		}
		if i := slices.IndexFunc(state.Catalogs, func(s status.Catalog) bool { return s.Name == c.Name }); i >= 0 {
			c.MissingPackages = state.Catalogs[i].Missing
		}
		catalogs = append(catalogs, c)
	}
	return catalogs
}

// defaultNamespace gets the CatalogSources of the catalogs that name no namespace.
func (l *Loop) defaultNamespace() string {
	return cmp.Or(l.daemon.Config().Kubernetes.CatalogNamespace, l.client.Namespace())
}

// pullSecrets returns the Secrets of a catalog's oci and fbc sources. OLM needs them, because it pulls the bundle images itself.
func pullSecrets(catalog config.Catalog, sources []config.Source) []string {
	var secrets []string
	for _, s := range sources {
		secret := s.AuthorizationToken.SecretName
		if (s.Type == config.TypeOCI || s.Type == config.TypeFBC) && secret != "" && slices.Contains(catalog.Sources, s.Name) && !slices.Contains(secrets, secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}
