package status

import "github.com/operator-framework/api/pkg/operators/v1alpha1"

// Declared is the reply of /api/v1/declared: what a bundle's CSV asks of a cluster, beyond what the graphs have.
type Declared struct {
	Bundle string `json:"bundle"`
	// HasCSV is false if the catalog holds no CSV for the bundle, as an index need not. Nothing else is known then.
	HasCSV       bool                   `json:"hasCSV"`
	InstallModes []v1alpha1.InstallMode `json:"installModes,omitempty"`
	// ConvertsCRDs is set if it has a conversion webhook.
	ConvertsCRDs bool `json:"convertsCRDs,omitempty"`
}
