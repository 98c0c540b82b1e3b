package publish

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/redact"
	"catalogsync/internal/redirect"
	"catalogsync/internal/status"
)

// Describe adds the state of each target's images to the status, with the findings that matter only for images.
// The state of a source's own catalog goes with the source.
func (s *Service) Describe(into *status.Status) {
	for _, target := range s.targets() {
		served := s.env.Build().Catalog(target.catalog)
		if served == nil {
			continue
		}
		state := s.stateOf(target)
		findings := append(olmV1Findings(served.Snapshot), oldTagFindings(state.oldTags)...)
		if target.ServeImages {
			state.Inline = redirect.CountInline(served.Snapshot)
		}
		if i := slices.IndexFunc(into.Sources, func(s status.Source) bool { return s.Name == target.catalog }); i >= 0 {
			source := &into.Sources[i]
			source.Publish, source.KeptInImage = &state.Publish, state.kept
			source.Findings = append(source.Findings, findings...)
			if target.ServeImages && state.Inline == 0 {
				source.Findings = slices.DeleteFunc(source.Findings, isCuredByImage)
			}
		} else if i := slices.IndexFunc(into.Catalogs, func(c status.Catalog) bool { return c.Name == target.catalog }); i >= 0 {
			derived := &into.Catalogs[i]
			derived.Publish, derived.KeptInImage = &state.Publish, state.kept
			derived.Findings = slices.Concat(derived.Findings, findings)
		}
	}
}

// A large-bundle is an error only under `strict`, and then its release is not served at all.
func isCuredByImage(f catalog.Finding) bool {
	return f.Code == finding.LargeBundle && f.Severity == catalog.Warning
}

func oldTagFindings(tags []string) []catalog.Finding {
	if len(tags) == 0 {
		return nil
	}
	return []catalog.Finding{catalog.Findingf(finding.TagNotMoved,
		"the registry does not let these tags move, so they name an earlier image of their bundle: %s; the catalog names the new ones by digest",
		redact.FirstFew(tags))}
}

// olmV1Findings has one warning for each package with bundles that OLM v1 would not install.
func olmV1Findings(snapshot *catalog.Snapshot) []catalog.Finding {
	var findings []catalog.Finding
	for _, member := range snapshot.Packages() {
		// The head is what gets installed, so it is the example if it can be.
		example, refused := member.Channel(member.DefaultChannel).Head().Bundle, 0
		for _, bundle := range member.Bundles {
			if bundle.RefusedByOLMv1 == "" {
				continue
			}
			refused++
			if example.RefusedByOLMv1 == "" {
				example = bundle
			}
		}
		if refused > 0 {
			found := catalog.Findingf(finding.RefusedByOLMv1, "OLM v1 would refuse %d of the %d bundles of package %s, such as %s: %s",
				refused, len(member.Bundles), member.Name, example.Name, example.RefusedByOLMv1)
			findings = append(findings, found.About(finding.Bundles(member.Name, example.Name)).In(member.Repository, member.Release))
		}
	}
	return findings
}
