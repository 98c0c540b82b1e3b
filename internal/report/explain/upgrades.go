package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/maruel/natural"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// This file is the one answer to where a version upgrades to. `explain`, doctor and a package's page all ask it.

// channels returns the package's channels: the default one, and then the others in their natural order, in which 3.6 comes before 3.17.
func (in inquiry) channels(keptOutOf []string) []Channel {
	var channels []Channel
	for i := range in.member.Channels {
		served := &in.member.Channels[i]
		channel := Channel{Name: served.Name, Default: served.Name == in.member.DefaultChannel, Head: served.Head().Name, Bundles: len(served.Entries)}
		if in.version != "" {
			channel.HasVersion = served.Entry(in.installed.Name) != nil
			channel.KeepsOutVersion = slices.Contains(keptOutOf, served.Name)
			channel.Upgrades = UpgradesIn(served.Graph(), in.installed)
		}
		channels = append(channels, channel)
	}
	slices.SortFunc(channels, func(a, b Channel) int {
		return cmp.Or(lists.TrueFirst(a.Default, b.Default), natural.Compare(a.Name, b.Name))
	})
	return channels
}

// Installed returns a CSV as a cluster that runs it knows it. If the package lacks it, its name must tell its version.
func Installed(pkg *catalog.Package, name string) graph.Node {
	if bundle := pkg.Bundle(name); bundle != nil {
		return bundle.Node()
	}
	return graph.NodeFromName(name)
}

// IsBareVersion reports whether a name in an edge is no CSV's, but the version of one that the package has, as in `replaces: 1.2.1`.
// No cluster runs a CSV of that name, and whoever asks about it means the bundle.
func IsBareVersion(pkg *catalog.Package, name string) bool {
	bundle := version(name).best(pkg.Bundles)
	return bundle != nil && bundle.Name != name
}

// UpgradesIn returns where each OLM takes an installed bundle, which the channel need not have. A graph.OLM is its index.
func UpgradesIn(channel *graph.Channel, installed graph.Node) []Upgrade {
	upgrades := []Upgrade{graph.V0: {OLM: "v0"}, graph.V1: {OLM: "v1"}}
	for i := range upgrades {
		upgrade, olm, last := &upgrades[i], graph.OLM(i), installed
		upgrade.Steps = []Step{}
		upgrade.ReachesHead = channel.Walk(olm, installed, func(to graph.Entry) {
			upgrade.Steps = append(upgrade.Steps, Step{to.Name, to.Version, kindOfEdge(last, to)})
			last = to.Node
		})
		if !upgrade.ReachesHead {
			upgrade.Stuck = redact.Line(channel.WhyStuck(olm, last))
		}
	}
	return upgrades
}

func kindOfEdge(from graph.Node, to graph.Entry) EdgeKind {
	covered := func(versions string) bool {
		if versions == "" {
			return false
		}
		version, versionErr := semver.ParseTolerant(from.Version)
		covers, err := semver.ParseRange(versions)
		return versionErr == nil && err == nil && covers(version)
	}
	switch {
	case slices.Contains(to.Inferred, from.Name):
		return Inferred
	case slices.Contains(to.Bridged, from.Name):
		return Bridged
	case to.Supersedes(from.Name):
		return Declared
	case covered(to.AdminRange):
		return Admin
	case covered(to.InferredRange):
		return Inferred
	case covered(to.BridgedRange):
		return Bridged
	}
	return Declared
}

// Distinct returns the upgrades as they are told to users. If both OLMs do the same, there is one, and it names no OLM.
func Distinct(upgrades []Upgrade) []Upgrade {
	if len(upgrades) < 2 || upgrades[0].Stuck != upgrades[1].Stuck || !slices.Equal(upgrades[0].Steps, upgrades[1].Steps) {
		return upgrades
	}
	both := upgrades[0]
	both.OLM = ""
	return []Upgrade{both}
}

// Path lists the steps from a version, and leaves out the middle of a long way.
func (u Upgrade) Path(from string) string {
	const stepsShown = 8
	switch {
	case len(u.Steps) == 0 && u.ReachesHead:
		return "it is the head"
	case len(u.Steps) == 0:
		return "no upgrade"
	}
	words := append([]string{from}, lists.Map(u.Steps, Step.String)...)
	if hidden := len(u.Steps) - stepsShown; hidden > 1 {
		words = slices.Replace(words, stepsShown, len(words)-1, fmt.Sprintf("… %d more", hidden))
	}
	if !u.ReachesHead {
		return strings.Join(words, " → ") + ", and never to the head"
	}
	return strings.Join(words, " → ") + ", the head"
}

// Summary gives the first step and the end of the way, for a list of many versions.
func (u Upgrade) Summary() string {
	switch {
	case len(u.Steps) == 0 && u.ReachesHead:
		return "is the head"
	case len(u.Steps) == 0:
		return "is stuck: " + u.Stuck
	case !u.ReachesHead:
		return fmt.Sprintf("upgrades to %s, and is then stuck: %s", u.Steps[0], u.Stuck)
	case len(u.Steps) == 1:
		return fmt.Sprintf("upgrades to %s, the head", u.Steps[0])
	}
	return fmt.Sprintf("upgrades to %s, and to the head in %d steps", u.Steps[0], len(u.Steps))
}

func (s Step) String() string {
	if s.Edge != Declared {
		return fmt.Sprintf("%s (%s)", cmp.Or(s.Version, s.Bundle), s.Edge)
	}
	return cmp.Or(s.Version, s.Bundle)
}

// Concerns reports whether a cluster that runs the version is likely to follow the channel. That it is stuck in any other is no news.
func (c Channel) Concerns() bool {
	return c.Default || c.HasVersion || c.KeepsOutVersion || slices.ContainsFunc(c.Upgrades, func(u Upgrade) bool { return len(u.Steps) > 0 })
}

// OtherChannels names those that do not concern the version, and that no upgrade leads into.
func (a Answer) OtherChannels() (names []string) {
	for _, channel := range a.Channels {
		if !channel.Concerns() {
			names = append(names, channel.Name)
		}
	}
	return names
}
