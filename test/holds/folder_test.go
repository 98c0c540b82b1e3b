package holds

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/report/pending"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// prodAfterAWeek is the entry of a catalog that holds back what is new in the source `up`.
const prodAfterAWeek = "  - {name: prod, sources: [up], rules: [{package: '*', minAge: 168h}]}\n"

// indexFolder is a file-based catalog that is the source `up`.
type indexFolder struct {
	t   *testing.T
	dir string
}

func newIndexFolder(t *testing.T, packages ...*fbctest.Package) indexFolder {
	folder := indexFolder{t, t.TempDir()}
	folder.put(packages...)
	return folder
}

func (f indexFolder) put(packages ...*fbctest.Package) {
	h.WriteFiles(f.t, f.dir, fbctest.Files(packages...))
}

func (f indexFolder) remove(name string) { h.Check(f.t, os.RemoveAll(filepath.Join(f.dir, name))) }

func (f indexFolder) config(catalogs string) string {
	return "sources:\n" + fbctest.PathSource("up", f.dir) + "catalogs:\n" + catalogs
}

func (f indexFolder) serve(catalogs string) *h.Daemon {
	d := h.StartDaemon(f.t, f.config(catalogs))
	d.Settle("up")
	return d
}

// numberedPackages returns p00, p01 and so on.
func numberedPackages(count int, versions ...string) (packages []*fbctest.Package) {
	for i := range count {
		packages = append(packages, fbctest.New(fmt.Sprintf("p%02d", i), versions...))
	}
	return packages
}

// withOtherImages rebuilds every bundle of the packages.
func withOtherImages(packages ...*fbctest.Package) []*fbctest.Package {
	for _, pkg := range packages {
		for i := range pkg.Bundles {
			pkg.Bundles[i].Image += "-rebuilt"
		}
	}
	return packages
}

// listedBy returns the bundles that gRPC lists, sorted.
func listedBy(d *h.Daemon, catalog string) []string {
	client := d.Dial(catalog)
	defer client.Conn.Close()
	var names []string
	for _, bundle := range client.Bundles() {
		names = append(names, bundle.CsvName)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func askPending(t *testing.T, args ...string) (report pending.Report) {
	t.Helper()
	h.Check(t, json.Unmarshal([]byte(h.Run(t, 0, append([]string{"pending", "-o", "json"}, args...)...).Stdout), &report))
	return report
}

// briefly gives each item's catalog, package, version and reason.
func briefly(items []pending.Item) (lines []string) {
	for _, item := range items {
		lines = append(lines, strings.Join(strings.Fields(item.Catalog+" "+item.Package+" "+item.Version+" "+item.Reason+" "+item.RetainedBy), " "))
	}
	return lines
}
