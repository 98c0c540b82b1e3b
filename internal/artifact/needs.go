package artifact

import "github.com/operator-framework/operator-registry/alpha/property"

// Needs is what a bundle asks of its catalog and of its cluster, as its author wrote it.
// It is in the index, so that a derived catalog can be curated without reading any bundle.
type Needs struct {
	// Requirements are the properties that OLM's resolver must satisfy.
	Requirements   []property.Property `json:"requirements,omitempty"`
	MinKubeVersion string              `json:"minKubeVersion,omitempty"`
	// MaxOpenShiftVersion is the property olm.maxOpenShiftVersion.
	MaxOpenShiftVersion string `json:"maxOpenShiftVersion,omitempty"`
	// OpenShiftVersions is the annotation com.redhat.openshift.versions.
	OpenShiftVersions string `json:"openshiftVersions,omitempty"`
}
