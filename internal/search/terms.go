// Package search says how well a package matches what a user has typed. Only TermsOf reads from disk, and at most one manifest.
package search

import (
	"cmp"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
)

// Terms are what a package is found by. The history stores them, so that the same words find its removal.
type Terms struct {
	Name       string `json:"name"`
	Repository string `json:"repository,omitempty"`
	// Titles are the display names of the channels' heads, that of the default channel first.
	Titles []string `json:"titles,omitempty"`
	// Summary is the start of the description if the package has no summary.
	Summary string   `json:"summary,omitempty"`
	Bundles []string `json:"bundles,omitempty"`
	APIs    []API    `json:"apis,omitempty"`
	// Provider is left to the caller of TermsOf, since it would cost a sync the reading of a CSV for each package.
	Provider string `json:"-"`
}

// API is a kind that some version of a package provides.
type API struct {
	Kind  string `json:"kind"`
	Group string `json:"group"`
	// Version is empty in what earlier releases have stored.
	Version string `json:"version,omitempty"`
	// Channel names one whose head has it. Bundle, if no head has it, names a version that does.
	// Both are empty if the head of the default channel has it.
	Channel string `json:"channel,omitempty"`
	Bundle  string `json:"bundle,omitempty"`
}

// TermsOf returns a package's terms.
func TermsOf(member catalog.Member) Terms {
	head := member.Head()
	terms := Terms{Name: member.Name, Repository: member.Repository, Summary: head.Summary}
	if terms.Summary == "" {
		about, _ := ReadAbout(member.Package, head) // A package whose files are damaged is still found by all the rest.
		terms.Summary = redact.Line(about.Description)
	}
	known := map[API]bool{}
	addAPIs := func(bundle *catalog.Bundle, where API) {
		for _, gvk := range bundle.Provides {
			if api := (API{Kind: gvk.Kind, Group: gvk.Group, Version: gvk.Version}); !known[api] {
				known[api] = true
				where.Kind, where.Group, where.Version = gvk.Kind, gvk.Group, gvk.Version
				terms.APIs = append(terms.APIs, where)
			}
		}
	}
	addAPIs(head, API{})
	terms.Titles = []string{cmp.Or(head.DisplayName, member.Name)}
	for _, channel := range member.Channels {
		bundle := channel.Head().Bundle
		addAPIs(bundle, API{Channel: channel.Name})
		if bundle.DisplayName != "" && !slices.Contains(terms.Titles, bundle.DisplayName) {
			terms.Titles = append(terms.Titles, bundle.DisplayName)
		}
	}
	for _, bundle := range member.Bundles {
		addAPIs(bundle, API{Bundle: bundle.Name})
		terms.Bundles = append(terms.Bundles, bundle.Name)
	}
	return terms
}
