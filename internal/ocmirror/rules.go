package ocmirror

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/Masterminds/semver/v3"

	"catalogsync/config"
)

type rule struct {
	Package        string   `yaml:"package"`
	Channels       []string `yaml:"channels,flow,omitempty"`
	InChannels     []string `yaml:"inChannels,flow,omitempty"`
	DefaultChannel string   `yaml:"defaultChannel,omitempty"`
	Versions       string   `yaml:"versions,omitempty"`
	Latest         int      `yaml:"latest,omitempty"`
}

func (r rule) restricts() bool {
	return len(r.Channels)+r.Latest > 0 || r.DefaultChannel+r.Versions != ""
}

// amount is how much of a channel is wanted. The zero value is all of it.
type amount struct {
	versions string
	headOnly bool
}

func (r rule) keeping(wanted amount) rule {
	r.Versions = wanted.versions
	if wanted.headOnly {
		r.Latest = 1
	}
	return r
}

// selectBundles gives a catalog its packages and its rules.
func (im *importer) selectBundles(key string, wanted operator, c *catalog) {
	// One rule for every package also holds for those that come as dependencies. No rule can make an exception to it, though.
	allHeads := !wanted.Full && !slices.ContainsFunc(wanted.Packages, wantedPackage.namesVersions)
	if allHeads {
		c.Rules = []rule{{Package: "*", Latest: 1}}
	}
	listed := map[string]bool{}
	for i, pkg := range wanted.Packages {
		key := fmt.Sprintf("%s.packages[%d]", key, i)
		im.checkName(key+".name", pkg.Name, listed)
		c.Packages = append(c.Packages, pkg.Name)
		im.checkPackage(key, pkg, wanted.Full)
		c.Rules = append(c.Rules, im.rulesFor(key, pkg, amount{headOnly: !wanted.Full && !allHeads})...)
	}
	switch {
	case len(wanted.Packages) == 0 && allHeads:
		im.note(key, "selects the head of every channel, as OpenShift's manual says of oc-mirror; some releases took only each default channel's")
	case len(wanted.Packages) > 0 && !wanted.SkipDependencies:
		c.Dependencies = config.DependenciesInclude
		if !wanted.Full && !allHeads {
			im.note(key, "a package that is needed and not listed comes with all its versions; list it to narrow that")
		}
	}
}

func (p wantedPackage) namesVersions() bool {
	return p.Bounds != bounds{} || has(p.Bundles) || slices.ContainsFunc(p.Channels, func(c wantedChannel) bool { return c.Bounds != bounds{} })
}

// checkName refuses what a config would read as a glob or a list.
func (im *importer) checkName(key, name string, listed map[string]bool) {
	im.require(name != "", key, "is required")
	im.require(!strings.ContainsAny(name, `,*?[\`) && !strings.ContainsFunc(name, unicode.IsSpace), key, "%q must be one name, with no wildcard", name)
	im.require(name == "" || !listed[name], key, "%q is listed twice; keep one", name)
	listed[name] = true
}

func (im *importer) checkPackage(key string, pkg wantedPackage, full bool) {
	listed := map[string]bool{}
	for i, channel := range pkg.Channels {
		im.checkName(fmt.Sprintf("%s.channels[%d].name", key, i), channel.Name, listed)
	}
	im.require(pkg.DefaultChannel == "" || len(listed) == 0 || listed[pkg.DefaultChannel],
		key+".defaultChannel", "%q is none of the package's channels; add it there", pkg.DefaultChannel)
	if im.set.APIVersion == version2 {
		im.require(!full || !pkg.namesVersions(), key, "oc-mirror refuses a choice of versions under `full: true`; keep one of the two")
		im.require(len(pkg.Channels) == 0 || pkg.Bounds == bounds{}, key,
			"oc-mirror refuses a package's minVersion or maxVersion beside channels; move them into the channels")
	}
	if has(pkg.Selectors) {
		im.note(key+".selectors", "cannot be expressed, so every related image of package %s is copied", pkg.Name)
	}
}

// rulesFor returns the rules of one package. usual is what a channel keeps if no version is named for it.
func (im *importer) rulesFor(key string, pkg wantedPackage, usual amount) []rule {
	if has(pkg.Bundles) {
		im.note(key+".bundles", "cannot be expressed by name, so all of package %s is selected; give it a rule with `versions`", pkg.Name)
		usual = amount{}
	}
	usual = im.amountOf(key, pkg.Bounds, usual)
	whole := rule{Package: pkg.Name, DefaultChannel: pkg.DefaultChannel}
	var amounts []amount
	for i, channel := range pkg.Channels {
		whole.Channels = append(whole.Channels, channel.Name)
		amounts = append(amounts, im.amountOf(fmt.Sprintf("%s.channels[%d]", key, i), channel.Bounds, usual))
	}
	if len(amounts) == 0 {
		amounts = []amount{usual}
	}
	rules := []rule{whole.keeping(amounts[0])}
	if slices.ContainsFunc(amounts, func(other amount) bool { return other != amounts[0] }) {
		rules = []rule{whole}
		for i, name := range whole.Channels {
			rules = append(rules, rule{Package: pkg.Name, InChannels: []string{name}}.keeping(amounts[i]))
		}
	}
	return slices.DeleteFunc(rules, func(r rule) bool { return !r.restricts() })
}

func (im *importer) amountOf(key string, b bounds, usual amount) amount {
	if b == (bounds{}) {
		return usual
	}
	if b.MinBundle != "" {
		im.note(key+".minBundle", "cannot be expressed by name, so what comes before %s is selected too; give the rule a range under `versions`", b.MinBundle)
	}
	var terms []string
	hasSuffix := false
	bound := func(field, operator, text string) *semver.Version {
		if text = strings.TrimSpace(text); text == "" {
			return nil
		}
		version, err := semver.NewVersion(text)
		im.require(err == nil, key+field, "%q is not a version; write it like 5.6.0", text)
		terms = append(terms, operator+text)
		hasSuffix = hasSuffix || (err == nil && version.Prerelease() != "")
		return version
	}
	lowest := bound(".minVersion", ">=", b.MinVersion)
	bound(".maxVersion", "<=", b.MaxVersion)
	if within, err := semver.NewConstraint(strings.Join(terms, " ")); err == nil && lowest != nil {
		im.require(within.Check(lowest), key, "minVersion %s is above maxVersion %s", b.MinVersion, b.MaxVersion)
	}
	// A range takes in a version such as 1.2.3-1 only if one of its terms has a suffix.
	if len(terms) > 0 && !hasSuffix {
		terms = append(terms, ">=0.0.0-0")
	}
	return amount{versions: strings.Join(terms, " ")}
}
