package build

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/memory"
	"catalogsync/internal/redirect"
)

// Catalog is a source's content, or a subset or merge of sources, at one moment. It never changes.
type Catalog struct {
	Name    string
	Derived bool
	// Config is a derived catalog's entry, or the same fields of a source.
	Config config.Catalog
	// Snapshot is what is served.
	*catalog.Snapshot
	// Curation has the packages before their bundles are given images, and says what was kept out or added, and why.
	Curation *curate.Result
	// KeptOut counts the bundles that no channel has, by reason.
	KeptOut map[string]int
	// Redirect leads from the curation's snapshot to the one that is served.
	Redirect *redirect.Result
	// Findings are the curation's, and then those about serving it.
	Findings []catalog.Finding
	// Roots names the sources that the content comes from, directly or through earlier stages.
	Roots config.Names
	// AwaitsMemory is set while the catalog, or an earlier stage, holds back all that a hold covers, for lack of a memory.
	AwaitsMemory bool
	recall       Recall
	// reviews and copies are the facts that its holds went by.
	reviews curate.Reviews
	copies  curate.Copies
	// inputs are what it was made from, and source is what later stages are made from.
	inputs []*curate.Source
	source *curate.Source
}

// Blocks returns those of the catalog and of all that it derives from.
func (c *Catalog) Blocks() []catalog.Block { return c.source.Blocks }

// Route returns the catalogs that a package has passed through on its way to a catalog, its source's own first.
func (b *Build) Route(c *Catalog, member catalog.Member) []*Catalog {
	if !c.Derived {
		return nil
	}
	// A later stage may retain a package that this one has let go, or that came from a source which it no longer has.
	takenFrom := c.Curation.TakenFrom(member.Name)
	isKnown := slices.Contains(c.Config.Sources, takenFrom)
	for _, name := range c.Config.Sources {
		if from := b.Catalog(name); from != nil && (name == takenFrom || !isKnown && slices.Contains(from.Roots, member.Source)) {
			return append(b.Route(from, member), from)
		}
	}
	return nil
}

// ImageStages returns what decides the images of a package that has come by a route. The catalog's own stage is the last.
// There are none if every bundle is served as its source has it.
func (c *Catalog) ImageStages(pkg string, route []*Catalog, published func(by *Catalog) redirect.Bundles) []redirect.Stage {
	var images map[string]memory.Image
	if c.Derived {
		images = c.Curation.Memory.Packages[pkg].Images
	}
	var stages []redirect.Stage
	if first := (redirect.Stage{Digests: redirect.DigestsIn(images)}); !first.IsZero() {
		stages = append(stages, first)
	}
	for _, each := range append(slices.Clip(route), c) {
		stage := redirect.Stage{Published: published(each), Rewrites: each.Config.RewriteImages}
		if each.Config.Mirror.To != "" {
			stage.Copies = redirect.CopiesIn(images, each.Name)
			// Only a copy moves a bundle into a mirror. Until then it stays where it was served from.
			stage.Rewrites, stage.HasMirror = each.Curation.Memory.Rewrites, true
		}
		if !stage.IsZero() || (each == c && len(stages) > 0) {
			stages = append(stages, stage)
		}
	}
	return stages
}

// withImages returns the catalog with each bundle's image as it is to be served now. That is a copy, unless nothing is new.
// earlier is the catalog of that name in the previous build, and may be nil.
func (b *Build) withImages(c, earlier *Catalog) *Catalog {
	served := func(publish config.Publish) redirect.Packages {
		if !publish.ServeImages {
			return nil
		}
		return b.Facts.Published.Of(publish.Repository)
	}
	input := redirect.Input{Curated: c.Curation.Snapshot, Stages: map[string][]redirect.Stage{}, HasMirror: c.Config.Mirror.To != ""}
	for _, member := range c.Curation.Snapshot.Packages() {
		stages := c.ImageStages(member.Name, b.Route(c, member), func(of *Catalog) redirect.Bundles { return served(of.Config.Publish)[member.Name] })
		if len(stages) > 0 {
			input.Stages[member.Name] = stages
		}
	}
	if earlier != nil {
		input.Previous = earlier.Redirect
	}
	result := redirect.Apply(input)
	if result == c.Redirect {
		return c
	}
	next := *c
	next.Snapshot, next.Redirect = result.Served, result
	next.Findings = slices.Concat(c.recallFindings(), c.Curation.Findings, checkListingSize(&next), result.Findings(c.Name), b.uncheckedFindings(&next))
	return &next
}

// checkListingSize warns of a catalog that OLM would need too much memory for, since it keeps the whole of ListBundles.
func checkListingSize(c *Catalog) []catalog.Finding {
	const largeListing limit.Bytes = 256 << 20
	var size limit.Bytes
	for _, member := range c.Packages() {
		size += limit.Bytes(member.ListingSize())
	}
	if size <= largeListing {
		return nil
	}
	return []catalog.Finding{catalog.Findingf(finding.LargeCatalog,
		"ListBundles of catalog %s is %s, past %s, and OLM keeps all of it in memory; choose fewer with `packages`, or serve the bundles by image with `publish.serveImages`", c.Name, size, largeListing)}
}
