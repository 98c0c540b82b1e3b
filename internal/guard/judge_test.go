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
		source SourceEvidence
		filter config.Names
		want   reason
	}{
		"a sound listing lacks it":                 {item: item, want: absent},
		"the list is capped":                       {item: item, source: SourceEvidence{ListingCapped: true}, want: held},
		"permission came before the file":          {item: item, source: SourceEvidence{ListingCapped: true, RemovalsAllowed: written.Add(-time.Second)}, want: held},
		"permission came after the file":           {item: item, source: SourceEvidence{ListingCapped: true, RemovalsAllowed: written.Add(time.Second)}, want: allowed},
		"permission is no cure for a failure":      {item: item, source: SourceEvidence{Doubts: failing, RemovalsAllowed: written.Add(time.Second)}, want: failed},
		"a new store fell back from it":            {item: item, source: SourceEvidence{Stored: fallback, Faults: rejected}, want: failed},
		"an old store fell back from it":           {item: item, source: SourceEvidence{Stored: fallback, Faults: rejected, Gone: []GoneRelease{{item.Release, written.Add(time.Second)}}}, want: confirmed},
		"a pin is served instead":                  {item: item, source: SourceEvidence{Stored: fallback, Doubts: failing, Selection: Selection{Pins: config.Names{"repo:1.0.0"}}}, want: leftOut},
		"a pin has not arrived":                    {item: item, source: SourceEvidence{Doubts: failing, Selection: Selection{Pins: config.Names{"repo:1.0.0"}}}, want: failed},
		"the catalog's filter drops it":            {item: item, source: SourceEvidence{Doubts: failing}, filter: config.Names{"beta"}, want: leftOut},
		"the catalog's filter names its source":    {item: item, source: SourceEvidence{Doubts: failing}, filter: config.Names{"repo"}, want: failed},
		"its source has left the catalog":          {item: fromOld, want: leftOut},
		"another source may have taken it over":    {item: fromOld, source: SourceEvidence{Doubts: failing}, want: failed},
		"it may be in a repository that fails":     {item: noOrigin, source: SourceEvidence{Doubts: failing, Selection: Selection{Packages: config.Names{"repo", "beta"}}}, want: failed},
		"it is in no repository that is asked for": {item: noOrigin, source: SourceEvidence{Selection: Selection{Packages: config.Names{"beta"}}}, want: leftOut},
	} {
		c.source.Name, c.source.Stored, c.source.ListedAt = "ops", append(c.source.Stored, other), written.Add(time.Second)
		before := Output{Files: Files{"alpha": {c.item}, "beta": {other}}, Written: map[string]time.Time{"alpha": written}}
		verdicts := Judge(before, Files{"beta": {other}}, Evidence{Filter: Filter{Packages: c.filter}, Sources: []SourceEvidence{c.source}}).verdicts
		if len(verdicts) != 1 || verdicts[0].reason != c.want || verdicts[0].keeps() == (verdicts[0].why == "") {
			t.Errorf("%s: got %+v, want %s", name, verdicts, c.want)
		}
	}
}

func TestAnEmptyListingHoldsAllEvenIfAnEarlierFailureRemains(t *testing.T) {
	source := SourceEvidence{Name: "ops", Doubts: status.Doubts{{Reason: status.DownloadFailed, Repository: "beta", Missing: true}}}
	for empty, want := range map[bool]reason{true: held, false: absent} {
		source.ListingEmpty = empty
		if got := Judge(Output{Files: Files{"alpha": {whole("alpha", "1.0.0", "alpha")}}}, nil, Evidence{Sources: []SourceEvidence{source}}).verdicts; got[0].reason != want {
			t.Errorf("with an empty listing: %t, got %+v", empty, got)
		}
	}
}

func TestTheBoundNeedsBothTheCountAndTheShare(t *testing.T) {
	for _, c := range []struct{ absent, among, held int }{{10, 11, 0}, {11, 22, 0}, {11, 21, 11}} {
		before, now, source := Files{}, Files{}, SourceEvidence{Name: "ops", MaxRemovalPercent: 50}
		for i := range c.among {
			name := fmt.Sprint("p", i)
			if before[name] = []Item{whole(name, "1.0.0", name)}; i >= c.absent {
				now[name], source.Stored = before[name], append(source.Stored, before[name]...)
			}
		}
		d := Judge(Output{Files: before}, now, Evidence{Sources: []SourceEvidence{source}})
		if len(d.verdicts) != c.absent || len(d.Keep) != c.held {
			t.Errorf("of %d among %d, %d have a verdict and %d are held", c.absent, c.among, len(d.verdicts), len(d.Keep))
		}
	}
}
