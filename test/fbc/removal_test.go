package fbc

import (
	"fmt"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func allowRemovals(t *testing.T, d *h.Daemon) {
	t.Helper()
	h.Run(t, 0, "trigger", ops, "--server", d.URL, "--allow-removals")
	d.Settle(ops)
}

func TestAHalfBuiltCatalogIsHeld(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		heads := numbered(14)
		p := newPlace(catalogOf(heads...)...)
		d := start(t, p.source())
		heads[0] = "p00.v2.0.0"
		p.put(catalogOf(heads[:2]...)...)
		for range 2 {
			d.Sync(ops)
			h.Equal(t, "the held removals", expect(t, d, status.Degraded, heads...).RemovalsHeld, 12)
			h.Equal(t, "their metric", d.Metric(`catalogsync_removals_held{source="ops"}`), 12)
			d = d.Restart()
		}
		p.put(catalogOf(heads...)...)
		d.Sync(ops)
		expect(t, d, status.Succeeded, heads...)

		p.put(catalogOf(heads[:2]...)...)
		d.Sync(ops)
		allowRemovals(t, d)
		expect(t, d, status.Succeeded, heads[:2]...)
	})
}

func TestRemovalsCountPackagesAndNotBundlesOrFiles(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		var versions []string
		for i := range 20 {
			versions = append(versions, fmt.Sprint("1.0.", i))
		}
		files := fbctest.Files(fbctest.New("a", versions...))
		for i, blob := range fbctest.New("b", versions...).Blobs() {
			files = append(files, fbctest.JSON(fmt.Sprintf("b/%d.json", i), blob))
		}
		p := newPlace(files...)
		d := start(t, p.source())
		h.Equal(t, "the bundles", d.Catalog(ops).Bundles, 40)
		p.put(catalogOf("a.v1.0.19")...)
		d.Sync(ops)
		expect(t, d, status.Succeeded, "a.v1.0.19")
	})
}

func TestPointingElsewhereHoldsNothing(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		current, earlier := newPlace(catalogOf(numbered(14)...)...), newPlace(catalogOf("p00.v0.9.0")...)
		d := start(t, current.source())
		reconfigure(d, earlier.source())
		expect(t, d, status.Succeeded, "p00.v0.9.0")
		reconfigure(d, current.source())
		expect(t, d, status.Succeeded, numbered(14)...)

		// The decision is spent, so the new place is under the removal rule as the old one was.
		current.put(catalogOf("p00.v1.0.0")...)
		h.Equal(t, "the held removals", d.Sync(ops).RemovalsHeld, 13)

		d.Stop()
		h.WriteFile(t, d.Config, configOf(earlier.source()))
		d = d.Restart()
		d.Settle(ops)
		expect(t, d, status.Succeeded, "p00.v0.9.0")
	})
}

func TestAnotherTagOfTheSameRepositoryIsElsewhere(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.put(catalogOf(numbered(14)...)...)
	d := start(t, image.source())
	image.Push("catalogs/index:v1", fbctest.ImageOf(t, fbctest.New("a", "1.0.0")))
	reconfigure(d, fbctest.ImageSource(ops, image.Host+"/catalogs/index:misspelled"))
	expect(t, d, status.Failed, numbered(14)...)
	reconfigure(d, fbctest.ImageSource(ops, image.Host+"/catalogs/index:v1"))
	expect(t, d, status.Succeeded, "a.v1.0.0")
}

func TestPointingAtNothingIsHeld(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		d := start(t, newPlace(catalogOf("a.v1.0.0", "b.v1.0.0")...).source())
		for _, files := range [][]archive.File{{fbctest.JSON("about.json", `{"schema": "com.example.catalog"}`)}, nil} {
			reconfigure(d, newPlace(files...).source())
			h.Equal(t, "the held removals", expect(t, d, status.Degraded, "a.v1.0.0", "b.v1.0.0").RemovalsHeld, 2)
		}
		allowRemovals(t, d)
		expect(t, d, status.Succeeded)
	})
}

func TestPointingAtABrokenCatalogLosesNothing(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		d := start(t, newPlace(catalogOf("a.v1.0.0", "b.v1.0.0", "two-heads.v0.1.0")...).source())
		next := newPlace(fbctest.New("a", "1.0.0", "2.0.0").File(), file("b/catalog.json", "{"), flawed("two-heads"))
		reconfigure(d, next.source())
		expect(t, d, status.Degraded, "a.v1.0.0", "a.v2.0.0", "b.v1.0.0", "two-heads.v0.1.0")
		next.put(append(catalogOf("a.v2.0.0"), flawed("two-heads"))...)
		d.Sync(ops)
		expect(t, d, status.Degraded, "a.v2.0.0", "two-heads.v0.1.0")
	})
}
