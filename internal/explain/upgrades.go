package explain

import (
	"slices"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

func (in inquiry) channels() []Channel {
	var channels []Channel
	for _, served := range in.member.Channels {
		channel := Channel{Name: served.Name, Default: served.Name == in.member.DefaultChannel, Head: served.Head().Name, Bundles: len(served.Entries)}
		if in.version != "" {
			channel.HasVersion, channel.Upgrades = served.Entry(in.installed.Name) != nil, UpgradesIn(served, in.installed)
		}
		if channel.Default {
			channels = slices.Insert(channels, 0, channel)
		} else {
			channels = append(channels, channel)
		}
	}
	return channels
}

// UpgradesIn returns where each OLM takes an installed bundle, which the channel need not have.
func UpgradesIn(channel catalog.Channel, installed graph.Node) []Upgrade {
	edges := channel.Graph()
	upgrades := []Upgrade{graph.V0: {OLM: "v0"}, graph.V1: {OLM: "v1"}}
	for olm := range upgrades {
		path, arrives := edges.Path(graph.OLM(olm), installed)
		steps, from := []Step{}, installed
		for _, to := range path {
			steps, from = append(steps, Step{to.Name, to.Version, kindOfEdge(from, to)}), to.Node
		}
		upgrades[olm].Steps, upgrades[olm].ReachesHead = steps, arrives
	}
	return upgrades
}

func kindOfEdge(from graph.Node, to graph.Entry) EdgeKind {
	covered := func(versions string) bool {
		version, versionErr := semver.ParseTolerant(from.Version)
		covers, err := semver.ParseRange(versions)
		return versions != "" && versionErr == nil && err == nil && covers(version)
	}
	switch {
	case slices.Contains(to.Inferred, from.Name):
		return Inferred
	case slices.Contains(to.Bridged, from.Name):
		return Bridged
	case to.Supersedes(from.Name):
		return Declared
	case covered(to.InferredRange):
		return Inferred
	case covered(to.BridgedRange):
		return Bridged
	}
	return Declared
}

// OLMsAgree reports whether both take the same steps.
func (c Channel) OLMsAgree() bool {
	return len(c.Upgrades) < 2 || (c.Upgrades[0].ReachesHead == c.Upgrades[1].ReachesHead && slices.Equal(c.Upgrades[0].Steps, c.Upgrades[1].Steps))
}
