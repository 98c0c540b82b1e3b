package installs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/curate"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// offer is what one catalog has of one package, and what it keeps out.
type offer struct {
	catalog *status.Graphs
	name    string
	// served is nil if the catalog lacks the package. channels has the default one first.
	served   *catalog.Package
	channels []channel
	absences []catalog.Absence
	blocker  curate.Blocker
	// namesPackage is set if a block has the package's very name, and not a glob.
	namesPackage bool
	// verdicts saves work, since a fleet runs the same few versions many times.
	verdicts map[question]Verdict
}

type channel struct {
	*catalog.Channel
	graph *graph.Channel
}

// question is all of an install that its verdict depends on.
type question struct {
	olm                       graph.OLM
	node                      graph.Node
	channels, versions        string
	isManual, isSelfCertified bool
}

func newOffer(in *status.Graphs, name string) *offer {
	o := &offer{catalog: in, name: name, served: in.Package(name), verdicts: map[question]Verdict{}}
	if o.served != nil {
		for i := range o.served.Channels {
			o.channels = append(o.channels, channel{&o.served.Channels[i], o.served.Channels[i].Graph()})
		}
		slices.SortStableFunc(o.channels, func(a, b channel) int {
			return lists.TrueFirst(a.Name == o.served.DefaultChannel, b.Name == o.served.DefaultChannel)
		})
	}
	if keptOut := in.KeptOut; keptOut != nil {
		blocks := curate.BlocksOn(keptOut.Blocks, keptOut.Sources[name], name)
		o.absences, o.blocker = keptOut.Absences[name], curate.NewBlocker(blocks)
		o.namesPackage = slices.ContainsFunc(blocks, func(block catalog.Block) bool { return block.Package == name })
	}
	return o
}

// knowsPackage reports whether the catalog serves the package, keeps it out, or has dropped it.
func (o *offer) knowsPackage() bool {
	return o.served != nil || len(o.absences) > 0 || slices.Contains(o.catalog.Dropped, o.name)
}

// knows reports whether the catalog serves a bundle or keeps it out.
func (o *offer) knows(bundle string) bool {
	return (o.served != nil && o.served.Bundle(bundle) != nil) || o.absenceOf(bundle) != nil
}

func (o *offer) absenceOf(bundle string) *catalog.Absence {
	return lists.Ref(o.absences, func(a catalog.Absence) bool { return a.Bundle == bundle })
}

// nodeOf believes the cluster, then the catalog, and only then the bundle's name.
func (o *offer) nodeOf(install cluster.Install) graph.Node {
	node := graph.Node{Name: install.Bundle, Version: install.Version, Release: install.Release}
	if o.served != nil {
		if bundle := o.served.Bundle(node.Name); bundle != nil && cmp.Or(node.Version, bundle.Version) == bundle.Version {
			return bundle.Node()
		}
	}
	if absence := o.absenceOf(node.Name); absence != nil {
		node.Version = cmp.Or(node.Version, absence.Version)
	}
	node.Version = cmp.Or(node.Version, versionInName(node.Name))
	return node
}

// versionInName is empty unless the name spells a whole version. Less would make 2.3 of a name such as kettle-v1.2.3.
func versionInName(bundle string) string {
	version := strings.TrimPrefix(graph.NodeFromName(bundle).Version, "v")
	if _, err := semver.Parse(version); err != nil {
		return ""
	}
	return version
}

// followed returns the served channels that have one of some names or, given none, all.
func (o *offer) followed(names []string) []channel {
	return lists.Filter(o.channels, func(c channel) bool { return len(names) == 0 || slices.Contains(names, c.Name) })
}

// blockOn names the block on a version in some channels. It is empty if there is none, or if one of those serves the version all the same.
func (o *offer) blockOn(node graph.Node, channels []string) string {
	if o.blocker.IsEmpty() {
		return ""
	}
	for _, c := range o.followed(channels) {
		if entry, isServed := c.graph.Entry(node.Name); isServed && entry.Node == node {
			return ""
		}
	}
	// The catalog has seen the bundle's release, which an older OLM drops from the CSV.
	absence := lists.First(o.absences, func(a catalog.Absence) bool {
		return a.Bundle == node.Name && a.Reason == curate.Blocked && isFromAny(a, channels)
	})
	return cmp.Or(o.blocker.Why(node, channels), absence.Message)
}

func (o *offer) judge(install cluster.Install) Verdict {
	asked := question{
		olm: install.OLM(), node: graph.Node{Name: install.Bundle, Version: install.Version, Release: install.Release},
		channels: strings.Join(install.Channels, "\n"), versions: install.Range, isManual: install.Manual, isSelfCertified: install.SelfCertified,
	}
	verdict, isKnown := o.verdicts[asked]
	if !isKnown {
		verdict = o.decide(install)
		verdict.Catalog, verdict.Reason, verdict.Next = o.catalog.Name, redact.Line(verdict.Reason), redact.Line(verdict.Next)
		o.verdicts[asked] = verdict
	}
	install.Version = verdict.Version
	verdict.Install = install
	return verdict
}

// decide finds the first state that fits.
func (o *offer) decide(install cluster.Install) Verdict {
	node := o.nodeOf(install)
	install.Version = node.Version
	way := o.routeOf(install, node)
	verdict := Verdict{Install: install, Head: way.head, Next: way.next}
	if len(way.steps) > 0 {
		verdict.UpgradesTo = label(way.steps[0])
	}
	with := func(state State, reason string) Verdict {
		verdict.State, verdict.Reason = state, reason
		return verdict
	}
	inDoubt := func(reason, next string) Verdict {
		return Verdict{Install: install, InDoubt: true, Reason: reason, Next: next}
	}
	block, deprecation := o.blockOn(node, install.Channels), o.deprecationOf(install)
	switch {
	case block != "":
		verdict.Next = cmp.Or(way.next, "Uninstall it, or have the catalog serve a version that it can upgrade to.")
		return with(Blocked, "The version is blocked: "+block+".")
	case !o.catalog.Synced && (o.served == nil || way.stuck != ""):
		return inDoubt(fmt.Sprintf("Catalog %s has a source that has never been synced, or has yet to learn what it served before.", o.catalog.Name),
			"Run `catalogsync sync`, or wait for the daemon.")
	case o.served == nil:
		verdict.Next = "Restore the package, move to another catalog, or uninstall the operator."
		if slices.ContainsFunc(o.absences, waits) {
			verdict.Next = "The package is waiting to be served. `catalogsync pending` says what for."
		}
		return with(Removed, o.whyRemoved())
	case node.Version == "" && !o.knows(node.Name) && (way.stuck != "" || !o.blocker.IsEmpty()):
		return inDoubt("Its version is not known, since its CSV was not read and the catalog does not have it.",
			"Check that its CSV exists, and is in the dump if there is one.")
	case way.stuck != "" && o.isAhead(node, install.Channels):
		verdict.Next = ""
		return with(Current, "It is ahead of the catalog, where this version is still waiting.")
	case way.stuck != "":
		return with(Stranded, way.stuck)
	case deprecation != nil:
		verdict.Next = o.afterDeprecation(install, deprecation, way)
		return with(Deprecated, describeDeprecation(deprecation))
	case way.isBehind:
		return with(Behind, fmt.Sprintf("The head is %s.", way.head))
	}
	return with(Current, "It is the head.")
}

// isAhead reports whether a version is above all that some channels serve, and is only waiting to enter one of them.
func (o *offer) isAhead(node graph.Node, channels []string) bool {
	isWaiting := slices.ContainsFunc(o.absences, func(a catalog.Absence) bool {
		return a.Bundle == node.Name && waits(a) && isFromAny(a, channels)
	})
	return isWaiting && !slices.ContainsFunc(o.followed(channels), func(c channel) bool { return graph.Compare(c.Head().Bundle.Node(), node) > 0 })
}

func waits(a catalog.Absence) bool { return slices.Contains(curate.WaitReasons(), a.Reason) }

// isFromAny reports whether a bundle is kept out of one of some channels or, given none, out of any.
func isFromAny(a catalog.Absence, channels []string) bool {
	return len(channels) == 0 || slices.ContainsFunc(a.Channels, func(name string) bool { return slices.Contains(channels, name) })
}

func (o *offer) whyRemoved() string {
	reason := fmt.Sprintf("Catalog %s has no package %s", o.catalog.Name, o.name)
	if len(o.absences) > 0 {
		return reason + ": " + o.absences[0].Message + "."
	}
	if doubt, isMissing := o.catalog.Doubts.Missing(); isMissing {
		return fmt.Sprintf("%s. It may only have failed to arrive, since %s.", reason, doubt)
	}
	return reason + "."
}

// deprecationOf follows the conditions that OLM sets, so it is silent about channels where the install names none.
func (o *offer) deprecationOf(install cluster.Install) *catalog.Deprecation {
	if o.served == nil {
		return nil
	}
	return lists.Ref(o.served.Deprecations, func(d catalog.Deprecation) bool {
		return d.Channel+d.Bundle == "" || d.Bundle == install.Bundle || (d.Channel != "" && slices.Contains(install.Channels, d.Channel))
	})
}

func describeDeprecation(d *catalog.Deprecation) string {
	subject := "The package"
	if d.Channel != "" {
		subject = "Channel " + d.Channel
	} else if d.Bundle != "" {
		subject = "The version"
	}
	return subject + " is deprecated: " + strings.Join(strings.Fields(d.Message), " ")
}

func (o *offer) afterDeprecation(install cluster.Install, d *catalog.Deprecation, way route) string {
	const otherwise = "Plan a move to another operator."
	switch {
	case d.Channel != "":
		return cmp.Or(o.switchChannel(install, o.nodeOf(install)), otherwise)
	case d.Bundle != "":
		return cmp.Or(way.next, o.switchChannel(install, o.nodeOf(install)), "Wait for a newer version.")
	}
	return otherwise
}

// label is a bundle's version, or its name if it has none.
func label(node graph.Node) string { return cmp.Or(node.Version, node.Name) }
