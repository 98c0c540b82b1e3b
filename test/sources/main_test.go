// Package sources tests OCI and directory sources, and publishing, through the binary.
package sources

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const oldCRD = `
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec: {group: example.com, version: v1, names: {kind: Gadget, plural: gadgets}}
`

// bundle returns a bundle of the channel stable, with no edges.
func bundle(name, version string, extra ...archive.File) []archive.File {
	return append(sample.Operator{Name: name}.Bundle(sample.Version{Version: version}, "stable"), extra...)
}

func file(path, text string) archive.File { return archive.File{Path: path, Data: []byte(text)} }

// push pushes a bundle to ops/NAME:VERSION.
func push(t *testing.T, r *ocitest.Registry, name, version string, extra ...archive.File) string {
	t.Helper()
	return r.Push("ops/"+name+":"+version, ocitest.Bundle(t, bundle(name, version, extra...)))
}

// start starts a daemon, and waits for the first poll of the source `ops`.
func start(t *testing.T, entries ...string) *harness.Daemon {
	t.Helper()
	d := harness.StartDaemon(t, "sources:\n"+strings.Join(entries, ""))
	d.Settle("ops")
	return d
}

// expect checks the phase of the source `ops`, and the CSVs that it serves.
func expect(t *testing.T, d *harness.Daemon, phase status.Phase, csvs ...string) {
	t.Helper()
	var served []string
	for _, b := range d.Dial("ops").Bundles() {
		served = append(served, b.CsvName)
	}
	slices.Sort(served)
	if source := d.Source("ops"); source.Phase != phase || !slices.Equal(slices.Compact(served), csvs) {
		t.Fatalf("want %s with %v, got %s with %v: %s %v", phase, csvs, source.Phase, served, source.Message, source.Findings)
	}
}

func served(t *testing.T, d *harness.Daemon, csv string) *api.Bundle {
	t.Helper()
	for _, b := range d.Dial("ops").Bundles() {
		if b.CsvName == csv {
			return b
		}
	}
	t.Fatalf("%s is not served", csv)
	return nil
}

// findings returns a line with the code and message of each finding of the source `ops`.
func findings(d *harness.Daemon) string {
	var text strings.Builder
	for _, finding := range d.Source("ops").Findings {
		text.WriteString(string(finding.Code) + " " + finding.Message + "\n")
	}
	return text.String()
}
