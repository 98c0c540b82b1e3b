package graph

// FromHead builds the channel that a package file describes by its head, as marketplace did: the head's
// replaces chain, and then the bundles that the chain skips, which get no edges of their own.
// declared gives a bundle with the edges in its CSV, if the package has it.
func FromHead(head string, declared func(name string) (Entry, bool)) (chain, skipped []Entry) {
	included := map[string]bool{}
	for entry, present := declared(head); present && !included[entry.Name]; entry, present = declared(entry.Replaces) {
		included[entry.Name] = true
		chain = append(chain, entry)
	}
	for _, newer := range chain {
		for _, name := range newer.Skips {
			if entry, present := declared(name); present && !included[name] {
				entry.Replaces, entry.Skips = "", nil
				included[name] = true
				skipped = append(skipped, entry)
			}
		}
	}
	return chain, skipped
}
