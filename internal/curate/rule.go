package curate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"catalogsync/catalog"
	"catalogsync/config"
)

const aboutPrereleases = "a range has prereleases only if it names one, as in >=1.0.0-0"

// rule is one of the config's, with its ranges parsed.
type rule struct {
	config.Rule
	index    int
	versions *semver.Constraints
	blocks   []block
}

// block is one entry of a rule's block.
type block struct {
	versions *semver.Constraints
	// build is set if the entry is one version with build metadata, which a range ignores.
	build string
}

func parseRules(written []config.Rule) []*rule {
	// The config has been checked, so every range parses.
	rules := make([]*rule, len(written))
	for i, w := range written {
		r := &rule{Rule: w, index: i}
		if w.Versions != "" {
			r.versions, _ = semver.NewConstraint(w.Versions)
		}
		for _, text := range w.Block {
			var b block
			// A range passes over prereleases unless it names one. That keeps them out of `versions`, and would let them past a block.
			if b.versions, _ = semver.NewConstraint(text); b.versions != nil {
				b.versions.IncludePrerelease = true
			}
			if exact, err := semver.NewVersion(text); err == nil {
				b.build = exact.Metadata()
			}
			r.blocks = append(r.blocks, b)
		}
		rules[i] = r
	}
	return rules
}

func rulesFor(rules []*rule, pkg string) []*rule {
	var matching []*rule
	for _, r := range rules {
		if (config.Names{r.Package}).Match(pkg) {
			matching = append(matching, r)
		}
	}
	return matching
}

func (r *rule) isGlob() bool { return strings.ContainsAny(r.Package, `*?[`) }

func (r *rule) restrictsNothing() bool {
	return len(r.Channels)+len(r.Block) == 0 && r.DefaultChannel+r.Versions == "" && r.Latest == nil && r.MinAge == 0
}

func (r *rule) place(key string) string { return fmt.Sprintf("rules[%d].%s", r.index, key) }

// cause returns a cause whose sentence starts with the rule's place. Each of a rule's reasons is named after its key.
func (r *rule) cause(reason Reason, format string, args ...any) cause {
	at := r.place(string(reason))
	return cause{reason: reason, rule: at, text: at + " " + fmt.Sprintf(format, args...)}
}

// has is false for a version that does not parse, which is nil.
func (b block) has(version *semver.Version) bool {
	return version != nil && b.versions != nil && b.versions.Check(version) && (b.build == "" || b.build == version.Metadata())
}

func parseVersion(text string) *semver.Version {
	version, _ := semver.NewVersion(text)
	return version
}

// versionOf gives a bundle's release as its version's build metadata, which is how a block or a pin names it.
func versionOf(bundle *catalog.Bundle) *semver.Version {
	if bundle.Release != "" && !strings.Contains(bundle.Version, "+") {
		return cmp.Or(parseVersion(bundle.Version+"+"+bundle.Release), parseVersion(bundle.Version))
	}
	return parseVersion(bundle.Version)
}

func blockedBy(rules []*rule, version *semver.Version) cause {
	for _, r := range rules {
		if i := slices.IndexFunc(r.blocks, func(b block) bool { return b.has(version) }); i >= 0 {
			return r.cause(Blocked, "has %q", r.Block[i])
		}
	}
	return cause{}
}

func outOfRange(rules []*rule, version *semver.Version) cause {
	for _, r := range rules {
		switch {
		case r.versions == nil, version != nil && r.versions.Check(version):
		case version != nil && version.Prerelease() != "":
			return r.cause(OutOfRange, "keeps only %q; %s", r.Versions, aboutPrereleases)
		default:
			return r.cause(OutOfRange, "keeps only %q", r.Versions)
		}
	}
	return cause{}
}

// RulesOut reports whether `block` or `versions` keeps a version of a package out, whatever its bundle holds.
func RulesOut(written []config.Rule, pkg, version string) bool {
	matching := slices.DeleteFunc(slices.Clone(written), func(r config.Rule) bool { return !(config.Names{r.Package}).Match(pkg) })
	rules, parsed := parseRules(matching), parseVersion(version)
	return parsed != nil && (blockedBy(rules, parsed).reason != "" || outOfRange(rules, parsed).reason != "")
}
