package mirror

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redact"
	"catalogsync/internal/redirect"
)

// Places says where images belong in a mirror.
type Places struct {
	// To is the prefix for the images that no entry of Rewrites covers.
	To string
	// MaxPathDepth, unless it is zero, is how many path segments a repository under To may have.
	MaxPathDepth int
	Rewrites     []config.Rewrite
}

// PlacesOf returns those that a catalog's config gives.
func PlacesOf(cfg config.Catalog) Places {
	return Places{cfg.Mirror.To, cfg.Mirror.MaxPathDepth, cfg.RewriteImages}
}

// Destination returns an image's place, with the same tag or digest. It is zero if nothing gives it one, and the image itself if it is there already.
func (p Places) Destination(source Reference) (Reference, error) {
	var name string
	switch {
	case redirect.Covers(p.Rewrites, source.Repository()):
		// `rewriteImages` serves only bundle images under such a name, but the others are best kept beside them.
		name, _ = redirect.Rewrite(source.String(), p.Rewrites)
	case p.To == "":
		return Reference{}, nil
	default:
		name = byPrefix(source, p.To)
	}
	destination, err := ParseReference(name)
	if err == nil && destination != source && p.MaxPathDepth > 0 && imageref.IsUnder(destination.Repository(), p.To) {
		destination.path = shortened(destination.path, p.MaxPathDepth)
		destination, err = ParseReference(destination.String())
	}
	if err != nil {
		return Reference{}, fmt.Errorf("the destination of %s would be %s: %w", source, name, err)
	}
	return destination, nil
}

var endsInSum = regexp.MustCompile(`-[0-9a-f]{12}$`)

// shortened joins the last segments of a path that is too deep. It adds a sum of the path, since a-b/c and a/b-c would otherwise meet.
// A path that ends like such a sum gets one too, so that it cannot take the place of one that was shortened.
func shortened(path string, depth int) string {
	segments := strings.Split(path, "/")
	if len(segments) <= depth && !endsInSum.MatchString(path) {
		return path
	}
	last := min(depth, len(segments)) - 1
	joined := strings.Join(append(segments[:last], strings.Join(segments[last:], "-")), "/")
	return fmt.Sprintf("%s-%.6x", joined, sha256.Sum256([]byte(path)))
}

// place gives each image its destination, and warns wherever the catalog would send OLM to another place than the one asked for.
func (r *Report) place(cfg config.Catalog, prefix string) error {
	places := PlacesOf(cfg)
	if prefix != "" && imageref.TrimPrefix(prefix) != imageref.TrimPrefix(places.To) {
		places.To, places.MaxPathDepth = prefix, 0
	}
	var notRewritten, outside []string
	hasMirror := len(places.Rewrites) > 0 || places.To != ""
	isServedThere := cfg.Mirror.To != "" && places.To == cfg.Mirror.To
	for i := range r.Images {
		image := &r.Images[i]
		var err error
		if image.Destination, err = places.Destination(image.Source); err != nil {
			return err
		}
		configured := redirect.Covers(places.Rewrites, image.Source.Repository())
		if configured && prefix != "" && !imageref.IsUnder(image.Destination.Repository(), prefix) {
			outside = withSorted(outside, image.Destination.Repository())
		}
		if hasMirror && !isServedThere && !configured && image.isBundle() && !image.isInMirror() {
			notRewritten = withSorted(notRewritten, image.Source.Repository())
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
	if imageref.IsUnder(source.Repository(), prefix) {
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
