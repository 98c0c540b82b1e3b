package curate

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
)

func chain(t *testing.T, name string, versions ...string) *catalog.Package {
	draft := catalog.Package{Name: name, DefaultChannel: "stable", Channels: []catalog.Channel{{Name: "stable"}}}
	previous := ""
	for _, version := range versions {
		bundle := &catalog.Bundle{Name: name + ".v" + version, Version: version}
		draft.Bundles, draft.Channels[0].Entries = append(draft.Bundles, bundle), append(draft.Channels[0].Entries, catalog.Entry{Name: bundle.Name, Replaces: previous})
		previous = bundle.Name
	}
	pkg, err := catalog.NewPackage(draft)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func sourceOf(packages ...*catalog.Package) []*Source {
	var members []catalog.Member
	for _, pkg := range packages {
		members = append(members, catalog.Member{Package: pkg, Source: "up", Repository: pkg.Name})
	}
	return []*Source{{Name: "up", Snapshot: catalog.NewSnapshot(members)}}
}

func expectAbsences(t *testing.T, absences []catalog.Absence, want ...string) {
	t.Helper()
	var got []string
	for _, a := range absences {
		got = append(got, fmt.Sprint(a.Bundle, " ", a.Rule))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnUnchangedPackageIsNotCuratedAgain(t *testing.T) {
	same, rule := chain(t, "same", "1.0.0", "2.0.0", "3.0.0"), config.Rule{Package: "same", Block: config.Ranges{"2.0.0"}}
	curate := func(previous *Result, other *catalog.Package, rules ...config.Rule) *Result {
		return run(t, Input{Config: config.Catalog{Rules: rules}, Sources: sourceOf(same, other), Previous: previous})
	}
	first := curate(nil, chain(t, "other", "1.0.0"), rule, config.Rule{Package: "other", Latest: new(2)})
	second := curate(first, chain(t, "other", "1.0.0", "2.0.0"), rule, config.Rule{Package: "other", Latest: new(1)})
	if second.packages["same"] != first.packages["same"] {
		t.Error("a change to another package and its rule had it curated again")
	}
	moved := curate(second, chain(t, "other", "1.0.0"), config.Rule{Package: "other"}, rule)
	if moved.packages["same"].served != first.packages["same"].served {
		t.Error("moving its rule had its graph repaired again")
	}
	expectAbsences(t, moved.Absences, "same.v2.0.0 rules[1].block")
}

func TestLatestCountsOnlyWhatIsOfAge(t *testing.T) {
	seen := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	in := Input{
		Config:  config.Catalog{Rules: []config.Rule{{Package: "op", MinAge: time.Minute, Latest: new(1), Block: config.Ranges{"4.0.0"}}, {Package: "*", MinAge: time.Hour}}},
		Sources: sourceOf(chain(t, "op", "1.0.0", "2.0.0", "3.0.0", "4.0.0")), Now: seen.Add(time.Minute),
	}
	in.Sources[0].FirstSeen = func(_ catalog.Member, bundle *catalog.Bundle) age.Stamp {
		return age.Stamp{Seen: map[string]age.Time{"3.0.0": age.At(seen), "4.0.0": age.At(seen.Add(-time.Second))}[bundle.Version]}
	}
	in.Previous = run(t, in)
	expectAbsences(t, in.Previous.Absences, "op.v4.0.0 rules[0].block", "op.v1.0.0 rules[0].latest", "op.v3.0.0 rules[1].minAge")
	if in.Now = in.Previous.NextChange; !in.Now.Equal(seen.Add(time.Hour)) {
		t.Errorf("the next change is at %s", in.Now)
	}
	later := run(t, in)
	if expectAbsences(t, later.Absences, "op.v4.0.0 rules[0].block", "op.v1.0.0 rules[0].latest", "op.v2.0.0 rules[0].latest"); !later.NextChange.IsZero() {
		t.Errorf("nothing waits, and the next change is at %s", later.NextChange)
	}
}

func TestPin(t *testing.T) {
	pkg := chain(t, "op", "1.0.0", "2.0.0+1", "2.0.0+2", "3.0.0")
	for ceiling, head := range map[string]string{"3.0.0": "op.v3.0.0", "newest": "op.v3.0.0", "v2": "op.v2.0.0+2", "2.0.0+1": "op.v2.0.0+1", "1.5.0": "op.v1.0.0"} {
		pinned, absences, findings := Pin(pkg, ceiling)
		if got := pinned.Channels[0].Head().Name; got != head || len(findings) > 0 || len(absences)+len(pinned.Bundles) != 4 || (pinned == pkg) != (len(absences) == 0) {
			t.Errorf("at %s, the head is %s, with %v and %v", ceiling, got, absences, findings)
		}
	}
	if pinned, absences, _ := Pin(pkg, "0.1.0"); pinned != nil || len(absences) != 4 {
		t.Errorf("a pin below every version leaves %v, with %v", pinned, absences)
	}
}

func run(t *testing.T, in Input) *Result {
	t.Helper()
	result, err := Curate(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestACurationStopsWhenItIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	asked := 0
	sources := sourceOf(chain(t, "a", "1.0.0"), chain(t, "b", "1.0.0"))
	sources[0].FirstSeen = func(catalog.Member, *catalog.Bundle) age.Stamp {
		cancel()
		asked++
		return age.Stamp{}
	}
	_, err := Curate(ctx, Input{Config: config.Catalog{Rules: []config.Rule{{Package: "*", MinAge: time.Hour}}}, Sources: sources})
	if !errors.Is(err, context.Canceled) || asked != 1 {
		t.Errorf("it went on to %d packages, and ended with %v", asked, err)
	}
}
