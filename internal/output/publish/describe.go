package publish

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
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
		if source := lists.Ref(into.Sources, func(s status.Source) bool { return s.Name == target.catalog }); source != nil {
			source.Publish, source.KeptInImage = &state.Publish, state.kept
			source.Findings = append(source.Findings, findings...)
			if target.ServeImages && state.Inline == 0 {
				source.Findings = slices.DeleteFunc(source.Findings, isCuredByImage)
			}
		} else if derived := lists.Ref(into.Catalogs, func(c status.Catalog) bool { return c.Name == target.catalog }); derived != nil {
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
		example := member.Head()
		refused := lists.Filter(member.Bundles, func(bundle *catalog.Bundle) bool { return bundle.RefusedByOLMv1 != "" })
		if len(refused) > 0 {
			if example.RefusedByOLMv1 == "" {
				example = refused[0]
			}
			found := catalog.Findingf(finding.RefusedByOLMv1, "OLM v1 would refuse %d of the %d bundles of package %s, such as %s: %s",
				len(refused), len(member.Bundles), member.Name, example.Name, example.RefusedByOLMv1)
			findings = append(findings, found.About(finding.Bundles(member.Name, example.Name)).In(member.Repository, member.Release))
		}
	}
	return findings
}
