package diff

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/internal/graph"
	"catalogsync/internal/redact"
	"catalogsync/internal/review"
)

// RiskCode names a way in which a change can strand or surprise a cluster.
type RiskCode string

// The risks.
const (
	Stranded              RiskCode = "stranded"
	CatalogRemoved        RiskCode = "catalog-removed"
	CatalogAnnounced      RiskCode = "catalog-announced"
	ImagesMoved           RiskCode = "images-moved"
	RemovalsHeld          RiskCode = "removals-held"
	PackageRemoved        RiskCode = "package-removed"
	ChannelRemoved        RiskCode = "channel-removed"
	HeadMovedDown         RiskCode = "head-moved-down"
	DefaultChannelChanged RiskCode = "default-channel-changed"
)

// The risks to what a given cluster has installed.
const (
	InstallBlocked  RiskCode = "install-blocked"
	InstallRemoved  RiskCode = "install-removed"
	InstallStranded RiskCode = "install-stranded"
)

// gravestFirst starts with what nobody would see in a list of the changes.
var gravestFirst = []RiskCode{
	RemovalsHeld, Stranded, CatalogRemoved, PackageRemoved, ChannelRemoved, CatalogAnnounced, ImagesMoved, HeadMovedDown, DefaultChannelChanged,
}

// ByGravity orders risks, the gravest first. It puts what a change does to a catalog before the risks of its bundles.
func ByGravity(a, b Risk) int {
	rank := func(r Risk) int {
		if r.Bundle != "" {
			return len(gravestFirst)
		}
		return slices.Index(gravestFirst, r.Code)
	}
	asReviewed := func(r Risk) review.Risk { return review.Risk{Code: review.Code(r.Code), Grave: r.Grave} }
	return cmp.Or(rank(a)-rank(b), review.ByGravity(asReviewed(a), asReviewed(b)))
}

// AddRisk adds one that the review of a bundle has found.
func (p *Package) AddRisk(risk Risk) {
	p.Risks = append(p.Risks, risk)
	slices.SortStableFunc(p.Risks, ByGravity)
}

// Risk is a change that a cluster's admin should hear of first.
type Risk struct {
	Code RiskCode `json:"code"`
	// Catalog is set in a Report's list.
	Catalog string `json:"catalog,omitempty"`
	Package string `json:"package,omitempty"`
	Channel string `json:"channel,omitempty"`
	// Bundle is set for a risk that its review has found. The code is then one of internal/review's.
	Bundle string `json:"bundle,omitempty"`
	Grave  bool   `json:"grave,omitempty"`
	// Installed has the bundles that are stranded, and OLM says under which OLMs. One that only a skipRange covers is given by its version.
	Installed []string `json:"installed,omitempty"`
	OLM       []string `json:"olm,omitempty"`
	// Rule, if it is set, is a derived catalog's rule that would mend the way of those bundles, as YAML.
	Rule string `json:"rule,omitempty"`
	// Held has the packages whose removal is held.
	Held    []string `json:"held,omitempty"`
	Message string   `json:"message"`
}

func risksOf(p Package, old, now side) []Risk {
	var risks []Risk
	add := func(code RiskCode, channel, format string, args ...any) {
		risks = append(risks, Risk{Code: code, Package: p.Name, Channel: channel, Message: fmt.Sprintf(format, args...)})
	}
	if p.Kind == Removed {
		add(PackageRemoved, "", "package %s goes, so its Subscriptions get no more upgrades and no longer resolve", p.Name)
	}
	if p.Kind != Updated {
		return risks
	}
	for _, channel := range old.Channels {
		name := channel.Name
		if _, kept := now.channels[name]; !kept {
			add(ChannelRemoved, name, "channel %s of %s goes, so its Subscriptions get no more upgrades and no longer resolve", name, p.Name)
			continue
		}
		from, to := old.head(name), now.head(name)
		isPastHead := pastLoweredHead(name, old, now)
		risks = append(risks, strandedIn(name, old, now, isPastHead)...)
		if isPastHead(from.node()) {
			add(HeadMovedDown, name,
				"the head of channel %s of %s moves down from %s to %s, so a cluster that runs a version above it is offered nothing higher",
				name, p.Name, from.Name, to.Name)
		}
	}
	if p.DefaultChannel != (Move{}) {
		add(DefaultChannelChanged, "", "the default channel of %s changes from %s to %s, and a Subscription that names no channel follows it",
			p.Name, old.DefaultChannel, now.DefaultChannel)
	}
	slices.SortStableFunc(risks, ByGravity)
	return risks
}

// pastLoweredHead returns a test of whether a bundle comes after a channel's head. If that has not moved down, it is always false.
func pastLoweredHead(channel string, old, now side) func(graph.Node) bool {
	never := func(graph.Node) bool { return false }
	from, to := old.head(channel).node(), now.head(channel).node()
	if from == to {
		return never
	}
	// Either side may have the edge that says which of the two heads is the newer.
	sequence := graph.SequenceOfChannels(now.graph(channel), old.graph(channel))
	if sequence.Compare(to, from) >= 0 {
		return never
	}
	return func(node graph.Node) bool { return sequence.Compare(node, to) > 0 }
}

// strandedIn finds the versions that had a way to a channel's head and have none now.
func strandedIn(channel string, old, now side, isPastHead func(graph.Node) bool) []Risk {
	before, after, head := old.graph(channel), now.graph(channel), now.head(channel).node()
	// What lies past a head that has moved down has nowhere to go, and the risk of that move says so.
	installed := slices.DeleteFunc(installable(channel, old, now), isPastHead)
	var risks []Risk
	for _, olm := range []graph.OLM{graph.V0, graph.V1} {
		arrived, arrives := arrivals(before, olm), arrivals(after, olm)
		var lost []string
		var nodes []graph.Node
		for _, node := range installed {
			if !arrives(node) && arrived(node) {
				lost, nodes = append(lost, cmp.Or(node.Name, node.Version)), append(nodes, node)
			}
		}
		if len(risks) > 0 && slices.Equal(risks[0].Installed, lost) {
			risks[0].OLM = append(risks[0].OLM, olm.String())
		} else if len(lost) > 0 {
			rule := mendingRule(nodes, channel, old, now)
			risks = append(risks, Risk{Code: Stranded, Package: now.Name, Channel: channel, Installed: lost, OLM: []string{olm.String()}, Rule: rule})
		}
	}
	for i, risk := range risks {
		risks[i].Message = fmt.Sprintf("in channel %s of %s, a cluster that runs %s loses its way to the head %s, under %s",
			channel, now.Name, redact.FirstFew(risk.Installed), head.Name, strings.Join(risk.OLM, " and "))
		if risk.Rule != "" {
			risks[i].Message += "; if the upgrade is safe, give a derived catalog the rule " + risk.Rule
		}
	}
	return risks
}

// arrivals returns a test of whether OLM takes an installed bundle to the head. It costs one step, where a whole path would cost one for each entry.
func arrivals(channel *graph.Channel, olm graph.OLM) func(graph.Node) bool {
	stuck := byKey(channel.Stuck(olm), func(e graph.Entry) string { return e.Name })
	return func(installed graph.Node) bool {
		entry, found := channel.Entry(installed.Name)
		if !found {
			entry, found = channel.Next(olm, installed)
		}
		_, isStuck := stuck[entry.Name]
		return found && !isStuck
	}
}

var versionInRange = regexp.MustCompile(`\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?`)

// installable returns what a cluster on the old channel may run, from the lowest version to the highest: the package's bundles,
// those that the channel only names, and the versions at the ends of its skipRanges, which stand for all that a range covers.
func installable(channel string, old, now side) []graph.Node {
	named := map[string]graph.Node{}
	var ends []string
	for _, entry := range old.channels[channel].Entries {
		for _, name := range (graph.Entry{Replaces: entry.Replaces, Skips: entry.Skips}).Predecessors() {
			named[name] = graph.NodeFromName(name)
		}
		ends = append(ends, endsOf(entry.SkipRange)...)
	}
	for name := range named {
		if bundle, known := now.bundles[name]; known {
			named[name] = bundle.node()
		}
	}
	for name, bundle := range old.bundles {
		named[name] = bundle.node()
	}
	nodes := slices.Collect(maps.Values(named))
	versions := byKey(nodes, func(node graph.Node) string { return strings.TrimPrefix(node.Version, "v") })
	for _, version := range ends {
		if _, known := versions[version]; !known {
			versions[version] = graph.Node{Version: version}
			nodes = append(nodes, versions[version])
		}
	}
	slices.SortFunc(nodes, func(a, b graph.Node) int {
		return cmp.Or(graph.Compare(a, b), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version))
	})
	return nodes
}

// endsOf returns the lowest versions that a skipRange covers.
func endsOf(skipRange string) []string {
	covers, err := semver.ParseRange(skipRange)
	if err != nil {
		return nil
	}
	var ends []string
	if covers(semver.Version{}) {
		ends = append(ends, "0.0.0")
	}
	for _, text := range versionInRange.FindAllString(strings.ReplaceAll(skipRange, ".x", ".0"), -1) {
		bound, err := semver.Parse(text)
		next := semver.Version{Major: bound.Major, Minor: bound.Minor, Patch: bound.Patch + 1}
		if err == nil && covers(bound) {
			ends = append(ends, bound.String())
		} else if err == nil && covers(next) {
			ends = append(ends, next.String())
		}
	}
	return ends
}
