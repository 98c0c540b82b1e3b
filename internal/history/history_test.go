package history

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/diff"
	"catalogsync/internal/memory"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// chain returns a package whose bundles have names that compress no better than real names with their digests do.
func chain(t testing.TB, name string, first, count int) catalog.Member {
	draft, previous := catalog.Package{Name: name, DefaultChannel: "stable", Channels: []catalog.Channel{{Name: "stable"}}}, ""
	for i := first; i < first+count; i++ {
		bundle := &catalog.Bundle{Name: fmt.Sprintf("%s.v1.%d.0-%.4x", name, i, sha256.Sum256(fmt.Append(nil, name, i))), Version: fmt.Sprintf("1.%d.0", i)}
		draft.Bundles = append(draft.Bundles, bundle)
		draft.Channels[0].Entries, previous = append(draft.Channels[0].Entries, catalog.Entry{Name: bundle.Name, Replaces: previous}), bundle.Name
	}
	pkg, err := catalog.NewPackage(draft)
	check(t, err)
	return catalog.Member{Package: pkg, Source: "up"}
}

// largeCatalog has 7,000 bundles.
func largeCatalog(t testing.TB) []catalog.Member {
	members := make([]catalog.Member, 350)
	for i := range members {
		members[i] = chain(t, fmt.Sprint("some-operator-", i), 0, 20)
	}
	return members
}

// record gives the history a source, and a catalog that is derived from all of it.
func record(t testing.TB, h *History, members ...catalog.Member) {
	t.Helper()
	_, err := h.Record(time.Now(), buildOf(t, members, config.Catalog{Name: "prod", Sources: config.Names{"up"}}))
	check(t, err)
}

func buildOf(t testing.TB, members []catalog.Member, derived ...config.Catalog) *build.Build {
	source := &sync.State{Settings: sync.Settings{Config: config.Source{Name: "up"}}, Content: &sync.Content{Snapshot: catalog.NewSnapshot(members)}}
	sources := sync.Sources{Config: &config.Config{Catalogs: derived}, States: []*sync.State{source}}
	b, err := build.Run(t.Context(), sources, build.Facts{Memory: func(string) *memory.Catalog { return memory.New() }}, new(build.Build))
	check(t, err)
	return b
}

func open(t testing.TB, dir string) *History {
	kept, err := store.Open(dir, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(func() { kept.Close() })
	h, err := Open(kept)
	check(t, err)
	if !h.State().Begun() {
		record(t, h)
	}
	return h
}

func revisionsOf(t testing.TB, h *History, name string) []Revision {
	revisions, _, err := h.State().Revisions(Query{Catalogs: []string{name}})
	check(t, err)
	return revisions
}

func readIndex(t testing.TB, dir string) []byte {
	data, err := os.ReadFile(filepath.Join(dir, "index.db"))
	check(t, err)
	return data
}

func TestALargeCatalogStaysSmallAndOnePackageWritesLittle(t *testing.T) {
	dir, members := t.TempDir(), largeCatalog(t)
	h := open(t, dir)
	record(t, h, members...)
	_, bundles, edges := diff.Count(revisionsOf(t, h, "up")[0].Packages)
	if size := len(readIndex(t, dir)); bundles[diff.Added] != 7000 || edges[diff.Added] != listedEdges || size > 2<<20 {
		t.Errorf("%v bundles and %v edges in %d bytes", bundles, edges, size)
	}
	for round := 1; round <= 6; round++ {
		const page = 4096
		before := readIndex(t, dir)
		members[0] = chain(t, members[0].Name, round, 20)
		record(t, h, members...)
		after, written := readIndex(t, dir), 0
		before = append(before, make([]byte, len(after)-len(before))...)
		for at := 0; at < len(after); at += page {
			if string(before[at:at+page]) != string(after[at:at+page]) {
				written += page
			}
		}
		if written > 16*max(page, os.Getpagesize()) {
			t.Errorf("change %d wrote %d bytes", round, written)
		}
	}
}

func TestTheHistoryIsBoundedAndDropsWhatNothingUses(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir)
	for round := range 30 {
		_, err := h.Record(time.Now(), buildOf(t, []catalog.Member{chain(t, "p", round*600, 600)}))
		check(t, err)
	}
	check(t, h.Expire(time.Now()))
	check(t, h.store.Close())
	kept, err := store.OpenDry(dir)
	check(t, err)
	defer kept.Close()
	counts, size := map[string]int{}, 0
	for key, entry := range kept.TakeHistory() {
		kind, _, _ := strings.Cut(key, "/")
		if counts[kind+"/"]++; kind+"/" == revisionKey {
			size += len(entry)
		}
	}
	if counts[catalogKey] != 1 || counts[packageKey] != 1 || counts[outlineKey] != 1 || counts[revisionKey] >= 30 || size > keptBytes || size < keptBytes/2 {
		t.Errorf("the store has %v, with %d bytes of revisions", counts, size)
	}
}

func TestAnUpgradeIsACause(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir)
	record(t, h, chain(t, "p", 0, 1))
	earlier := h.State().catalogs["up"].circumstances
	earlier.Build = "an earlier release"
	check(t, h.store.CommitHistory(store.HistoryEntries{catalogKey + "up": encode(earlier)}))
	check(t, h.store.Close())

	h = open(t, dir)
	for count, want := range []CauseKind{Upgrade, Poll} {
		record(t, h, chain(t, "p", 0, 2+count))
		for _, name := range []string{"up", "prod"} {
			if got := revisionsOf(t, h, name)[0].Cause.Kind; got != want {
				t.Errorf("%s: the cause is %s, want %s", name, got, want)
			}
		}
	}
}

func TestWhatTheDiskRefusedIsWrittenLater(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir)
	check(t, h.store.Close())
	if _, err := h.Record(time.Now(), buildOf(t, []catalog.Member{chain(t, "p", 0, 1)})); err == nil {
		t.Fatal("a closed store took a write")
	}
	h.store = open(t, dir).store
	record(t, h, chain(t, "p", 0, 2))
	check(t, h.store.Close())
	if got := len(revisionsOf(t, open(t, dir), "up")); got != 2 {
		t.Errorf("%d revisions, want 2", got)
	}
}

func BenchmarkAFirstSync(b *testing.B) {
	members := largeCatalog(b)
	for b.Loop() {
		record(b, open(b, b.TempDir()), members...)
	}
}

func TestOnePackagesRemovalsAreBoundedAndPushOutNoOthers(t *testing.T) {
	dir := t.TempDir()
	h := open(t, dir)
	record(t, h, chain(t, "gone", 0, 1))
	for round := range keptRemovals + 40 {
		record(t, h, chain(t, "nightly", round, 1))
	}
	check(t, h.store.Close())
	removals := open(t, dir).State().Removals("up")
	if len(removals) != 1+keptRemovals || removals[0].Terms.Name != "gone" || !strings.HasPrefix(removals[keptRemovals].Terms.Bundles[0], fmt.Sprintf("nightly.v1.%d.0", keptRemovals+38)) {
		t.Errorf("the removals are %+v", removals)
	}
}

func TestOnlyTheNewestRevisionsAreKept(t *testing.T) {
	kept, err := store.OpenDry(t.TempDir())
	check(t, err)
	h, err := Open(kept)
	check(t, err)
	for i := range 210 {
		record(t, h, chain(t, "a", i, 1))
	}
	if revisions := revisionsOf(t, h, "up"); len(revisions) != 200 || revisions[0].Packages[0].To != "1.209.0" {
		t.Errorf("%d revisions are kept, want the last 200", len(revisions))
	}
	// The first record begins the history, and is no revision.
	if dropped := h.State().Dropped("up"); dropped.Revisions != 9 || !dropped.Before.Equal(revisionsOf(t, h, "up")[199].Time) {
		t.Errorf("dropped: %+v", dropped)
	}
}

func TestARevisionKeepsWhatItsRulesSaid(t *testing.T) {
	h, members := open(t, t.TempDir()), []catalog.Member{chain(t, "p", 0, 4)}
	under := func(rules ...config.Rule) {
		stage, prod := config.Catalog{Name: "stage", Sources: config.Names{"up"}, Rules: rules}, config.Catalog{Name: "prod", Sources: config.Names{"stage"}}
		_, err := h.Record(time.Now(), buildOf(t, members, stage, prod))
		check(t, err)
	}
	block := config.Rule{Package: "p", Block: config.Ranges{"<1.1.0"}}
	under()
	under(block)
	under(config.Rule{Package: "*", Latest: new(2)}, block)
	under(config.Rule{Package: "*", Latest: new(1)}, block)
	var got []string
	for _, revision := range append(revisionsOf(t, h, "stage")[:3], revisionsOf(t, h, "prod")[2]) {
		got = append(got, fmt.Sprint(revision.Cause.Rules))
	}
	want := []string{
		`[{rules[0] {package: "*", latest: 1}} {the former rules[0] {package: "*", latest: 2}}]`, `[{rules[0] {package: "*", latest: 2}}]`,
		`[{rules[0] {package: "p", block: ["<1.1.0"]}}]`, `[{rules[0] of catalog stage {package: "p", block: ["<1.1.0"]}}]`,
	}
	if removal := h.State().Removals("stage")[0]; !slices.Equal(got, want) || !strings.Contains(removal.Rule, "<1.1.0") {
		t.Errorf("the revisions quote %q, and the first removal %q", got, removal.Rule)
	}
}
