package explain

import (
	"cmp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// GroupAlike groups findings by severity and code. It puts errors before warnings, then those that leave something out, and then the most frequent.
// It drops the warning about a file that cannot be read, if an error about the same release blames that file.
func GroupAlike(findings []catalog.Finding) [][]catalog.Finding {
	type file struct{ origin, path string }
	blamed := map[file]bool{}
	for _, found := range findings {
		if found.Severity == catalog.Error && found.CausedBy != "" {
			blamed[file{found.Origin(), found.CausedBy}] = true
		}
	}
	told := slices.DeleteFunc(slices.Clone(findings), func(f catalog.Finding) bool {
		return f.Code == finding.UnreadableFile && f.Severity != catalog.Error && blamed[file{f.Origin(), f.File}]
	})
	groups := GroupBy(told, func(a, b catalog.Finding) bool { return a.Code == b.Code && a.Severity == b.Severity })
	slices.SortStableFunc(groups, func(a, b []catalog.Finding) int {
		return cmp.Or(cmp.Compare(a[0].Severity, b[0].Severity), lists.TrueFirst(a[0].LeavesOut(), b[0].LeavesOut()), len(b)-len(a))
	})
	return groups
}

// IsAboutConfig reports whether a finding says that a setting does not do what the admin meant it to.
func IsAboutConfig(found catalog.Finding) bool {
	codes := []finding.Code{finding.FilterUnmet, finding.PinUnmet, finding.RuleUnmet, finding.EmptiedPackage, finding.EmptySource}
	return slices.Contains(codes, found.Code)
}

// GroupCauses puts together the absences that would be printed alike, but for their bundle.
func GroupCauses(causes []catalog.Absence) [][]catalog.Absence {
	return GroupBy(causes, func(a, b catalog.Absence) bool {
		return a.Message == b.Message && a.ServedElsewhere == b.ServedElsewhere && a.Until.Equal(b.Until) && slices.Equal(a.Channels, b.Channels)
	})
}

// GroupBy keeps the order of the items, and orders the groups by their first.
func GroupBy[T any](items []T, alike func(a, b T) bool) (groups [][]T) {
	for _, item := range items {
		if i := slices.IndexFunc(groups, func(group []T) bool { return alike(group[0], item) }); i >= 0 {
			groups[i] = append(groups[i], item)
		} else {
			groups = append(groups, []T{item})
		}
	}
	return groups
}

// CountFindings counts those of a derived catalog, or of a source together with its own catalog.
func CountFindings(all status.Status, name string) (errors, warnings int) {
	source := lists.First(all.Sources, func(s status.Source) bool { return s.Name == name })
	own := lists.First(all.Catalogs, func(c status.Catalog) bool { return c.Name == name })
	for _, found := range slices.Concat(source.Findings, own.Findings) {
		if found.Severity == catalog.Error {
			errors++
		} else {
			warnings++
		}
	}
	return errors, warnings
}
