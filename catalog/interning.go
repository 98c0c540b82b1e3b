package catalog

import (
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/artifact"
	"catalogsync/internal/intern"
)

// What is loaded stays in memory for as long as it is served, so it is moved away from the garbage of decoding it.
var (
	sharedAPIs        intern.Slices[GVK]
	pieceBlocks       intern.Blocks[artifact.Piece]
	requirementBlocks intern.Blocks[property.Property]
	jsonBlocks        intern.Blocks[byte]
	findingBlocks     intern.Blocks[Finding]
)

func (b *Bundle) intern() {
	intern.Strings(&b.Name, &b.Version, &b.DisplayName, &b.Summary, &b.SkipRange, &b.Image, &b.RefusedByOLMv1, &b.digest, &b.contentID,
		&b.needs.MinKubeVersion, &b.needs.MaxOpenShiftVersion, &b.needs.OpenShiftVersions)
	for i := range b.Provides {
		gvk := &b.Provides[i]
		intern.Strings(&gvk.Group, &gvk.Kind, &gvk.Version)
	}
	b.Provides = sharedAPIs.Shared(b.Provides)
	b.ServiceAccounts = intern.List(b.ServiceAccounts)
	b.message.Manifests = pieceBlocks.Clone(b.message.Manifests)
	b.message.Trimmed = pieceBlocks.Clone(b.message.Trimmed)
	b.needs.Requirements = requirementBlocks.Clone(b.needs.Requirements)
	for i := range b.needs.Requirements {
		required := &b.needs.Requirements[i]
		intern.Strings(&required.Type)
		required.Value = jsonBlocks.Clone(required.Value)
	}
}

func internFindings(findings []Finding) []Finding {
	for i := range findings {
		f := &findings[i]
		intern.Strings((*string)(&f.Code), &f.Message, &f.Package, &f.Bundle, &f.Version, (*string)(&f.Related), &f.File)
	}
	return findingBlocks.Clone(findings)
}
