package catalog

import (
	"cmp"
	"slices"

	"catalogsync/internal/artifact"
	"catalogsync/internal/finding"
	"catalogsync/internal/intern"
	"catalogsync/internal/lists"
)

// ErrDamaged means that a compiled file no longer holds what was written to it.
var ErrDamaged = artifact.ErrDamaged

// Artifact is what one blob, folder or image holds, once it is compiled.
type Artifact struct {
	packages []*Package
	singles  []*singleBundle
	findings []Finding
	// graphFindings are about the way forward in its packages. They never reject it, so they are kept apart.
	graphFindings []Finding
	extras        *storedJSON
}

// singleBundle came without a package file. Its package's graph is made from all such bundles together.
type singleBundle struct {
	*Bundle
	placement artifact.Placement
}

// Load makes an artifact from its stored index. Its bundles go on reading their manifests from pieces.
func Load(index artifact.Index, pieces artifact.Reader) (*Artifact, error) {
	loaded := &Artifact{extras: loadJSON(index.Extras, pieces)}
	bundles := make([]*Bundle, len(index.Bundles))
	for i, stored := range index.Bundles {
		bundles[i] = loadBundle(stored, pieces)
		if place := stored.Placement; place != nil {
			intern.Strings(&place.Package, &place.DefaultChannel, &place.Replaces)
			place.Channels, place.Skips = intern.List(place.Channels), intern.List(place.Skips)
			loaded.singles = append(loaded.singles, &singleBundle{bundles[i], *place})
		}
	}
	warnings := finding.Report{Notes: index.Warnings}
	for _, stored := range index.Packages {
		pkg, err := loadPackage(stored, bundles, pieces)
		if err != nil {
			return nil, err
		}
		pkg.fbcSubset(&warnings)
		loaded.packages = append(loaded.packages, pkg)
		loaded.graphFindings = append(loaded.graphFindings, pkg.checkWayForward()...)
	}
	loaded.findings = internFindings(FindingsOf(warnings.Notes))
	return loaded, nil
}

// Findings returns the warnings from compiling.
func (a *Artifact) Findings() []Finding { return a.findings }

// PackageNames returns the packages that the artifact holds, or holds a bundle of.
func (a *Artifact) PackageNames() []string {
	return lists.Map(a.Parts(), func(part ArtifactPart) string { return part.Package })
}

// GivesTo reports whether the artifact has bundles for a package that is wanted.
func (a *Artifact) GivesTo(wanted func(pkg string) bool) bool {
	return slices.ContainsFunc(a.packages, func(pkg *Package) bool { return wanted(pkg.Name) }) ||
		slices.ContainsFunc(a.singles, func(bundle *singleBundle) bool { return wanted(bundle.placement.Package) })
}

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

func loadBundle(stored artifact.Bundle, pieces artifact.Reader) *Bundle {
	bundle := &Bundle{
		Name: stored.Name, Version: stored.Version, Release: stored.Release, DisplayName: stored.DisplayName, Summary: stored.Summary,
		SkipRange: stored.SkipRange, Image: stored.Image, ServiceAccounts: stored.ServiceAccounts, RefusedByOLMv1: stored.RefusedByOLMv1,
		digest: stored.Digest, contentID: stored.ContentID, needs: stored.Needs, message: stored.Message, blob: stored.Blob, pieces: pieces,
		isRecalled: stored.Recalled, Provides: stored.Provides,
	}
	bundle.intern()
	return bundle
}

func loadPackage(stored artifact.Package, bundles []*Bundle, pieces artifact.Reader) (*Package, error) {
	draft := Package{Name: stored.Name, DefaultChannel: stored.DefaultChannel, Deprecations: stored.Deprecations, authored: loadJSON(stored.Authored, pieces)}
	skipRanges := map[string]string{}
	for _, position := range stored.Bundles {
		bundle := bundles[position]
		draft.Bundles = append(draft.Bundles, bundle)
		skipRanges[bundle.Name] = bundle.SkipRange
	}
	for _, channel := range stored.Channels {
		entries := make([]Entry, len(channel.Entries))
		for i, e := range channel.Entries {
			entries[i] = Entry{Name: e.Name, Replaces: e.Replaces, Skips: e.Skips, SkipRange: cmp.Or(e.SkipRange, skipRanges[e.Name])}
		}
		draft.Channels = append(draft.Channels, Channel{channel.Name, entries})
	}
	return NewPackage(draft)
}
