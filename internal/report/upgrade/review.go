// Package upgrade tells a person what a version asks of a cluster, and what is risky about the upgrade to it.
// The command `review`, its route and a version's page all show one Review. `plan`, `diff` and `sync` get their risks from here too.
// It reads manifests only through the Reader that it is given.
package upgrade

import (
	"context"
	"errors"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/review"
	"catalogsync/internal/signature"
)

// Question names a version, or a bundle. From, if it is set, names the one to compare it with, or is FromNothing.
type Question struct {
	explain.Question
	From string
}

// FromNothing asks for all that a first install would be given.
const FromNothing = "none"

// Reader returns the profile of a bundle, and the digest that an approval of what was read has to name.
type Reader func(context.Context, curate.Subject) (profile *review.Profile, content string, err error)

// ErrUnknownVersion means that neither a catalog nor its sources have the bundle.
var ErrUnknownVersion = errors.New("no such version")

// Review is the reply of the review route.
type Review struct {
	Catalog string `json:"catalog"`
	Package string `json:"package"`
	Source  string `json:"source"`
	Release
	State State `json:"state"`
	// Rebuilt is set if the catalog serves other content under this name.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Reasons say why it waits, is retained or is kept out.
	Reasons []string `json:"reasons,omitempty"`
	// Until is when the wait ends, if time alone will end it.
	Until time.Time `json:"until,omitzero"`
	// NeedsApproval is set if only an entry under `approved` lets it through, or would in a new store.
	NeedsApproval bool `json:"needsApproval"`
	Approved      bool `json:"approved"`
	// Verified is set if the source checks signatures.
	Verified bool `json:"verified"`

	// Deprecations are those of the bundle and of its package.
	Deprecations []catalog.Deprecation `json:"deprecations,omitempty"`

	// Against has the bundles that it is compared with. Changes are about the first. It is empty for a first install.
	Against []Baseline `json:"against"`
	// Before names the version before it, whether or not it is compared with that.
	Before string `json:"before,omitempty"`
	// Risks has the gravest first.
	Risks   []Risk          `json:"risks"`
	Changes []review.Change `json:"changes"`
	Profile *review.Profile `json:"profile"`

	// Approval is the entry for `approved`. ApproveIn is the catalog that takes it, which is an earlier stage if that keeps the bundle back.
	// A source's own catalog has no `approved`, and ApproveIn is then empty.
	Approval  config.Approval `json:"approval"`
	ApproveIn string          `json:"approveIn,omitempty"`

	// Listed is the bundle as its catalog describes it, and Explanation says where it upgrades to. Both are for the page.
	Listed      *catalog.Bundle `json:"-"`
	Explanation explain.Answer  `json:"-"`
}

// LacksApprovedBase reports whether a person is asked to vouch for more than the review shows, since nobody has vouched for the baseline.
func (r Review) LacksApprovedBase() bool {
	return r.NeedsApproval && len(r.Against) == 1 && r.Against[0].Role == VersionBefore
}

// Release is one form of one bundle.
type Release struct {
	Bundle  string `json:"bundle"`
	Version string `json:"version"`
	Image   string `json:"image,omitempty"`
	// SignedBy is empty if the source checks no signature, or no longer has this content.
	SignedBy []signature.Signer `json:"signedBy,omitempty"`
}

// State is what a catalog does with a bundle.
type State string

// The states. A filter keeps a bundle out, and a hold makes it wait.
const (
	Served   State = "served"
	Retained State = "retained"
	Waiting  State = "waiting"
	KeptOut  State = "keptOut"
)

// InWords continues "It is".
func (s State) InWords() string {
	if s == KeptOut {
		return "kept out"
	}
	return string(s)
}

// Baseline is a bundle that another is compared with.
type Baseline struct {
	Release
	Role Role `json:"role"`
}

// Role is why a bundle is a baseline.
type Role string

// The roles. Against LastPassed only what the new bundle takes away counts, as it does for `approval`.
const (
	Chosen          Role = "chosen"
	ServedForm      Role = "servedForm"
	NearestApproved Role = "approved"
	LastPassed      Role = "lastPassed"
	VersionBefore   Role = "versionBefore"
)

// InWords follows the baseline's name.
func (r Role) InWords() string {
	switch r {
	case ServedForm:
		return "as it is served now"
	case NearestApproved:
		return "the nearest approved version below it"
	case LastPassed:
		return "which comes before it, for what it takes away"
	case VersionBefore:
		return "the version before it"
	}
	return "as you asked"
}

// Risk is a risk with the name of the baseline that it was found against, if there is one.
type Risk struct {
	review.Risk
	Against string `json:"against,omitempty"`
}
