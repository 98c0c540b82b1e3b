package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/graph"
)

// packageOf returns a package with one channel. A bundle's name is p.vVERSION.
func packageOf(entries ...catalog.Entry) (*catalog.Package, error) {
	draft := catalog.Package{Name: "p", DefaultChannel: "stable", Channels: []catalog.Channel{{Name: "stable", Entries: entries}}}
	for _, entry := range entries {
		draft.Bundles = append(draft.Bundles, &catalog.Bundle{Name: entry.Name, Version: entry.Name[len("p.v"):]})
	}
	return catalog.NewPackage(draft)
}

func mustPackage(t *testing.T, entries ...catalog.Entry) *catalog.Package {
	t.Helper()
	pkg, err := packageOf(entries...)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func TestRisks(t *testing.T) {
	type entries = []catalog.Entry
	one, two := catalog.Entry{Name: "p.v1.0.0"}, catalog.Entry{Name: "p.v2.0.0", Replaces: "p.v1.0.0"}
	for name, c := range map[string]struct {
		before, after entries
		want          []string
	}{
		"a new head":                        {entries{one}, entries{one, two}, nil},
		"a bundle goes, and is still named": {entries{one, two}, entries{two}, nil},
		"a bundle goes with its edge":       {entries{one, two}, entries{{Name: two.Name}}, []string{"stranded [p.v1.0.0] [OLM v0 OLM v1]"}},
		"a name that was never there goes":  {entries{two}, entries{{Name: two.Name}}, []string{"stranded [p.v1.0.0] [OLM v0 OLM v1]"}},
		"a skipRange takes over an edge":    {entries{one, two}, entries{{Name: two.Name, SkipRange: "<2.0.0"}}, nil},
		"a skipRange narrows": {
			entries{{Name: two.Name, SkipRange: ">=1.2.0 <2.0.0"}}, entries{{Name: two.Name, SkipRange: ">=1.5.0 <2.0.0"}}, []string{"stranded [1.2.0] [OLM v0 OLM v1]"},
		},
		"the only step is skipped": {
			entries{one, two}, entries{one, two, {Name: "p.v3.0.0", Skips: []string{two.Name}}}, []string{"stranded [p.v1.0.0] [OLM v0]"},
		},
		"the head goes": {entries{one, two}, entries{one}, []string{"head-moved-down [] []"}},
	} {
		var got []string
		for _, risk := range Compare(OutlineOf(mustPackage(t, c.before...)), OutlineOf(mustPackage(t, c.after...))).Risks {
			got = append(got, fmt.Sprint(risk.Code, " ", risk.Installed, " ", risk.OLM))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func randomPackage(random *rand.Rand) *catalog.Package {
	for {
		var entries []catalog.Entry
		name := func(i int) string { return fmt.Sprintf("p.v%d.0.0", i) }
		for i := 1; i <= 6; i++ {
			entry := catalog.Entry{Name: name(i), Replaces: name(max(0, i-1-random.IntN(4)/3))}
			if random.IntN(4) == 0 {
				entry.Skips = []string{name(random.IntN(i))}
			}
			if random.IntN(4) == 0 {
				entry.SkipRange = fmt.Sprintf(">=%d.0.0 <%d.0.0", random.IntN(i), i)
			}
			if random.IntN(5) > 0 {
				entries = append(entries, entry)
			}
		}
		if pkg, err := packageOf(entries...); err == nil {
			return pkg
		}
	}
}

func TestExactlyThoseWhoLoseTheirPathAreStranded(t *testing.T) {
	random, stranded := rand.New(rand.NewPCG(1, 3)), 0
	for range 500 {
		before, after := randomPackage(random), randomPackage(random)
		risks := Compare(OutlineOf(before), OutlineOf(after)).Risks
		for _, olm := range []graph.OLM{graph.V0, graph.V1} {
			for _, bundle := range before.Bundles {
				installed := graph.Node{Name: bundle.Name, Version: bundle.Version}
				_, arrived := before.Channels[0].Graph().Path(olm, installed)
				_, arrives := after.Channels[0].Graph().Path(olm, installed)
				aboveHead := bundle.Version > after.Channels[0].Head().Bundle.Version
				reported := slices.ContainsFunc(risks, func(r Risk) bool {
					return (aboveHead && r.Code == HeadMovedDown) || (slices.Contains(r.Installed, bundle.Name) && slices.Contains(r.OLM, olm.String()))
				})
				if lost := arrived && !arrives; lost != reported && (lost || !aboveHead) {
					t.Fatalf("%s under %s: lost %t, reported %t\nbefore %+v\nafter %+v", bundle.Name, olm, lost, reported, before.Channels, after.Channels)
				} else if lost {
					stranded++
				}
			}
		}
	}
	if stranded < 100 {
		t.Errorf("only %d versions were stranded, which proves little", stranded)
	}
}

func TestAnUnchangedPackageCostsNothing(t *testing.T) {
	snapshot := func() *catalog.Snapshot {
		return catalog.NewSnapshot([]catalog.Member{{Package: mustPackage(t, catalog.Entry{Name: "p.v1.0.0"})}})
	}
	before, after := snapshot(), snapshot()
	if allocations := testing.AllocsPerRun(10, func() { Snapshots(before, after) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
