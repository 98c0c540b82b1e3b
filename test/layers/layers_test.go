// Package layers holds the product's imports to one direction.
package layers

import (
	"path"
	"slices"
	"strings"
	"testing"

	h "catalogsync/test/harness"
)

// layers runs from the top down. A package may import those of its own layer and of the layers below.
// A name stands for its folder and all that is under it, unless a longer name says otherwise.
var layers = [][]string{
	{"cmd"},
	{"internal/app", "internal/demo", "internal/ocmirror"},
	{"internal/daemon"},
	{"internal/serve", "internal/kube"},
	{"metrics"},
	{"internal/output"},
	{"internal/report"},
	{"internal/served"},
	{"internal/history", "internal/recall", "internal/reviewer"},
	{"internal/build"},
	{"sync"},
	{"internal/ingest", "internal/bundles", "internal/copies", "internal/redirect", "internal/age/ledger"},
	{"internal/store"},
	{"internal/source"},
	{"internal/curate", "internal/review", "internal/diff", "internal/guard", "internal/search", "internal/age", "internal/memory", "internal/status"},
	{"internal/transfer"},
	{"internal/compile", "internal/cluster", "internal/ociclient", "internal/registries"},
	{"appregistry", "config", "internal/source/credentials", "internal/signature", "internal/httpclient"},
	{"catalog"},
	{"internal/graph", "internal/fbc", "internal/artifact", "internal/archive", "internal/manifest", "internal/bundleformat", "internal/finding"},
	{"internal/imageref", "internal/intern", "internal/limit", "internal/lists", "internal/loop", "internal/redact", "internal/version", "internal/words"},
}

const module = "catalogsync/"

// layerOf returns -1 for a package that has no place.
func layerOf(pkg string) int {
	for name := pkg; name != "."; name = path.Dir(name) {
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) }); i >= 0 {
			return i
		}
	}
	return -1
}

func TestImportsPointOneWay(t *testing.T) {
	listing := h.Exec(t, "go", "list", "-C", h.Root(), "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Expect(t, 0).Stdout
	checked := 0
	for line := range strings.Lines(listing) {
		names := strings.Fields(line)
		pkg := strings.TrimPrefix(names[0], module)
		if strings.HasPrefix(pkg, "test/") {
			continue
		}
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, name := range names[1:] {
			imported, isOurs := strings.CutPrefix(name, module)
			if !isOurs {
				continue
			}
			checked++
			if layerOf(imported) < layerOf(pkg) {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
		}
	}
	if checked == 0 {
		t.Error("no import was found")
	}
}
