package fbc

import (
	"slices"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestFiltersTakePackageNames(t *testing.T) {
	inEachPlace(t, func(t *testing.T, newPlace func(...archive.File) place) {
		// No file or folder is named after a package.
		blobs := slices.Concat(fbctest.New("db-one", "1.0.0").Blobs(), fbctest.New("db-two", "1.0.0").Blobs(), fbctest.New("web", "1.0.0").Blobs())
		p := newPlace(fbctest.JSON("all/index.json", blobs...), flawed("two-heads"))
		d := start(t, p.source(`packages: ["db-*"]`, "exclude: db-two"))
		h.Equal(t, "the findings about what is left out", len(expect(t, d, status.Succeeded, "db-one.v1.0.0").Findings), 0)

		reconfigure(d, p.source("exclude: two-heads"))
		expect(t, d, status.Succeeded, "db-one.v1.0.0", "db-two.v1.0.0", "web.v1.0.0")
		h.Contains(t, told(reconfigure(d, p.source("packages: [web, all]"))), "filter-unmet", "all")
		h.Equal(t, "the packages", d.Packages(ops), []string{"web"})
	})
}
