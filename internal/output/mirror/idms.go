package mirror

import (
	"fmt"
	"slices"
	"strings"
)

// digestMirrorSet is OpenShift's ImageDigestMirrorSet.
type digestMirrorSet struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name string `yaml:"name"`
	} `yaml:"metadata"`
	Spec struct {
		Mirrors []digestMirror `yaml:"imageDigestMirrors"`
	} `yaml:"spec"`
}

type digestMirror struct {
	Source  string   `yaml:"source"`
	Mirrors []string `yaml:"mirrors"`
}

// renderIDMS has an entry for each repository, and none for a whole registry, which would redirect pulls that the catalog does not make.
func (r *Report) renderIDMS() (Output, error) {
	byDigest := slices.DeleteFunc(r.toCopy(), func(image Image) bool { return image.Source.byTag() })
	if err := needDestinations(byDigest); err != nil {
		return Output{}, err
	}
	set := digestMirrorSet{APIVersion: "config.openshift.io/v1", Kind: "ImageDigestMirrorSet"}
	set.Metadata.Name = "catalogsync-" + r.Catalog
	for _, image := range byDigest {
		// This is the one kind of name that parses, and that the resource's patterns refuse.
		if strings.Contains(image.Source.host+image.Destination.host, "[") {
			return Output{}, fmt.Errorf("an ImageDigestMirrorSet cannot hold an IPv6 address, so it cannot send %s to %s",
				image.Source.Repository(), image.Destination.Repository())
		}
		set.Spec.Mirrors = append(set.Spec.Mirrors, digestMirror{image.Source.Repository(), []string{image.Destination.Repository()}})
	}
	// The images are sorted, so those of one repository are together.
	set.Spec.Mirrors = slices.CompactFunc(set.Spec.Mirrors, func(a, b digestMirror) bool { return a.Source == b.Source })
	data, err := appendYAML(nil, set)
	return Output{Data: data}, err
}
