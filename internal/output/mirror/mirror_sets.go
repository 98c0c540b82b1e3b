package mirror

import (
	"fmt"
	"slices"
	"strings"
)

// object is a manifest for Kubernetes.
type object[Spec any] struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
	Spec       Spec     `yaml:"spec"`
}

type metadata struct {
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace,omitempty"`
}

func (o object[Spec]) render() (Output, error) {
	data, err := appendYAML(nil, o)
	return Output{Data: data}, err
}

// redirection sends the pulls from one repository to another.
type redirection struct{ from, to Reference }

// redirections has one for each repository of some images, and none for a whole registry, which would redirect pulls that the catalog does not make.
func redirections(images []Image) ([]redirection, error) {
	if err := needDestinations(images); err != nil {
		return nil, err
	}
	var all []redirection
	for _, image := range images {
		all = append(all, redirection{image.Source, image.Destination})
	}
	slices.SortFunc(all, func(a, b redirection) int { return strings.Compare(a.from.Repository(), b.from.Repository()) })
	return slices.CompactFunc(all, func(a, b redirection) bool { return a.from.Repository() == b.from.Repository() }), nil
}

// repositoryMirror is an entry of OpenShift's ImageDigestMirrorSet or ImageTagMirrorSet.
type repositoryMirror struct {
	Source  string   `yaml:"source"`
	Mirrors []string `yaml:"mirrors"`
}

func (r *Report) renderIDMS() (Output, error) {
	type spec struct {
		Mirrors []repositoryMirror `yaml:"imageDigestMirrors"`
	}
	mirrors, err := repositoryMirrors(slices.DeleteFunc(r.toCopy(), func(image Image) bool { return image.Source.byTag() }))
	if err != nil {
		return Output{}, fmt.Errorf("an ImageDigestMirrorSet: %w", err)
	}
	return object[spec]{"config.openshift.io/v1", "ImageDigestMirrorSet", metadata{Name: "catalogsync-" + r.Catalog}, spec{mirrors}}.render()
}

func (r *Report) renderITMS() (Output, error) {
	type spec struct {
		Mirrors []repositoryMirror `yaml:"imageTagMirrors"`
	}
	if err := refuseCollisions(r.Images); err != nil {
		return Output{}, err
	}
	mirrors, err := repositoryMirrors(slices.DeleteFunc(r.toCopy(), func(image Image) bool { return !image.Source.byTag() }))
	if err != nil {
		return Output{}, fmt.Errorf("an ImageTagMirrorSet: %w", err)
	}
	return object[spec]{"config.openshift.io/v1", "ImageTagMirrorSet", metadata{Name: "catalogsync-" + r.Catalog}, spec{mirrors}}.render()
}

func repositoryMirrors(images []Image) ([]repositoryMirror, error) {
	all, err := redirections(images)
	var mirrors []repositoryMirror
	for _, each := range all {
		// This is the one kind of name that parses, and that the resources' patterns refuse.
		if strings.Contains(each.from.host+each.to.host, "[") {
			return nil, fmt.Errorf("it cannot hold an IPv6 address, so it cannot send %s to %s", each.from.Repository(), each.to.Repository())
		}
		mirrors = append(mirrors, repositoryMirror{each.from.Repository(), []string{each.to.Repository()}})
	}
	return mirrors, err
}
