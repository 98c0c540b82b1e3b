package sync

import (
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// unmetPins has a finding for each pin that does nothing, that names no version, or that leaves nothing to serve.
func unmetPins(cfg config.Source, traits source.Traits, parts []catalog.Part) []catalog.Finding {
	var findings []catalog.Finding
	for _, pin := range cfg.Pins {
		repository, release, _ := strings.Cut(pin, ":")
		pinned := slices.DeleteFunc(slices.Clone(parts), func(p catalog.Part) bool { return p.Repository != repository })
		if problem := pinProblem(traits, release, pinned); problem != "" {
			findings = append(findings, catalog.Findingf(finding.PinUnmet, "%s", problem).In(repository, release))
		}
	}
	return findings
}

func pinProblem(traits source.Traits, release string, parts []catalog.Part) string {
	var versions []semver.Version
	for _, part := range parts {
		isCeiling := part.MaxVersion != "" || traits.IsCatalog
		if !isCeiling && part.Release == release {
			return ""
		}
		for _, given := range part.Artifact.Parts() {
			for _, bundle := range given.Bundles {
				if version, err := semver.ParseTolerant(bundle.Version); isCeiling && err == nil {
					versions = append(versions, version)
				}
			}
		}
	}
	semver.Sort(versions)
	switch ceiling, err := semver.ParseTolerant(release); {
	case len(versions) == 0:
		return "this pinned release is not being served"
	case err != nil:
		highest := versions[len(versions)-1].String()
		return "this pin does nothing: a pin on single bundles or on a catalog's package names the last version to serve, such as " +
			highest + ", and not a tag"
	case ceiling.LT(versions[0]):
		return "this pin leaves nothing to serve, since its lowest version is " + versions[0].String()
	case !slices.ContainsFunc(versions, ceiling.EQ):
		return "no bundle has this pinned version, so those below it are served"
	}
	return ""
}

// unmetFilters has a finding for each entry of `packages` and `exclude` that does nothing, and one if together they leave nothing.
func unmetFilters(cfg config.Source, traits source.Traits, listing source.Listing, records map[string]store.Record) []catalog.Finding {
	if len(cfg.Packages)+len(cfg.Exclude) == 0 {
		return nil
	}
	repositories := lists.Map(listing.Items, func(item source.Item) string { return item.Repository })
	repositories = slices.AppendSeq(append(repositories, listing.Unselected...), maps.Keys(listing.Failed))
	for _, record := range records {
		if record.Served != nil && record.Retired.IsZero() {
			repositories = append(repositories, record.Repository)
		}
	}
	slices.Sort(repositories)
	repositories = slices.Compact(repositories)
	selected := slices.DeleteFunc(slices.Clone(repositories), func(name string) bool { return !cfg.Selects(name) })

	noun, whole := "repository", "repositories"
	if traits.IsCatalog {
		noun, whole = "package", "packages"
	}
	var findings []catalog.Finding
	report := func(format string, args ...any) {
		findings = append(findings, catalog.Findingf(finding.FilterUnmet, format, args...))
	}
	for _, entry := range cfg.Packages.Unmatched(selected) {
		if slices.ContainsFunc(repositories, config.Names{entry}.Match) {
			report("`packages` has %q, and `exclude` leaves out all that it matches", entry)
		} else {
			report("`packages` has %q, which matches no %s", entry, noun)
		}
	}
	// A partial listing may hide the very repository that an entry is meant for.
	if listing.Partial == "" {
		for _, entry := range cfg.Exclude.Unmatched(repositories) {
			report("`exclude` has %q, which matches no %s; it takes whole %s, and `pins` holds one at a version", entry, noun, whole)
		}
	}
	if len(cfg.Packages) == 0 && len(repositories) > 0 && len(selected) == 0 {
		report("`exclude` leaves out every %s", noun)
	}
	return findings
}
