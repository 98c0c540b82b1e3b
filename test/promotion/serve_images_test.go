package promotion

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const serveImages = "serveImages: true"

// awaitInline waits until a catalog has that many bundles, of which some are inline, and returns their images.
func awaitInline(t *testing.T, d *h.Daemon, catalog string, bundles, inline int) map[string]string {
	t.Helper()
	h.Eventually(t, "the bundles have their images", func() bool {
		return d.Catalog(catalog).Bundles == bundles && publishing(d, catalog).Inline == inline
	})
	return servedImages(t, d, catalog)
}

func TestABundleSwitchesOnlyOnceItsImageIsThere(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0").put("mailer", "1.0.0")
	target.Break("PUT /v2/out/own-bundles/mailer/manifests/", refusal)
	d := h.StartDaemon(t, "sources:\n"+own.source("own", target.Publish("out/own", serveImages))+derived("own"))
	images := awaitInline(t, d, "own", 2, 1)
	h.Equal(t, "the images", images, map[string]string{"cache.v1.0.0": target.Digest("out/own-bundles/cache:1.0.0"), "mailer.v1.0.0": ""})
	h.Contains(t, h.Run(t, 0, "status", "--server", d.URL).Stdout, "Still inline in own, for lack of an image: 1 bundle")

	target.SetFault(nil)
	images = awaitInline(t, d, "own", 2, 0)
	h.Equal(t, "the image after the retry", images["mailer.v1.0.0"], target.Digest("out/own-bundles/mailer:1.0.0"))
	h.Equal(t, "the images of a catalog that is derived from it", servedImages(t, d, "prod"), images)

	// packageserver reads the head's CSV, also of a bundle that has an image.
	//nolint:staticcheck // Deprecated, but packageserver still calls it.
	head, err := d.Dial("own").GetBundleForChannel(t.Context(), &api.GetBundleInChannelRequest{PkgName: "cache", ChannelName: "stable"})
	h.Check(t, err)
	h.Contains(t, head.CsvJson, "cache.v1.0.0")
	h.AgreeWithOpm(t, d.Dial("own").ByMetadata(), h.ServeWithOpm(t, fbctest.Export(t, d, "own")).ByMetadata())
}

func TestARestartDuringAnOutageChangesNothing(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0", "1.1.0", "1.2.0")
	d := h.StartDaemon(t, "sources:\n"+own.source("own")+derived("own", "rules: [{package: cache, block: 1.1.0}]", target.Publish("out/prod", serveImages)))
	images, digest := awaitInline(t, d, "prod", 2, 0), d.Catalog("prod").Digest
	h.Equal(t, "the source's own bundle", servedImages(t, d, "own")["cache.v1.0.0"], "")
	for name, outage := range map[string]func(){
		"an error":   func() { target.Break("", refusal) },
		"a denial":   func() { target.Break("/v2/out", h.Reply(http.StatusForbidden, `{"errors": [{"code": "DENIED"}]}`)) },
		"a web page": func() { target.Break("", h.Reply(http.StatusNotFound, "<html>")) },
	} {
		d.Kill()
		outage()
		d = d.Restart()
		h.Equal(t, "the images at the start, with "+name, servedImages(t, d, "prod"), images)
		h.Eventually(t, "the push has failed", func() bool { return publishing(d, "prod").Error != "" })
		h.Equal(t, "the images after "+name, servedImages(t, d, "prod"), images)
		h.Equal(t, "the digest after "+name, d.Catalog("prod").Digest, digest)
	}

	// What is new is served at once, and inline.
	own.put("cache", "1.0.0", "1.1.0", "1.2.0", "1.3.0")
	d.Sync("own")
	images["cache.v1.3.0"] = ""
	h.Equal(t, "the images beside a new bundle", awaitInline(t, d, "prod", 3, 1), images)
}

func TestOtherContentUnderTheSameNameGetsAnotherImage(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	d := h.StartDaemon(t, "sources:\n"+own.source("own", target.Publish("out/own", serveImages)))
	first := awaitInline(t, d, "own", 1, 0)["cache.v1.0.0"]
	target.Break("PUT ", refusal)
	h.WriteFile(t, filepath.Join(own.dir, "cache", "1.0.0", "manifests", "patch.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: patch}}")
	d.Sync("own")
	h.Equal(t, "the image while the new one cannot be pushed", servedImages(t, d, "own")["cache.v1.0.0"], "")

	target.SetFault(nil)
	second := awaitInline(t, d, "own", 1, 0)["cache.v1.0.0"]
	files, _ := target.Pull(second)
	h.Contains(t, files["manifests/object-001.json"]+files["manifests/object-002.json"], `"name":"patch"`)
	h.Equal(t, "the earlier image", target.Digest(first), first)
}

func TestAnImageThatTheRegistryLostIsNotServed(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	d := h.StartDaemon(t, "sources:\n"+own.source("own", target.Publish("out/own", serveImages)))
	image := awaitInline(t, d, "own", 1, 0)["cache.v1.0.0"]
	d.Stop()
	target.Delete("out/own-bundles/cache:1.0.0")
	target.Delete(image)
	target.Break("PUT ", h.Reply(http.StatusForbidden, `{"errors": [{"code": "DENIED", "message": "over quota"}]}`))
	d = d.Restart()
	awaitInline(t, d, "own", 1, 1)
	target.SetFault(nil)
	h.Equal(t, "the image once it is pushed again", awaitInline(t, d, "own", 1, 0)["cache.v1.0.0"], target.Digest(image))
}

func TestAReloadTurnsImagesOnAndOffAndAPlanTellsOfIt(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	config := func(publish ...string) string { return "sources:\n" + own.source("own") + derived("own", publish...) }
	d := h.StartDaemon(t, config())
	d.Settle("own")
	plan := func(code int, text string) string {
		return h.Run(t, code, "plan", "--exit-code", "--server", d.URL, "--config", h.WriteConfig(t, text)).Stdout
	}
	plan(0, config(target.Publish("out/prod")))
	for _, repository := range []string{"out/prod", "out/moved"} {
		text := config(target.Publish(repository, serveImages))
		h.Contains(t, plan(1, text), "sends OLM to the images in "+target.Host+"/"+repository+"-bundles")
		d.Reload(text)
		h.Eventually(t, "the image is served", func() bool {
			return strings.Contains(servedImages(t, d, "prod")["cache.v1.0.0"], repository+"-bundles/cache@")
		})
		plan(0, text)
	}
	h.Contains(t, plan(1, config()), "goes back to inline manifests")
	h.Contains(t, plan(1, config(target.Publish("out/moved", serveImages), "rewriteImages: [{from: a.example.com, to: b.example.com}]")), "`rewriteImages` of catalog prod changes")
	d.Reload(config())
	h.Equal(t, "the image", servedImages(t, d, "prod")["cache.v1.0.0"], "")
	h.Equal(t, "changes in the history", strings.Count(d.Get("/api/v1/history?catalog=prod"), `"cause"`), 1)
}

func TestAnImageCuresALargeBundle(t *testing.T) {
	t.Parallel()
	target := ocitest.New(t)
	own := folder{t, h.Operators2026(t, "argocd-operator/0.18.0")}
	hasFinding := func(source status.Source) bool {
		for _, found := range source.Findings {
			if found.Code == "large-bundle" {
				return true
			}
		}
		return false
	}
	d := h.StartDaemon(t, "sources:\n"+own.source("own"))
	h.Equal(t, "a finding while it is inline", hasFinding(d.Settle("own")), true)
	d.Reload("sources:\n" + own.source("own", target.Publish("out/own", serveImages)))
	awaitPush(t, d, "own", "")
	files, _ := target.Pull(awaitInline(t, d, "own", 1, 0)["argocd-operator.v0.18.0"])
	h.Equal(t, "a finding once it has an image", hasFinding(d.Source("own")), false)

	// Inline, the CRDs lose their descriptions.
	written, err := os.ReadFile(filepath.Join(own.dir, "argocd-operator", "0.18.0", "manifests", "argoproj.io_argocds.yaml"))
	h.Check(t, err)
	const description = "ArgoCD is the Schema for the argocds API"
	h.Contains(t, string(written), description)
	var pulled strings.Builder
	for _, text := range files {
		pulled.WriteString(text)
	}
	h.Contains(t, pulled.String(), description)
}
