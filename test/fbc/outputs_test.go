package fbc

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestADerivedCatalogMixesAnIndexWithOtherSources(t *testing.T) {
	t.Parallel()
	image, cnr := newTag(t), h.NewRegistry(t)
	image.put(append(catalogOf("shared.v1.0.0", "unwanted.v1.0.0"), ledger().File())...)
	cnr.PushOperator("team", "1.0.0", sample.New("own", "1.0.0"))
	cnr.PushOperator("team", "1.0.0", sample.New("shared", "9.0.0"))
	d := start(t, image.source(), cnr.Source("team"), "catalogs: [{name: prod, sources: [team, ops], packages: [ledger, own, shared]}]\n")
	d.Settle("team")
	h.Equal(t, "the packages", d.Packages("prod"), []string{"ledger", "own", "shared"})
	h.Equal(t, "the first source's head", d.Head("prod", "shared"), "shared.v9.0.0")
	h.Contains(t, d.Get("/catalogs/prod/api/v1/all"), "olm.deprecations", "com.example.notes")
	h.AgreeWithOpm(t, d.Dial("prod"), h.ServeWithOpm(t, fbctest.Export(t, d, "prod")))

	image.put(catalogOf("ledger.v3.0.0")...)
	d.Sync(ops)
	h.Equal(t, "the head after the tag has moved", d.Head("prod", "ledger"), "ledger.v3.0.0")
}

func TestArchivesAreABackupThatCanBeServed(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		d := start(t, newPlace(wholeFormat()...).source())
		backup := fbctest.Export(t, d, ops, "--archives")
		names, err := filepath.Glob(filepath.Join(backup, "*.tar.gz"))
		h.Check(t, err)
		for i := range names {
			names[i] = strings.TrimSuffix(filepath.Base(names[i]), ".tar.gz")
		}
		h.Equal(t, "the archives", names, []string{"_catalog", "both", "by-hand", "inline", "ledger", "plain", "rebuilt"})

		restored := start(t, ocitest.Entry(ops, "type: directory", "path: "+backup))
		h.Equal(t, "the phase: "+told(restored.Source(ops)), restored.Source(ops).Phase, status.Succeeded)
		h.Equal(t, "the digest", restored.Catalog(ops).Digest, d.Catalog(ops).Digest)
		h.Equal(t, "the FBC", restored.Get("/catalogs/ops/api/v1/all"), d.Get("/catalogs/ops/api/v1/all"))
	})
}

func TestAnExportCanBeFollowed(t *testing.T) {
	t.Parallel()
	d := start(t, fbctest.PathSource(ops, h.WriteFiles(t, t.TempDir(), wholeFormat())))
	follower := start(t, fbctest.PathSource(ops, fbctest.Export(t, d, ops)))
	h.Equal(t, "the FBC", follower.Get("/catalogs/ops/api/v1/all"), d.Get("/catalogs/ops/api/v1/all"))
	h.Equal(t, "the digest", follower.Catalog(ops).Digest, d.Catalog(ops).Digest)
	if again := fbctest.Export(t, follower, ops); strings.Count(readFile(t, again, "ledger", "catalogsync.json"), "catalogsyncOrigins") != 1 {
		t.Error("an export of an export must have its own record of origins, and no other")
	}
}

func readFile(t *testing.T, elements ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elements...))
	h.Check(t, err)
	return string(data)
}

func TestAnExportOutlivesALostStoreAndABrokenFile(t *testing.T) {
	t.Parallel()
	folder, fbc, archives := newCheckout(t), t.TempDir(), t.TempDir()
	backUp := func(code int) {
		t.Helper()
		config := h.WriteConfig(t, configOf(folder.source()))
		h.Exec(t, h.Binary(), "sync", "--config", config)
		h.Run(t, code, "export", "--config", config, "--catalog", ops, "--dir", fbc)
		h.Run(t, code, "export", "--config", config, "--catalog", ops, "--dir", archives, "--archives")
	}
	folder.put(catalogOf("a.v1.0.0", "b.v1.0.0")...)
	backUp(0)
	folder.put(fbctest.New("b", "1.0.0", "2.0.0").File(), file("renamed.json", "{"))
	backUp(1)
	// The broken file may hold a part of b too, so b stays as it was.
	expect(t, start(t, fbctest.PathSource(ops, fbc)), status.Succeeded, "a.v1.0.0", "b.v1.0.0")
	expect(t, start(t, ocitest.Entry(ops, "type: directory", "path: "+archives)), status.Succeeded, "a.v1.0.0", "b.v1.0.0")
	folder.put(fbctest.New("a", "1.0.0").File(), fbctest.New("b", "1.0.0", "2.0.0").File())
	backUp(0)
	expect(t, start(t, fbctest.PathSource(ops, fbc)), status.Succeeded, "a.v1.0.0", "b.v1.0.0", "b.v2.0.0")
}

func TestAPublishedIndexCanBeFollowed(t *testing.T) {
	t.Parallel()
	folder, target := newCheckout(t), ocitest.New(t)
	byImage := []archive.File{ledger().File(), rebuilt().File(), fbctest.JSON("about.json", `{"schema": "com.example.catalog", "name": "about"}`)}
	folder.put(byImage...)
	config := h.WriteConfig(t, configOf(folder.source(target.Publish("out/all"))))
	h.Run(t, 0, "sync", "--config", config)
	h.Equal(t, "the requests for bundles that have their images", len(ocitest.Matching(target.TakeRequests(), "-bundles/")), 0)
	follower := start(t, fbctest.ImageSource(ops, target.Host+"/out/all:latest"))
	fbctest.Render(t, fbctest.Stream(t, follower, ops)).Same(t, "the published catalog", fbctest.Render(t, h.WriteFiles(t, t.TempDir(), byImage)))

	// OLM v1 installs only from images, so a bundle that has none is given one.
	folder.put(append(byImage, fbctest.Inline("inline", "1.0.0").File())...)
	h.Run(t, 0, "sync", "--config", config)
	follower.Sync(ops)
	bundles := follower.Dial(ops).Bundles()
	h.Equal(t, "the first bundle", bundles[0].CsvName, "inline.v1.0.0")
	h.Contains(t, bundles[0].BundlePath, target.Host+"/out/all-bundles/inline@sha256:")
	files, _ := target.Pull(bundles[0].BundlePath)
	h.Contains(t, fmt.Sprint(files), "ClusterServiceVersion", "CustomResourceDefinition")
	h.Exec(t, h.Opm(t), "validate", fbctest.Stream(t, follower, ops)).Expect(t, 0)
}

func TestARestartNeedsNoRegistry(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.put(wholeFormat()...)
	d := start(t, image.source())
	digest, fbc := d.Catalog(ops).Digest, d.Get("/catalogs/ops/api/v1/all")
	image.Break("/", h.Reply(http.StatusBadRequest, ""))
	for _, lost := range []string{"nothing", "compiled"} {
		d.Stop()
		h.Check(t, os.RemoveAll(filepath.Join(d.DataDir(), lost)))
		d = d.Restart()
		h.Equal(t, "the digest, having lost "+lost, d.Catalog(ops).Digest, digest)
		h.Equal(t, "the FBC", d.Get("/catalogs/ops/api/v1/all"), fbc)
		h.Equal(t, "the phase", d.Settle(ops).Phase, status.Failed)
	}
}

// The source does not change, so only the damage can make a poll read it again.
func TestADamagedStoreIsMended(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		d := start(t, newPlace(wholeFormat()...).source())
		csvs, fbc := served(d, ops), d.Get("/catalogs/ops/api/v1/all")
		for _, patterns := range [][]string{{"compiled/*"}, {"archives/*"}, {"compiled/*"}, {"compiled/*", "archives/*"}, {"index.db"}} {
			d.Stop()
			for _, pattern := range patterns {
				names, _ := filepath.Glob(filepath.Join(d.DataDir(), pattern))
				if len(names) == 0 {
					t.Fatalf("the store has no %s", pattern)
				}
				for _, name := range names {
					h.WriteFile(t, name, strings.Repeat("x", len(readFile(t, name))))
				}
			}
			t.Log("damage to", patterns)
			d = d.Restart()
			d.Settle(ops)
			expect(t, d, status.Succeeded, csvs...)
			h.Equal(t, "the FBC", d.Get("/catalogs/ops/api/v1/all"), fbc)
		}
	})
}

func TestMetricsCountPackages(t *testing.T) {
	t.Parallel()
	image, about := newTag(t), fbctest.JSON("about.json", `{"schema": "com.example.catalog"}`)
	image.put(append(catalogOf("a.v1.0.0", "b.v1.0.0"), ledger().File(), about)...)
	d := start(t, image.source())
	d.Sync(ops)
	image.put(slices.Concat(catalogOf("a.v2.0.0"), []archive.File{ledger().File(), about, flawed("two-heads")})...)
	d.Sync(ops)
	for series, want := range map[string]float64{
		`catalogsync_catalog_packages{catalog="ops"}`:                      2,
		`catalogsync_catalog_bundles{catalog="ops"}`:                       6,
		`catalogsync_syncs_total{result="updated",source="ops"}`:           2,
		`catalogsync_syncs_total{result="unchanged",source="ops"}`:         1,
		`catalogsync_package_changes_total{change="added",source="ops"}`:   3,
		`catalogsync_package_changes_total{change="updated",source="ops"}`: 1,
		`catalogsync_package_changes_total{change="removed",source="ops"}`: 1,
		`catalogsync_findings{severity="error",source="ops"}`:              1,
	} {
		h.Equal(t, series, d.Metric(series), want)
	}
	h.Equal(t, "the requests are counted", d.Metric(`app_registry_request_total{code="200",method="get",opsrc="ops"}`) > 0, true)
	source := d.Source(ops)
	h.Equal(t, "the source's type and origin", source.Type+" "+source.Origin, "fbc "+image.Host+"/"+latest)
}
