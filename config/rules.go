package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
)

// The values of Catalog.Dependencies.
const (
	DependenciesWarn    = "warn"
	DependenciesInclude = "include"
)

// Rule narrows the packages of a derived catalog. Every rule that matches a package applies to it.
type Rule struct {
	// Package is a name or a glob.
	Package  string `mapstructure:"package"`
	Channels Names  `mapstructure:"channels"`
	// InChannels, if it is set, has the channels to which this rule's versions, block, latest and upgrades apply.
	InChannels     Names  `mapstructure:"inChannels"`
	DefaultChannel string `mapstructure:"defaultChannel"`
	// Versions is a range, as OLM v1's ClusterExtension has them.
	Versions string `mapstructure:"versions"`
	Block    Ranges `mapstructure:"block"`
	// Latest is how many of each channel's newest bundles stay. If it is nil, all do.
	Latest *int          `mapstructure:"latest"`
	MinAge time.Duration `mapstructure:"minAge"`
	// Approval is ApprovalNever if it is empty.
	Approval string `mapstructure:"approval"`
	// Upgrades are edges to add to what is served.
	Upgrades []Upgrade `mapstructure:"upgrades"`
}

// Upgrade is an edge from one version, which need not be served, to another.
type Upgrade struct {
	From string `mapstructure:"from"`
	To   string `mapstructure:"to"`
}

// Ranges is a list of versions or ranges. Unlike Names, it is not split at spaces and commas, which mean "and" in a range.
type Ranges []string

var clusterVersion = regexp.MustCompile(`^v?(0|[1-9]\d{0,8})(\.(0|[1-9]\d{0,8})){1,2}([-+][0-9A-Za-z.+-]+)?$`)

// bareVersion is a term of a range that has no operator, such as 1.2.3 or 1.x.
var bareVersion = regexp.MustCompile(`^v?\d`)

// checkRuleValues refuses a key that is present but empty, as a template leaves it when a variable is not set.
// Once decoded, it would mean "all".
func checkRuleValues(value any) error {
	written, _ := value.(map[string]any)
	for _, each := range []struct{ key, advice string }{
		{"versions", "give a range, or leave the key out to keep every version"},
		{"approval", "use never, risky or always"},
		{"minAge", "give a duration such as 7d, or leave the key out"},
		{"latest", "give a number, or leave the key out to keep every version"},
		{"channels", "name some, or leave the key out to keep every channel"},
		{"inChannels", "name some, or leave the key out to apply the rule to every channel"},
	} {
		if value, isPresent := written[strings.ToLower(each.key)]; isPresent && isEmpty(value) {
			return fmt.Errorf("%s is empty; %s", each.key, each.advice)
		}
	}
	if _, isList := written["versions"].([]any); isList {
		return errors.New(`versions is a list; write one range, such as "1.2.x || 2.x"`)
	}
	return nil
}

func isEmpty(value any) bool {
	names, err := decodeNames(value)
	return value == nil || (err == nil && len(names) == 0)
}

func (p *problems) curation(c Catalog) {
	p.require(c.Dependencies == "" || c.Dependencies == DependenciesWarn || c.Dependencies == DependenciesInclude,
		"dependencies", "%q is unknown; use warn or include", c.Dependencies)
	p.require(c.KubernetesVersion == "" || clusterVersion.MatchString(c.KubernetesVersion),
		"kubernetesVersion", `%q is not a version; write it like "1.34" or "1.34.2"`, c.KubernetesVersion)
	p.require(c.OpenShiftVersion == "" || clusterVersion.MatchString(c.OpenShiftVersion),
		"openshiftVersion", `%q is not a version; write it like "4.21"`, c.OpenShiftVersion)
	for i, rule := range c.Rules {
		p.rule(fmt.Sprintf("rules[%d]", i), rule)
	}
}

func (p *problems) rule(key string, r Rule) {
	p.require(r.Package != "", key+".package", `is required; "*" means every package`)
	p.require(len(ParseNames(r.Package)) <= 1 && !strings.Contains(r.Package, ","),
		key+".package", "%q is a list; give one name or glob, and write a rule for each", r.Package)
	p.require(!strings.ContainsAny(r.Package, ":@"), key+".package", "%q names a version; put that in versions or block", r.Package)
	p.glob(key+".package", r.Package)
	for _, channel := range r.Channels {
		p.glob(key+".channels", channel)
	}
	for _, channel := range r.InChannels {
		p.glob(key+".inChannels", channel)
	}
	p.require(len(r.InChannels) == 0 || !r.IsHold(), key+".inChannels", "a hold keeps a bundle back in every channel, so it needs a rule with no inChannels")
	p.require(r.DefaultChannel == "" || len(r.Channels) == 0 || r.Channels.Match(r.DefaultChannel),
		key+".defaultChannel", "%q is none of this rule's channels; add it there", r.DefaultChannel)
	if r.Versions != "" {
		p.versionRange(key+".versions", r.Versions, "join them with ||")
	}
	for i, blocked := range r.Block {
		p.versionRange(fmt.Sprintf("%s.block[%d]", key, i), blocked, "make each an item of the list")
	}
	p.require(r.Latest == nil || *r.Latest > 0, key+".latest", "must be at least 1; leave it out to keep every version")
	p.require(r.MinAge >= 0, key+".minAge", "must not be negative")
	p.require(r.Approval == "" || r.Approval == ApprovalNever || r.Strictness() > 0, key+".approval", "%q is unknown; use never, risky or always", r.Approval)
	p.require(len(r.Upgrades) == 0 || !strings.ContainsAny(r.Package, "*?["), key+".upgrades", "names versions of one package, so `package` must be no glob")
	for i, upgrade := range r.Upgrades {
		p.upgrade(fmt.Sprintf("%s.upgrades[%d]", key, i), upgrade)
	}
}

func (p *problems) upgrade(key string, u Upgrade) {
	parse := func(field, text string) *semver.Version {
		version, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
		p.require(err == nil, key+field, `%q is not one whole version; write it like "1.3.4"`, text)
		return version
	}
	from, to := parse(".from", u.From), parse(".to", u.To)
	p.require(from == nil || to == nil || from.LessThan(to), key, "leads from %s to %s, and an upgrade must lead to a higher version", u.From, u.To)
}

func (p *problems) versionRange(key, text, forSeveral string) {
	_, err := semver.NewConstraint(text)
	p.require(err == nil, key, `%q is not a version or a range; write it like "1.28.1", "1.28.x" or ">=1.27.0 <1.30.0"`, text)
	// Whoever lists versions in one string means any of them, and the range would match none.
	for alternative := range strings.SplitSeq(text, "||") {
		terms, exact := ParseNames(alternative), 0
		for _, term := range terms {
			if bareVersion.MatchString(term) {
				exact++
			}
		}
		p.require(exact < 2 || exact < len(terms), key, "%q asks for several versions at once, since a space or a comma means \"and\"; %s", text, forSeveral)
	}
}
