package sync

import (
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
)

// assembly is the work that one content of a source leaves for the next. The zero value is ready to use.
type assembly struct {
	catalog.Assembler
	// pinned has what its pin made of each package of a file-based catalog.
	pinned map[*catalog.Package]pinnedPackage
}

type pinnedPackage struct {
	// served is nil if the pin leaves nothing.
	served   *catalog.Package
	absences []catalog.Absence
	findings []catalog.Finding
}

// applyPins cuts the packages of a file-based catalog down to their pins, and returns what that takes out of each channel.
// The other kinds of source are pinned before they are assembled.
func (a *assembly) applyPins(cfg config.Source, all *catalog.Assembly) (entries catalog.Absences) {
	earlier := a.pinned
	a.pinned = map[*catalog.Package]pinnedPackage{}
	for i, member := range all.Members {
		ceiling := cfg.Pin(member.Repository)
		if ceiling == "" {
			continue
		}
		result, known := earlier[member.Package]
		if !known {
			result.served, result.absences, result.findings = curate.Pin(member.Package, ceiling)
		}
		a.pinned[member.Package] = result
		all.Members[i].Package = result.served
		for _, absence := range result.absences {
			absence.Source = cfg.Name
			entries = append(entries, absence)
		}
		byName := func(a, b catalog.Absence) int { return strings.Compare(a.Bundle, b.Bundle) }
		for _, absence := range slices.SortedStableFunc(slices.Values(entries.Of(member.Name)), byName) {
			if absence.Reason == catalog.Pinned {
				absence = catalog.PinAbsence(cfg.Name, member.Repository, ceiling).Of(member.Name, member.Bundle(absence.Bundle))
			}
			if !absence.ServedElsewhere {
				all.Absences = append(all.Absences, absence)
			}
		}
		for _, found := range result.findings {
			all.Findings = append(all.Findings, found.In(member.Repository, ""))
		}
	}
	all.Members = slices.DeleteFunc(all.Members, func(m catalog.Member) bool { return m.Package == nil })
	return entries
}
