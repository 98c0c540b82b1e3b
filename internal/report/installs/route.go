package installs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
)

// This file follows an install's upgrades, by the rules of the OLM that installed it.

// route is where an install goes from here.
type route struct {
	// steps are the upgrades that OLM makes as things stand.
	steps    []graph.Node
	head     string
	isBehind bool
	// stuck is a sentence that says why it never gets to the head, and next one that says what to do.
	stuck, next string
}

func (o *offer) routeOf(install cluster.Install, node graph.Node) route {
	if o.served == nil {
		return route{}
	}
	way := o.routeIn(o.followed(install.Channels), install, node)
	if way.next == "" && way.stuck != "" {
		way.next = cmp.Or(o.switchChannel(install, node), "Publish a version that leads on from it, add an edge with `upgrades`, or install it afresh.")
	}
	return way
}

func (o *offer) routeIn(channels []channel, install cluster.Install, node graph.Node) route {
	switch {
	case len(channels) == 0:
		return route{stuck: fmt.Sprintf("The package has no channel %s.", strings.Join(install.Channels, " or "))}
	case install.OLM() == graph.V1:
		return o.routeOfV1(channels, install, node)
	}
	// A Subscription that names no channel takes any, the default one first.
	for _, c := range channels {
		if way := routeOfV0(c, install, node); way.stuck == "" {
			return way
		}
	}
	return routeOfV0(channels[0], install, node)
}

func routeOfV0(c channel, install cluster.Install, node graph.Node) route {
	way, last := route{head: label(c.Head().Bundle.Node())}, node
	arrives := c.graph.Walk(graph.V0, node, func(step graph.Entry) {
		way.steps, last = append(way.steps, step.Node), step.Node
	})
	way.isBehind = len(way.steps) > 0
	if !arrives {
		way.stuck = whyStuck(c, graph.V0, last)
	}
	if way.isBehind && install.Manual {
		way.next = fmt.Sprintf("Approve the upgrade to %s.", label(way.steps[0]))
	} else if way.isBehind {
		way.next = byItself(way.steps[0])
	}
	return way
}

func byItself(step graph.Node) string { return fmt.Sprintf("OLM upgrades it to %s.", label(step)) }

func whyStuck(c channel, olm graph.OLM, last graph.Node) string {
	return fmt.Sprintf("No upgrades lead to the head of channel %s: %s.", c.Name, c.graph.WhyStuck(olm, last))
}

// switchChannel advises the other channels that lead on from a version, and are not deprecated. It is empty if there are none.
func (o *offer) switchChannel(install cluster.Install, node graph.Node) string {
	var names []string
	for _, c := range o.channels {
		isDeprecated := slices.ContainsFunc(o.served.Deprecations, func(d catalog.Deprecation) bool { return d.Channel == c.Name })
		if !isDeprecated && len(install.Channels) > 0 && !slices.Contains(install.Channels, c.Name) && o.routeIn([]channel{c}, install, node).stuck == "" {
			names = append(names, c.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("Switch to channel %s.", strings.Join(names, " or "))
}

// resolver is OLM v1's. It looks at all of an extension's channels at once, and within its range of versions.
type resolver struct {
	channels []channel
	// choices are the channels' bundles, from the one that it likes best.
	choices      []graph.Node
	needsNoEdges bool
}

// next returns the bundle that it resolves to, which may be the installed one.
func (r resolver) next(from graph.Node) (graph.Node, bool) {
	return lists.Find(r.choices, func(to graph.Node) bool {
		return r.needsNoEdges || to.Name == from.Name || (from.Version != "" && graph.Compare(to, from) == 0) ||
			slices.ContainsFunc(r.channels, func(c channel) bool { return c.graph.Offers(to.Name, []graph.Node{from}) })
	})
}

// walk returns the steps from a bundle, and where they end.
func (r resolver) walk(from graph.Node) (steps []graph.Node, last graph.Node) {
	for visited := map[string]bool{}; ; {
		visited[from.Name] = true
		step, found := r.next(from)
		if !found || visited[step.Name] {
			return steps, from
		}
		steps, from = append(steps, step), step
	}
}

func (o *offer) routeOfV1(channels []channel, install cluster.Install, node graph.Node) route {
	free := resolver{channels: channels, choices: highestFirst(channels), needsNoEdges: install.SelfCertified}
	bound := free
	bound.choices = o.allowed(free.choices, install.Range)

	steps, last := bound.walk(node)
	beyond, end := free.walk(last)
	way := route{steps: steps, head: label(end), isBehind: len(steps)+len(beyond) > 0}
	_, resolves := bound.next(node)
	switch {
	case end != free.choices[0] && !slices.ContainsFunc(channels, func(c channel) bool { return c.Head().Name == end.Name }):
		way.head, way.stuck = label(channels[0].Head().Bundle.Node()), whyStuck(channels[0], graph.V1, end)
	case !resolves:
		way.stuck = fmt.Sprintf("The catalog has neither this version nor an upgrade within its range, %q.", install.Range)
	}
	switch {
	case len(steps) > 0:
		way.next = byItself(steps[0])
	case len(beyond) > 0 && install.Range != "":
		way.next = fmt.Sprintf("Let spec.source.catalog.version allow %s.", label(beyond[0]))
	case len(beyond) > 0:
		way.next = fmt.Sprintf("OLM passes over %s, which is deprecated.", label(beyond[0]))
	}
	return way
}

// highestFirst returns the bundles of some channels. One that is in several comes several times.
func highestFirst(channels []channel) (nodes []graph.Node) {
	for _, c := range channels {
		nodes = append(nodes, lists.Map(c.Entries, func(e catalog.Entry) graph.Node { return e.Bundle.Node() })...)
	}
	slices.SortStableFunc(nodes, func(a, b graph.Node) int { return graph.Compare(b, a) })
	return nodes
}

// allowed returns the bundles within a range, the deprecated ones last. A range that does not parse allows none.
func (o *offer) allowed(bundles []graph.Node, versions string) []graph.Node {
	constraint, err := semver.NewConstraint(versions)
	allowed := lists.Filter(bundles, func(node graph.Node) bool {
		version, _ := semver.NewVersion(node.Version)
		return versions == "" || (err == nil && version != nil && constraint.Check(version))
	})
	isDeprecated := lists.Set(o.served.Deprecations, func(d catalog.Deprecation) string { return d.Bundle })
	slices.SortStableFunc(allowed, func(a, b graph.Node) int { return lists.TrueFirst(!isDeprecated[a.Name], !isDeprecated[b.Name]) })
	return allowed
}
