package sync

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/config"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

func TestPlan(t *testing.T) {
	item := func(name string, releases ...string) source.Item {
		return source.Item{Key: name, Repository: name, Releases: releases}
	}
	cfg := config.Source{Packages: config.Names{"*", "named"}, Exclude: config.Names{"excluded*"}, Pins: config.Names{"pinned:1", "far:2"}}
	settings := "first"
	fingerprint := func(item source.Item) string { return fmt.Sprint(settings, item.Releases) }
	records := map[string]store.Record{}
	for _, name := range []string{"same", "updated", "removed", "unlistable", "excluded-stored"} {
		records[name] = store.Record{Repository: name, Fingerprint: fingerprint(item(name, "1"))}
	}
	doubts := status.Doubts{{Reason: status.ListingFailed, Repository: "unlistable"}}
	listing := source.Listing{Items: []source.Item{
		item("same", "1"), item("same", "1"), item("updated", "2", "1"), item("added", "8"), item("pinned", "1"), item("excluded", "1"),
	}}
	describe := func(p plan) map[string][]string {
		got := map[string][]string{"unlisted": p.unlisted}
		for _, item := range p.changed {
			got["fetch "+item.Key] = item.Releases
		}
		for _, item := range p.unchanged {
			got["unchanged"] = append(got["unchanged"], item.Key)
		}
		return got
	}
	want := map[string][]string{
		"unchanged": {"same"}, "unlisted": {"removed"},
		"fetch updated": {"2", "1"}, "fetch added": {"8"}, "fetch pinned": {"1"},
	}
	if diff := cmp.Diff(want, describe(makePlan(cfg, listing, records, doubts, fingerprint))); diff != "" {
		t.Error(diff)
	}

	listing.Partial, settings = "capped", "second"
	want["unlisted"], want["fetch same"] = []string{"far", "named", "removed"}, []string{"1"}
	delete(want, "unchanged")
	if diff := cmp.Diff(want, describe(makePlan(cfg, listing, records, doubts, fingerprint))); diff != "" {
		t.Errorf("with a partial list and other options: %s", diff)
	}
}

func TestTooManyRemovals(t *testing.T) {
	for _, c := range []struct {
		removals, served, percent int
		want                      bool
	}{{10, 10, 50, false}, {11, 22, 50, false}, {11, 21, 50, true}, {500, 500, 100, false}, {11, 5000, 0, true}} {
		if got := limit.TooManyRemovals(c.removals, c.served, c.percent); got != c.want {
			t.Errorf("%+v gives %t", c, got)
		}
	}
}
