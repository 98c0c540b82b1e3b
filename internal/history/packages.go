package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/catalog"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/memory"
	"catalogsync/internal/search"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// packageRecord is a package as a catalog last served it.
type packageRecord struct {
	Digest string `json:"digest"`
	// Note and Artifacts are set only in a derived catalog, which may have to serve the package again when its source no longer has it.
	memory.Note
	Artifacts []string `json:"artifacts,omitempty"`
	// outline is a packed storedOutline.
	outline []byte
}

// storedOutline has what a comparison needs of a package, and what is to find it once it has gone.
type storedOutline struct {
	*diff.Outline
	Terms search.Terms `json:"terms"`
}

// packagesOf returns the records of a snapshot's packages, and has those stored that differ from the earlier ones.
// Damage is a failure and no change, so a package that it has hit stays on record as it was.
func (h *History) packagesOf(name string, earlier catalogRecord, served *curate.Result, damaged map[string]bool) map[string]packageRecord {
	snapshot := served.Snapshot
	packages := make(map[string]packageRecord, len(snapshot.Packages()))
	for pkg := range damaged {
		if old, known := earlier.packages[pkg]; known {
			packages[pkg] = old
		}
	}
	for _, member := range snapshot.Packages() {
		if _, kept := packages[member.Name]; kept {
			continue
		}
		old := earlier.packages[member.Name]
		record := packageRecord{Digest: member.Digest(), outline: old.outline}
		if record.Digest != old.Digest {
			record.outline = h.useOutline(member)
		}
		if served.Memory != nil {
			record.Note, record.Artifacts = served.Memory.Packages[member.Name].Note, member.StoredIn()
		}
		if record.Digest != old.Digest || !slices.Equal(record.Artifacts, old.Artifacts) || !record.Equal(old.Note) {
			h.store.Remember(record.Artifacts, old.Artifacts)
			h.unsaved[packageKey+name+"/"+member.Name] = encode(record)
		}
		packages[member.Name] = record
	}
	for pkg, old := range earlier.packages {
		record, stays := packages[pkg]
		if !stays {
			h.store.Remember(nil, old.Artifacts)
			h.unsaved[packageKey+name+"/"+pkg] = nil
		}
		if record.Digest != old.Digest {
			h.releaseOutline(old.Digest)
		}
	}
	return packages
}

// useOutline returns a package's packed outline, and has it stored unless another catalog serves the package in the same form.
func (h *History) useOutline(member catalog.Member) []byte {
	shared := h.outlines[member.Digest()]
	if shared.data == nil {
		shared.data = packed(encode(storedOutline{diff.OutlineOf(member.Package), search.TermsOf(member)}))
		h.unsaved[outlineKey+member.Digest()] = shared.data
	}
	shared.users++
	h.outlines[member.Digest()] = shared
	return shared.data
}

func (h *History) releaseOutline(digest string) {
	shared := h.outlines[digest]
	shared.users--
	h.outlines[digest] = shared
	if shared.users == 0 {
		delete(h.outlines, digest)
		h.unsaved[outlineKey+digest] = nil
	}
}

// DamagedPackages returns those that a source served before damage hit their files.
func (s State) DamagedPackages(source *sync.State) map[string]bool {
	doubts := source.Doubts()
	if !slices.ContainsFunc(doubts, func(doubt status.Doubt) bool { return doubt.Reason == status.Damaged }) {
		return nil
	}
	damaged := map[string]bool{}
	for name, record := range s.catalogs[source.Config.Name].packages {
		// Two sources may share an outline, and it then has the repository of the first.
		outline, _ := unpacked[storedOutline](record.outline)
		if doubts.Has(status.Damaged, cmp.Or(outline.Terms.Repository, name)) || doubts.Has(status.Damaged, name) {
			damaged[name] = true
		}
	}
	return damaged
}

// comparePackages returns the changes by package name. It unpacks only the outlines whose digests differ.
func comparePackages(before, after map[string]packageRecord) (changes []diff.Package, failures error) {
	names := sets.New[string]()
	for _, packages := range []map[string]packageRecord{before, after} {
		for name := range packages {
			if before[name].Digest != after[name].Digest {
				names.Insert(name)
			}
		}
	}
	for _, name := range sets.List(names) {
		old, oldErr := before[name].unpack()
		now, nowErr := after[name].unpack()
		if err := errors.Join(oldErr, nowErr); err != nil {
			failures = errors.Join(failures, fmt.Errorf("the outline of package %q: %w", name, err))
			continue
		}
		changes = append(changes, diff.Compare(old, now))
	}
	return changes, failures
}

// unpack returns nil for the record of an absent package.
func (p packageRecord) unpack() (*diff.Outline, error) {
	if p.Digest == "" {
		return nil, nil
	}
	return unpacked[*diff.Outline](p.outline)
}
