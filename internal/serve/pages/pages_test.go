package pages

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/status"
)

func TestVerdictFollowsEachSourcesSchedule(t *testing.T) {
	now := time.Now()
	nightly := status.Source{Phase: status.Succeeded, LastSuccess: now.Add(-23 * time.Hour), RefreshDue: now.Add(time.Hour)}
	paused := status.Source{Phase: status.Succeeded, Paused: true, LastSuccess: now.Add(-1000 * time.Hour)}
	for want, sources := range map[string][]status.Source{
		"Every catalog is fresh":                   {nightly, {Phase: status.Succeeded, RefreshDue: now.Add(-time.Minute)}},
		"Catalogs are fresh, with 1 source paused": {nightly, paused},
		"Every source is paused":                   {paused},
		"1 source failing or stale":                {nightly, {Phase: status.Succeeded, RefreshDue: now.Add(-time.Hour)}},
		"Waiting for the first poll of 1 source":   {nightly, {Phase: status.Pending}},
		"1 problem to look at":                     {{Phase: status.Succeeded, Publish: &status.Publish{Error: "denied"}}},
		"No sources yet":                           nil,
	} {
		var states []sourceState
		for _, source := range sources {
			states = append(states, stateOf(source, now))
		}
		if got := judge(status.Status{Sources: sources}, states).Headline; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func channelOf(entries ...catalog.Entry) catalog.Channel {
	for i := range entries {
		entries[i].Bundle = &catalog.Bundle{Name: entries[i].Name}
	}
	return catalog.Channel{Entries: entries}
}

func TestGraphPutsEachVersionBelowAllThatSupersedeIt(t *testing.T) {
	g := drawGraph(channelOf(
		catalog.Entry{Name: "4", Replaces: "3", Skips: []string{"2.1", "2", "never-pushed"}},
		catalog.Entry{Name: "3", Replaces: "2", Skips: []string{"2.1"}},
		catalog.Entry{Name: "2", Replaces: "1"},
		catalog.Entry{Name: "2.1"},
	), nil)
	var nodes, edges []string
	for _, n := range g.Nodes {
		nodes = append(nodes, n.Kind+" "+n.Name)
	}
	paths := map[string]bool{}
	for _, e := range g.Edges {
		edges, paths[e.Path] = append(edges, e.Kind), true
	}
	if want := []string{"head 4", "absent never-pushed", "bundle 3", "skipped 2.1", "skipped 2", "absent 1"}; !slices.Equal(nodes, want) {
		t.Errorf("nodes %q, want %q", nodes, want)
	}
	if want := []string{"replaces", "skips", "skips", "skips", "replaces", "skips", "dangling"}; !slices.Equal(edges, want) || len(paths) != len(want) {
		t.Errorf("edges %q on %d paths, want %q", edges, len(paths), want)
	}
}

func TestGraphShowsTheEntrysSkipRange(t *testing.T) {
	channel := channelOf(catalog.Entry{Name: "2", SkipRange: "<2.0.0"})
	channel.Entries[0].Bundle.SkipRange = "<1.0.0"
	if got := drawGraph(channel, nil).Nodes[0].SkipRange; got != "<2.0.0" {
		t.Errorf("the skipRange is shown as %q", got)
	}
}

func TestGraphIsBounded(t *testing.T) {
	head := catalog.Entry{Name: "head"}
	for i := range 10_000 {
		head.Skips = append(head.Skips, fmt.Sprint(i))
	}
	if g := drawGraph(channelOf(head), nil); len(g.Nodes) != maxNodes || g.More != 10_001-maxNodes || len(g.Edges) != maxNodes-1 {
		t.Errorf("%d nodes, %d more, %d edges", len(g.Nodes), g.More, len(g.Edges))
	}
}

func TestDescriptionBlocks(t *testing.T) {
	got := about{Description: "one\ntwo\n\n## Use\n```sh\n# comment\n\nrun\n```\n[link](x)"}.Blocks()
	want := []block{{"text", "one\ntwo\n"}, {"heading", "Use"}, {"code", "# comment\n\nrun\n"}, {"text", "[link](x)"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
