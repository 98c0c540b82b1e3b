package daemon

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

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
	var csv struct {
		Spec struct {
			InstallModes []v1alpha1.InstallMode        `json:"installModes"`
			Webhooks     []v1alpha1.WebhookDescription `json:"webhookdefinitions"`
		} `json:"spec"`
	}
	// A CSV that OLM cannot read has a finding of its own.
	declared.HasCSV = json.Unmarshal(data, &csv) == nil
	declared.InstallModes = csv.Spec.InstallModes
	declared.ConvertsCRDs = slices.ContainsFunc(csv.Spec.Webhooks, func(w v1alpha1.WebhookDescription) bool {
		return w.Type == v1alpha1.ConversionWebhook
	})
	return declared, nil
}
