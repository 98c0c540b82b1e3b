package curate

import (
	"maps"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
)

// listEntry is one entry of a list in a rule, or the rule's default channel.
type listEntry struct {
	rule      int
	key, text string
}

// noteMatches returns the entries of the rules' lists that match something in a package.
func noteMatches(rules []*rule, pkg *catalog.Package) map[listEntry]bool {
	matched := map[listEntry]bool{}
	for _, r := range rules {
		if r.origin != "" {
			continue
		}
		for _, channel := range pkg.Channels {
			for key, patterns := range r.channelLists() {
				for i, pattern := range patterns {
					if patterns[i : i+1].Match(channel.Name) {
						matched[listEntry{r.index, key, pattern}] = true
					}
				}
			}
		}
		for i, b := range r.blocks {
			for _, bundle := range pkg.Bundles {
				if b.has(versionToBlock(bundle)) {
					matched[listEntry{r.index, string(Blocked), r.Block[i]}] = true
					break
				}
			}
		}
	}
	return matched
}

// reportUnmetSettings has a finding for each setting that matches nothing. One with a glob need match in only one package.
func (c *curation) reportUnmetSettings() {
	name := c.Config.Name
	for _, entry := range c.result.Missing {
		c.report(finding.FilterUnmet, "`packages` of catalog %s has %q, which matches no package of its sources", name, entry)
	}
	applied, matched := map[int]bool{}, map[listEntry]bool{}
	for _, pkg := range c.result.packages {
		for _, r := range pkg.rules {
			if r.origin == "" {
				applied[r.index] = true
			}
		}
		maps.Copy(matched, pkg.matched)
	}
	for _, r := range c.rules {
		if !applied[r.index] {
			c.report(finding.RuleUnmet, "%s of catalog %s is %q, which matches none of its packages", r.place("package"), name, r.Package)
			continue
		}
		if r.restrictsNothing() {
			c.report(finding.RuleUnmet, "rules[%d] of catalog %s names a package and sets nothing else; `packages` is what chooses packages", r.index, name)
		}
		if r.DefaultChannel != "" && r.isGlob() && !matched[listEntry{r.index, "defaultChannel", r.DefaultChannel}] {
			c.report(finding.RuleUnmet, "%s of catalog %s is %q, and no package of %s is served with such a channel",
				r.place("defaultChannel"), name, r.DefaultChannel, r.Package)
		}
		for key, patterns := range r.channelLists() {
			for _, pattern := range patterns {
				if !matched[listEntry{r.index, key, pattern}] {
					c.report(finding.RuleUnmet, "%s of catalog %s has %q, which matches no channel of %s", r.place(key), name, pattern, r.Package)
				}
			}
		}
		for _, versions := range r.Block {
			if !matched[listEntry{r.index, string(Blocked), versions}] {
				c.report(finding.RuleUnmet, "%s of catalog %s has %q, which matches no version of %s that a source offers; keep it if a pin hides that version",
					r.place("block"), name, versions, r.Package)
			}
		}
	}
}
