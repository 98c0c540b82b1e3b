package publish

import (
	"catalogsync/catalog"
	"catalogsync/internal/finding"
)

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
			if refused++; example.RefusedByOLMv1 == "" {
				example = bundle
			}
		}
		if refused > 0 {
			findings = append(findings, catalog.Findingf(finding.RefusedByOLMv1, "OLM v1 would refuse %d of the %d bundles of package %s, such as %s: %s",
				refused, len(member.Bundles), member.Name, example.Name, example.RefusedByOLMv1).In(member.Repository, member.Release))
		}
	}
	return findings
}
