// Package ages tests the ages of bundles, `explain`, and the guide to curation, through the binary.
package ages

import (
	"os"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// cooling returns a config whose catalog `prod` holds back what is new in the source `up`.
func cooling(minAge, source string) string {
	return "sources:\n" + source + "catalogs:\n  - {name: prod, sources: [up], rules: [{package: '*', minAge: " + minAge + "}]}\n"
}

func start(t *testing.T, config string) *harness.Daemon {
	t.Helper()
	d := harness.StartDaemon(t, config)
	d.Settle("up")
	return d
}

func reload(d *harness.Daemon, config string) {
	d.Reload(config)
	d.Settle("up")
}

// expectServed checks the bundles that gRPC lists for `prod`.
func expectServed(t *testing.T, d *harness.Daemon, want ...string) {
	t.Helper()
	client := d.Dial("prod")
	defer client.Conn.Close()
	var served []string
	for _, bundle := range client.Bundles() {
		served = append(served, bundle.CsvName)
	}
	slices.Sort(served)
	if served = slices.Compact(served); !slices.Equal(served, want) {
		t.Fatalf("prod serves %v, want %v", served, want)
	}
}

func file(path, text string) archive.File { return archive.File{Path: path, Data: []byte(text)} }

// bundleOf returns the last of the versions as a single bundle.
func bundleOf(name string, versions ...string) []archive.File {
	operator := sample.New(name, versions...)
	return operator.Bundle(operator.Versions[len(versions)-1], "stable")
}

func lines(text ...string) string { return strings.Join(text, "\n") + "\n" }
