// Package curate makes a derived catalog from its sources and its rules, and gives the reason for each absence.
// It is pure: the time and the ages of bundles are part of its input.
package curate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
)

// Input is all that a derived catalog depends on.
type Input struct {
	// Config must have passed the checks of config.Load.
	Config config.Catalog
	// Sources are in the config's order. Where two hold a package, the earlier wins.
	Sources []*catalog.Snapshot
	// Withheld has the packages that a source would serve if they were signed. It wins those too, so that an unverified copy is no stand-in.
	Withheld map[*catalog.Snapshot][]string
	Now      time.Time
	// FirstSeen says when a source first showed a bundle. A zero time means that it is old, and a nil function that all are.
	// It is asked only about packages that have a minAge, and on every call of Curate.
	FirstSeen func(source, pkg string, bundle *catalog.Bundle) time.Time
	// Previous, which may be nil, is any earlier result. It saves work, and has no effect on the outcome.
	Previous *Result
}

// curation is one call of Curate.
type curation struct {
	Input
	result *Result
	rules  []*rule
	// available has every package that the catalog could serve, by name, and chosen those that it is to serve.
	available map[string]catalog.Member
	chosen    map[string]*curated
}

// Curate returns the catalog that the input describes. It fails only if ctx ends.
func Curate(ctx context.Context, in Input) (*Result, error) {
	if in.Previous == nil {
		in.Previous = new(Result)
	}
	c := &curation{
		Input: in, rules: parseRules(in.Config.Rules), available: map[string]catalog.Member{}, chosen: map[string]*curated{},
		result: &Result{packages: map[string]*curated{}, providers: map[requirement]*providers{}},
	}
	if err := c.choose(ctx); err != nil {
		return nil, err
	}
	aboutDependencies := c.resolve()
	var members []catalog.Member
	for _, name := range slices.Sorted(maps.Keys(c.chosen)) {
		pkg := c.chosen[name]
		if member := pkg.member; pkg.served != nil {
			member.Package = pkg.served
			members = append(members, member)
		}
		c.result.Absences, c.result.Findings = append(c.result.Absences, pkg.absences...), append(c.result.Findings, pkg.findings...)
	}
	c.result.Clashes.Sort()
	c.result.Snapshot = catalog.NewSnapshot(members).WithExtras(extras(in))
	// With nothing to choose from, the sources' own state says why.
	if len(c.available) > 0 {
		c.reportUnmetSettings()
	}
	c.result.Findings = append(c.result.Findings, aboutDependencies...)
	if due := slices.Collect(maps.Values(c.result.ComingOfAge())); len(due) > 0 {
		c.result.NextChange = slices.MinFunc(due, time.Time.Compare)
	}
	return c.result, nil
}

// Chooses reports whether a catalog's `packages` lets in a package, which it may name by its repository.
func Chooses(cfg config.Catalog, pkg, repository string) bool {
	return len(cfg.Packages) == 0 || cfg.Packages.Match(pkg) || cfg.Packages.Match(repository)
}

// NotChosen is the absence of a package that Chooses refuses. A result does not list those, since a small catalog refuses most of its sources.
func NotChosen(cfg config.Catalog, source, pkg string) catalog.Absence {
	return catalog.Absence{
		Reason: catalog.Filtered, Source: source, Package: pkg, Rule: "packages",
		Message: fmt.Sprintf("source %s has it, and `packages` of catalog %s does not choose %s", source, cfg.Name, pkg),
	}
}

// choose curates what `packages` selects.
func (c *curation) choose(ctx context.Context) error {
	cfg := c.Config
	var names []string
	withheld := map[string]bool{}
	for _, snapshot := range c.Sources {
		for _, member := range snapshot.Packages() {
			if !Chooses(cfg, member.Name, member.Repository) {
				if _, taken := c.available[member.Name]; !taken && !withheld[member.Name] {
					c.available[member.Name] = member
				}
				continue
			}
			names = append(names, member.Repository, member.Name)
			if winner, taken := c.chosen[member.Name]; taken {
				c.reportClash(winner.member, member)
				continue
			} else if withheld[member.Name] {
				found := catalog.Findingf(finding.PackageClash,
					"catalog %s does not take package %s from source %s while an earlier source withholds it for lack of a trusted signature",
					cfg.Name, member.Name, member.Source)
				c.recordClash(member, found, found.Message)
				continue
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			c.available[member.Name] = member
			c.chosen[member.Name] = c.curate(member.Name)
		}
		for _, name := range c.Withheld[snapshot] {
			withheld[name] = true
		}
	}
	c.result.Missing = cfg.Packages.Unmatched(names)
	return nil
}

func (c *curation) reportClash(winner, loser catalog.Member) {
	found := catalog.Findingf(finding.PackageClash,
		"catalog %s serves package %s from source %s, and not from source %s", c.Config.Name, winner.Name, winner.Source, loser.Source)
	c.recordClash(loser, found, fmt.Sprintf("source %s has it, but catalog %s takes the whole package from source %s, which comes earlier",
		loser.Source, c.Config.Name, winner.Source))
}

func (c *curation) recordClash(loser catalog.Member, found catalog.Finding, why string) {
	c.result.Findings = append(c.result.Findings, found.About(finding.Bundles(loser.Name)).In(loser.Repository, loser.Release))
	c.result.Clashes = append(c.result.Clashes, catalog.Absence{Reason: catalog.Clash, Source: loser.Source, Package: loser.Name, Rule: "sources", Message: why})
}

// curate puts an available package under its rules.
func (c *curation) curate(name string) *curated {
	if c.result.packages[name] == nil {
		member, rules := c.available[name], rulesFor(c.rules, name)
		o := order{member, rules, cluster{c.Config.KubernetesVersion, c.Config.OpenShiftVersion}, youngBundles(c.Input, member, rules)}
		c.result.packages[name] = curatePackage(o, c.Previous.packages[name])
	}
	return c.result.packages[name]
}

// reportUnmetSettings has a finding for each setting that matches nothing. One with a glob need match in only one package.
func (c *curation) reportUnmetSettings() {
	report := func(code finding.Code, format string, args ...any) {
		c.result.Findings = append(c.result.Findings, catalog.Findingf(code, format, args...))
	}
	for _, entry := range c.result.Missing {
		report(finding.FilterUnmet, "`packages` of catalog %s has %q, which matches no package of its sources", c.Config.Name, entry)
	}
	applied, effective := map[int]bool{}, map[listEntry]bool{}
	for _, pkg := range c.result.packages {
		for _, r := range pkg.rules {
			applied[r.index] = true
		}
		maps.Copy(effective, pkg.effective)
	}
	for _, r := range c.rules {
		if !applied[r.index] {
			report(finding.RuleUnmet, "%s of catalog %s is %q, which matches none of its packages", r.place("package"), c.Config.Name, r.Package)
			continue
		}
		if r.restrictsNothing() {
			report(finding.RuleUnmet, "rules[%d] of catalog %s names a package and sets nothing else; `packages` is what chooses packages", r.index, c.Config.Name)
		}
		if r.DefaultChannel != "" && r.isGlob() && !effective[listEntry{r.index, defaultChannelKey, r.DefaultChannel}] {
			report(finding.RuleUnmet, "%s of catalog %s is %q, and no package of %s is served with such a channel", r.place("defaultChannel"), c.Config.Name, r.DefaultChannel, r.Package)
		}
		for _, pattern := range r.Channels {
			if !effective[listEntry{r.index, catalog.OtherChannel, pattern}] {
				report(finding.RuleUnmet, "%s of catalog %s has %q, which matches no channel of %s", r.place("channels"), c.Config.Name, pattern, r.Package)
			}
		}
		for _, versions := range r.Block {
			if !effective[listEntry{r.index, catalog.Blocked, versions}] {
				report(finding.RuleUnmet, "%s of catalog %s has %q, which matches no version of %s that a source offers; keep it if a pin hides that version", r.place("block"), c.Config.Name, versions, r.Package)
			}
		}
	}
}
