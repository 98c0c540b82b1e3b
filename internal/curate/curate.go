// Package curate makes a derived catalog from its sources, its rules and its memory, and gives the reason for each absence.
// It is pure: the time, the ages of bundles, their reviews and what the mirror has are part of its input.
//
// A filter says what is unwanted (filter.go), and a hold says what is not ready yet (hold.go). A filter always wins.
// A hold only delays a change, so the catalog retains what it served while the replacement waits (retain.go)
// or is blocked (successors.go).
package curate

import (
	"context"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/memory"
)

// Input is all that a derived catalog depends on.
type Input struct {
	// Config must have passed the checks of config.Load.
	Config config.Catalog
	// Sources are in the config's order. Where two hold a package, the earlier wins.
	Sources []*Source
	Now     time.Time
	// Postponed, if set, is a time from which on nothing comes of age.
	Postponed time.Time
	// Memory is what the catalog has served. It is nil for a catalog that is known never to have been served.
	Memory *memory.Catalog
	// Retention is for how long a bundle that has left may return without a new wait.
	Retention time.Duration
	// Damaged has the names of the artifacts that only a memory names, and that cannot be read.
	Damaged map[string]bool
	// Reviews may be nil. Copies is nil unless the catalog waits for its images.
	Reviews Reviews
	Copies  Copies
	// Previous is any earlier result, and Cuts has the repairs of other catalogs. Both may be nil, and only save work.
	Previous *Result
	Cuts     Cuts
}

// curation is one call of Curate.
type curation struct {
	Input
	result *Result
	rules  []*rule
	// inherited has the blocks that came with each source, by its name.
	inherited map[string][]*rule
	roots     []Root
	// available has every package that the catalog could serve, by name, and chosen those that it is to serve.
	available map[string]offer
	chosen    map[string]*curated
	// retaining has the available packages that retain something.
	retaining []*curated
	// neededPackages has those that `include` would take for a need which none of them can meet yet.
	neededPackages map[string]bool
	// approved has the digests that the config approves, by the bundle's name.
	approved map[string][]string
	// approvals and toCopy are by package.
	approvals map[string]*approval
	toCopy    map[string][]Subject
}

// Curate returns the catalog that the input describes. It fails only if ctx ends.
func Curate(ctx context.Context, in Input) (*Result, error) {
	if in.Previous == nil {
		in.Previous = new(Result)
	}
	if in.Memory == nil {
		in.Memory = new(memory.Catalog)
	}
	if in.Reviews == nil {
		in.Reviews = NothingKnown{}
	}
	in.Memory = withoutExpired(in.Memory, age.At(in.Now.Add(-in.Retention)))
	c := &curation{
		Input: in, rules: parseRules(in.Config.Rules), inherited: map[string][]*rule{},
		available: map[string]offer{}, chosen: map[string]*curated{}, neededPackages: map[string]bool{},
		approved: map[string][]string{}, approvals: map[string]*approval{}, toCopy: map[string][]Subject{},
	}
	c.result = &Result{
		sources: in.Sources, rules: c.rules, packages: map[string]*curated{}, providers: map[requirement]*providers{},
		decisions: map[string]map[string]*Decision{}, sequences: map[*catalog.Package]*graph.Sequence{},
	}
	for _, entry := range in.Config.Approved {
		c.approved[entry.Bundle] = append(c.approved[entry.Bundle], entry.Content)
	}
	for _, source := range in.Sources {
		c.roots = append(c.roots, source.Roots...)
		c.inherited[source.Name] = rulesOfBlocks(source.Blocks)
	}
	for _, name := range c.choose() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c.chosen[name] = c.curate(name)
	}
	aboutDependencies := c.resolve()
	c.holdRemovals()
	c.gather()
	// With nothing to choose from, the sources' own state says why.
	if len(c.available) > 0 {
		c.reportUnmetSettings()
	}
	c.result.Findings = append(c.result.Findings, aboutDependencies...)
	c.reportAssumedAges()
	c.reportApprovals()
	c.result.Memory = c.remember()
	if c.Copies != nil {
		c.requestCopies()
	}
	return c.result, nil
}

// curate puts an available package under its rules.
func (c *curation) curate(name string) *curated {
	if c.result.packages[name] == nil {
		offered := c.available[name]
		req := request{offer: offered, catalog: c.Config.Name, rules: slices.Concat(rulesFor(c.rules, name), c.blocksFor(offered))}
		req.cluster = cluster{c.Config.KubernetesVersion, c.Config.OpenShiftVersion}
		if source := sourceNamed(c.Sources, offered.from); source != nil && offered.isIn(source) {
			c.applyHolds(&req)
		} else {
			req.keptFor = SourceUnread
			req.last = c.lastServed(name, nil)
			if !c.mayHave(c.Memory.Packages[name], (*Source).isUnread) {
				req.keptFor = Replaced
				req.successors = c.blockedSuccessors(req)
			}
		}
		c.result.packages[name] = curatePackage(req, c.Previous.packages[name], c.Cuts)
	}
	return c.result.packages[name]
}

func (o offer) isIn(source *Source) bool {
	member, _ := source.Package(o.Name)
	return member.Package == o.Package
}

// blocksFor returns the blocks of earlier stages that bear on a package. A source has no say over another's packages.
func (c *curation) blocksFor(offered offer) []*rule {
	if rules, known := c.inherited[offered.from]; known {
		return slices.DeleteFunc(rulesFor(rules, offered.Name), func(r *rule) bool { return slices.Contains(r.notFor, offered.Source) })
	}
	var all []*rule
	for _, source := range c.Sources {
		all = append(all, rulesFor(c.inherited[source.Name], offered.Name)...)
	}
	return all
}

// gather puts the chosen packages in the result.
func (c *curation) gather() {
	r := c.result
	var members []catalog.Member
	for _, name := range slices.Sorted(maps.Keys(c.chosen)) {
		pkg := c.chosen[name]
		if pkg.served != nil {
			member := pkg.Member
			member.Package = pkg.served
			members = append(members, member)
		}
		r.Absences = append(r.Absences, pkg.absences...)
		r.Findings = append(r.Findings, pkg.findings...)
		r.Waiting = append(r.Waiting, pkg.waiting...)
		r.Retained = append(r.Retained, pkg.retained...)
	}
	r.Snapshot = catalog.NewSnapshot(members).WithExtras(extras(c.Input))
	c.inheritFromStages()
	r.Clashes.Sort()
	r.Waiting.Sort()
	for _, due := range r.ComingOfAge() {
		r.changesAt(due)
	}
}

func (c *curation) report(code finding.Code, format string, args ...any) {
	c.result.Findings = append(c.result.Findings, catalog.Findingf(code, format, args...))
}
