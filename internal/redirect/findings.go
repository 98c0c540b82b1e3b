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
	if len(r.rewrites) == 0 {
		return nil
	}
	var left []string
	for _, s := range r.packages {
		left = append(left, s.notMoved...)
	}
	if slices.Sort(left); len(left) == 0 {
		return nil
	}
	return []catalog.Finding{catalog.Findingf(finding.NotRewritten,
		"no entry of `rewriteImages` in catalog %s matches the bundle images in %s, so OLM pulls those from there", name, redact.FirstFew(slices.Compact(left)))}
}

func notMoved(pkg *catalog.Package, rewrites []config.Rewrite) []string {
	if len(rewrites) == 0 {
		return nil
	}
	var repositories []string
	for _, bundle := range pkg.Bundles {
		repository := imageref.Repository(bundle.Image)
		covers := func(r config.Rewrite) bool {
			return imageref.IsUnder(repository, r.From) || imageref.IsUnder(repository, r.To)
		}
		if bundle.Image != "" && !slices.ContainsFunc(rewrites, covers) {
			repositories = append(repositories, repository)
		}
	}
	return slices.Compact(repositories)
}
