package holds

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// outlet is a directory source `up` and a catalog `prod`, with an image and both forms of export.
type outlet struct {
	t                             *testing.T
	target                        *ocitest.Registry
	source, config, fbc, archives string
}

func newOutlet(t *testing.T, bundles ...string) *outlet {
	t.Parallel()
	o := &outlet{t: t, target: ocitest.New(t), source: filepath.Join(t.TempDir(), "up"), fbc: t.TempDir(), archives: t.TempDir()}
	o.add("stable", bundles...)
	o.newStore()
	return o
}

// add writes single bundles, each given as NAME:VERSION, or as NAME:VERSION:REPLACES.
func (o *outlet) add(channel string, bundles ...string) {
	for _, bundle := range bundles {
		parts := strings.Split(bundle+":", ":")
		files := sample.Operator{Name: parts[0]}.Bundle(sample.Version{Version: parts[1], Replaces: parts[2]}, channel)
		h.WriteFiles(o.t, filepath.Join(o.source, parts[0], parts[1]), files)
	}
}

func (o *outlet) remove(path string) { h.Check(o.t, os.RemoveAll(filepath.Join(o.source, path))) }

func (o *outlet) newStore() { o.config = h.WriteConfig(o.t, "") }

// configure gives `prod` some rules and has it published.
func (o *outlet) configure(rules string) {
	o.catalogs("{name: prod, sources: [up], rules: [" + rules + "], " + o.target.Publish("out/prod") + "}")
}

func (o *outlet) catalogs(entries ...string) {
	h.WriteFile(o.t, o.config, "sources:\n"+ocitest.Entry("up", "type: directory", "path: "+o.source)+"catalogs: ["+strings.Join(entries, ", ")+"]\n")
}

// run syncs and exports, expects one exit code of all three commands, and returns what the export of the FBC complained of.
func (o *outlet) run(code int, syncFlags ...string) string {
	o.t.Helper()
	o.sync(code, syncFlags...)
	return o.export(code)
}

func (o *outlet) sync(code int, flags ...string) {
	o.t.Helper()
	h.Run(o.t, code, append([]string{"sync", "--config", o.config}, flags...)...)
}

func (o *outlet) export(code int) string {
	o.t.Helper()
	h.Run(o.t, code, "export", "--config", o.config, "--catalog", "prod", "--dir", o.archives, "--archives")
	return o.exportFBC(code)
}

func (o *outlet) exportFBC(code int) string {
	o.t.Helper()
	return h.Run(o.t, code, "export", "--config", o.config, "--catalog", "prod", "--dir", o.fbc).Stderr
}

// pulled unpacks the published catalog, and returns its folder.
func (o *outlet) pulled() string {
	dir := o.t.TempDir()
	files, _ := o.target.Pull("out/prod:latest")
	for name, text := range files {
		h.WriteFile(o.t, filepath.Join(dir, name), text)
	}
	return filepath.Join(dir, "configs")
}

// expect checks that the image and the exported FBC have just those bundles.
func (o *outlet) expect(bundles ...string) {
	o.t.Helper()
	o.expectIn("the image", o.pulled(), bundles...)
	o.expectIn("the export", o.fbc, bundles...)
}

func (o *outlet) expectIn(what, dir string, bundles ...string) {
	o.t.Helper()
	var got []string
	for name := range o.imagesIn(dir) {
		got = append(got, name)
	}
	slices.Sort(got)
	h.Equal(o.t, what, strings.Join(got, " "), strings.Join(bundles, " "))
}

func (o *outlet) validate() {
	o.t.Helper()
	for _, dir := range []string{o.pulled(), o.fbc} {
		h.Exec(o.t, h.Opm(o.t), "validate", dir).Expect(o.t, 0)
	}
}

// imagesIn returns the image of each bundle of an FBC's folder, by NAME:VERSION.
func (o *outlet) imagesIn(dir string) map[string]string {
	images := map[string]string{}
	for _, name := range o.glob(dir, "*/*.json") {
		for blobs := json.NewDecoder(strings.NewReader(o.read(dir, name))); blobs.More(); {
			var blob struct{ Schema, Name, Image string }
			h.Check(o.t, blobs.Decode(&blob))
			if blob.Schema == "olm.bundle" {
				images[strings.Replace(blob.Name, ".v", ":", 1)] = blob.Image
			}
		}
	}
	return images
}

func (o *outlet) read(dir, name string) string {
	data, err := os.ReadFile(filepath.Join(dir, name))
	h.Check(o.t, err)
	return string(data)
}

func (o *outlet) glob(dir, pattern string) []string {
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	h.Check(o.t, err)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, dir+"/")
	}
	return names
}

func (o *outlet) expectArchives(names string) {
	o.t.Helper()
	h.Equal(o.t, "the archives", strings.ReplaceAll(strings.Join(o.glob(o.archives, "*.tar.gz"), " "), ".tar.gz", ""), names)
}
