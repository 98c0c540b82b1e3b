package graph_test

import (
	"cmp"
	"strings"
	"testing"

	"catalogsync/internal/graph"
)

// node is named after its version, and has the release that follows a space.
func node(name string) graph.Node {
	version, release, _ := strings.Cut(name, " ")
	return graph.Node{Name: name, Version: version, Release: release}
}

func entry(name, replaces, skipRange string, skips ...string) graph.Entry {
	return graph.Entry{Node: node(name), Replaces: replaces, SkipRange: skipRange, Skips: skips}
}

type entries = []graph.Entry

// The steps of OLM v0 are here for contrast. test/resolver holds them against OLM's own resolver.
func TestNext(t *testing.T) {
	for _, test := range []struct {
		name      string
		channel   entries
		installed graph.Node
		v0, v1    string
	}{
		{"replaces", entries{entry("1.0.0", "", ""), entry("2.0.0", "1.0.0", ""), entry("3.0.0", "2.0.0", "")}, node("1.0.0"), "2.0.0", "2.0.0"},
		{"at the head", entries{entry("1.0.0", "", ""), entry("2.0.0", "1.0.0", "")}, node("2.0.0"), "", ""},
		{"skips an absent name", entries{entry("2.0.0", "", "", "old")}, graph.Node{Name: "old"}, "2.0.0", "2.0.0"},
		{"a range covers an absent version", entries{entry("2.0.0", "", "<2.0.0")}, node("1.0.0"), "2.0.0", "2.0.0"},
		{"no range covers an unknown version", entries{entry("2.0.0", "", "<2.0.0")}, graph.Node{Name: "old"}, "", ""},
		{"a range does not parse", entries{entry("2.0.0", "", "below 2")}, node("1.0.0"), "", ""},
		{"a range covers a pre-release", entries{entry("2.0.0", "", ">=1.0.0 <2.0.0")}, node("2.0.0-rc.1"), "2.0.0", "2.0.0"},
		{"through a skipped entry", entries{entry("2.0.0", "1.0.0", ""), entry("3.0.0", "2.0.0", "", "2.0.0")}, node("1.0.0"), "", "2.0.0"},
		{"off the chain", entries{entry("2.0.0", "1.0.0", ""), entry("2.1.0", "1.0.0", ""), entry("3.0.0", "2.0.0", "", "2.1.0")}, node("1.0.0"), "2.0.0", "2.1.0"},
		{"the highest is not the nearest", entries{entry("1.10.0", "1.0.0", ""), entry("1.9.0", "1.10.0", "<1.9.0")}, node("1.0.0"), "1.9.0", "1.10.0"},
		{"the highest release", entries{entry("2.0.0 10", "1.0.0", ""), entry("2.0.0 9", "2.0.0 10", "<2.0.0")}, node("1.0.0"), "2.0.0 9", "2.0.0 10"},
		{"a later release of the same version", entries{entry("1.0.0+1", "", ""), entry("1.0.0+2", "1.0.0+1", "")}, node("1.0.0+1"), "1.0.0+2", "1.0.0+2"},
		{"an earlier release of the same version", entries{entry("1.0.0+2", "", ""), entry("1.0.0+1", "1.0.0+2", "")}, node("1.0.0+2"), "1.0.0+1", ""},
		{"a higher version needs an edge", entries{entry("2.0.0", "", "")}, node("1.0.0"), "", ""},
		{"down from a version of the channel", entries{entry("2.0.0", "", ""), entry("1.0.0", "2.0.0", "")}, node("2.0.0"), "1.0.0", ""},
		{"down from a version that is gone", entries{entry("1.0.0", "", ">=0.1.0")}, node("2.0.0"), "1.0.0", "1.0.0"},
		{"a range covers its own version", entries{entry("1.0.0", "", "<=1.0.0")}, node("1.0.0"), "", ""},
		{"the same version by another name", entries{entry("1.0.0", "", "")}, graph.Node{Name: "old", Version: "1.0.0"}, "", "1.0.0"},
		{"two heads", entries{entry("2.0.0", "1.0.0", ""), entry("3.0.0", "1.0.0", "")}, node("1.0.0"), "", "3.0.0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			channel := graph.New(test.channel)
			for olm, want := range map[graph.OLM]string{graph.V0: test.v0, graph.V1: test.v1} {
				if got, found := channel.Next(olm, test.installed); got.Name != want || found != (want != "") {
					t.Errorf("%s steps to %q (%t), want %q", olm, got.Name, found, want)
				}
			}
		})
	}
}

func TestPath(t *testing.T) {
	behindSkipped := entries{entry("2.0.0", "1.0.0", ""), entry("3.0.0", "2.0.0", ""), entry("4.0.0", "3.0.0", "", "3.0.0")}
	circle := entries{entry("1.0.0", "", "2.0.0"), entry("2.0.0", "1.0.0", ""), entry("3.0.0", "2.0.0", ""), entry("4.0.0", "3.0.0", "", "3.0.0")}
	lowHead := entries{entry("3.0.0", "1.0.0", ""), entry("2.0.0", "3.0.0", "")}
	for _, test := range []struct {
		name, from string
		channel    entries
		olm        graph.OLM
		steps      string
		arrives    bool
	}{
		{"the head", "4.0.0", behindSkipped, graph.V0, "", true},
		{"stuck behind a skipped entry", "1.0.0", behindSkipped, graph.V0, "2.0.0", false},
		{"through a skipped entry", "1.0.0", behindSkipped, graph.V1, "2.0.0 3.0.0 4.0.0", true},
		{"in a circle", "1.0.0", circle, graph.V0, "2.0.0", false},
		{"down to the head", "1.0.0", lowHead, graph.V0, "3.0.0 2.0.0", true},
		{"stuck above the head", "1.0.0", lowHead, graph.V1, "3.0.0", false},
		{"two heads", "1.0.0", entries{entry("2.0.0", "1.0.0", ""), entry("3.0.0", "1.0.0", "")}, graph.V1, "", false},
	} {
		steps, arrives := graph.New(test.channel).Path(test.olm, node(test.from))
		var names []string
		for _, step := range steps {
			names = append(names, step.Name)
		}
		if got := strings.Join(names, " "); got != test.steps || arrives != test.arrives {
			t.Errorf("%s: %s takes %q and arrives: %t; want %q and %t", test.name, test.olm, got, arrives, test.steps, test.arrives)
		}
	}
}

func TestCompare(t *testing.T) {
	// The bundles of one row are equal. A number with a leading zero is build metadata, but no release.
	ascending := [][]string{
		{"", "latest"},
		{"0.9.0 99"},
		{"1.0.0-rc.2"},
		{"1.0.0-rc.10"},
		{"1.0.0", "1.0.0+01"},
		{"1.0.0+2", "1.0.0 2", "1.0.0+99 2"},
		{"1.0.0+2.1"},
		{"1.0.0+10", "1.0.0 10"},
		{"1.0.0+alpha"},
		{"1.9.0"},
		{"1.10.0"},
	}
	for i, row := range ascending {
		for j, otherRow := range ascending {
			for _, a := range row {
				for _, b := range otherRow {
					if got := graph.Compare(node(a), node(b)); got != cmp.Compare(i, j) {
						t.Errorf("%q against %q gives %d", a, b, got)
					}
				}
			}
		}
	}
}
