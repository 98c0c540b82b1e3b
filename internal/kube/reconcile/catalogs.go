package reconcile

import (
	"cmp"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/kube"
	"catalogsync/internal/kube/announce"
	"catalogsync/internal/lists"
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
		c := &announce.Catalog{Catalog: served, PullSecrets: pullSecrets(served, sources, cfg)}
		c.ServesImages = slices.ContainsFunc(cfg.Stages(c.Name), func(stage *config.Catalog) bool { return stage.Publish.ServeImages }) ||
			slices.ContainsFunc(sources, func(s config.Source) bool { return s.Publish.ServeImages && slices.Contains(c.Roots, s.Name) })
		namespace := l.defaultNamespace()
		if i := slices.IndexFunc(owners, func(o announce.Owner) bool { return o.Ref.Name == c.Name }); i >= 0 {
			// Subscriptions that were made under marketplace expect an OperatorSource's catalog in that object's namespace.
			c.Owner, namespace = &owners[i], l.client.Namespace()
		}
		c.CatalogSource = kube.CatalogSource.Ref(cmp.Or(c.Config.TargetNamespace, namespace), c.Name)
		c.Sources = lists.Filter(state.Sources, func(s status.Source) bool { return slices.Contains(c.Roots, s.Name) })
		c.MissingPackages = lists.First(state.Catalogs, func(s status.Catalog) bool { return s.Name == c.Name }).Missing
		catalogs = append(catalogs, c)
	}
	return catalogs
}

// defaultNamespace gets the CatalogSources of the catalogs that name no namespace.
func (l *Loop) defaultNamespace() string {
	return cmp.Or(l.daemon.Config().Kubernetes.CatalogNamespace, l.client.Namespace())
}

// pullSecrets returns the Secrets for a catalog's bundle images, which OLM pulls itself:
// those of its oci and fbc sources, and those of the repositories that `serveImages` sends it to.
func pullSecrets(catalog *build.Catalog, sources []config.Source, cfg *config.Config) []string {
	var secrets []string
	add := func(needed bool, token config.Token) {
		if needed && token.SecretName != "" && !slices.Contains(secrets, token.SecretName) {
			secrets = append(secrets, token.SecretName)
		}
	}
	for _, s := range sources {
		if slices.Contains(catalog.Roots, s.Name) {
			add(s.Type == config.TypeOCI || s.Type == config.TypeFBC, s.AuthorizationToken)
			add(s.Publish.ServeImages, s.Publish.AuthorizationToken)
		}
	}
	for _, stage := range cfg.Stages(catalog.Name) {
		add(stage.Publish.ServeImages, stage.Publish.AuthorizationToken)
	}
	return secrets
}
