package fbc

import (
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// The same catalogs in a real registry are in test/e2e.
func TestRealCatalogsAgreeWithOpm(t *testing.T) {
	t.Parallel()
	for name, packages := range map[string]int{fbctest.Catalog421: 33, fbctest.Catalog416: 18} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := h.WriteFiles(t, t.TempDir(), fbctest.Corpus(t, name))
			d := start(t, fbctest.PathSource(ops, dir))
			h.Equal(t, "the phase: "+told(d.Source(ops)), d.Source(ops).Phase, status.Succeeded)
			h.Equal(t, "the number of packages", d.Catalog(ops).Packages, packages)
			h.AgreeWithOpm(t, d.Dial(ops), h.ServeWithOpm(t, dir))

			want := fbctest.Render(t, dir)
			fbctest.Render(t, fbctest.Export(t, d, ops)).Same(t, "the export", want)
			fbctest.Render(t, fbctest.Stream(t, d, ops)).Same(t, "the HTTP stream", want)
		})
	}
}
