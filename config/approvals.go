package config

import (
	"fmt"
	"regexp"
	"slices"

	"catalogsync/internal/lists"
)

// The values of Rule.Approval, from the most lenient to the strictest.
const (
	ApprovalNever  = "never"
	ApprovalRisky  = "risky"
	ApprovalAlways = "always"
)

// Approval lets one bundle past `approval` and `minAge`, for as long as it has that content.
type Approval struct {
	Bundle  string `mapstructure:"bundle" json:"bundle"`
	Content string `mapstructure:"content" json:"content"`
	Note    string `mapstructure:"note" json:"note,omitempty"`
}

// ApprovalOf returns the entry of `approved` for that content of a bundle, or nil.
func (c Catalog) ApprovalOf(bundle, content string) *Approval {
	return lists.Ref(c.Approved, func(a Approval) bool { return a.Bundle == bundle && a.Content == content })
}

// Strictness ranks the rule's `approval`. It is zero if the rule asks for none.
func (r Rule) Strictness() int {
	return max(0, slices.Index([]string{ApprovalNever, ApprovalRisky, ApprovalAlways}, r.Approval))
}

var contentDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func (p *problems) approvals(approved []Approval) {
	for i, approval := range approved {
		key := fmt.Sprintf("approved[%d]", i)
		p.require(approval.Bundle != "", key+".bundle", "is required; `catalogsync review` prints the entry to paste")
		p.require(contentDigest.MatchString(approval.Content), key+".content",
			"must be sha256: and 64 hex digits; `catalogsync review` prints the entry to paste")
	}
}
