package catalog

import (
	"cmp"
	"slices"

	"catalogsync/internal/artifact"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
)

// nameOf returns the name under which the store has an artifact. It is empty for one that is in no store.
func nameOf(pieces artifact.Reader) string {
	if stored, isStored := pieces.(interface{ Name() string }); isStored {
		return stored.Name()
	}
	return ""
}

// StoredIn returns the name of the artifact that has the bundle's content.
func (b *Bundle) StoredIn() string { return nameOf(b.pieces) }

// StoredIn returns the names of the artifacts that have the package's content. That of its description, if it has one, comes first.
func (p *Package) StoredIn() []string {
	names := lists.Map(p.Bundles, (*Bundle).StoredIn)
	slices.Sort(names)
	if p.authored != nil {
		names = slices.Insert(names, 0, nameOf(p.authored.pieces))
	}
	return slices.DeleteFunc(slices.Clone(slices.Compact(names)), func(name string) bool { return name == "" })
}

// Placeholder stands for a bundle that was served, and whose content is not at hand. It must never be served itself.
// If contentID is empty, nobody knows which content the bundle had.
func Placeholder(node graph.Node, contentID string) *Bundle {
	return &Bundle{Name: node.Name, Version: node.Version, Release: node.Release, contentID: contentID, pieces: noPieces{}}
}

// WithNeeds returns a placeholder that has what its bundle asked for.
func (b *Bundle) WithNeeds(needs artifact.Needs) *Bundle {
	with := *b
	with.needs = needs
	return &with
}

// IsPlaceholder reports whether Placeholder made the bundle.
func (b *Bundle) IsPlaceholder() bool { return b.pieces == noPieces{} }

// Restore makes a package that was served again. The draft has its graph, and a placeholder for each bundle.
// The first bundle at hand that has a placeholder's name and content takes its place.
func Restore(draft Package, atHand []*Bundle, hasContent func(b *Bundle, contentID string) bool) (*Package, error) {
	forms := lists.Group(atHand, func(b *Bundle) string { return b.Name })
	draft.Bundles = lists.Map(draft.Bundles, func(wanted *Bundle) *Bundle {
		return cmp.Or(lists.First(forms[wanted.Name], func(b *Bundle) bool { return hasContent(b, wanted.contentID) }), wanted)
	})
	return NewPackage(draft)
}

type noPieces struct{}

func (noPieces) AppendPiece([]byte, artifact.Piece) ([]byte, error) { return nil, ErrDamaged }

// Draft returns a draft of a package with no channels and no bundles. It has the description that the artifact gives the package, if any.
func (a *Artifact) Draft(name string) Package {
	if pkg := a.Package(name); pkg != nil {
		return Package{Name: name, authored: pkg.authored}
	}
	return Package{Name: name}
}

// Package returns the artifact's package of that name, or nil. Single bundles make none.
func (a *Artifact) Package(name string) *Package {
	return lists.First(a.packages, func(pkg *Package) bool { return pkg.Name == name })
}
