package ocitest

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/limit"
	"catalogsync/test/harness"
)

// Graph returns an FBC's default channels, heads and edges, as sorted lines.
func Graph(t testing.TB, fbc string) []string {
	t.Helper()
	var lines []string
	for decoder := json.NewDecoder(strings.NewReader(fbc)); decoder.More(); {
		var blob struct {
			Schema, Name, Package, DefaultChannel string
			Entries                               []struct {
				Name, Replaces, SkipRange string
				Skips                     []string
			}
		}
		harness.Check(t, decoder.Decode(&blob))
		if blob.Schema == "olm.package" {
			lines = append(lines, blob.Name+" default "+blob.DefaultChannel)
		}
		var superseded []string
		for _, entry := range blob.Entries {
			superseded = append(append(superseded, entry.Replaces), entry.Skips...)
			lines = append(lines, fmt.Sprintf("%s/%s %s replaces %q skips %q range %q", blob.Package, blob.Name, entry.Name, entry.Replaces, entry.Skips, entry.SkipRange))
		}
		for _, entry := range blob.Entries {
			if !slices.Contains(superseded, entry.Name) {
				lines = append(lines, blob.Package+"/"+blob.Name+" head "+entry.Name)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// ServedGraph returns the graph of a daemon's catalog.
func ServedGraph(t testing.TB, d *harness.Daemon, catalog string) []string {
	t.Helper()
	return Graph(t, d.Get("/catalogs/"+catalog+"/api/v1/all"))
}

// SameGraph fails the test unless both have the same lines, and some.
func SameGraph(t testing.TB, want, got []string) {
	t.Helper()
	only := func(these, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) }), "\n")
	}
	if len(want) == 0 || !slices.Equal(want, got) {
		t.Fatalf("the graphs differ, or are empty\nmissing:\n%.3000s\nextra:\n%.3000s", only(want, got), only(got, want))
	}
}

// CorpusBundles returns the files of the corpus's bundle folders, as they are on disk and by PACKAGE/VERSION.
func CorpusBundles(t testing.TB) (all []archive.File, bundles map[string][]archive.File) {
	t.Helper()
	blob, err := os.ReadFile(harness.Corpus(t, "bundles-2021-07.tar.gz"))
	harness.Check(t, err)
	all, err = archive.Unpack(blob, limit.Default())
	harness.Check(t, err)
	bundles = map[string][]archive.File{}
	for _, file := range all {
		if parts := strings.SplitN(file.Path, "/", 3); len(parts) == 3 {
			folder := path.Join(parts[:2]...)
			bundles[folder] = append(bundles[folder], archive.File{Path: parts[2], Data: file.Data})
		}
	}
	return all, bundles
}
