package diff

// Brief returns no more of a package's change than its kind and the versions of its default channel's head.
func (p Package) Brief() Package { return Package{Name: p.Name, Kind: p.Kind, From: p.From, To: p.To} }

// FromSummaries returns brief changes with the risks that follow from them.
func FromSummaries(changes []Package) []Package {
	packages := make([]Package, len(changes))
	for i, change := range changes {
		change.Risks = risksOf(change, side{}, side{})
		packages[i] = change
	}
	return packages
}
