package build

import (
	"cmp"
	"slices"

	"catalogsync/config"
)

// Namespace returns where the catalog's CatalogSource is, or "" if that is not known. file is the config without the legacy objects.
func (c *Catalog) Namespace(file *config.Config) string {
	inFile := slices.ContainsFunc(file.Sources, func(s config.Source) bool { return s.Name == c.Name }) ||
		slices.ContainsFunc(file.Catalogs, func(other config.Catalog) bool { return other.Name == c.Name })
	if !inFile {
		// It is a legacy object's, and an OperatorSource's catalog is beside that object.
		return cmp.Or(c.Config.TargetNamespace, file.Kubernetes.Namespace)
	}
	return cmp.Or(c.Config.TargetNamespace, file.Kubernetes.CatalogNamespace, file.Kubernetes.Namespace)
}
