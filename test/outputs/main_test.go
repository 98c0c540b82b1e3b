// Package outputs tests, through the binary, that exports and published catalogs lose nothing and keep nothing stale.
package outputs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// A 400 is not retried, so a failure costs no waiting.
var refusal = h.Reply(http.StatusBadRequest, "")

func bundle(name, version string, extra ...archive.File) []archive.File {
	return append(sample.Operator{Name: name}.Bundle(sample.Version{Version: version}, "stable"), extra...)
}

func brokenBundle(name, version string) []archive.File {
	return sample.Operator{Name: name}.Bundle(sample.Version{Version: version, Replaces: version}, "stable")
}

// site is an oci source `ops`, with a store, two exports and a published catalog.
type site struct {
	t                     *testing.T
	source, target        *ocitest.Registry
	config, fbc, archives string
}

// newSite pushes the bundles, which are given as NAME:VERSION, and fills the outputs with them.
func newSite(t *testing.T, bundles ...string) *site {
	s := &site{t: t, source: ocitest.New(t), target: ocitest.New(t), fbc: t.TempDir(), archives: t.TempDir()}
	s.push(bundles...)
	s.newStore()
	s.sync(0)
	s.export(0)
	s.expect(bundles...)
	return s
}

func (s *site) push(bundles ...string) {
	for _, tag := range bundles {
		name, version, _ := strings.Cut(tag, ":")
		s.source.Push("ops/"+tag, ocitest.Bundle(s.t, bundle(name, version)))
	}
}

func (s *site) delete(bundles ...string) {
	for _, tag := range bundles {
		s.source.Delete("ops/" + tag)
	}
}

func (s *site) newStore(settings ...string) {
	s.config = h.WriteConfig(s.t, "sources:\n"+s.source.Source("ops", "ops", append(settings, s.target.Publish("out/all"))...))
}

func (s *site) sync(code int, flags ...string) string {
	s.t.Helper()
	return h.Run(s.t, code, append([]string{"sync", "--config", s.config}, flags...)...).Stdout
}

// export writes both forms, and returns what each printed to stderr.
func (s *site) export(code int, flags ...string) (fbc, archives string) {
	s.t.Helper()
	args := append([]string{"export", "--config", s.config, "--catalog", "ops"}, flags...)
	fbc = h.Run(s.t, code, append(args, "--dir", s.fbc)...).Stderr
	return fbc, h.Run(s.t, code, append(args, "--dir", s.archives, "--archives")...).Stderr
}

// expect checks that every output holds just those bundles.
func (s *site) expect(bundles ...string) {
	s.t.Helper()
	same(s.t, "latest", bundlesIn(s.t, published(s.target, "out/all:latest")), bundles...)
	same(s.t, "the FBC", bundlesIn(s.t, exported(s.t, s.fbc)), bundles...)
	same(s.t, "the archives", archivesIn(s.t, s.archives), bundles...)
}

func same(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Fatalf("%s has %v, want %v", what, got, want)
	}
}

func published(r *ocitest.Registry, image string) string {
	files, _ := r.Pull(image)
	var fbc strings.Builder
	for _, text := range files {
		fbc.WriteString(text)
	}
	return fbc.String()
}

func glob(t *testing.T, elements ...string) []string {
	names, err := filepath.Glob(filepath.Join(elements...))
	h.Check(t, err)
	return names
}

func read(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	h.Check(t, err)
	return string(data)
}

func exported(t *testing.T, dir string) string {
	var fbc strings.Builder
	for _, name := range glob(t, dir, "*", "*.json") {
		fbc.WriteString(read(t, name))
	}
	return fbc.String()
}

// imagesIn returns the image of each bundle of an FBC, by NAME:VERSION.
func imagesIn(t *testing.T, fbc string) map[string]string {
	images := map[string]string{}
	for blobs := json.NewDecoder(strings.NewReader(fbc)); blobs.More(); {
		var blob struct{ Schema, Name, Image string }
		if h.Check(t, blobs.Decode(&blob)); blob.Schema == "olm.bundle" {
			images[strings.Replace(blob.Name, ".v", ":", 1)] = blob.Image
		}
	}
	return images
}

func bundlesIn(t *testing.T, fbc string) (bundles []string) {
	for name := range imagesIn(t, fbc) {
		bundles = append(bundles, name)
	}
	return bundles
}

func archivesIn(t *testing.T, dir string) (releases []string) {
	for _, name := range glob(t, dir, "*.tar.gz") {
		releases = append(releases, strings.Replace(strings.TrimSuffix(filepath.Base(name), ".tar.gz"), "@", ":", 1))
	}
	return releases
}

func many(count int) (bundles []string) {
	for i := range count {
		bundles = append(bundles, fmt.Sprintf("p%02d:1.0.0", i))
	}
	return bundles
}

func folderConfig(t *testing.T, dir string, settings ...string) string {
	return h.WriteConfig(t, "sources:\n"+ocitest.Entry("ops", append(settings, "type: directory", "path: "+dir)...)+"catalogs: [{name: derived, sources: [ops]}]")
}
