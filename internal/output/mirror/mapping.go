package mirror

import (
	"cmp"
	"fmt"
	"strings"
)

// renderMapping writes the SOURCE=DESTINATION lines that `oc image mirror --filename` reads.
func (r *Report) renderMapping() (Output, error) {
	if err := cmp.Or(needDestinations(r.Images), refuseCollisions(r.Images)); err != nil {
		return Output{}, err
	}
	var lines []byte
	written := map[Reference]bool{}
	for _, image := range r.toCopy() {
		// Two sources with one digest are the same image, and oc refuses a destination that comes twice.
		if !written[image.Destination] {
			written[image.Destination] = true
			lines = fmt.Appendf(lines, "%s=%s:%s\n", image.Source, image.Destination.Repository(), TagFor(image.Destination))
		}
	}
	return Output{Data: lines}, nil
}

// TagFor makes up a tag for an image that has none. oc takes no digest in a destination, and some registries delete what has no tag.
// It does not start with `sha256-`, because registries keep an image's signatures under that tag.
func TagFor(destination Reference) string {
	if destination.byTag() {
		return destination.tag
	}
	_, digits, _ := strings.Cut(destination.digest, ":")
	return fmt.Sprintf("digest-%.64s", digits)
}
