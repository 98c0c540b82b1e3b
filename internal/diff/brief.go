package diff

// Change is how one package changed, in brief. From and To are the versions of its default channel's head.
type Change struct {
	Package string `json:"package"`
	Kind    Kind   `json:"change"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
}

// Brief returns no more of a package's change than a Change holds.
func (p Package) Brief() Change { return Change{Package: p.Name, Kind: p.Kind, From: p.From, To: p.To} }

// FromSummaries returns changes of which only the default channel's head is known.
func FromSummaries(changes []Change) []Package {
	packages := make([]Package, len(changes))
	for i, change := range changes {
		packages[i] = Package{Name: change.Package, Kind: change.Kind, From: change.From, To: change.To}
		packages[i].Risks = risksOf(packages[i], side{}, side{})
	}
	return packages
}
