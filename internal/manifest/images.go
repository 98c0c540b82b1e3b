package manifest

import (
	"fmt"
	"slices"

	"github.com/distribution/reference"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
)

// Image is an image that a CSV names, with the key that names it.
type Image struct {
	v1alpha1.RelatedImage
	Key string
}

// IsImage reports whether a reference parses. opm refuses a whole catalog for one that does not.
func IsImage(name string) bool {
	_, err := reference.ParseNormalizedNamed(name)
	return err == nil
}

// Images lists a CSV's images as opm does: every related image, and then those of the containers that are not among them.
func Images(spec *v1alpha1.ClusterServiceVersionSpec) []Image {
	var images []Image
	seen := map[string]bool{}
	for i, related := range spec.RelatedImages {
		images = append(images, Image{related, fmt.Sprintf("spec.relatedImages[%d]", i)})
		seen[related.Image] = true
	}
	for i, deployment := range spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		pod := deployment.Spec.Template.Spec
		for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
			if !seen[container.Image] {
				key := fmt.Sprintf("container %q of spec.install.spec.deployments[%d]", container.Name, i)
				images = append(images, Image{v1alpha1.RelatedImage{Image: container.Image}, key})
				seen[container.Image] = true
			}
		}
	}
	return images
}
