package history

import (
	"cmp"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
	"catalogsync/internal/memory"
	"catalogsync/internal/store"
)

// PackagesIn returns what finds a package as a derived catalog served it in some state, or nil. What the store has dropped since is a placeholder.
func (h *History) PackagesIn(state State) func(name, pkg string) *catalog.Package {
	return func(name, pkg string) *catalog.Package {
		if served, found := state.catalogs[name].packages[pkg]; found && len(served.Artifacts) > 0 {
			return h.restore(served)
		}
		return nil
	}
}

// SourcePackagesIn is PackagesIn for sources. Their records here name no artifacts, so it takes those from the store that served that state.
func (h *History) SourcePackagesIn(state State, from *store.Store) func(name, pkg string) *catalog.Package {
	return func(name, pkg string) *catalog.Package {
		served := state.catalogs[name].packages[pkg]
		outline, _ := unpacked[storedOutline](served.outline) // With no outline, nothing is restored.
		served.Artifacts = nil
		for _, record := range from.Source(name).Records {
			if record.Served != nil && record.Repository == cmp.Or(outline.Terms.Repository, pkg) {
				served.Artifacts = append(served.Artifacts, record.Served.Artifact)
			}
		}
		if len(served.Artifacts) == 0 {
			return nil
		}
		return h.restore(served)
	}
}

// Memory returns what a derived catalog last served, for the first build of a process.
func (h *History) Memory(name string) *memory.Catalog {
	record := h.State().catalogs[name]
	if !record.configured() || record.Settings.ofSource() {
		return memory.New()
	}
	remembered := &memory.Catalog{Standing: record.Standing, Packages: make(map[string]*memory.Package, len(record.packages)), Seen: record.seen}
	if remembered.Rewrites == nil && record.Settings.Images.Mirror == "" {
		// An earlier release kept them only here. With none, there is nothing to decode.
		_ = json.Unmarshal([]byte(record.Settings.Images.Rewrites), &remembered.Rewrites)
	}
	for pkg, served := range record.packages {
		remembered.Packages[pkg] = &memory.Package{
			Note: served.Note, Digest: served.Digest,
			Form: sync.OnceValue(func() *catalog.Package { return h.restore(served) }),
		}
	}
	return remembered
}

// FirstDue returns when the first bundle that was waiting in any catalog was to come of age, or the zero time.
func (s State) FirstDue() (first time.Time) {
	for _, record := range s.catalogs {
		for _, due := range record.ComesOfAge {
			if record.configured() && (first.IsZero() || due.Before(first)) {
				first = due
			}
		}
	}
	return first
}

// restore makes a package again from its outline and its artifacts. A bundle that none of those has becomes a placeholder.
func (h *History) restore(record packageRecord) *catalog.Package {
	outline, err := record.unpack()
	if err != nil {
		return nil
	}
	draft := catalog.Package{Name: outline.Name}
	var stored []*catalog.Bundle
	for i, name := range record.Artifacts {
		artifact, err := h.store.OpenArtifact(name)
		if err != nil || h.store.CheckArtifact(name) != nil {
			continue
		}
		if i == 0 {
			draft = artifact.Draft(outline.Name)
		}
		for _, part := range artifact.Parts() {
			stored = append(stored, part.Bundles...)
		}
	}
	draft.DefaultChannel, draft.Channels, draft.Deprecations = outline.DefaultChannel, outline.Channels, outline.Deprecations
	for _, served := range outline.Bundles {
		// An earlier release recorded no artifacts, and whatever has that name is then taken to be what was served.
		// Where they are damaged, the outline's digest stands for a content that nothing else has.
		contentID := served.Digest
		if len(record.Artifacts) == 0 {
			contentID = ""
		}
		draft.Bundles = append(draft.Bundles, catalog.Placeholder(graph.Node{Name: served.Name, Version: served.Version, Release: served.Release}, contentID))
	}
	restored, _ := catalog.Restore(draft, stored, func(b *catalog.Bundle, digest string) bool { return strings.HasSuffix(b.Digest(), digest) })
	return restored
}
