package ages

import (
	"fmt"
	"testing"

	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

func TestABundleWithTheSameImageDigestIsNotNew(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	render := func(tool string, build int, versions ...string) {
		pkg := fbctest.New("a", versions...)
		for i := range pkg.Bundles {
			pkg.Bundles[i].Image = fmt.Sprintf("registry.example.com/a@sha256:%032d%032d", build, i)
			pkg.Bundles[i].Properties = append(pkg.Bundles[i].Properties, fbctest.Property("example.renderedBy", `"`+tool+`"`))
		}
		harness.WriteFiles(t, dir, fbctest.Files(pkg))
	}
	render("first", 1, "1.0.0")
	d := start(t, cooling("1h", fbctest.PathSource("up", dir)))
	render("first", 1, "1.0.0", "1.1.0")
	d.Sync("up")
	seen := d.FirstSeen("prod/a@1.1.0")

	render("second", 1, "1.0.0", "1.1.0")
	d.Sync("up")
	expectServed(t, d, "a.v1.0.0")
	harness.Contains(t, d.Get("/catalogs/prod/api/v1/all"), `"second"`)
	harness.Equal(t, "when 1.1.0 was first seen", d.FirstSeen("prod/a@1.1.0"), seen)

	render("third", 2, "1.0.0", "1.1.0")
	d.Sync("up")
	harness.Contains(t, d.Get("/catalogs/prod/api/v1/all"), `"second"`)
	if !d.FirstSeen("prod/a@1.1.0").After(seen) {
		t.Error("another image kept the age")
	}
}
