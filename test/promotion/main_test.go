// Package promotion tests, through the binary, the publishing of any catalog: its tags, its base image, and serving by image.
package promotion

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// A 400 is not retried, so a failure costs no waiting.
var refusal = h.Reply(http.StatusBadRequest, "")

// folder is a source of type directory.
type folder struct {
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir()} }

// put writes a package in which each version replaces the one before.
func (f folder) put(name string, versions ...string) folder {
	operator := sample.New(name, versions...)
	for _, version := range operator.Versions {
		h.WriteFiles(f.t, filepath.Join(f.dir, name, version.Version), operator.Bundle(version, "stable"))
	}
	return f
}

func (f folder) source(name string, settings ...string) string {
	return ocitest.Entry(name, append(settings, "type: directory", "path: "+f.dir)...)
}

// derived returns the section `catalogs`, with the one catalog `prod`.
func derived(sources string, settings ...string) string {
	return "catalogs:\n  - name: prod\n    " + strings.Join(append(settings, "sources: ["+sources+"]"), "\n    ") + "\n"
}

// publishing returns the state of a catalog's images, or the zero value.
func publishing(d *h.Daemon, catalog string) status.Publish {
	for _, p := range d.Status().Publishings() {
		if p.Catalog == catalog {
			return p.Publish
		}
	}
	return status.Publish{}
}

// awaitPush waits until a catalog is published as some other image than the one that is given, and returns it.
func awaitPush(t *testing.T, d *h.Daemon, catalog, earlier string) string {
	t.Helper()
	var state status.Publish
	h.Eventually(t, catalog+" is published", func() bool {
		state = publishing(d, catalog)
		return state.Image != "" && state.Image != earlier && state.Error == ""
	})
	return state.Image
}

// syncOnce runs `sync` on a new store, and returns the image that it published last, if any, and its report.
func syncOnce(t *testing.T, code int, config string) (image, report string) {
	t.Helper()
	report = h.Run(t, code, "sync", "--config", h.WriteConfig(t, config)).Stdout
	for line := range strings.Lines(report) {
		if rest, found := strings.CutPrefix(line, "  published "); found {
			image = strings.TrimSpace(rest)
		}
	}
	return image, report
}

// fbcOf returns all of a catalog image's files as one stream.
func fbcOf(r *ocitest.Registry, image string) string {
	files, _ := r.Pull(image)
	var fbc strings.Builder
	for name, text := range files {
		if strings.HasPrefix(name, "configs/") {
			fbc.WriteString(text)
		}
	}
	return fbc.String()
}

// servedImages returns where ListBundles sends OLM for each bundle, which is "" for one that is inline.
func servedImages(t *testing.T, d *h.Daemon, catalog string) map[string]string {
	t.Helper()
	client, images := d.Dial(catalog), map[string]string{}
	defer client.Conn.Close()
	for _, bundle := range client.Bundles() {
		if images[bundle.CsvName] = bundle.BundlePath; (bundle.BundlePath == "") == (len(bundle.Object) == 0) {
			t.Fatalf("%s has the image %q and %d manifests", bundle.CsvName, bundle.BundlePath, len(bundle.Object))
		}
	}
	return images
}
