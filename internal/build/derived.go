package build

import (
	"context"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/finding"
	"catalogsync/internal/memory"
)

// Recall is how the search stands for what a catalog served before its store began. The zero value means that there is nothing to find.
type Recall struct {
	// Pending says what the search is waiting for, until it has ended.
	Pending string
	// Failed is set if Pending is a failure, which may last.
	Failed bool
	// Memory is what it found, or nil. A catalog that has a memory of its own catches up with this one, once.
	Memory *memory.Catalog
}

// derive merges and curates the sources of a catalog, which must have been built. It returns the earlier catalog,
// which may be nil, unless something has changed.
func (b *Build) derive(ctx context.Context, cfg config.Catalog, earlier *Catalog, previous *Build) (*Catalog, error) {
	c := &Catalog{Name: cfg.Name, Config: cfg, Derived: true, Roots: b.Config.RootsOf(cfg.Name)}
	for _, name := range cfg.Sources {
		// A catalog of the legacy API can name a source that does not exist yet.
		if from := b.Catalog(name); from != nil {
			c.inputs = append(c.inputs, from.source)
			c.AwaitsMemory = c.AwaitsMemory || from.AwaitsMemory
		}
	}
	c.reviews, c.copies = b.reviewsFor(cfg), b.copiesFor(cfg)
	input := curate.Input{
		Config: cfg, Now: b.Facts.Now, Postponed: b.Facts.Postponed, Damaged: b.Facts.Damaged,
		Retention: b.Config.Retention, Cuts: b.Facts.Cuts, Reviews: c.reviews, Copies: c.copies,
	}
	if earlier != nil && earlier.Derived {
		input.Previous, input.Memory = earlier.Curation, earlier.Curation.Memory
	} else {
		input.Memory = b.storedMemory(c, previous)
	}
	c.recall = b.recall(cfg.Name)
	if input.Memory.Blank {
		input.Memory = settle(input.Memory, c.recall)
	} else {
		c.recall = Recall{Memory: c.recall.Memory}
		if found := c.recall.Memory; found != nil && (earlier == nil || earlier.recall.Memory != found) {
			input.Memory = catchUp(input.Memory, found)
		}
	}
	b.setAsideOutdated(c, input.Memory)
	input.Sources = c.inputs
	if b.mayKeep(earlier, previous) && slices.Equal(earlier.inputs, c.inputs) && input.Memory == earlier.Curation.Memory &&
		earlier.recall == c.recall && earlier.reviews == c.reviews && earlier.copies == c.copies {
		return earlier, nil
	}
	var err error
	if c.Curation, err = curate.Curate(ctx, input); err != nil {
		return nil, err
	}
	c.KeptOut = c.Curation.Absences.CountKeptOut()
	c.AwaitsMemory = c.AwaitsMemory || c.Curation.Memory.Blank
	c.source = &curate.Source{
		Name: cfg.Name, Snapshot: c.Curation.Snapshot, FirstSeen: c.Curation.ServedSince, Blocks: curate.BlocksOf(cfg, c.inputs), Stage: c.Curation,
	}
	for _, from := range c.inputs {
		c.source.Roots = append(c.source.Roots, from.Roots...)
		for _, absence := range from.Pinned {
			if curate.Chooses(cfg, absence.Package, absence.Package) {
				c.source.Pinned = append(c.source.Pinned, absence)
			}
		}
	}
	c.source.Pinned.Sort()
	return c, nil
}

// setAsideOutdated treats a source as unread if it has been renamed back, and has not been polled since. What the store
// still has under that name is older than what the catalog serves, and a hold would go on to retain it.
func (b *Build) setAsideOutdated(c *Catalog, served *memory.Catalog) {
	hasLostSource := func() bool {
		for _, pkg := range served.Packages {
			if pkg.Source != "" && !slices.Contains(c.Roots, pkg.Source) {
				return true
			}
		}
		return false
	}
	for i, from := range c.inputs {
		if from.Stage == nil && hasLostSource() && awaitsRereading(b.Source(from.Name)) {
			root := from.Roots[0]
			root.Unread = true
			c.inputs[i] = &curate.Source{Name: from.Name, Snapshot: catalog.NewSnapshot(nil), Roots: []curate.Root{root}, Blocks: from.Blocks}
		}
	}
}

// reviewsFor returns nil for a catalog that asks for none, so that the reviews of others do not have it curated again.
func (b *Build) reviewsFor(cfg config.Catalog) curate.Reviews {
	if len(cfg.Approved) > 0 || slices.ContainsFunc(cfg.Rules, func(r config.Rule) bool { return r.Strictness() > 0 }) {
		return b.Facts.Reviews
	}
	return nil
}

func (b *Build) copiesFor(cfg config.Catalog) curate.Copies {
	switch {
	case !b.Config.AwaitsImages(&cfg):
		return nil
	case b.Facts.Copies == nil:
		return curate.NothingKnown{}
	}
	return b.Facts.Copies(b.Config, cfg.Name)
}

// storedMemory returns what a catalog had served when this process began to build it. A new stage starts with what
// its later stages serve, since it would otherwise hold back, and so take away, what has reached them already.
func (b *Build) storedMemory(c *Catalog, previous *Build) *memory.Catalog {
	stored := b.Facts.Memory(c.Name)
	if !stored.Blank || len(stored.Packages) > 0 || !b.Config.HasHolds(c.Name) {
		return stored
	}
	seeded := *stored
	seeded.Packages, seeded.Keys = map[string]*memory.Package{}, map[string][]string{}
	for _, later := range b.Config.Catalogs {
		if later.Name == c.Name || !slices.Contains(b.Config.Stages(later.Name), b.Config.Catalog(c.Name)) {
			continue
		}
		served := b.Facts.Memory(later.Name)
		if running := previous.Catalog(later.Name); running != nil && running.Derived {
			served = running.Curation.Memory
		}
		maps.Copy(seeded.Keys, served.Keys)
		for name, pkg := range served.Packages {
			if curate.Chooses(c.Config, name, pkg.Repository) && (pkg.Source == "" || slices.Contains(c.Roots, pkg.Source)) {
				passedOn := *pkg
				passedOn.From, passedOn.Since = "", nil
				seeded.Packages[name] = &passedOn
			}
		}
	}
	return &seeded
}

func (b *Build) recall(name string) Recall {
	switch {
	case !b.Config.HasHolds(name):
		return Recall{}
	case b.Facts.AwaitsPeers:
		return Recall{Pending: "the other replicas have not answered yet"}
	case b.Facts.Recall == nil:
		return Recall{}
	}
	return b.Facts.Recall(b.Config, name)
}

// settle returns a blank memory as a recall leaves it.
func settle(blank *memory.Catalog, recall Recall) *memory.Catalog {
	if recall.Pending != "" {
		return blank
	}
	settled := *blank
	settled.Blank = false
	if found := recall.Memory; found != nil {
		settled.Recalled, settled.Keys, settled.Seen = true, found.Keys, found.Seen
		settled.Recovered = found.Recovered
		settled.Packages = map[string]*memory.Package{}
		maps.Copy(settled.Packages, blank.Packages)
		maps.Copy(settled.Packages, found.Packages)
	}
	return &settled
}

// catchUp takes over what a replica serves that was running while this one was not. It passes over a package of which content is lacking.
func catchUp(own, other *memory.Catalog) *memory.Catalog {
	next := *own
	next.Keys, next.Packages = other.Keys, map[string]*memory.Package{}
	maps.Copy(next.Packages, own.Packages)
	for name, pkg := range other.Packages {
		if !slices.ContainsFunc(pkg.Form().Bundles, (*catalog.Bundle).IsPlaceholder) {
			next.Packages[name] = pkg
		}
	}
	return &next
}

// HasTaken reports whether the catalog was built with that outcome of a search.
func (c *Catalog) HasTaken(found Recall) bool {
	return !c.Curation.Memory.Blank && c.recall.Memory == found.Memory
}

// IsRecalling reports whether the search for the catalog's own memory is under way, and has met no failure.
func (c *Catalog) IsRecalling() bool { return c.recall.Pending != "" && !c.recall.Failed }

func (c *Catalog) recallFindings() []catalog.Finding {
	if c.recall.Pending == "" {
		return nil
	}
	return []catalog.Finding{catalog.Findingf(finding.AwaitsMemory,
		"this store does not know what catalog %s served before, so its holds let nothing through and it is not published: %s", c.Name, c.recall.Pending)}
}
