package compile

import (
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/internal/manifest"
)

// Declarations returns a CSV's install modes, and each reason why OLM v0 would install it on no cluster.
func Declarations(name string, csv []byte) (modes []v1alpha1.InstallMode, refusals []string, err error) {
	var decoded manifest.CSV
	if err := manifest.Decode(csv, &decoded); err != nil {
		return nil, nil, err
	}
	spec := &decoded.Spec.ClusterServiceVersionSpec
	// A CSV that was made from an index's metadata has no Deployments, and may lack anything else that the bundle's own has.
	if len(spec.InstallStrategy.StrategySpec.DeploymentSpecs) == 0 {
		return spec.InstallModes, nil, nil
	}
	for _, flaw := range findFlaws(name, spec) {
		if flaw.stops&olmV0 != 0 {
			refusals = append(refusals, flaw.text)
		}
	}
	return spec.InstallModes, refusals, nil
}
