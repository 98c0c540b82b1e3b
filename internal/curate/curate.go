// Package curate makes a derived catalog from its sources and its rules, and gives the reason for each absence.
// It is pure: the time and the ages of bundles are part of its input.
package curate

import (
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
)

// Input is all that a derived catalog depends on.
type Input struct {
	// Config must have passed the checks of config.Load.
	Config config.Catalog
	// Sources are in the config's order. Where two hold a package, the earlier wins.
	Sources []*catalog.Snapshot
	Now     time.Time
	// FirstSeen says when a source first showed a bundle. A zero time means that it is old, and a nil function that all are.
	// It is asked only about packages that have a minAge, and on every call of Curate.
	FirstSeen func(source, pkg string, bundle *catalog.Bundle) time.Time
	// Previous, which may be nil, is any earlier result. It saves work, and has no effect on the outcome.
	Previous *Result
}

// Curate returns the catalog that the input describes.
func Curate(in Input) *Result {
	cfg, result := in.Config, new(Result)
	var members []catalog.Member
	var names []string
	winners := map[string]string{}
	for _, snapshot := range in.Sources {
		for _, member := range snapshot.Packages() {
			if len(cfg.Packages) > 0 && !cfg.Packages.Match(member.Repository) && !cfg.Packages.Match(member.Name) {
				continue
			}
			names = append(names, member.Repository, member.Name)
			if winner, taken := winners[member.Name]; taken {
				result.Findings = append(result.Findings, catalog.Findingf(finding.PackageClash,
					"catalog %s serves package %s from source %s, and not from source %s", cfg.Name, member.Name, winner, member.Source).In(member.Repository, member.Release))
				continue
			}
			winners[member.Name] = member.Source
			members = append(members, member)
		}
	}
	result.Snapshot = catalog.NewSnapshot(members).WithExtras(extras(in))
	result.Missing = slices.DeleteFunc(append([]string{}, cfg.Packages...), func(pattern string) bool {
		return slices.ContainsFunc(names, config.Names{pattern}.Match)
	})
	// With nothing to choose from, the sources' own state says why.
	if slices.ContainsFunc(in.Sources, func(s *catalog.Snapshot) bool { return len(s.Packages()) > 0 }) {
		for _, entry := range result.Missing {
			result.Findings = append(result.Findings, catalog.Findingf(finding.FilterUnmet, "`packages` of catalog %s has %q, which matches no package of its sources", cfg.Name, entry))
		}
	}
	return result
}
