package sync

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/explain"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/loop"
	"catalogsync/internal/redirect"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
)

// Catalog is a source's content, or a subset or merge of sources, at one moment.
type Catalog struct {
	Name string
	// Config is a derived catalog's entry, or the same fields of a source.
	Config config.Catalog
	*catalog.Snapshot
	missing []string
	// findings come of the config and the sources, and servingFindings of the images that the bundles are then given.
	findings, servingFindings []catalog.Finding
	// inputs are the snapshots that it was made from.
	inputs   []*catalog.Snapshot
	curation *curate.Result
	// awaitsAges is set if minAge holds every bundle back, until the other replicas have told how old each is.
	awaitsAges bool
	// redirect leads from the curation's snapshot to the one that is served.
	redirect *redirect.Result
}

func sourceCatalog(cfg config.Source, served *content) *Catalog {
	c := &Catalog{
		Name:     cfg.Name,
		Config:   config.Catalog{Name: cfg.Name, Sources: config.Names{cfg.Name}, DisplayName: cfg.DisplayName, Publisher: cfg.Publisher, Publish: cfg.Publish},
		Snapshot: served.snapshot,
		inputs:   []*catalog.Snapshot{served.snapshot},
		curation: &curate.Result{Snapshot: served.snapshot, Absences: served.absences},
	}
	var repositories []string
	if len(cfg.Packages) > 0 {
		for key, record := range served.records {
			if served.artifactOf(record) != nil && source.Selects(cfg, key, record.Repository) {
				repositories = append(repositories, record.Repository)
			}
		}
	}
	c.missing = unmatched(cfg.Packages, repositories)
	return c
}

// Curation says what a derived catalog keeps out or adds, and why. It is never nil, and the caller must not change it.
func (c *Catalog) Curation() *curate.Result { return c.curation }

// deriveCatalog merges and curates sources. It takes over the work that went into the previous catalog, which may be nil.
func (e *Engine) deriveCatalog(cfg config.Catalog, inputs []*catalog.Snapshot, withheld map[*catalog.Snapshot][]string, previous *Catalog) *Catalog {
	// This is asked first. If the other replicas are heard during the curation, the catalog is derived again.
	awaitsAges := e.ages.AwaitsPeers() && slices.ContainsFunc(cfg.Rules, func(rule config.Rule) bool { return rule.MinAge > 0 })
	input := curate.Input{Config: cfg, Sources: inputs, Withheld: withheld, Now: e.ages.Now(), FirstSeen: e.ages.FirstSeen}
	if previous != nil {
		input.Previous = previous.curation
	}
	result := curate.Curate(input)
	return &Catalog{Name: cfg.Name, Config: cfg, Snapshot: result.Snapshot, inputs: inputs, curation: result,
		missing: result.Missing, findings: result.Findings, awaitsAges: awaitsAges}
}

// checkListingSize warns of a catalog that OLM would need too much memory for, since it keeps the whole of ListBundles.
func checkListingSize(c *Catalog) []catalog.Finding {
	const largeListing limit.Bytes = 256 << 20
	var size limit.Bytes
	for _, member := range c.Packages() {
		for _, channel := range member.Channels {
			for _, entry := range channel.Entries {
				size += limit.Bytes(entry.Bundle.MessageSize(entry.Bundle.Image == ""))
			}
		}
	}
	if size <= largeListing {
		return nil
	}
	return []catalog.Finding{catalog.Findingf(finding.LargeCatalog,
		"ListBundles of catalog %s is %s, past %s, and OLM keeps all of it in memory; choose fewer with `packages`, or serve the bundles by image with `publish.serveImages`", c.Name, size, largeListing)}
}

func unmatched(patterns config.Names, names []string) []string {
	return slices.DeleteFunc(append([]string{}, patterns...), func(pattern string) bool {
		return slices.ContainsFunc(names, config.Names{pattern}.Match)
	})
}

func (c *Catalog) status() status.Catalog {
	return status.Catalog{Name: c.Name, Digest: c.Digest(), Packages: len(c.Packages()), Bundles: c.BundleCount(),
		KeptOut: explain.CountKeptOut(c.curation), Missing: c.missing, Findings: c.allFindings()}
}

func (c *Catalog) allFindings() []catalog.Finding {
	return slices.Concat(c.findings, c.servingFindings)
}

// logRebuild counts the packages that were joined or curated again. Any other is the very one that the previous catalog had.
func (e *Engine) logRebuild(c, previous *Catalog) {
	rebuilt := len(c.Packages())
	if previous != nil {
		for _, member := range c.curation.Snapshot.Packages() {
			if old, _ := previous.curation.Snapshot.Package(member.Name); old.Package == member.Package {
				rebuilt--
			}
		}
	}
	e.options.Log.Debug("catalog built", "catalog", c.Name, "rebuilt", rebuilt, "packages", len(c.Packages()))
}

// swap rebuilds the catalogs whose inputs changed, and swaps them all in at once.
func (e *Engine) swap() {
	e.building.Lock()
	e.mu.Lock()
	followers, derived, settings, reconfigured := e.followers, e.derived, e.settings, e.settings != e.builtUnder
	e.mu.Unlock()
	old := map[string]*Catalog{}
	for _, c := range e.Catalogs() {
		old[c.Name] = c
	}
	var catalogs []*Catalog
	add := func(name string, inputs []*catalog.Snapshot, build func() *Catalog) {
		c := old[name]
		if c == nil || reconfigured || !slices.Equal(c.inputs, inputs) || c.curation.Outdated(e.ages.Now()) {
			c = build()
			e.logRebuild(c, old[name])
		}
		catalogs = append(catalogs, e.redirected(c, old[name], followers))
	}
	snapshots, withheld := map[string]*catalog.Snapshot{}, map[*catalog.Snapshot][]string{}
	for _, f := range followers {
		served := f.keeper.content.Load()
		snapshots[f.name()], withheld[served.snapshot] = served.snapshot, served.withheld
		add(f.name(), []*catalog.Snapshot{served.snapshot}, func() *Catalog { return sourceCatalog(f.keeper.Config, served) })
	}
	for _, cfg := range derived {
		var inputs []*catalog.Snapshot
		for _, name := range cfg.Sources {
			if snapshot := snapshots[name]; snapshot != nil {
				inputs = append(inputs, snapshot)
			}
		}
		add(cfg.Name, inputs, func() *Catalog { return e.deriveCatalog(cfg, inputs, withheld, old[cfg.Name]) })
	}
	e.mu.Lock()
	e.catalogs.Store(&catalogs)
	e.builtUnder = settings
	e.mu.Unlock()
	e.building.Unlock()
	loop.Wake(e.swapped)
	e.options.Observer.Swapped()
	e.recordHistory()
}
