package doctor

import (
	"fmt"
	"slices"

	"github.com/blang/semver/v4"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// This file finds the way across an upgrade of OpenShift: what each operator must do, and before which release.

// position is a version of an operator, with the catalog and the channel that it follows. in is nil if the catalog is not ours.
type position struct {
	cluster.Install
	in      *status.Graphs
	ceiling ceiling
}

type crossing struct {
	op *operator
	at position
	// isKnown is false if nothing says what its ceiling is.
	isKnown bool
}

// ways returns a position as it would be in each channel of a catalog, its own first.
func (x *examination) ways(from position, in *status.Graphs) []position {
	if in == nil || from.Kind == cluster.CSVKind || x.judge.Package(in, from.Package) == nil {
		return nil
	}
	from.in, from.Range = in, ""
	ways := []position{from}
	for _, channel := range candidateChannels(x.judge.Package(in, from.Package), nil) {
		if !slices.Contains(from.Channels, channel.Name) {
			other := from
			other.Channels = []string{channel.Name}
			ways = append(ways, other)
		}
	}
	return ways
}

// search returns the first upgrade that suits: in the operator's channel, then in the others, and then in the next release's catalog.
// If the release is given on which the upgrades are made, each must be able to run there.
func (x *examination) search(from position, on *semver.Version, suits func(position) bool) (position, bool) {
	for _, at := range slices.Concat(x.ways(from, from.in), x.ways(from, x.next)) {
		steps, _ := x.judge.Steps(at.in, at.Install)
		for _, step := range steps {
			if on != nil && (!runsOn(step, *on) || isForLater(step, *on)) {
				break
			}
			at.Bundle, at.Version, at.Release, at.ceiling = step.Name, step.Version, step.Release, ceilingOf(step)
			if suits(at) {
				return at, true
			}
		}
	}
	return from, false
}

// inNext returns the first channel of the next catalog that leads from a version to its head.
func (x *examination) inNext(from position) (position, bool) {
	if from.Bundle == "" {
		return from, false
	}
	return lists.Find(x.ways(from, x.next), func(at position) bool {
		_, stuck := x.judge.Steps(x.next, at.Install)
		return stuck == ""
	})
}

func (x *examination) goesOn(at position) bool {
	_, found := x.inNext(at)
	return found
}

// isBoundForNext is false for an operator of somebody else's catalog, which has a next release of its own.
func (x *examination) isBoundForNext(at position) bool {
	return x.next != nil && at.in != nil && at.Bundle != ""
}

func (x *examination) examineNext(op *operator, at position) {
	if !x.isBoundForNext(at) {
		return
	}
	free := at.Install
	free.Range = ""
	_, stuck := x.judge.Steps(x.next, free)
	if stuck == "" {
		return
	}
	fix := fmt.Sprintf("Have catalog %s serve a version that leads on from it, or uninstall the operator.", x.Next)
	if to, found := x.inNext(at); found {
		fix = fmt.Sprintf("Switch it to channel %s when it moves to that catalog.", to.Channels[0])
	} else if to, found := x.search(at, nil, x.goesOn); found {
		fix = describeMove("it", at, to) + " first."
	}
	x.report.add(op.risk("not-in-next", fmt.Sprintf("%s cannot go on in catalog %s. %s", at.Bundle, x.Next, stuck),
		"Once it follows that catalog, it gets no upgrades.", fix))
}

// describeMove returns a sentence without its full stop.
func describeMove(what string, from, to position) string {
	text := fmt.Sprintf("Upgrade %s to %s", what, to.Bundle)
	if switched := describeSwitch(from, to); switched != "" {
		text = fmt.Sprintf("Switch %s to %s, and upgrade it to %s", what, switched, to.Bundle)
	}
	if from.Range != "" {
		text += " (spec.source.catalog.version must allow that)"
	}
	return text
}

func describeSwitch(from, to position) string {
	var changes []string
	if from.in != to.in {
		changes = append(changes, "catalog "+to.in.Name)
	}
	if !slices.Equal(from.Channels, to.Channels) {
		changes = append(changes, "channel "+to.Channels[0])
	}
	return list(changes)
}

// hops returns each release on the way, since OpenShift upgrades one minor at a time and OLM judges each.
func (x *examination) hops(crossings []crossing) (hops []semver.Version) {
	from := x.platform
	for _, c := range crossings {
		if from == nil && c.at.in != nil && c.at.in != x.next {
			if ofCatalog, err := ParseOpenShift(c.at.in.OpenShiftVersion); err == nil && ordinal(*ofCatalog) < ordinal(*x.OpenShift) {
				from = ofCatalog
			}
		}
	}
	if from != nil {
		for n := ordinal(*from) + 1; n < ordinal(*x.OpenShift); n++ {
			hops = append(hops, fromOrdinal(n))
		}
	}
	return append(hops, *x.OpenShift)
}

func (x *examination) order(crossings []crossing) {
	if x.platform != nil && ordinal(*x.platform) >= ordinal(*x.OpenShift) {
		x.report.skip("the order of the upgrade to OpenShift %s, since the cluster runs %s already", release(*x.OpenShift), release(*x.platform))
		return
	}
	var steps []string
	for _, c := range crossings {
		if !c.isKnown {
			steps = append(steps, fmt.Sprintf("Find out whether %s allows OpenShift %s.", c.op.name(), release(*x.OpenShift)))
		}
	}
	for _, hop := range x.hops(crossings) {
		for i := range crossings {
			steps = append(steps, x.prepare(&crossings[i], hop)...)
		}
		steps = append(steps, fmt.Sprintf("Upgrade OpenShift to %s.", release(hop)))
	}
	steps = append(steps, x.movesToNext(crossings)...)
	x.report.Order = append(x.report.Order, Order{Steps: lists.Map(steps, redact.Line)})
}

// prepare moves an operator as far as it must go before a release. If it can go all the way in one move, it does.
func (x *examination) prepare(c *crossing, hop semver.Version) []string {
	isReady := func(p position) bool { return p.ceiling.allows(*x.OpenShift) && (!x.isBoundForNext(p) || x.goesOn(p)) }
	allowsTarget := func(p position) bool { return p.ceiling.allows(*x.OpenShift) }
	allowsHop := func(p position) bool { return p.ceiling.allows(hop) }
	goals := []func(position) bool{isReady, allowsTarget, allowsHop}
	if allowsHop(c.at) {
		if isReady(c.at) || !hop.EQ(*x.OpenShift) {
			return nil
		}
		goals = goals[:1]
	}
	from, on := c.at, fromOrdinal(max(ordinal(hop), 1)-1)
	for _, goal := range goals {
		if to, found := x.search(from, &on, goal); found {
			c.at = to
			return []string{describeMove(c.op.name(), from, to) + "."}
		}
	}
	if allowsHop(from) {
		return nil
	}
	// The rest of the order takes this as done.
	c.at = position{}
	if from.in == nil {
		return []string{fmt.Sprintf("Upgrade %s to a version that allows OpenShift %s, or uninstall it.", c.op.name(), release(*x.OpenShift))}
	}
	return []string{fmt.Sprintf("Uninstall %s, or wait for a version that runs on OpenShift %s and allows %s.", c.op.name(), release(on), release(hop))}
}

func (x *examination) movesToNext(crossings []crossing) (steps []string) {
	var asTheyAre []string
	for _, c := range crossings {
		if !x.isBoundForNext(c.at) {
			continue
		}
		to, found := x.inNext(c.at)
		switch {
		case !found:
			steps = append(steps, fmt.Sprintf("Leave %s on catalog %s, since %s has no way on for it.", c.op.name(), c.at.in.Name, x.Next))
		case !slices.Equal(c.at.Channels, to.Channels):
			steps = append(steps, fmt.Sprintf("Switch %s to %s.", c.op.name(), describeSwitch(c.at, to)))
		case c.at.in != x.next:
			asTheyAre = append(asTheyAre, c.op.name())
		}
	}
	if len(asTheyAre) > 0 {
		steps = append(steps, fmt.Sprintf("Switch %s to catalog %s.", list(asTheyAre), x.Next))
	}
	return steps
}

// name is the operator's object without its file.
func (op *operator) name() string {
	o := op.object
	o.File = ""
	return o.String()
}
