package mirror

import (
	"cmp"

	"catalogsync/config"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redact"
	"catalogsync/internal/redirect"
)

// checkNames warns of the names by which a cluster would not find an image in the mirror.
func (r *Report) checkNames(cfg config.Catalog) {
	for _, image := range r.Images {
		// OLM is given the mirror's own name for such an image, so how the source spells it does not matter.
		_, by := redirect.Rewrite(image.Source.String(), cfg.RewriteImages)
		if (by >= 0 || cfg.Mirror.To != "") && image.isBundle() && len(image.Roles) == 1 {
			continue
		}
		packages := cmp.Or(redact.FirstFew(image.Packages), "`additionalImages`")
		if image.Source.byTag() && !image.isInMirror() {
			r.warn(ByTag, "%s, of %s, is named by tag, which a digest mirror does not cover; nodes need a tag mirror too, such as an ImageTagMirrorSet", image.Source, packages)
		}
		for _, written := range image.WrittenAs {
			if !imageref.HasHost(written) {
				r.warn(ShortName, "%s, of %s, names no registry; it is listed as Docker Hub's, but a node may search others", written, packages)
			}
		}
	}
}
