package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"catalogsync/internal/imageref"
)

// skopeoRegistry is one registry's entry in the file that `skopeo sync --src yaml` reads.
type skopeoRegistry struct {
	// TLSVerify is in the file because skopeo ignores --src-tls-verify for a source of this kind.
	TLSVerify *bool `yaml:"tls-verify,omitempty"`
	// Images has the tags and digests of each repository.
	Images map[string][]string `yaml:"images"`
}

// renderSkopeo starts the file with the command that puts each image at its destination, since the file itself can name none.
func (r *Report) renderSkopeo() (Output, error) {
	if err := refuseCollisions(r.Images); err != nil {
		return Output{}, err
	}
	images, registries := r.toCopy(), map[string]skopeoRegistry{}
	for _, image := range images {
		source := image.Source
		registry, known := registries[source.host]
		if !known {
			registry.Images = map[string][]string{}
			if slices.Contains(r.InsecureRegistries, source.host) {
				registry.TLSVerify = new(false)
			}
			registries[source.host] = registry
		}
		registry.Images[source.path] = append(registry.Images[source.path], cmp.Or(source.tag, source.digest))
	}
	var file Output
	heading, err := skopeoCommand(images)
	if err != nil {
		file.Warnings = []Warning{warningf(SkopeoLayout, "no `skopeo sync` puts every image where it belongs: %v. Copy by -o mapping instead", err)}
		heading = file.Warnings[0].Message
	}
	file.Data, err = appendYAML([]byte("# "+heading+"\n"), registries)
	return file, err
}

// layout is one of the two ways in which `skopeo sync` names an image under its destination.
type layout struct {
	flag, name string
	below      func(Reference) string
}

var (
	scoped = layout{" --scoped", "with --scoped", Reference.Repository}
	flat   = layout{"", "without --scoped", func(r Reference) string { return path.Base(r.path) }}
)

// anyMirror stands for the destination of a catalog that names none.
const anyMirror = "mirror.example.com"

func skopeoCommand(images []Image) (string, error) {
	var faults []string
	for _, l := range []layout{scoped, flat} {
		root, err := l.rootFor(images)
		if err == nil {
			return fmt.Sprintf("skopeo sync --all --preserve-digests%s --src yaml --dest docker FILE %s", l.flag, cmp.Or(root, "MIRROR")), nil
		}
		faults = append(faults, fmt.Sprintf("%s, %v", l.name, err))
	}
	return "", fmt.Errorf("%s; %s", faults[0], faults[1])
}

// rootFor returns the argument under which skopeo puts every image at its destination, or "" if no image has one.
func (l layout) rootFor(images []Image) (root string, err error) {
	if i := slices.IndexFunc(images, func(image Image) bool { return !image.Destination.IsZero() }); i >= 0 {
		first := images[i]
		var fits bool
		root, fits = strings.CutSuffix(first.Destination.Repository(), "/"+l.below(first.Source))
		if !fits || !imageref.IsPrefix(root) {
			return "", fmt.Errorf("%s cannot become %s", first.Source.Repository(), first.Destination.Repository())
		}
	}
	copies := make([]Image, len(images))
	for i, image := range images {
		from := image.Source.Repository()
		to := cmp.Or(root, anyMirror) + "/" + l.below(image.Source)
		landed, err := ParseReference(to + strings.TrimPrefix(image.Source.String(), from))
		if err != nil {
			return "", fmt.Errorf("%s would become %s, which is not a valid name", from, to)
		} else if !image.Destination.IsZero() && landed != image.Destination {
			return "", fmt.Errorf("%s would become %s, and not %s", from, to, image.Destination.Repository())
		}
		copies[i] = Image{Source: image.Source, Destination: landed}
	}
	if found := collisions(copies); len(found) > 0 {
		return "", errors.New(found[0])
	}
	return root, nil
}
