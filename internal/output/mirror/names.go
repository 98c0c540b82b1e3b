package mirror

import (
	"catalogsync/config"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redact"
	"catalogsync/internal/redirect"
)

// checkNames warns of the names by which a cluster would not find an image in the mirror.
func (r *Report) checkNames(rewrites []config.Rewrite) {
	for _, image := range r.Images {
		// OLM is given the mirror's own name for such an image, so how the source spells it does not matter.
		if _, by := redirect.Rewrite(image.Source.String(), rewrites); by >= 0 && image.isBundle() && len(image.Roles) == 1 {
			continue
		}
		packages := redact.FirstFew(image.Packages)
		if image.Source.byTag() && !image.isInMirror() {
			r.warn(ByTag, "%s, of %s, is named by tag, which a digest mirror does not cover", image.Source, packages)
		}
		for _, written := range image.WrittenAs {
			if !imageref.HasHost(written) {
				r.warn(ShortName, "%s, of %s, names no registry; it is listed as Docker Hub's, but a node may search others", written, packages)
			}
		}
	}
}
