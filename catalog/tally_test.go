package catalog_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"catalogsync/catalog"
)

func TestATallyCountsEachBundleOnce(t *testing.T) {
	soon, later := time.Unix(1, 0), time.Unix(2, 0)
	got := catalog.Absences{
		{Package: "a", Bundle: "a1", Reason: catalog.OtherChannel},
		{Package: "a", Bundle: "a2", Reason: "minAge", Until: later},
		{Package: "a", Bundle: "a1", Reason: "minAge", Until: soon},
		{Package: "a", Bundle: "a2", Reason: catalog.OtherChannel},
		{Package: "b", Bundle: "b1", Reason: "latest", ServedElsewhere: true},
		{Package: "c", Bundle: "c1", Reason: "block"},
	}.Tallies()
	want := []catalog.Tally{
		{Package: "a", Bundles: map[catalog.Reason]int{"minAge": 2}, Names: []string{"a1", "a2"}, Until: soon},
		{Package: "c", Bundles: map[catalog.Reason]int{"block": 1}, Names: []string{"c1"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
