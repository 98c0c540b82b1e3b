package mirror

import (
	"slices"

	"catalogsync/internal/build"
	"catalogsync/internal/guard"
	"catalogsync/internal/imageref"
	"catalogsync/internal/output"
	"catalogsync/internal/redact"
	"catalogsync/internal/redirect"
)

// checkSources notes where the catalog may lack bundles, or may lag behind its sources.
func (r *Report) checkSources(content *output.Content) {
	for _, source := range content.Evidence.Sources {
		for _, doubt := range source.Doubts {
			if doubt.Missing {
				r.noteIncomplete("source %s: %s", source.Name, doubt)
			} else {
				r.warn(OutOfDate, "source %s: %s, so its last good content is listed", source.Name, doubt)
			}
		}
		var withheld []string
		for _, release := range source.Withheld {
			withheld = withSorted(withheld, release.Repository)
		}
		if len(withheld) > 0 {
			r.warn(Withheld, "source %s: `verify` withholds releases of %s, whose images are not listed", source.Name, redact.FirstFew(withheld))
		}
		if source.ListingCapped {
			r.warn(OutOfDate, "source %s: the registry cut its last listing short, so it may hold more than the catalog does", source.Name)
		}
		if source.Unsettled && len(source.Doubts) == 0 {
			r.warn(OutOfDate, "source %s: its last poll failed or has not ended, so the catalog may be about to change", source.Name)
		}
	}
	if content.AwaitsMemory {
		r.noteIncomplete("%v", guard.ErrAwaitsMemory)
	}
}

// checkPublished notes the bundles that `serveImages` is yet to give an image, which the cluster will then need.
func (r *Report) checkPublished(content *output.Content) {
	var waiting []string
	for _, member := range content.Redirect.BeforeRewrite.Packages() {
		mayServe := func(c *build.Catalog) bool { return redirect.MayServe(c.Config.Publish, member.Name) }
		if !mayServe(content.Catalog) && !slices.ContainsFunc(content.Routes[member.Name], mayServe) {
			continue
		}
		for _, bundle := range member.Bundles {
			if bundle.Image == "" {
				waiting = append(waiting, bundle.Name)
			}
		}
	}
	publish := content.Config.Publish
	if publish.Repository != "" && !publish.ServeImages && redirect.CountInline(content.Curated()) > 0 {
		r.warn(OnlyPublished,
			"the catalog's published image names bundle images in %s*, which are not listed; set `publish.serveImages` to serve and list them",
			imageref.BundlesPrefix(publish.Repository, publish.FlatBundles))
	}
	if len(waiting) > 0 {
		r.noteIncomplete("`serveImages` has not yet published the images of %s", redact.FirstFew(waiting))
	}
}
