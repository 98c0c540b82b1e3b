package mirror

import (
	"bytes"
	"encoding/json"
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
	// doubtfulIn is set, in place of role, to where the text is if it may be no image that the operator needs.
	doubtfulIn string
}

// isOfOperator is true for an image that the operator is known to run.
func (m mention) isOfOperator() bool { return m.role != AsBundle && m.doubtfulIn == "" }

// csvImages is the part of a CSV that names images. A mistake anywhere else in the CSV does not keep it from being read.
type csvImages struct {
	Metadata struct {
		Annotations struct {
			Examples json.RawMessage `json:"alm-examples"`
		} `json:"annotations"`
	} `json:"metadata"`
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
	Image   string   `json:"image"`
	Command []string `json:"command"`
	Args    []string `json:"args"`
	Env     []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"env"`
}

// mentionsOf returns the images that a bundle names. With errMalformedCSV, it still returns all that it could read.
func mentionsOf(bundle *catalog.Bundle) ([]mention, error) {
	listed, err := bundle.ListedImages()
	if err != nil {
		return nil, err
	}
	manifests, err := bundle.Manifests()
	if err != nil {
		return nil, err
	}
	var csv csvImages
	if len(manifests) > 0 {
		if err = fbc.Decode(manifests[0], &csv); err != nil {
			err = fmt.Errorf("%w: %w", errMalformedCSV, err)
		}
	}
	var mentions []mention
	if bundle.Image != "" {
		mentions = append(mentions, mention{text: bundle.Image, role: AsBundle})
	}
	for _, related := range slices.Concat(listed, csv.Spec.RelatedImages) {
		// opm lists the bundle's own image here too, and an empty one if the bundle has none.
		if related.Image != "" && related.Image != bundle.Image {
			mentions = append(mentions, mention{text: related.Image, role: AsRelated})
		}
	}
	for _, deployment := range csv.Spec.Install.Spec.Deployments {
		pod := deployment.Spec.Template.Spec
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			mentions = append(mentions, mention{text: c.Image, role: AsContainer})
			mentions = append(mentions, settingsOf(c)...)
		}
	}
	mentions = append(mentions, possibleImagesIn(csv.Metadata.Annotations.Examples, "alm-examples")...)
	for i, object := range manifests {
		if i > 0 && !bytes.Contains(object, []byte(`"kind":"CustomResourceDefinition"`)) {
			mentions = append(mentions, possibleImagesIn(object, "a manifest")...)
		}
	}
	return mentions, err
}
