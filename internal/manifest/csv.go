package manifest

import "github.com/operator-framework/api/pkg/operators/v1alpha1"

// CSV decodes a ClusterServiceVersion into OLM's own types.
type CSV struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
		Labels      map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		v1alpha1.ClusterServiceVersionSpec
		// Version stays as it is written, where OLM's type would tidy it or refuse it.
		Version string `json:"version"`
	} `json:"spec"`
}
