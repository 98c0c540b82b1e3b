package sync

import (
	"slices"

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
	absences []curate.Absence
	findings []catalog.Finding
}

// applyPins cuts the packages of a file-based catalog down to their pins. The other kinds of source are pinned before they are assembled.
func (a *assembly) applyPins(cfg config.Source, members []catalog.Member) (served []catalog.Member, absences []curate.Absence, findings []catalog.Finding) {
	earlier := a.pinned
	a.pinned = map[*catalog.Package]pinnedPackage{}
	for i, member := range members {
		ceiling := cfg.Pin(member.Repository)
		if ceiling == "" {
			continue
		}
		result, known := earlier[member.Package]
		if !known {
			result.served, result.absences, result.findings = curate.Pin(member.Package, ceiling)
		}
		a.pinned[member.Package], members[i].Package = result, result.served
		for _, absence := range result.absences {
			absence.Source = cfg.Name
			absences = append(absences, absence)
		}
		for _, found := range result.findings {
			findings = append(findings, found.In(member.Repository, ""))
		}
	}
	return slices.DeleteFunc(members, func(m catalog.Member) bool { return m.Package == nil }), absences, findings
}
