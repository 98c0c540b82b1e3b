package legacy

import (
	"maps"
	"slices"
	"strings"

	"catalogsync/internal/kube"
)

// Marketplace names an object's owner in two labels: one of these prefixes with -name, and with -namespace.
const (
	operatorSourceOwner      = "opsrc-owner"
	catalogSourceConfigOwner = "csc-owner"
)

// datastoreLabel marks an object that holds all the packages of an OperatorSource.
const datastoreLabel = "opsrc-datastore"

// MadeByMarketplace reports whether marketplace made this Service or CatalogSource for the catalog.
// Either kind of owner counts, because marketplace 4.0 and 4.1 served an OperatorSource through a CatalogSourceConfig.
func (c *Controller) MadeByMarketplace(o *kube.Object, catalog string) bool {
	labels := o.GetLabels()
	return slices.ContainsFunc([]string{operatorSourceOwner, catalogSourceConfigOwner}, func(owner string) bool {
		return labels[owner+"-name"] == catalog && labels[owner+"-namespace"] == c.client.Namespace()
	})
}

// isGenerated reports whether s is a CatalogSourceConfig that marketplace 4.0 or 4.1 made to serve the OperatorSource of the same name.
func (specs Specs) isGenerated(s Spec) bool {
	if s.CatalogSourceConfig == nil {
		return false
	}
	sourceExists := slices.ContainsFunc(specs, func(other Spec) bool { return other.OperatorSource != nil && other.Name == s.Name })
	return s.Labels[operatorSourceOwner+"-name"] == s.Name || (sourceExists && s.isDatastore())
}

func (s Spec) isDatastore() bool { return strings.EqualFold(s.Labels[datastoreLabel], "true") }

// catalogSourceLabels returns the labels that marketplace gave the object's CatalogSource.
func (s Spec) catalogSourceLabels(namespace string) map[string]string {
	labels, owner := map[string]string{}, catalogSourceConfigOwner
	if s.OperatorSource != nil || s.isDatastore() {
		maps.Copy(labels, s.Labels)
		labels["olm-visibility"], labels["openshift-marketplace"] = "hidden", "true"
	}
	if s.OperatorSource != nil {
		labels[datastoreLabel], owner = "true", operatorSourceOwner
	}
	labels[owner+"-name"], labels[owner+"-namespace"] = s.Name, namespace
	return labels
}
