package outputs

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAChangeSendsOneLayerAndGivesTheImageOfAFreshStart(t *testing.T) {
	source, target, bundles := t.TempDir(), ocitest.New(t), many(40)
	add := func(name, version string) {
		h.WriteFiles(t, filepath.Join(source, name, version), bundle(name, version))
	}
	for _, tag := range bundles {
		add(strings.TrimSuffix(tag, ":1.0.0"), "1.0.0")
	}
	config := func(rewrites string) string {
		return "sources:\n" + ocitest.Entry("ops", "type: directory", "path: "+source) +
			"catalogs: [{name: prod, sources: [ops], rewriteImages: [" + rewrites + "], " + target.Publish("out/all") + "}]"
	}
	current, image := config(""), ""
	d := h.StartDaemon(t, current)
	// expect returns the requests that the daemon's push took.
	expect := func() []string {
		t.Helper()
		h.Eventually(t, "another image is published", func() bool {
			state := d.Catalog("prod").Publish
			return state != nil && state.Image != image && state.Error == ""
		})
		requests, pushed := target.TakeRequests(), target.Digest("out/all:latest")
		image = d.Catalog("prod").Publish.Image
		same(t, "latest", bundlesIn(t, published(target, "out/all:latest")), bundles...)
		h.Run(t, 0, "sync", "--config", h.WriteConfig(t, current))
		h.Equal(t, "the digest from a new store", target.Digest("out/all:latest"), pushed)
		target.TakeRequests()
		return requests
	}
	expect()

	add("p07", "2.0.0")
	bundles = append(bundles, "p07:2.0.0")
	d.Sync("ops")
	requests := expect()
	h.Equal(t, "the uploads, of a layer and a config", len(ocitest.Matching(requests, "PUT /v2/out/all/blobs/")), 2)
	// Only the packages that share the changed one's layer are written anew.
	h.Eventually(t, "the push is logged", func() bool { return regexp.MustCompile(`encoded"?[=:][1-5]\b`).MatchString(d.Log()) })

	h.Check(t, os.RemoveAll(filepath.Join(source, "p11")))
	bundles = slices.DeleteFunc(bundles, func(tag string) bool { return tag == "p11:1.0.0" })
	d.Sync("ops")
	expect()

	current = config("{from: " + target.Host + ", to: mirror.example.com}")
	d.Reload(current)
	expect()
	h.Contains(t, imagesIn(t, published(target, "out/all:latest"))["p00:1.0.0"], "mirror.example.com/")

	// This is how a registry answers if it has lost a layer that the manifest names.
	var refused atomic.Bool
	target.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && strings.HasPrefix(r.URL.Path, "/v2/out/all/manifests/") && !refused.Swap(true) {
			h.Reply(http.StatusBadRequest, `{"errors": [{"code": "MANIFEST_BLOB_UNKNOWN"}]}`)(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	add("p08", "2.0.0")
	bundles = append(bundles, "p08:2.0.0")
	d.Sync("ops")
	if asked := ocitest.Matching(expect(), "HEAD /v2/out/all/blobs/"); len(asked) < 20 {
		t.Errorf("after a refusal, only these layers were asked for: %v", asked)
	}
}

// The order of a channel's entries is written into the image, though no digest of ours covers it.
func TestALayerIsNotReusedOnceItsEntriesAreReordered(t *testing.T) {
	source, target := t.TempDir(), ocitest.New(t)
	reordered, changed := fbctest.New("aa", "1.0.0", "2.0.0"), fbctest.New("bb", "1.0.0")
	h.WriteFiles(t, source, fbctest.Files(reordered, changed))
	config := "sources:\n" + fbctest.PathSource("ops", source) + "catalogs: [{name: prod, sources: [ops], " + target.Publish("out/all") + "}]"
	d, image := h.StartDaemon(t, config), ""
	awaitImage := func() {
		h.Eventually(t, "another image is published", func() bool {
			state := d.Catalog("prod").Publish
			return state != nil && state.Image != image
		})
		image = d.Catalog("prod").Publish.Image
	}
	awaitImage()

	slices.Reverse(reordered.Channels[0].Entries)
	changed.Description = "Another."
	h.WriteFiles(t, source, fbctest.Files(reordered, changed))
	d.Sync("ops")
	awaitImage()
	pushed := target.Digest("out/all:latest")
	h.Run(t, 0, "sync", "--config", h.WriteConfig(t, config))
	h.Equal(t, "the digest from a new store", target.Digest("out/all:latest"), pushed)
}
