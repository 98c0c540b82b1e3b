package guard

import (
	"fmt"
	"testing"
	"time"

	"catalogsync/config"
	"catalogsync/internal/status"
)

func whole(repository, release, pkg string) Item {
	return Item{Release: Release{repository, release}, Package: pkg, Bundles: []string{pkg + ".v" + release}}
}

func TestJudge(t *testing.T) {
	item, other := whole("repo", "2.0.0", "alpha"), whole("beta", "1.0.0", "beta")
	noOrigin := Item{Package: "alpha", Bundles: item.Bundles, Version: "2.0.0"}
	fromOld := item
	fromOld.Source, other.Source = "old", "ops"
	failing := status.Doubts{{Reason: status.DownloadFailed, Repository: "repo", Missing: true}}
	rejected := []Fault{{Release: item.Release, Rejected: true}}
	fallback := []Item{whole("repo", "1.0.0", "alpha")}
	written := time.Now()
	for name, c := range map[string]struct {
		item   Item
		source Source
		filter config.Names
		want   Reason
	}{
		"a sound listing lacks it":                 {item: item, want: Absent},
		"the list is capped":                       {item: item, source: Source{ListingCapped: true}, want: Held},
		"permission came before the file":          {item: item, source: Source{ListingCapped: true, RemovalsAllowed: written.Add(-time.Second)}, want: Held},
		"permission came after the file":           {item: item, source: Source{ListingCapped: true, RemovalsAllowed: written.Add(time.Second)}, want: Allowed},
		"permission is no cure for a failure":      {item: item, source: Source{Doubts: failing, RemovalsAllowed: written.Add(time.Second)}, want: Failed},
		"a new store fell back from it":            {item: item, source: Source{Stored: fallback, Faults: rejected}, want: Failed},
		"an old store fell back from it":           {item: item, source: Source{Stored: fallback, Faults: rejected, Gone: []GoneRelease{{item.Release, written.Add(time.Second)}}}, want: Confirmed},
		"a pin is served instead":                  {item: item, source: Source{Stored: fallback, Doubts: failing, Selection: Selection{Pins: config.Names{"repo:1.0.0"}}}, want: LeftOut},
		"a pin has not arrived":                    {item: item, source: Source{Doubts: failing, Selection: Selection{Pins: config.Names{"repo:1.0.0"}}}, want: Failed},
		"the catalog's filter drops it":            {item: item, source: Source{Doubts: failing}, filter: config.Names{"beta"}, want: LeftOut},
		"the catalog's filter names its source":    {item: item, source: Source{Doubts: failing}, filter: config.Names{"repo"}, want: Failed},
		"its source has left the catalog":          {item: fromOld, want: LeftOut},
		"another source may have taken it over":    {item: fromOld, source: Source{Doubts: failing}, want: Failed},
		"it may be in a repository that fails":     {item: noOrigin, source: Source{Doubts: failing, Selection: Selection{Packages: config.Names{"repo", "beta"}}}, want: Failed},
		"it is in no repository that is asked for": {item: noOrigin, source: Source{Selection: Selection{Packages: config.Names{"beta"}}}, want: LeftOut},
	} {
		c.source.Name, c.source.Stored, c.source.ListedAt = "ops", append(c.source.Stored, other), written.Add(time.Second)
		before := Output{Files: Files{"alpha": {c.item}, "beta": {other}}, Written: map[string]time.Time{"alpha": written}}
		verdicts := Judge(before, Files{"beta": {other}}, Catalog{Packages: c.filter, Sources: []Source{c.source}})
		if len(verdicts) != 1 || verdicts[0].Reason != c.want || verdicts[0].Keeps() == (verdicts[0].Why == "") {
			t.Errorf("%s: got %+v, want %s", name, verdicts, c.want)
		}
	}
}

func TestAnEmptyListingHoldsAllEvenIfAnEarlierFailureRemains(t *testing.T) {
	source := Source{Name: "ops", Doubts: status.Doubts{{Reason: status.DownloadFailed, Repository: "beta", Missing: true}}}
	for empty, want := range map[bool]Reason{true: Held, false: Absent} {
		source.ListingEmpty = empty
		if got := Judge(Output{Files: Files{"alpha": {whole("alpha", "1.0.0", "alpha")}}}, nil, Catalog{Sources: []Source{source}}); got[0].Reason != want {
			t.Errorf("with an empty listing: %t, got %+v", empty, got)
		}
	}
}

func TestTheBoundNeedsBothTheCountAndTheShare(t *testing.T) {
	for _, c := range []struct{ absent, among, held int }{{10, 11, 0}, {11, 22, 0}, {11, 21, 11}} {
		before, now, source := Files{}, Files{}, Source{Name: "ops", MaxRemovalPercent: 50}
		for i := range c.among {
			name := fmt.Sprint("p", i)
			if before[name] = []Item{whole(name, "1.0.0", name)}; i >= c.absent {
				now[name], source.Stored = before[name], append(source.Stored, before[name]...)
			}
		}
		verdicts := Judge(Output{Files: before}, now, Catalog{Sources: []Source{source}})
		if len(verdicts) != c.absent || len(verdicts.Kept()) != c.held {
			t.Errorf("of %d among %d, %d have a verdict and %d are held", c.absent, c.among, len(verdicts), len(verdicts.Kept()))
		}
	}
}
