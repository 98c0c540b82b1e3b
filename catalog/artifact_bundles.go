package catalog

// ArtifactPart is what an artifact gives to one package.
type ArtifactPart struct {
	Package string
	Bundles []*Bundle
	// Single is set for one bundle that came without a package file.
	Single bool
}

// Parts returns the artifact's bundles by package. The caller must not change them.
func (a *Artifact) Parts() []ArtifactPart {
	var parts []ArtifactPart
	for _, pkg := range a.packages {
		parts = append(parts, ArtifactPart{Package: pkg.Name, Bundles: pkg.Bundles})
	}
	for _, single := range a.singles {
		parts = append(parts, ArtifactPart{Package: single.placement.Package, Bundles: []*Bundle{single.Bundle}, Single: true})
	}
	return parts
}
