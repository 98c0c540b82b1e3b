package sync

import (
	"maps"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/store"
)

// content is what a source serves. It is built whole from the records, and never patched.
type content struct {
	records map[string]store.Record
	// artifacts has the opened form of each record's served release, by the record's key.
	artifacts map[string]*catalog.Artifact
	snapshot  *catalog.Snapshot
	findings  []catalog.Finding
	// incomplete is set while something that the source holds has never arrived, or was lost.
	incomplete bool
}

func newContent(cfg config.Source, records map[string]store.Record, artifacts map[string]*catalog.Artifact) *content {
	c := &content{records: records, artifacts: make(map[string]*catalog.Artifact, len(records))}
	parts := make([]catalog.Part, 0, len(records))
	for _, key := range slices.Sorted(maps.Keys(records)) {
		record := records[key]
		if !cfg.Selects(record.Repository) {
			continue
		}
		c.findings = append(c.findings, record.Findings...)
		for _, passed := range record.Passed {
			if passed.Findings == nil && record.Served != nil {
				passed.Findings = []catalog.Finding{catalog.NewFinding(catalog.Error, "invalid-bundle", "the tag now holds an image that is no bundle, so its last bundle stays; delete the tag to remove that")}
			}
			for _, finding := range passed.Findings {
				c.findings = append(c.findings, finding.In(record.Repository, passed.Name))
			}
		}
		c.incomplete = c.incomplete || (artifacts[key] == nil && (record.Stamp == "" || record.Served != nil) && record.Findings == nil)
		switch artifact := artifacts[key]; {
		case record.Served == nil:
		case artifact == nil:
			c.findings = append(c.findings, catalog.NewFinding(catalog.Error, "store-damaged",
				"its stored files are damaged, so it is not served until it is downloaded again").In(record.Repository, record.Served.Name))
		default:
			c.artifacts[key] = artifact
			part := catalog.Part{Repository: record.Repository, Release: record.Served.Name, Artifact: artifact}
			if record.Bundle {
				part.MaxVersion = cfg.Pin(record.Repository)
			}
			parts = append(parts, part)
		}
	}
	if len(parts) > 0 {
		c.findings = append(c.findings, unmetPins(cfg, parts)...)
	}
	members, findings := catalog.Assemble(cfg.Name, parts)
	c.snapshot, c.findings = catalog.NewSnapshot(members), append(c.findings, findings...)
	return c
}

func unmetPins(cfg config.Source, parts []catalog.Part) []catalog.Finding {
	var findings []catalog.Finding
	for _, pin := range cfg.Pins {
		repository, release, _ := strings.Cut(pin, ":")
		if !slices.ContainsFunc(parts, func(p catalog.Part) bool {
			return p.Repository == repository && (p.Release == release || p.MaxVersion != "")
		}) {
			findings = append(findings, catalog.NewFinding(catalog.Warning, "pin-unmet", "this pinned release is not being served").In(repository, release))
		}
	}
	return findings
}
