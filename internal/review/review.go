// Package review finds what an upgrade would let an operator do, and what it would break. It is pure.
//
// Read turns a bundle into a Profile, and Compare turns two profiles into a Report. They are compared by meaning, so what was only
// renamed, reordered or split is no risk. What cannot be judged is an error from Read, or the risk Unreviewed.
package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// Version must be raised whenever the same bundles would get other risks, since verdicts are stored.
const Version = 2

// Code is a kind of risk.
type Code string

// The codes are explained in docs/reference/review-risks.md.
const (
	Unreviewed         Code = "unreviewed"
	NewRights          Code = "new-rights"
	NewPrivilege       Code = "new-privilege"
	NewWebhook         Code = "new-webhook"
	CRDBreaking        Code = "crd-breaking"
	APIRemoved         Code = "api-removed"
	NewRegistry        Code = "new-registry"
	InstallModeRemoved Code = "install-mode-removed"
	NewDependency      Code = "new-dependency"
)

// Codes lists the codes, in the order in which risks of equal gravity are reported.
func Codes() []Code {
	return []Code{Unreviewed, NewRights, NewPrivilege, NewWebhook, CRDBreaking, APIRemoved, NewRegistry, InstallModeRemoved, NewDependency}
}

// IsLoss reports whether the risk takes away something that the earlier bundle had, or may hide one that does.
func (c Code) IsLoss() bool {
	return c == CRDBreaking || c == APIRemoved || c == InstallModeRemoved || c == Unreviewed
}

// Report is the review of one upgrade. Its texts are single lines with no control characters, but they quote the bundle's author.
type Report struct {
	// Risks has the gravest first.
	Risks   []Risk   `json:"risks"`
	Changes []Change `json:"changes"`
}

// Risk is a reason for a person to look at an upgrade.
type Risk struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Grave marks what can lead to control of the cluster, to a loss of data or to an outage.
	Grave bool `json:"grave,omitempty"`
	// Details is the whole list, where Message names only the first few.
	Details []string `json:"details,omitempty"`
}

// Topic is what a change is about.
type Topic string

// Compare gives all of these but TopicSigner, which is for callers that know who signed a bundle.
const (
	TopicImages          Topic = "images"
	TopicAPIs            Topic = "apis"
	TopicRights          Topic = "rights"
	TopicClusterVersions Topic = "cluster-versions"
	TopicOLMv1           Topic = "olm-v1"
	TopicObjects         Topic = "objects"
	TopicMaker           Topic = "maker"
	TopicSigner          Topic = "signer"
)

// Change is a difference that is no risk in itself.
type Change struct {
	Topic   Topic  `json:"topic"`
	Message string `json:"message"`
	// Details is the whole list, where Message names only the first few.
	Details []string `json:"details,omitempty"`
}

// Compare reviews the upgrade from one bundle to another. With a nil from, it lists what a first install asks for.
// Both profiles must come from Read, since their JSON leaves out the manifests.
func Compare(from, to *Profile) Report {
	c := &comparison{from: from, to: to, Report: Report{Risks: []Risk{}, Changes: []Change{}}}
	if from == nil {
		c.from = &Profile{}
		c.isInstall = true
	}
	c.compareImages()
	c.compareRights()
	c.comparePrivileges()
	c.compareWebhooks()
	c.compareAPIs()
	c.compareClaims()
	c.compareCRDs()
	c.compareInstallModes()
	c.compareDependencies()
	c.compareClusterVersions()
	c.compareMakers()
	c.compareObjects()

	slices.SortStableFunc(c.Risks, ByGravity)
	return c.Report
}

// ByGravity puts the graver risk first.
func ByGravity(a, b Risk) int {
	codes := Codes()
	return cmp.Or(lists.TrueFirst(a.Grave, b.Grave), slices.Index(codes, a.Code)-slices.Index(codes, b.Code))
}

// comparison is a report in the making.
type comparison struct {
	Report
	// from is empty for a first install.
	from, to  *Profile
	isInstall bool
}

// risk reports the items under one headline. With no items there is no risk.
func (c *comparison) risk(code Code, grave bool, headline string, items []string) {
	if len(items) > 0 {
		message, details := summarize(headline, items)
		c.Risks = append(c.Risks, Risk{Code: code, Message: message, Grave: grave, Details: details})
	}
}

func (c *comparison) change(topic Topic, headline string, items []string) {
	if len(items) > 0 {
		message, details := summarize(headline, items)
		c.Changes = append(c.Changes, Change{Topic: topic, Message: message, Details: details})
	}
}

// wording picks the words for an upgrade or for a first install.
func (c *comparison) wording(upgrade, install string) string {
	if c.isInstall {
		return install
	}
	return upgrade
}

const (
	maxNamed      = 5
	maxNamedBytes = 300
	maxDetails    = 500
)

func summarize(headline string, items []string) (message string, details []string) {
	for _, item := range items[:min(len(items), maxDetails)] {
		details = append(details, redact.Line(item))
	}
	named := 1
	for named < min(len(details), maxNamed) && len(strings.Join(details[:named+1], "; ")) <= maxNamedBytes {
		named++
	}
	message = redact.Line(headline) + ": " + strings.Join(details[:named], "; ")
	if named == len(items) {
		return message, nil
	}
	if len(items) > len(details) {
		details = append(details, fmt.Sprintf("and %d more", len(items)-len(details)))
	}
	return fmt.Sprintf("%s; and %d more", message, len(items)-named), details
}

// Headline is the Message without the items that Details has too.
func (r Risk) Headline() string { return headlineOf(r.Message, r.Details) }

// Headline is the Message without the items that Details has too.
func (c Change) Headline() string { return headlineOf(c.Message, c.Details) }

func headlineOf(message string, details []string) string {
	if len(details) > 0 {
		if headline, _, found := strings.Cut(message, ": "+details[0]); found {
			return headline + ":"
		}
	}
	return message
}

// clip shortens a name that many lines will repeat. Nothing that Kubernetes accepts is this long.
func clip(name string) string {
	const longest = 400
	if len(name) > longest {
		return name[:longest] + "…"
	}
	return name
}

// budget bounds the work that a hostile bundle can cause. It counts steps and not time, so that every replica gets the same result.
type budget int

// spend reports whether the budget allowed for these steps.
func (b *budget) spend(steps int) bool {
	*b -= budget(steps)
	return *b >= 0
}

// sorted sorts a list in place, and drops what is repeated.
func sorted[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}

// without returns the items of a list that are not in another, in their order.
func without[T comparable](list, other []T) []T {
	known := make(map[T]bool, len(other))
	for _, item := range other {
		known[item] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return known[item] })
}
