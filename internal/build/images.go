package build

import (
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/curate"
	"catalogsync/internal/finding"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redact"
	"catalogsync/internal/redirect"
)

// AsHanded returns a bundle with the image by which the earlier stage serves it, which is the one that a catalog moves.
// If the catalog has the bundle only from its memory, or the bundle is inline, it returns that as it is, and false.
func (b *Build) AsHanded(c *Catalog, subject curate.Subject) (*catalog.Bundle, bool) {
	from := b.Catalog(c.Curation.TakenFrom(subject.Package))
	if from == nil || subject.Image == "" {
		return subject.Bundle, false
	}
	member, isServed := from.Package(subject.Package)
	if !isServed {
		return subject.Bundle, false
	}
	handed := member.Bundle(subject.Name)
	if handed == nil || handed.ContentID() != subject.ContentID() {
		return subject.Bundle, false
	}
	if subject.IsNamedByTag() {
		handed = handed.AtDigest(subject.ContentDigest())
	}
	return handed, true
}

// uncheckedFindings tells of the bundles that OLM is sent to a mirror for, or away from it, with no check that they can be pulled there.
func (b *Build) uncheckedFindings(c *Catalog) (findings []catalog.Finding) {
	mirrorHost, _, _ := strings.Cut(c.Config.Mirror.To, "/")
	if mirrorHost == "" && len(c.Config.RewriteImages) == 0 {
		return nil
	}
	var unlisted, published []string
	for _, member := range c.Packages() {
		for _, bundle := range member.Bundles {
			if bundle.Image == "" || (mirrorHost != "" && bundle.WrittenImage() != "") {
				continue
			}
			repository := imageref.Repository(bundle.Image)
			host, _, _ := strings.Cut(repository, "/")
			switch {
			case mirrorHost != "":
				if host != mirrorHost {
					published = append(published, host)
				}
			case !redirect.Covers(c.Config.RewriteImages, repository):
			case bundle.WrittenImage() == "":
				published = append(published, host)
			case b.Config.Registries.For(repository) == nil:
				unlisted = append(unlisted, host)
			}
		}
	}
	add := func(hosts []string, format string) {
		slices.Sort(hosts)
		if len(hosts) > 0 {
			findings = append(findings, catalog.Findingf(finding.UncheckedImages, format, c.Name, redact.FirstFew(slices.Compact(hosts))))
		}
	}
	add(unlisted, "catalog %s serves a new bundle at once, although its image may not be in %s yet; "+
		"add that host to `registries` to have the bundle wait for it")
	add(published, "catalog %s sends OLM to %s for the images of `serveImages`, which are neither copied to a mirror nor looked for there; "+
		"publish them to the mirror")
	return findings
}
