// Package mirror tests `catalogsync images` and `rewriteImages` through the binary.
package mirror

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// digest returns one that is made of a single digit, with the @ before it.
func digest(digit string) string { return "@sha256:" + strings.Repeat(digit, 64) }

// operator returns a package of one bundle, with its image and its related images.
func operator(name, bundleImage string, related ...string) *fbctest.Package {
	p := fbctest.New(name, "1.0.0")
	p.Bundles[0].Image = bundleImage
	for _, image := range append(related, bundleImage) {
		p.Bundles[0].RelatedImages = append(p.Bundles[0].RelatedImages, fbctest.RelatedImage{Image: image})
	}
	return p
}

// folderSource returns an entry of `sources`, named `up`, for a file-based catalog of the packages.
func folderSource(t *testing.T, packages ...*fbctest.Package) string {
	return fbctest.PathSource("up", h.WriteFiles(t, t.TempDir(), fbctest.Files(packages...)))
}

// configOf returns a config whose catalog `prod` is made from the source `up`. The rewrites are given as from, to.
func configOf(source string, rewrites ...string) string {
	var entries []string
	for pair := range slices.Chunk(rewrites, 2) {
		entries = append(entries, fmt.Sprintf("{from: %q, to: %q}", pair[0], pair[1]))
	}
	return fmt.Sprintf("sources:\n%scatalogs:\n  - name: prod\n    sources: [up]\n    rewriteImages: [%s]\n", source, strings.Join(entries, ", "))
}

// synced writes a config, fills its store, and returns its path.
func synced(t *testing.T, text string) string {
	t.Helper()
	config := h.WriteConfig(t, text)
	h.Run(t, 0, "sync", "--config", config)
	return config
}

// images lists the catalog `prod`, and fails the test unless the command exits with the code.
func images(t *testing.T, code int, config string, flags ...string) h.Output {
	t.Helper()
	return h.Run(t, code, append([]string{"images", "--config", config, "--catalog", "prod"}, flags...)...)
}

func expectLines(t *testing.T, what, text string, want ...string) {
	t.Helper()
	h.Equal(t, what, text, strings.Join(append(want, ""), "\n"))
}

// warnings returns the lines of stderr that have the code.
func warnings(output h.Output, code string) []string {
	var found []string
	for line := range strings.Lines(output.Stderr) {
		if message, has := strings.CutPrefix(line, "warning "+code+": "); has {
			found = append(found, strings.TrimSpace(message))
		}
	}
	return found
}

// report is what `-o json` prints.
type report struct {
	Catalog, Digest string
	Images          []listedImage
	Warnings        []struct{ Code, Message string }
	Incomplete      []string
}

type listedImage struct {
	Image, Destination         string
	Roles, Packages, WrittenAs []string
}

func decodeReport(t *testing.T, text string) (decoded report) {
	t.Helper()
	h.Check(t, json.Unmarshal([]byte(text), &decoded))
	return decoded
}

// servedImages returns the image that OLM is given for each package's one bundle.
func servedImages(d *h.Daemon, catalog string) map[string]string {
	served := map[string]string{}
	for _, bundle := range d.Dial(catalog).Bundles() {
		served[bundle.PackageName] = bundle.BundlePath
	}
	return served
}
