package curate

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/graph"
)

const aboutPrereleases = "a range has prereleases only if it names one, as in >=1.0.0-0"

// rule is one of the config's, with its ranges parsed.
type rule struct {
	config.Rule
	index int
	// origin names the earlier stage that has the rule. It is empty for the catalog's own.
	origin string
	// notFor has the sources whose packages an inherited block does not apply to.
	notFor   []string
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
	rules := make([]*rule, len(written))
	for i, w := range written {
		rules[i] = parseRule(w, i)
	}
	return rules
}

// parseRule need not report a range that does not parse, since the config has been checked.
func parseRule(written config.Rule, index int) *rule {
	r := &rule{Rule: written, index: index}
	if written.Versions != "" {
		r.versions, _ = semver.NewConstraint(written.Versions)
	}
	for _, text := range written.Block {
		b := block{versions: withSuffixes(text)}
		if exact, err := semver.NewVersion(text); err == nil {
			b.build = exact.Metadata()
		}
		r.blocks = append(r.blocks, b)
	}
	return r
}

// onlyBlocks returns the rule without any setting but its block.
func (r *rule) onlyBlocks() *rule {
	return &rule{Rule: config.Rule{Package: r.Package, InChannels: r.InChannels, Block: r.Block}, index: r.index, origin: r.origin, blocks: r.blocks}
}

// withSuffixes parses a range so that it has every suffixed version within it. A plain range passes over those, and even
// one that takes them in starts after 2.1.0-rel.1 if it starts at 2.1.0. Either would let that version past a block of 2.1.x.
func withSuffixes(text string) *semver.Constraints {
	plain, err := semver.NewConstraint(text)
	if err != nil {
		return nil
	}
	// The library writes each term as one word.
	terms := strings.Fields(plain.String())
	for i, term := range terms {
		if withoutBuild, _, _ := strings.Cut(term, "+"); startsAtRelease(withoutBuild) {
			terms[i] = withoutBuild + "-0"
		}
	}
	widened, err := semver.NewConstraint(strings.Join(terms, " "))
	if err != nil {
		return nil
	}
	widened.IncludePrerelease = true
	return widened
}

// startsAtRelease reports whether a term of a range starts at a version with no suffix, as >=2.1.0, ~2.1, ^2.1 and 2.1.x do.
// One whole version is no such term, since it may be the faulty release that a suffixed one mends.
func startsAtRelease(term string) bool {
	version := strings.TrimLeft(term, "<>=!~^|")
	if strings.Contains(version, "-") {
		return false
	}
	switch strings.TrimSuffix(term, version) {
	case ">=", "=>", "~", "~>", "^":
		return true
	case "", "=":
		return strings.Count(version, ".") < 2 || strings.ContainsAny(version, "xX*")
	}
	return false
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

// rulesIn returns the rules whose filters apply to a channel.
func rulesIn(rules []*rule, channel string) []*rule {
	isElsewhere := func(r *rule) bool { return len(r.InChannels) > 0 && !r.InChannels.Match(channel) }
	if !slices.ContainsFunc(rules, isElsewhere) {
		return rules
	}
	return slices.DeleteFunc(slices.Clone(rules), isElsewhere)
}

// channelLists yields the rule's lists of channels by their keys.
func (r *rule) channelLists() iter.Seq2[string, config.Names] {
	return func(yield func(string, config.Names) bool) {
		_ = yield("channels", r.Channels) && yield("inChannels", r.InChannels)
	}
}

func (r *rule) isGlob() bool { return strings.ContainsAny(r.Package, `*?[`) }

func (r *rule) restrictsNothing() bool {
	return len(r.Channels)+len(r.Block)+len(r.Upgrades) == 0 && r.DefaultChannel+r.Versions+r.Approval == "" && r.Latest == nil && !r.IsHold()
}

func (r *rule) place(key string) string {
	if r.origin != "" {
		return fmt.Sprintf("rules[%d].%s of catalog %s", r.index, key, r.origin)
	}
	return fmt.Sprintf("rules[%d].%s", r.index, key)
}

// cause returns a cause whose sentence starts with the rule's place. Each of a rule's reasons is named after its key.
func (r *rule) cause(reason catalog.Reason, format string, args ...any) cause {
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

// versionToBlock falls back on the version that the bundle's name spells, since OLM installs a CSV that has no version.
func versionToBlock(bundle *catalog.Bundle) *semver.Version {
	return cmp.Or(versionOf(bundle), parseVersion(graph.NodeFromName(bundle.Name).Version))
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
		case version != nil && r.versions.Check(withoutSuffix(version)) && version.Prerelease() != "":
			return r.cause(OutOfRange, "keeps only %q; %s", r.Versions, aboutPrereleases)
		default:
			return r.cause(OutOfRange, "keeps only %q", r.Versions)
		}
	}
	return cause{}
}

func withoutSuffix(version *semver.Version) *semver.Version {
	return semver.New(version.Major(), version.Minor(), version.Patch(), "", "")
}

// outOnlyBySuffix reports whether each rule's `versions` keeps a version, or would if that had no suffix.
func outOnlyBySuffix(rules []*rule, version *semver.Version) bool {
	return version != nil && !slices.ContainsFunc(rules, func(r *rule) bool {
		return r.versions != nil && !r.versions.Check(version) && !r.versions.Check(withoutSuffix(version))
	})
}

// RulesOut reports whether `block` or `versions` keeps a version of a package out, whatever its bundle holds.
func RulesOut(written []config.Rule, pkg, version string) bool {
	matching := slices.DeleteFunc(slices.Clone(written), func(r config.Rule) bool { return len(r.InChannels) > 0 || !(config.Names{r.Package}).Match(pkg) })
	rules, parsed := parseRules(matching), parseVersion(version)
	return parsed != nil && (blockedBy(rules, parsed).reason != "" || outOfRange(rules, parsed).reason != "")
}
