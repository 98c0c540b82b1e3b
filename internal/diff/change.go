package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/signature"
)

// Kind says whether something came, went, or stayed in another form.
type Kind string

// The kinds of change.
const (
	Added   Kind = "added"
	Updated Kind = "updated"
	Removed Kind = "removed"
)

// Sign returns the mark that starts the change's line in a report.
func (k Kind) Sign() string {
	switch k {
	case Added:
		return "+"
	case Removed:
		return "-"
	}
	return "~"
}

// Package is how one package changed.
type Package struct {
	Name string `json:"package"`
	Kind Kind   `json:"change"`
	// From and To are the versions of the default channel's head.
	From           string        `json:"from,omitempty"`
	To             string        `json:"to,omitempty"`
	Risks          []Risk        `json:"risks,omitempty"`
	DefaultChannel Move          `json:"defaultChannel,omitzero"`
	Bundles        []Bundle      `json:"bundles,omitempty"`
	Channels       []Channel     `json:"channels,omitempty"`
	Edges          []Edge        `json:"edges,omitempty"`
	Deprecations   []Deprecation `json:"deprecations,omitempty"`
	// Omitted is set only in the history, which bounds the size of a revision.
	Omitted Omitted `json:"omitted,omitzero"`
}

// Omitted counts the changes that are not listed.
type Omitted struct {
	Bundles int `json:"bundles,omitempty"`
	Edges   int `json:"edges,omitempty"`
}

// Move is a name before and after. The zero value means no change.
type Move struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Bundle is a bundle that came or went, or that has other content under the same name.
type Bundle struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Kind    Kind   `json:"change"`
	// Reason says what keeps out a removed bundle that its source still holds.
	Reason string `json:"reason,omitempty"`
	// Signers is set only in the history, for a bundle that came from a source with `verify`.
	Signers []signature.Signer `json:"signers,omitempty"`
	// The rest is set by `plan`, `diff` and `sync`, and not in the history. Differs says what a rebuild has changed.
	Differs []string `json:"differs,omitempty"`
	// ReviewedAgainst names the bundle that it was compared with. Its risks are among the package's.
	ReviewedAgainst string      `json:"reviewedAgainst,omitempty"`
	NotReviewed     NotReviewed `json:"notReviewed,omitempty"`
	// Approved is set in a plan, and in a sync that has a gate, for a bundle that a person has approved.
	Approved bool `json:"approved,omitempty"`
}

// NotReviewed is why a report has no risks of an upgrade, whatever they may be.
type NotReviewed string

// The manifests of one of the two bundles would have to be fetched, or the report has reached its bound.
const (
	NotAtHand NotReviewed = "notAtHand"
	TooMany   NotReviewed = "tooMany"
)

// Channel is a channel that came or went, or whose head or entries changed.
type Channel struct {
	Name string `json:"name"`
	Kind Kind   `json:"change"`
	Head Move   `json:"head,omitzero"`
	// Entered and Left name the bundles that the channel gained and lost.
	Entered []string `json:"entered,omitempty"`
	Left    []string `json:"left,omitempty"`
}

// EdgeType is the field of a channel's entry that holds an edge.
type EdgeType string

// The types of edge.
const (
	Replaces  EdgeType = "replaces"
	Skips     EdgeType = "skips"
	SkipRange EdgeType = "skipRange"
)

// Edge is an upgrade that came or went.
type Edge struct {
	Channel string   `json:"channel"`
	Type    EdgeType `json:"type"`
	// From is the installed bundle's name or, for a skipRange, the range.
	From string `json:"from"`
	To   string `json:"to"`
	Kind Kind   `json:"change"`
	// Bridged marks an edge that only passes over versions which were left out. Inferred marks any other that no author declared.
	// A skipRange has a mark if any part of it does.
	Bridged  bool `json:"bridged,omitempty"`
	Inferred bool `json:"inferred,omitempty"`
	// Admin marks a skipRange to which a rule's `upgrades` has added.
	Admin bool `json:"admin,omitempty"`
}

// Deprecation is a deprecation that came or went, or whose message changed.
type Deprecation struct {
	catalog.Deprecation
	Kind Kind `json:"change"`
}

// Line is one change in words. Its text holds names from a source as they are.
type Line struct {
	Kind Kind
	Text string
}

// Versions says where the default channel's head was and is.
func (p Package) Versions() string {
	if p.From != "" && p.To != "" && p.From != p.To {
		return p.From + " → " + p.To
	}
	return cmp.Or(p.To, p.From)
}

// HasWholePart reports whether the package, or a bundle, channel or deprecation of it, has that kind of change.
func (p Package) HasWholePart(kind Kind) bool {
	return p.Kind == kind ||
		slices.ContainsFunc(p.Bundles, func(b Bundle) bool { return b.Kind == kind }) ||
		slices.ContainsFunc(p.Channels, func(c Channel) bool { return c.Kind == kind }) ||
		slices.ContainsFunc(p.Deprecations, func(d Deprecation) bool { return d.Kind == kind })
}

// BundleLines returns a line for each bundle that changed.
func (p Package) BundleLines() []Line {
	var lines []Line
	for _, b := range p.Bundles {
		text := "bundle " + b.Name
		switch {
		case len(b.Differs) > 0:
			text += " is rebuilt. " + strings.Join(b.Differs, ". ")
		case b.Kind == Updated:
			text += " is rebuilt"
		case b.Reason != "":
			text += " (" + b.Reason + ")"
		}
		for _, signer := range b.Signers {
			text += ", signed by " + signer.String()
		}
		lines = append(lines, Line{b.Kind, text})
	}
	return lines
}

// Lines returns a line for each change to the package.
func (p Package) Lines() []Line {
	lines := p.BundleLines()
	add := func(kind Kind, format string, args ...any) {
		lines = append(lines, Line{kind, fmt.Sprintf(format, args...)})
	}
	if p.DefaultChannel.From != "" && p.DefaultChannel.To != "" {
		add(Updated, "default channel %s → %s", p.DefaultChannel.From, p.DefaultChannel.To)
	}
	bundles := byKey(p.Bundles, func(b Bundle) string { return b.Name })
	for _, c := range p.Channels {
		if c.Kind != Updated {
			add(c.Kind, "channel %s, with head %s", c.Name, cmp.Or(c.Head.To, c.Head.From))
			continue
		}
		if c.Head != (Move{}) {
			add(Updated, "channel %s: head %s → %s", c.Name, c.Head.From, c.Head.To)
		}
		// A bundle that came or went altogether has its own line.
		for _, name := range c.Entered {
			if bundles[name].Kind != Added {
				add(Added, "channel %s: entry %s", c.Name, name)
			}
		}
		for _, name := range c.Left {
			if bundles[name].Kind != Removed {
				add(Removed, "channel %s: entry %s", c.Name, name)
			}
		}
	}
	for _, e := range p.Edges {
		mark := ""
		if e.Bridged {
			mark += ", bridged"
		}
		if e.Inferred {
			mark += ", inferred"
		}
		if e.Admin {
			mark += ", admin"
		}
		add(e.Kind, "edge in %s: %s → %s (%s%s)", e.Channel, e.From, e.To, e.Type, mark)
	}
	for _, d := range p.Deprecations {
		subject := "the package"
		if d.Channel != "" {
			subject = "channel " + d.Channel
		} else if d.Bundle != "" {
			subject = "bundle " + d.Bundle
		}
		add(d.Kind, "deprecation of %s: %s", subject, d.Message)
	}
	return lines
}
