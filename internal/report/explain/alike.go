package explain

import (
	"cmp"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
)

// Alike are findings of one severity and code.
type Alike []catalog.Finding

// GroupAlike puts errors before warnings, then those that leave something out, and then the most frequent.
// It drops the warning about a file that cannot be read, if an error about the same release already says that.
func GroupAlike(findings []catalog.Finding) []Alike {
	type origin struct{ repository, release string }
	errorsAt := map[origin]string{}
	for _, found := range findings {
		if found.Severity == catalog.Error {
			errorsAt[origin{found.Repository, found.Release}] += found.Message + "\n"
		}
	}
	var groups []Alike
	for _, found := range findings {
		if found.Code == finding.UnreadableFile && found.Severity != catalog.Error {
			file, fault, _ := strings.Cut(WithoutOrigin(found), " is left out")
			if said := errorsAt[origin{found.Repository, found.Release}]; strings.Contains(said, file) && strings.Contains(said, fault) {
				continue
			}
		}
		if i := slices.IndexFunc(groups, func(g Alike) bool { return g[0].Code == found.Code && g[0].Severity == found.Severity }); i >= 0 {
			groups[i] = append(groups[i], found)
		} else {
			groups = append(groups, Alike{found})
		}
	}
	harmless := func(g Alike) int {
		if LeavesOut(g[0]) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(groups, func(a, b Alike) int {
		return cmp.Or(cmp.Compare(a[0].Severity, b[0].Severity), harmless(a)-harmless(b), len(b)-len(a))
	})
	return groups
}

// Origin returns the repository and the release that a finding is about, as its message starts with them.
func Origin(found catalog.Finding) string {
	if found.Release == "" {
		return found.Repository
	}
	return found.Repository + ":" + found.Release
}

// WithoutOrigin returns a finding's message for a place that shows the origin apart.
func WithoutOrigin(found catalog.Finding) string {
	return strings.TrimPrefix(found.Message, Origin(found)+": ")
}

// IsAboutConfig reports whether a finding says that a setting does not do what the admin meant it to.
func IsAboutConfig(found catalog.Finding) bool {
	return slices.Contains([]finding.Code{finding.FilterUnmet, finding.PinUnmet, finding.RuleUnmet, finding.EmptiedPackage, finding.EmptySource}, found.Code)
}

// GroupCauses puts together the causes that differ only in their bundle.
func GroupCauses(causes []Cause) (groups [][]Cause) {
	for _, cause := range causes {
		if i := slices.IndexFunc(groups, func(group []Cause) bool {
			return group[0].Message == cause.Message && group[0].ServedElsewhere == cause.ServedElsewhere &&
				group[0].Until.Equal(cause.Until) && slices.Equal(group[0].Channels, cause.Channels)
		}); i >= 0 {
			groups[i] = append(groups[i], cause)
		} else {
			groups = append(groups, []Cause{cause})
		}
	}
	return groups
}
