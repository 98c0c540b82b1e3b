package mirror

import (
	"errors"
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/catalog"
	"catalogsync/internal/fbc"
)

var errMalformedCSV = errors.New("its ClusterServiceVersion cannot be read")

// mention is one place where a bundle names an image.
type mention struct {
	text string
	role Role
}

// csvImages is the part of a CSV that names images. A mistake anywhere else in the CSV does not keep it from being read.
type csvImages struct {
	Spec struct {
		RelatedImages []v1alpha1.RelatedImage `json:"relatedImages"`
		Install       struct {
			Spec struct {
				Deployments []deploymentImages `json:"deployments"`
			} `json:"spec"`
		} `json:"install"`
	} `json:"spec"`
}

type deploymentImages struct {
	Spec struct {
		Template struct {
			Spec struct {
				InitContainers []container `json:"initContainers"`
				Containers     []container `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

type container struct {
	Image string `json:"image"`
}

// mentionsOf returns the images that a bundle names. With errMalformedCSV, it still returns all that it could read.
func mentionsOf(bundle *catalog.Bundle) ([]mention, error) {
	listed, err := bundle.ListedImages()
	if err != nil {
		return nil, err
	}
	data, err := bundle.CSV()
	if err != nil {
		return nil, err
	}
	var csv csvImages
	if data != nil {
		if err = fbc.Decode(data, &csv); err != nil {
			err = fmt.Errorf("%w: %w", errMalformedCSV, err)
		}
	}
	var mentions []mention
	if bundle.Image != "" {
		mentions = append(mentions, mention{bundle.Image, AsBundle})
	}
	for _, related := range slices.Concat(listed, csv.Spec.RelatedImages) {
		// opm lists the bundle's own image here too, and an empty one if the bundle has none.
		if related.Image != "" && related.Image != bundle.Image {
			mentions = append(mentions, mention{related.Image, AsRelated})
		}
	}
	for _, deployment := range csv.Spec.Install.Spec.Deployments {
		pod := deployment.Spec.Template.Spec
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			mentions = append(mentions, mention{c.Image, AsContainer})
		}
	}
	return mentions, err
}
