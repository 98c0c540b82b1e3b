package recall

import (
	"log/slog"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/artifact"
	"catalogsync/internal/build"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/memory"
	"catalogsync/internal/redact"
	"catalogsync/internal/store"
)

// restorer makes memories from one record. It takes each bundle from the sources if they still offer it,
// and otherwise from what came with the record. A bundle that neither has becomes a placeholder.
type restorer struct {
	build  *build.Build
	store  *store.Store
	writer *store.Writer
	log    *slog.Logger
	// fetched has the content that came with the record, by package.
	fetched map[string][]*catalog.Package
}

// offers returns a package as a catalog's roots have it now. If the source that it was served from is still one of them, no other counts.
func offers(b *build.Build, c *build.Catalog, pkg, source string) (found []*catalog.Package) {
	for _, state := range b.RootsOf(c) {
		if member, has := state.Snapshot.Package(pkg); has && (state.Config.Name == source || !slices.Contains(c.Roots, source)) {
			found = append(found, member.Package)
		}
	}
	return found
}

// find returns nil if none of the packages has that bundle with that content.
func find(among []*catalog.Package, name, contentID string) *catalog.Bundle {
	for _, pkg := range among {
		if bundle := pkg.Bundle(name); bundle != nil && bundle.ContentID() == contentID {
			return bundle
		}
	}
	return nil
}

// lacksContent reports whether a package would be restored with a placeholder.
func (r *restorer) lacksContent(c *build.Catalog, pkg string, o outline) bool {
	atHand := append(offers(r.build, c, pkg, o.Source), r.fetched[pkg]...)
	return slices.ContainsFunc(o.Bundles, func(b servedBundle) bool { return find(atHand, b.Name, b.ContentID) == nil })
}

// takeCarried stores the bundles that the record carries, for the packages that need them.
func (r *restorer) takeCarried(c *build.Catalog, record *Record) {
	for _, s := range record.Stages {
		for pkg, o := range s.Packages {
			if o.Carried == nil || !r.lacksContent(c, pkg, o) {
				continue
			}
			draft, err := o.Carried.Draft(pkg)
			if err == nil {
				err = r.take(pkg, draft)
			}
			r.warn(pkg, err)
		}
	}
}

// take puts the draft of one package in the store, where the history will keep it for as long as it is served.
func (r *restorer) take(pkg string, draft *artifact.Draft) error {
	name, err := r.writer.PutArtifact(draft)
	if err != nil {
		return err
	}
	stored, err := r.store.OpenArtifact(name)
	if err != nil {
		return err
	}
	r.fetched[pkg] = append(r.fetched[pkg], stored.Package(pkg))
	return nil
}

// warn is for a fault in one package, which no retry would mend. The other packages are recalled all the same.
func (r *restorer) warn(pkg string, err error) {
	if err != nil {
		r.log.Warn("a package cannot be recalled in full, so less of it may be retained", "package", redact.Line(pkg), "error", redact.Error(err))
	}
}

// restore returns the memory of one stage. mayRetain says whether the fetched content may stand for that of a source.
func (r *restorer) restore(c *build.Catalog, s *stage, mayRetain func(source string) bool) *memory.Catalog {
	restored := &memory.Catalog{Standing: memory.Standing{Keys: s.Keys}, Packages: map[string]*memory.Package{}, Seen: s.Seen}
	restored.Recovered = map[string][]string{}
	var lacking []string
	for pkg, o := range s.Packages {
		offered := offers(r.build, c, pkg, o.Source)
		atHand := slices.Clone(offered)
		if mayRetain(o.Source) {
			atHand = append(atHand, r.fetched[pkg]...)
		}
		if own := c.Curation.Memory; c.Derived && own.Packages[pkg] != nil && own.Packages[pkg].Form() != nil {
			atHand = append(atHand, own.Packages[pkg].Form())
		}
		draft := catalog.Package{Name: pkg}
		if len(atHand) > 0 {
			draft = *atHand[0] // This gives it the description, which an outline lacks.
		}
		draft.DefaultChannel, draft.Channels, draft.Deprecations, draft.Bundles = o.DefaultChannel, o.Channels, o.Deprecations, nil
		for _, served := range o.Bundles {
			node := graph.Node{Name: served.Name, Version: served.Version, Release: served.Release}
			draft.Bundles = append(draft.Bundles, catalog.Placeholder(node, served.ContentID))
		}
		bundles := lists.FlatMap(atHand, func(each *catalog.Package) []*catalog.Bundle { return each.Bundles })
		form, err := catalog.Restore(draft, bundles, func(b *catalog.Bundle, contentID string) bool { return b.ContentID() == contentID })
		if err != nil {
			r.warn(pkg, err)
			continue
		}
		for _, bundle := range form.Bundles {
			if bundle.IsPlaceholder() {
				lacking = append(lacking, bundle.Name)
			} else if find(offered, bundle.Name, bundle.ContentID()) == nil {
				restored.Recovered[pkg] = append(restored.Recovered[pkg], bundle.Name)
			}
		}
		restored.Packages[pkg] = memory.Of(form, o.Note)
	}
	if len(lacking) > 0 {
		slices.Sort(lacking)
		r.log.Warn("some bundles that a catalog served are not at hand, so it cannot retain them", "catalog", c.Name, "bundles", redact.FirstFew(lacking))
	}
	return restored
}
