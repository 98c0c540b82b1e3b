package curate

import (
	"catalogsync/catalog"
	"catalogsync/internal/memory"
)

// pinned returns a bundle with the image by which a catalog serves it, if that has taken the place of a tag.
func pinned(in *memory.Catalog, pkg string, bundle *catalog.Bundle) *catalog.Bundle {
	if !bundle.IsNamedByTag() {
		return bundle
	}
	return bundle.AtDigest(in.Image(pkg, bundle).Digest)
}

// asLastPinned also counts the digest of a copy, since a mirror serves by digest even while it follows a tag.
func (c *curation) asLastPinned(pkg string, bundle *catalog.Bundle) *catalog.Bundle {
	if !bundle.IsNamedByTag() {
		return bundle
	}
	return bundle.AtDigest(c.Memory.Image(pkg, bundle).ServedDigest())
}

// stageImage says how the earlier stage that offers a bundle serves it. It is the zero value if the bundle comes straight from a source.
func (c *curation) stageImage(offered offer, bundle *catalog.Bundle) memory.Image {
	if source := sourceNamed(c.Sources, offered.from); source != nil && source.Stage != nil {
		return source.Stage.Memory.Image(offered.Name, bundle)
	}
	return memory.Image{}
}

// asStageServes keeps a later stage from reading a tag again, which could let in content that the earlier one never saw.
func (c *curation) asStageServes(offered offer, bundle *catalog.Bundle) *catalog.Bundle {
	if !bundle.IsNamedByTag() {
		return bundle
	}
	return bundle.AtDigest(c.stageImage(offered, bundle).ServedDigest())
}

// candidate returns a bundle of a source as it would be served once it is ready.
func (c *curation) candidate(offered offer, bundle *catalog.Bundle) Subject {
	if a := c.approvals[offered.Name]; a != nil {
		return a.decisions[bundle.Name].Subject
	}
	return Subject{offered.Source, offered.Name, c.asStageServes(offered, bundle)}
}

// imagesOf says where the served bundles of a package are pulled from. A bundle stays where it was until it is ready in a new place.
func (c *curation) imagesOf(pkg *curated) (images map[string]memory.Image) {
	for _, bundle := range pkg.served.Bundles {
		if bundle.Image == "" {
			continue
		}
		image := c.Memory.Image(pkg.Name, bundle)
		// The mirror would otherwise go on following the tag of a bundle that it copied before `approval` was set.
		if bundle.IsNamedByTag() && strictestApproval(pkg.rules) != nil {
			image.Digest = image.ServedDigest()
		}
		if pkg.keptFor == "" && bundle == pkg.Bundle(bundle.Name) {
			image = c.moved(pkg, bundle, image)
		}
		if c.Copies != nil {
			if state := c.Copies.Of(Subject{pkg.Source, pkg.Name, bundle.AtDigest(image.Digest)}); state.Ready && state.Image != "" {
				image.Copy, image.CopiedBy = state.Image, c.Config.Name
			}
		}
		if image != (memory.Image{}) {
			if images == nil {
				images = map[string]memory.Image{}
			}
			images[bundle.ContentID()] = image
		}
	}
	return images
}

// moved returns where a bundle that the source offers is to be pulled from, but for the catalog's own mirror.
func (c *curation) moved(pkg *curated, bundle *catalog.Bundle, last memory.Image) memory.Image {
	next := c.stageImage(pkg.offer, bundle)
	if bundle.IsNamedByTag() {
		next.Digest = c.candidate(pkg.offer, bundle).ContentDigest()
	}
	isReady := pkg.unready[bundle.Name].reason == ""
	isOwnCopy := last.CopiedBy == c.Config.Name && c.Config.Mirror.To != ""
	if !isReady && (isOwnCopy || (last.Digest != "" && last.Digest != next.Digest)) {
		return last
	}
	return next
}
