package mirror

import (
	"fmt"
	"regexp"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redact"
	"catalogsync/internal/redirect"
)

// place gives each image its destination, and warns wherever the catalog would send OLM to another place than the one asked for.
func (r *Report) place(rewrites []config.Rewrite, prefix string) error {
	var notRewritten, outside []string
	hasMirror := len(rewrites) > 0 || prefix != ""
	for i := range r.Images {
		image := &r.Images[i]
		var destination string
		configured := redirect.Covers(rewrites, image.Source.repository())
		if configured {
			// `rewriteImages` serves only bundle images under such a name, but the others are best kept beside them.
			destination, _ = redirect.Rewrite(image.Source.String(), rewrites)
		} else if prefix != "" {
			destination = byPrefix(image.Source, prefix)
		}
		if destination != "" {
			var err error
			if image.Destination, err = parseReference(destination); err != nil {
				return fmt.Errorf("the destination of %s would be %s: %w", image.Source, destination, err)
			}
		}
		if configured && prefix != "" && !imageref.IsUnder(image.Destination.repository(), prefix) {
			outside = withSorted(outside, image.Destination.repository())
		}
		if hasMirror && !configured && image.isBundle() && !image.isInMirror() {
			notRewritten = withSorted(notRewritten, image.Source.repository())
		}
	}
	if len(outside) > 0 {
		r.warn(OutsidePrefix, "`rewriteImages` comes before --to, so these destinations are not under %s: %s", prefix, redact.FirstFew(outside))
	}
	if len(notRewritten) > 0 {
		r.warn(NotRewritten, "no entry of `rewriteImages` matches the bundle images in %s, so the catalog sends OLM there, and not to the mirror",
			redact.FirstFew(notRewritten))
	}
	for _, collision := range collisions(r.Images) {
		r.warn(Collision, "%s", collision)
	}
	return nil
}

var notInSegment = regexp.MustCompile(`[^a-z0-9.-]+`)

// byPrefix keeps the source's host as a path segment, as `skopeo sync --scoped` does, so that two registries stay apart.
func byPrefix(source Reference, prefix string) string {
	if imageref.IsUnder(source.repository(), prefix) {
		return source.String()
	}
	segment := strings.Trim(notInSegment.ReplaceAllString(strings.ToLower(source.host), "-"), "-")
	return imageref.TrimPrefix(prefix) + "/" + segment + strings.TrimPrefix(source.String(), source.host)
}

// collisions describes each tag that two images would both have. Images that are named by digest can share a repository.
func collisions(images []Image) []string {
	owners := map[Reference]Reference{}
	// A copy must not overwrite another image of the catalog, either.
	for _, image := range images {
		owners[image.Source] = image.Source
	}
	var found []string
	for _, image := range images {
		if !image.Destination.byTag() {
			continue
		}
		if owner, taken := owners[image.Destination]; !taken {
			owners[image.Destination] = image.Source
		} else if owner != image.Source {
			found = append(found, fmt.Sprintf("%s and %s would both be %s", owner, image.Source, image.Destination))
		}
	}
	return found
}
