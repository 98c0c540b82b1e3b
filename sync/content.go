package sync

import (
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Content is what a source serves. It is built whole from the records, and never patched.
type Content struct {
	Records map[string]store.Record
	artifacts
	// keptItems counts the records whose artifact is served, and those whose release is withheld.
	keptItems int
	Snapshot  *catalog.Snapshot
	Findings  []catalog.Finding
	// Withheld has the packages of which `verify` withholds a release.
	Withheld []string
	// Absences are the bundles that have been compiled, and that the snapshot lacks.
	Absences catalog.Absences
	// PinnedEntries are what pins took out of the channels of a file-based catalog.
	PinnedEntries catalog.Absences
	// AllowedByAdmin is set if the commit that made this content removed something under --allow-removals.
	AllowedByAdmin bool
	// itemDoubts are the doubts that follow from the records.
	itemDoubts status.Doubts
	signing    func() signing
}

// newContent assembles the records that the config selects. available may hold more artifacts than they name.
func newContent(cfg config.Source, traits source.Traits, work *assembly, records map[string]store.Record, available artifacts) *Content {
	c := &Content{Records: records, artifacts: make(artifacts, len(records))}
	parts := make([]catalog.Part, 0, len(records))
	awaiting := map[*catalog.Artifact]bool{}
	for _, record := range selected(cfg, records) {
		c.Findings = append(append(c.Findings, record.Findings...), rejections(cfg, record)...)
		if record.Withheld != nil {
			c.keptItems, c.Withheld = c.keptItems+1, append(c.Withheld, record.WithheldPackages...)
		}
		artifact := available.ArtifactOf(record)
		if doubt, inDoubt := doubtAbout(record, artifact != nil); inDoubt {
			c.itemDoubts = append(c.itemDoubts, doubt)
		}
		if artifact != nil {
			part := catalog.Part{Repository: record.Repository, Release: record.Served.Name, Artifact: artifact, Inference: inferenceFor(cfg, record)}
			if record.SingleBundle {
				part.MaxVersion = cfg.Pin(record.Repository)
			}
			if record.AwaitsReplacement {
				awaiting[artifact] = true
			}
			c.artifacts[record.Served.Artifact], parts = artifact, append(parts, part)
		} else if record.Served != nil {
			c.Findings = append(c.Findings, catalog.Findingf(finding.StoreDamaged,
				"its stored files are damaged, so it is not served until it is downloaded again").In(record.Repository, record.Served.Name))
		}
	}
	c.keptItems += len(parts)
	if len(parts) > 0 {
		c.Findings = append(c.Findings, unmetPins(cfg, traits, parts)...)
	}
	c.Findings = append(c.Findings, catalogImages(cfg, records, len(parts) == 0)...)
	parts, early := withoutEarlyReplacements(cfg.Name, parts, awaiting)
	all := work.Assemble(cfg.Name, parts)
	if traits.IsCatalog {
		c.PinnedEntries = work.applyPins(cfg, &all)
	}
	c.Snapshot = catalog.NewSnapshot(all.Members).WithExtras(catalog.ExtrasOf(cfg.Name, parts))
	c.Findings = append(c.Findings, all.Findings...)
	c.Absences = slices.Concat(all.Absences, early)
	c.Absences.Sort()
	c.itemDoubts = mergeDoubts(c.itemDoubts)
	return c
}

// artifacts has the opened artifact of each release that is served, by its name in the store.
type artifacts map[string]*catalog.Artifact

// ArtifactOf returns what is served of a record, or nil.
func (a artifacts) ArtifactOf(record store.Record) *catalog.Artifact {
	if record.Served == nil {
		return nil
	}
	return a[record.Served.Artifact]
}

func rejections(cfg config.Source, record store.Record) []catalog.Finding {
	var findings []catalog.Finding
	for _, rejected := range record.Rejected {
		if rejected.Findings == nil && record.Served != nil {
			rejected.Findings = []catalog.Finding{catalog.Findingf(finding.InvalidBundle, "the tag now holds an image that is no bundle, so its last bundle stays; delete the tag to remove that")}
		}
		// A newer compiler, or `strict`, may reject the very release that is served.
		stillServed := record.Served != nil && record.Served.Name == rejected.Name && record.Served.Digest == rejected.Digest
		for _, reason := range rejected.Findings {
			if cfg.Strict {
				reason.Severity = catalog.Error
			}
			if stillServed && reason.Severity != catalog.Error {
				continue // The form that is served has its own warnings.
			}
			if stillServed {
				reason.Message += "; the form that was compiled earlier is still served, until this is mended or removed"
			} else if reason.Severity == catalog.Error && record.Served != nil && record.Served.Name == rejected.Name {
				reason.Message += "; its last good form is still served"
			}
			findings = append(findings, reason.In(record.Repository, rejected.Name))
		}
	}
	if withheld := record.Withheld; withheld != nil {
		for _, reason := range withheld.Findings {
			reason = reason.In(record.Repository, withheld.Name)
			if !slices.Contains(findings, reason) {
				findings = append(findings, reason)
			}
		}
	}
	return findings
}

// catalogImages has a finding for each repository of an oci source that holds index images.
// They often lie beside the bundles that they list, so that is an error only if nothing else is served.
func catalogImages(cfg config.Source, records map[string]store.Record, nothingServed bool) []catalog.Finding {
	tags := map[string]string{}
	for key, record := range records {
		if len(record.Rejected) > 0 && record.Rejected[0].CatalogImage && source.Selects(cfg, key, record.Repository) {
			if tag, first := record.Rejected[0].Name, tags[record.Repository]; first == "" || tag < first {
				tags[record.Repository] = tag
			}
		}
	}
	var findings []catalog.Finding
	for _, repository := range slices.Sorted(maps.Keys(tags)) {
		found := catalog.Findingf(finding.CatalogImage, "this is an index image, and a source of type oci serves only bundles; follow it with type: fbc and `image`, or list the repository under `exclude`")
		if nothingServed {
			found.Severity = catalog.Error
		}
		findings = append(findings, found.In(repository, tags[repository]))
	}
	return findings
}

// inferenceFor says what to do about the edges that a record's package does not declare.
func inferenceFor(cfg config.Source, record store.Record) graph.Inference {
	switch {
	case cfg.InferEdges != nil && !*cfg.InferEdges:
		return graph.InferNothing
	case record.GraphHint.SemverMode:
		return graph.InferAsAsked
	case record.GraphHint.FBCEnabled:
		return graph.InferForLackOfFBC
	}
	return graph.InferAndReport
}
