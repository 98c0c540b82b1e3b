package pending

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// Approval is a bundle that needs a person, with its entry for `approved`. The entry's Content is empty if a tag cannot be read.
type Approval struct {
	Catalog string `json:"catalog"`
	Package string `json:"package"`
	Version string `json:"version"`
	config.Approval
	// Served is set if the catalog serves it all the same, because it did before. A new store would hold it back.
	Served bool `json:"served,omitempty"`
	// Since is when a bundle that waits was first offered to the catalog.
	Since time.Time `json:"since,omitzero"`
}

// addApprovals lists each package's bundles from the lowest version to the highest.
func (r *Report) addApprovals(c *build.Catalog) {
	start := len(r.Approvals)
	for _, needs := range c.Curation.NeedsApproval {
		item := Approval{
			Catalog: c.Name, Package: needs.Package, Version: needs.Version, Served: needs.Served,
			Approval: config.Approval{Bundle: needs.Name, Content: needs.ContentDigest()},
		}
		if !needs.Served {
			member := catalog.Member{Package: &catalog.Package{Name: needs.Package}, Source: needs.Source}
			item.Since = c.Curation.Memory.Founded
			if seen := c.Curation.FirstSeen(member, needs.Bundle).Seen; seen != 0 && seen.UTC().After(item.Since) {
				item.Since = seen.UTC()
			}
		}
		r.Approvals = append(r.Approvals, item)
	}
	slices.SortStableFunc(r.Approvals[start:], func(a, b Approval) int {
		if a.Package != b.Package {
			return strings.Compare(a.Package, b.Package)
		}
		return graph.Compare(graph.Node{Name: a.Bundle, Version: a.Version}, graph.Node{Name: b.Bundle, Version: b.Version})
	})
}

// WaitingForAPerson returns the approvals of the bundles that are not served.
func (r Report) WaitingForAPerson() []Approval {
	return lists.Filter(r.Approvals, func(a Approval) bool { return !a.Served })
}

// LongestWait returns when the first of some bundles began to wait, or the zero time.
func LongestWait(approvals []Approval) (since time.Time) {
	for _, each := range approvals {
		if compareUntil(each.Since, since) < 0 {
			since = each.Since
		}
	}
	return since
}

// ReviewCommand returns the command that reviews a bundle, for a shell. It has the name, since several bundles may share a version.
func ReviewCommand(catalogName, pkg, bundle string) string {
	return "catalogsync review " + redact.ShellWord(catalogName+"/"+pkg+"@"+bundle)
}

// A name with a letter first and a dot in it is never a number, a date or one of YAML's words.
var plainName = regexp.MustCompile(`^[a-zA-Z][\w-]*\.[\w.+-]*$`)

// Entry returns an approval as a line of YAML, indented for the `approved` of a catalog as the manual writes one.
func Entry(approval config.Approval) string {
	name := approval.Bundle
	if !plainName.MatchString(name) {
		name = fmt.Sprintf("%+q", name)
	}
	note := ""
	if approval.Note != "" {
		note = fmt.Sprintf(", note: %q", approval.Note)
	}
	return fmt.Sprintf("%s- {bundle: %s, content: %+q%s}", EntryIndent, name, approval.Content, note)
}

// EntryIndent starts each line of a list of entries.
const EntryIndent = "      "
