package legacy

import (
	"cmp"
	"slices"
	"time"

	"catalogsync/config"
	"catalogsync/internal/lists"
)

// Extend returns a copy of the config with the objects as further sources and catalogs.
func (specs Specs) Extend(cfg *config.Config) *config.Config {
	extended, served := *cfg, specs.served(cfg)
	extended.Sources, extended.Catalogs = slices.Clone(cfg.Sources), slices.Clone(cfg.Catalogs)
	for _, s := range served {
		if s.OperatorSource != nil {
			extended.Sources = append(extended.Sources, s.source(cfg.Kubernetes.LegacyPollInterval))
		}
	}
	sources := lists.Map(extended.Sources, func(source config.Source) string { return source.Name })
	for _, s := range served {
		if s.CatalogSourceConfig != nil {
			extended.Catalogs = append(extended.Catalogs, s.catalog(sources))
		}
	}
	return &extended
}

// served returns the objects that get a catalog. When names clash, the config file wins, and then the oldest object.
func (specs Specs) served(cfg *config.Config) Specs {
	taken := lists.Set(cfg.Sources, func(source config.Source) string { return source.Name })
	for _, c := range cfg.Catalogs {
		taken[c.Name] = true
	}
	free := lists.Filter(specs, func(s Spec) bool { return !taken[s.Name] && !specs.isGenerated(s) })
	return lists.Distinct(free, func(s Spec) string { return s.Name })
}

// source converts an OperatorSource. It ignores spec.type, as marketplace did.
func (s Spec) source(interval time.Duration) config.Source {
	spec, source := s.OperatorSource, config.DefaultSource()
	source.Name, source.Endpoint, source.RegistryNamespace = s.Name, spec.Endpoint, spec.RegistryNamespace
	source.DisplayName, source.Publisher = spec.DisplayName, spec.Publisher
	source.AuthorizationToken.SecretName = spec.AuthorizationToken.SecretName
	if interval != 0 {
		source.RegistryPoll.Interval = &interval
	}
	return source
}

// catalog converts a CatalogSourceConfig.
func (s Spec) catalog(allSources config.Names) config.Catalog {
	spec := s.CatalogSourceConfig
	c := config.Catalog{
		Name: s.Name, Packages: config.ParseNames(spec.Packages), TargetNamespace: spec.TargetNamespace,
		DisplayName: cmp.Or(spec.DisplayName, "Custom"), Publisher: cmp.Or(spec.Publisher, "Custom"),
	}
	switch {
	case len(c.Packages) == 0:
		// An empty list means no packages here, but all packages in the config. So the catalog gets no sources.
	case spec.Source != "":
		c.Sources = config.Names{spec.Source}
	default:
		c.Sources = allSources
	}
	return c
}
