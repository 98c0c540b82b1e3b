package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/status"
)

const blocksNamespace = "OLM cannot resolve it, which stops every install and upgrade in its namespace."

// examineSubscription holds one Subscription against its catalog.
func (x *examination) examineSubscription(s *cluster.Subscription) *operator {
	csv := x.CSV(s.Namespace, s.Status.InstalledCSV)
	op := &operator{Install: s.Install(csv), object: s.Object, startingCSV: s.Spec.StartingCSV, csv: csv}
	source := x.source(op.SourceNamespace, op.Source)
	if source != nil {
		op.SourceImage = source.Spec.Image
	}
	x.examineVisibility(op)
	ours := x.judge.CatalogsOf(op.Install)
	isUnannounced := func(c status.Graphs) bool {
		return c.Unannounced && c.Name == op.Source && cmp.Or(c.Namespace, op.SourceNamespace) == op.SourceNamespace
	}
	switch {
	case x.Unavailable != nil:
	case len(ours) == 0 && source == nil && slices.ContainsFunc(x.Catalogs, isUnannounced):
		x.report.add(op.risk("package-gone", fmt.Sprintf("Source %s has announce: false, so it has no CatalogSource.", op.Source),
			"OLM cannot resolve it, so it gets no upgrades.", "Set spec.source to a catalog that is derived from that source."))
	case len(ours) == 0:
		x.report.skip("the content of Subscriptions to %s/%s, which is not one of our catalogs", op.SourceNamespace, op.Source)
	case x.canJudge(ours[0], op.Kind):
		op.served, op.pkg = ours[0], x.judge.Package(ours[0], op.Package)
		x.report.add(x.blockRisks(op, op.startingCSV, "")...)
		x.report.add(op.resolve()...)
		x.report.add(op.deprecationRisks()...)
	}
	return op
}

// resolve follows OLM v0's resolver for a Subscription by itself, and fills in the bundles that it leads to.
func (op *operator) resolve() []Risk {
	if op.pkg == nil {
		return []Risk{packageGone(op, blocksNamespace, "Restore the package, name another source, or delete the Subscription, which leaves the operator running. "+
			"The status pages' search shows if it was removed or rejected.")}
	}
	channels := candidateChannels(op.pkg, op.Channels)
	if len(channels) == 0 {
		return []Risk{channelGone(op, blocksNamespace)}
	}
	head := channels[0].Head().Name

	// OLM heeds startingCSV only until something is installed.
	if !op.isInstalled() && op.startingCSV != "" {
		channels = slices.DeleteFunc(channels, func(c catalog.Channel) bool { return c.Entry(op.startingCSV) == nil })
		if len(channels) == 0 {
			return []Risk{op.risk("starting-csv-gone", fmt.Sprintf("startingCSV %s is not in %s.", op.startingCSV, op.describeChannel()), blocksNamespace,
				fmt.Sprintf("Name a CSV that is there, or remove spec.startingCSV to start at the head, %s.", head))}
		}
	} else if !op.isInstalled() {
		op.fallbacks = lists.FlatMap(channels, offeredIn)[1:]
	}
	start := cmp.Or(op.Bundle, op.startingCSV, head)
	leadsOn := func(c catalog.Channel) bool {
		_, stuck := op.upgradesIn(c, start)
		return stuck == ""
	}
	channel, arrives := lists.Find(channels, leadsOn)
	if !arrives {
		channel = channels[0]
	}
	steps, stuck := op.upgradesIn(channel, start)
	op.follow(start, steps)
	if arrives {
		return nil
	}
	fix := fmt.Sprintf("Publish a version that covers %s in replaces, skips or olm.skipRange, or delete the Subscription and the CSV and subscribe again.",
		start)
	if others := lists.Filter(op.pkg.Channels, leadsOn); len(others) > 0 {
		fix = "Set spec.channel to one that leads on from it: " + channelNames(others) + "."
	}
	return []Risk{op.risk("no-upgrade-path", fmt.Sprintf("In %s, nothing leads from %s to the head, %s: %s.", op.describeChannel(), start, head, stuck),
		"The operator stays where it is and gets no updates, and OLM reports no error.", fix)}
}

// follow notes the way from the bundle that is installed, or is the first to be.
func (op *operator) follow(start string, steps []*catalog.Bundle) {
	op.path = steps
	if bundle := op.pkg.Bundle(start); bundle != nil {
		op.path = slices.Insert(steps, 0, bundle)
	}
	if !op.isInstalled() {
		op.coming = op.path[0]
	} else if i := len(op.path) - len(steps); i < len(op.path) {
		op.coming = op.path[i]
	}
}

// upgradesIn returns the bundles that OLM v0 goes through from a CSV and, unless they end at the head, why it is stuck.
func (op *operator) upgradesIn(channel catalog.Channel, csv string) (steps []*catalog.Bundle, stuck string) {
	installed := explain.Installed(op.pkg, csv)
	installed.Version = cmp.Or(op.Version, installed.Version)
	upgrade := explain.UpgradesIn(channel.Graph(), installed)[graph.V0]
	return lists.Map(upgrade.Steps, func(step explain.Step) *catalog.Bundle { return op.pkg.Bundle(step.Bundle) }), upgrade.Stuck
}

// offeredIn returns the bundles that OLM v0 can install from a channel, the head first.
func offeredIn(channel catalog.Channel) (bundles []*catalog.Bundle) {
	upgrades := channel.Graph()
	byName := lists.Group(channel.Entries, func(e catalog.Entry) string { return e.Name })
	for _, entry := range upgrades.Chain() {
		if len(bundles) == 0 || !upgrades.Skipped(entry.Name) {
			bundles = append(bundles, byName[entry.Name][0].Bundle)
		}
	}
	return bundles
}

func (op *operator) describeChannel() string {
	if len(op.Channels) == 0 {
		return "any channel of package " + op.Package
	}
	return fmt.Sprintf("channel %s of package %s", strings.Join(op.Channels, " or "), op.Package)
}

// candidateChannels gives an operator that names no channel all of them, the default first, as OLM does.
func candidateChannels(pkg *catalog.Package, names []string) []catalog.Channel {
	channels := lists.Filter(pkg.Channels, func(c catalog.Channel) bool { return len(names) == 0 || slices.Contains(names, c.Name) })
	slices.SortStableFunc(channels, func(a, b catalog.Channel) int {
		return lists.TrueFirst(a.Name == pkg.DefaultChannel, b.Name == pkg.DefaultChannel)
	})
	return channels
}

func channelNames(channels []catalog.Channel) string {
	return strings.Join(lists.Map(channels, func(c catalog.Channel) string { return c.Name }), ", ")
}
