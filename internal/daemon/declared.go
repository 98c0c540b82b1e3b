package daemon

import (
	"fmt"

	"catalogsync/internal/compile"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/status"
)

// Declared reads the CSV that a catalog holds for a bundle, and fetches nothing.
// It fails with status.ErrUnknownCatalog or upgrade.ErrUnknownVersion if that is not served.
func (c *Core) Declared(catalog, pkg, bundle string) (status.Declared, error) {
	declared := status.Declared{Bundle: bundle}
	served := c.Catalog(catalog)
	if served == nil {
		return declared, c.UnknownCatalog(catalog)
	}
	member, found := served.Package(pkg)
	if !found || member.Bundle(bundle) == nil {
		return declared, fmt.Errorf("%w: catalog %s has no bundle %q in package %q", upgrade.ErrUnknownVersion, catalog, bundle, pkg)
	}
	data, err := member.Bundle(bundle).CSV()
	if err != nil || data == nil {
		return declared, err
	}
	declared.InstallModes, declared.RefusedByOLMv0, err = compile.Declarations(bundle, data)
	return declared, err
}
