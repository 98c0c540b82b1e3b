package redirect

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redact"
)

// Findings tells of the bundle images that `rewriteImages` leaves where they are, which a cluster behind an air gap cannot pull.
func (r *Result) Findings(name string) []catalog.Finding {
	var left []string
	for _, s := range r.packages {
		left = append(left, s.notMoved...)
	}
	if len(left) == 0 || r.hasMirror {
		return nil
	}
	slices.Sort(left)
	return []catalog.Finding{catalog.Findingf(finding.NotRewritten,
		"no entry of `rewriteImages` in catalog %s matches the bundle images in %s, so OLM pulls those from there",
		name, redact.FirstFew(slices.Compact(left)))}
}

func notMoved(pkg *catalog.Package, rewrites []config.Rewrite) []string {
	if len(rewrites) == 0 {
		return nil
	}
	var repositories []string
	for _, bundle := range pkg.Bundles {
		repository := imageref.Repository(bundle.Image)
		if bundle.Image != "" && !Covers(rewrites, repository) {
			repositories = append(repositories, repository)
		}
	}
	return slices.Compact(repositories)
}
