package mirror

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// Needs is what a cluster pulls for one bundle.
type Needs struct {
	// Own is the bundle's image. It is zero if the bundle is inline.
	Own Reference
	// Images has each image once, Own among them, in the order of their names.
	Images []Reference
	// Invalid has the texts that stand where an image's name belongs, and do not parse.
	Invalid []string
	// LacksOperator is set if the catalog names only the bundle's own image, so that the others must be read from that.
	LacksOperator bool
}

// NeedsOf returns the images of one bundle. manifests, if not nil, are those of its image, as JSON and with the CSV first.
func NeedsOf(bundle *catalog.Bundle, manifests [][]byte) (Needs, error) {
	mentions, err := mentionsOf(bundle, manifests)
	if err != nil {
		return Needs{}, err
	}
	needs := Needs{LacksOperator: bundle.Image != "" && manifests == nil && !slices.ContainsFunc(mentions, mention.isOfOperator)}
	for _, m := range mentions {
		if m.doubtfulIn != "" {
			continue
		}
		image, err := ParseReference(m.text)
		switch {
		case err != nil && m.role == AsBundle:
			return Needs{}, fmt.Errorf("%.300q is not an image's name: %w", m.text, err)
		case err != nil:
			needs.Invalid = withSorted(needs.Invalid, m.text)
			continue
		case m.role == AsBundle:
			needs.Own = image
		}
		needs.Images = append(needs.Images, image)
	}
	slices.SortFunc(needs.Images, func(a, b Reference) int { return strings.Compare(a.String(), b.String()) })
	needs.Images = slices.Compact(needs.Images)
	return needs, nil
}

// mentionsOf returns the images that a bundle names, by its own manifests unless it is given others.
// With errMalformedCSV, it still returns all that it could read.
func mentionsOf(bundle *catalog.Bundle, manifests [][]byte) ([]mention, error) {
	listed, err := bundle.ListedImages()
	if err == nil && manifests == nil {
		manifests, err = bundle.Manifests()
	}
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
		if related.Image != "" && related.Image != bundle.Image && related.Image != bundle.WrittenImage() {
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
