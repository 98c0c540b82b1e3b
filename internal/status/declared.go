package status

import "github.com/operator-framework/api/pkg/operators/v1alpha1"

// Declared is the reply of /api/v1/declared: what a bundle's CSV asks of a cluster, beyond what the graphs have.
type Declared struct {
	Bundle string `json:"bundle"`
	// InstallModes is empty if the catalog does not hold them, as an index need not.
	InstallModes []v1alpha1.InstallMode `json:"installModes,omitempty"`
	// RefusedByOLMv0 has each reason why OLM v0 would install the bundle on no cluster.
	RefusedByOLMv0 []string `json:"refusedByOLMv0,omitempty"`
}
