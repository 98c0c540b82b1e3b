package curate

import (
	"fmt"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// Pin returns a package without what comes after a ceiling, and with its graphs repaired: the package itself if nothing
// goes, and nil if all does. A ceiling that is no version does nothing. The caller says so, and gives the absences their
// source and the findings their origin.
func Pin(pkg *catalog.Package, ceiling string) (*catalog.Package, []catalog.Absence, []catalog.Finding) {
	pinned := cause{reason: catalog.Pinned, rule: "pins", text: fmt.Sprintf("the source's pins hold package %s at %s", pkg.Name, ceiling)}
	causes, past := map[place]cause{}, graph.PastPin(entriesOf(pkg.Channels...), ceiling)
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			if past[entry.Name] {
				causes[place{channel.Name, entry.Name}] = pinned
			}
		}
	}
	c := cutPackage(pkg, causes, nil)
	absences := absenceList{pkg: pkg.Name, served: c.served}
	c.addAbsences(&absences, causes)
	return c.served, absences.items, c.findings
}
