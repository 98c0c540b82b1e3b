package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/copies"
	"catalogsync/internal/imageref"
	"catalogsync/internal/output"
	"catalogsync/internal/redact"
)

// Request says which catalog to list.
type Request struct {
	Catalog string
	// To, which may be empty, is the prefix for the images that `rewriteImages` gives no destination. It takes the place of `mirror.to`.
	To string
}

// Check refuses a prefix under which no image could be.
func (r Request) Check() error {
	if r.To != "" && !imageref.IsPrefix(r.To) {
		return errors.New("write it like mirror.example.com or mirror.example.com/team, with no scheme, tag or wildcard")
	}
	return nil
}

// List reads every bundle that a catalog serves, or that waits for its images, one at a time. cfg is the config that the catalog is served under.
func List(ctx context.Context, request Request, content *output.Content, cfg *config.Config) (*Report, error) {
	found := collector{
		report: &Report{Catalog: request.Catalog, Digest: content.Digest(), Images: []Image{}, Warnings: []Warning{}},
		images: map[Reference]*Image{}, parsed: map[string]Reference{}, invalid: map[string][]string{},
		doubtful: map[string]doubt{}, known: content.Copies,
	}
	needed := map[string][]*catalog.Bundle{}
	for _, member := range content.Redirect.BeforeRewrite.Packages() {
		needed[member.Name] = slices.Clone(member.Bundles)
	}
	for _, subject := range content.Awaited {
		isListed := func(other *catalog.Bundle) bool { return copies.Key(other) == copies.Key(subject.Bundle) }
		if !slices.ContainsFunc(needed[subject.Package], isListed) {
			needed[subject.Package] = append(needed[subject.Package], subject.Bundle)
		}
	}
	for _, pkg := range slices.Sorted(maps.Keys(needed)) {
		if err := found.addPackage(ctx, pkg, needed[pkg]); err != nil {
			return nil, err
		}
	}
	for _, image := range content.Config.Mirror.AdditionalImages {
		found.add(mention{text: image, role: AsAdditional}, "", ForAdditionalImages)
	}
	report := found.finish()
	report.checkSources(content)
	report.checkPublished(content)
	if err := report.place(content.Config, request.To); err != nil {
		return nil, err
	}
	report.checkNames(content.Config)
	report.noteInsecure(cfg)
	if publish := content.Config.Publish; publish.Repository != "" {
		report.CatalogImage = CatalogImage{Reference: publish.Repository + ":" + publish.Tags.Names()[0], Runs: publish.BaseImage != ""}
	}
	return report, nil
}

// collector gathers the images of a catalog's bundles.
type collector struct {
	report *Report
	images map[Reference]*Image
	// parsed has each spelling that has been read, since versions repeat most of their images, and parsing one is slow.
	parsed map[string]Reference
	// invalid has the bundles that hold each text that does not parse.
	invalid map[string][]string
	// doubtful has the texts that may name an image which the operator needs.
	doubtful map[string]doubt
	known    copies.Known
}

type doubt struct{ places, packages []string }

func (c *collector) addPackage(ctx context.Context, pkg string, bundles []*catalog.Bundle) error {
	var withoutOperator []string
	for _, bundle := range bundles {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		mentions, err := mentionsOf(bundle, nil)
		switch {
		case errors.Is(err, errMalformedCSV):
			c.report.noteIncomplete("bundle %s: %v", bundle.Name, err)
		case err != nil:
			return fmt.Errorf("bundle %s: %w", bundle.Name, err)
		case bundle.Image != "" && !slices.ContainsFunc(mentions, mention.isOfOperator):
			read := c.known.ImagesOf(pkg, bundle)
			mentions = append(mentions, mentionsFrom(read, AsRelated, "")...)
			if len(read) == 0 {
				withoutOperator = append(withoutOperator, bundle.Name)
			}
		}
		for _, m := range mentions {
			c.add(m, pkg, bundle.Name)
		}
	}
	if len(withoutOperator) > 0 {
		c.report.warn(NoOperatorImage, "the catalog names only the bundle image of %s, so any image that the operator runs is not listed",
			redact.FirstFew(withoutOperator))
	}
	return nil
}

func (c *collector) add(m mention, pkg, bundle string) {
	if m.doubtfulIn != "" {
		seen := c.doubtful[m.text]
		c.doubtful[m.text] = doubt{withSorted(seen.places, m.doubtfulIn), withSorted(seen.packages, pkg)}
		return
	}
	source, known := c.parsed[m.text]
	if !known {
		var err error
		if source, err = ParseReference(m.text); err != nil {
			c.invalid[m.text] = withSorted(c.invalid[m.text], bundle)
			return
		}
		c.parsed[m.text] = source
	}
	image := c.images[source]
	if image == nil {
		image = &Image{Source: source, Packages: []string{}}
		c.images[source] = image
	}
	image.Roles, image.Bundles = withSorted(image.Roles, m.role), append(image.Bundles, bundle)
	if pkg != "" {
		image.Packages = withSorted(image.Packages, pkg)
	}
	if !known && m.text != source.String() {
		image.WrittenAs = withSorted(image.WrittenAs, m.text)
	}
}

func (c *collector) finish() *Report {
	for _, image := range c.images {
		c.report.Images = append(c.report.Images, *image)
	}
	slices.SortFunc(c.report.Images, func(a, b Image) int { return strings.Compare(a.Source.String(), b.Source.String()) })
	for _, text := range slices.Sorted(maps.Keys(c.invalid)) {
		c.report.warn(InvalidReference, "%.300q is not an image's name, and is left out; it is in %s", text, redact.FirstFew(c.invalid[text]))
	}
	for _, text := range slices.Sorted(maps.Keys(c.doubtful)) {
		if source, err := ParseReference(text); err == nil && c.images[source] != nil {
			continue
		}
		found := c.doubtful[text]
		c.report.warn(PossibleImage, "%.300q, in %s of %s, may name an image, and is not listed",
			text, redact.FirstFew(found.places), redact.FirstFew(found.packages))
	}
	return c.report
}
