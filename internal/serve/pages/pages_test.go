package pages

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/status"
)

func TestVerdictFollowsEachSourcesSchedule(t *testing.T) {
	now := time.Now()
	nightly := status.Source{Phase: status.Succeeded, LastSuccess: now.Add(-23 * time.Hour), RefreshDue: now.Add(time.Hour)}
	paused := status.Source{Phase: status.Succeeded, Paused: true, LastSuccess: now.Add(-1000 * time.Hour)}
	held := []status.HeldRemoval{{Item: "db"}}
	for want, sources := range map[string][]status.Source{
		"Every catalog is fresh":                         {nightly, {Phase: status.Succeeded, RefreshDue: now.Add(-time.Minute)}},
		"Catalogs are fresh, with 1 source paused":       {nightly, paused},
		"Every source is paused":                         {paused},
		"Source late is stale":                           {nightly, {Name: "late", Phase: status.Succeeded, RefreshDue: now.Add(-time.Hour)}},
		"Serving what is stored, while polling 1 source": {nightly, {Phase: status.Pending}},
		"Source restarted has 1 removal held":            {{Name: "restarted", Phase: status.Pending, Held: held}},
		"1 problem to look at":                           {{Phase: status.Succeeded, Publish: &status.Publish{Error: "denied"}}},
		"No sources yet":                                 nil,
	} {
		var states []sourceState
		for _, source := range sources {
			states = append(states, stateOf(source, status.Catalog{Packages: 1}, now))
		}
		if got := judge(status.Status{Sources: sources}, states).Headline; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACatalogThatAwaitsItsMemoryIsNotGreen(t *testing.T) {
	source := status.Source{Name: "up", Phase: status.Succeeded}
	all := status.Status{Sources: []status.Source{source}, Catalogs: []status.Catalog{{Name: "up", Packages: 2}, {Name: "prod", Packages: 1, AwaitsMemory: true}}}
	if v := judge(all, statesOf(all, time.Now())); v.Tone != warning {
		t.Errorf("the verdict is %+v", v)
	}
}

// versionsOf lists a channel whose entries are named p.vVERSION.
func versionsOf(t *testing.T, entries ...catalog.Entry) versionList {
	draft := catalog.Package{Name: "p", DefaultChannel: "stable", Channels: []catalog.Channel{{Name: "stable", Entries: entries}}}
	for _, entry := range entries {
		draft.Bundles = append(draft.Bundles, &catalog.Bundle{Name: entry.Name, Version: strings.TrimPrefix(entry.Name, "p.v"), SkipRange: "<0.0.1"})
	}
	pkg, err := catalog.NewPackage(draft)
	if err != nil {
		t.Fatal(err)
	}
	return listVersions(pkg, &pkg.Channels[0], explain.Answer{})
}

func TestVersionsComeInTheirNaturalOrder(t *testing.T) {
	var got []string
	for _, row := range versionsOf(t,
		catalog.Entry{Name: "p.v3.17.0", Replaces: "p.v3.6.0", Skips: []string{"never-pushed", "p.v3.9.0"}, SkipRange: "<2.0.0"},
		catalog.Entry{Name: "p.v3.6.0", Replaces: "p.v1.0.0"},
		catalog.Entry{Name: "p.v3.9.0", Replaces: "p.v2.0.0"},
	).Rows {
		got = append(got, strings.TrimSpace(row.Kind()+" "+row.Name+" "+row.SkipRange))
	}
	want := []string{"head p.v3.17.0 <2.0.0", "bundle p.v3.9.0", "bundle p.v3.6.0", "stuck p.v2.0.0", "absent p.v1.0.0", "absent never-pushed"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAHundredUpgradesToOneVersionTakeOneLane(t *testing.T) {
	var entries []catalog.Entry
	for i := range 100 {
		entries = append(entries, catalog.Entry{Name: fmt.Sprintf("p.v1.%d.0", i+1), Replaces: fmt.Sprintf("p.v1.%d.0", i), SkipRange: fmt.Sprintf("<1.%d.0", i+1)})
	}
	list := versionsOf(t, entries...)
	if last := list.Rows[100]; list.Lanes != 1 || len(last.Strokes) != 2 || last.Upgrades[0].Summary() != "upgrades to 1.100.0, the head" {
		t.Errorf("there are %d lanes, and the last row is %+v", list.Lanes, last)
	}
}

func TestVersionsAreBounded(t *testing.T) {
	head := catalog.Entry{Name: "p.v1.0.0"}
	for i := range 10_000 {
		head.Skips = append(head.Skips, fmt.Sprint("old-", i))
	}
	if list := versionsOf(t, head); len(list.Rows) != maxVersions || list.More != 10_001-maxVersions {
		t.Errorf("%d rows, and %d more", len(list.Rows), list.More)
	}
}

func TestDescriptionBlocks(t *testing.T) {
	got := about{Description: "one\ntwo\n\n## Use\n```sh\n# comment\n\nrun\n```\n[link](x)"}.Blocks()
	want := []block{{"text", "one\ntwo\n"}, {"heading", "Use"}, {"code", "# comment\n\nrun\n"}, {"text", "[link](x)"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
