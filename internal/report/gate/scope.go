package gate

import (
	"cmp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/source"
)

// Scope tells what reaches clusters from what only lies in a source. In the zero value, everything reaches them.
type Scope struct {
	Config *config.Config
}

// Feeds reports whether another catalog derives from a catalog.
func (s Scope) Feeds(name string) bool {
	return s.Config != nil && slices.ContainsFunc(s.Config.Catalogs, func(c config.Catalog) bool { return slices.Contains(c.Sources, name) })
}

// OnlyFeeds reports whether a catalog is a source's that others derive from, and that is neither published nor announced.
func (s Scope) OnlyFeeds(name string) bool {
	if !s.Feeds(name) {
		return false
	}
	isAnnounced := s.Config.Kubernetes.Enabled && !source.Unannounced(s.Config.Sources, name)
	isUnpublished := slices.ContainsFunc(s.Config.Sources, func(each config.Source) bool { return each.Name == name && each.Publish.Repository == "" })
	return isUnpublished && !isAnnounced
}

// Uses reports whether a package of a catalog may reach clusters, by itself or through a catalog that derives from it.
func (s Scope) Uses(name, pkg, repository string) bool {
	return !s.OnlyFeeds(name) || slices.ContainsFunc(s.Config.Catalogs, func(c config.Catalog) bool {
		// Any package may come to be a dependency.
		return slices.Contains(c.Sources, name) && (curate.Chooses(c, pkg, repository) || c.Dependencies == config.DependenciesInclude)
	})
}

// HasRisk is false for the risk of a package in a source that only feeds. If that reaches a cluster, a derived catalog has it too.
func (s Scope) HasRisk(risk diff.Risk) bool { return risk.Package == "" || !s.OnlyFeeds(risk.Catalog) }

// HasFinding reports whether a finding is about a whole catalog, or about a package that is used.
func (s Scope) HasFinding(name string, found catalog.Finding) bool {
	return found.Repository == "" || s.Uses(name, cmp.Or(found.Package, found.Repository), found.Repository)
}
