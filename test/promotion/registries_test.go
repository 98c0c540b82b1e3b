package promotion

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func registryError(status int, code, message string) http.HandlerFunc {
	return h.Reply(status, fmt.Sprintf(`{"errors": [{"code": %q, "message": %q}]}`, code, message))
}

// manifestIn returns the image that a request is about, or "" if it is about no manifest.
func manifestIn(request *http.Request) string {
	repository, reference, found := strings.Cut(strings.TrimPrefix(request.URL.Path, "/v2/"), "/manifests/")
	if !found {
		return ""
	} else if strings.Contains(reference, ":") {
		return repository + "@" + reference
	}
	return repository + ":" + reference
}

// answerForExisting has a reply take the registry's place for the manifests that exist, and for which when holds.
func answerForExisting(r *ocitest.Registry, reply http.HandlerFunc, when func(method, image string) bool) {
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if image := manifestIn(request); image != "" && when(request.Method, image) && r.Has(image) {
			reply(w, request)
		} else {
			registry.ServeHTTP(w, request)
		}
	})
}

func TestImmutableTagsStopNoPackage(t *testing.T) {
	t.Parallel()
	for registry, reply := range map[string]http.HandlerFunc{
		"Quay":   registryError(http.StatusConflict, "TAG_IMMUTABLE", "no"),
		"Harbor": registryError(http.StatusPreconditionFailed, "PRECONDITION", "the tag is configured as immutable"),
		"ECR":    registryError(http.StatusBadRequest, "TAG_INVALID", "the tag exists, and the repository is immutable"),
	} {
		t.Run(registry, func(t *testing.T) {
			t.Parallel()
			r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
			config := "sources:\n" + own.source("own", r.Publish("out/own"))
			answerForExisting(r, reply, func(method, image string) bool { return method == http.MethodPut && image != "out/own:latest" })
			syncOnce(t, 0, config)
			earlier := r.Digest("out/own-bundles/cache:1.0.0")

			// Every bundle's image names the default channel, so this changes that of 1.0.0 too.
			h.WriteFiles(t, filepath.Join(own.dir, "cache", "2.0.0"), sample.Operator{Name: "cache"}.Bundle(sample.Version{Version: "2.0.0"}, "fast"))
			var image, report string
			for range 2 {
				image, report = syncOnce(t, 0, config)
				h.Contains(t, report, "tag-not-moved", "cache:1.0.0")
			}
			h.Equal(t, "latest", r.Digest("out/own:latest"), image)
			h.Contains(t, fbcOf(r, image), "cache.v2.0.0")
			h.Equal(t, "the catalog names the earlier image", strings.Contains(fbcOf(r, image), earlier), false)
			h.Equal(t, "the tags, which hold both images of 1.0.0", len(r.Tags("out/own-bundles/cache")), 4)

			answerForExisting(r, reply, func(method, _ string) bool { return method == http.MethodPut })
			own.put("mailer", "1.0.0")
			image, report = syncOnce(t, 1, config)
			h.Contains(t, report, "tag latest is not moved, since it is immutable")
			h.Contains(t, fbcOf(r, image), "mailer.v1.0.0")
		})
	}
}

var unsigned = registryError(http.StatusPreconditionFailed, "PROJECTPOLICYVIOLATION", "The image is not signed by cosign.")

func TestASignaturePolicyIsNamedWithItsCure(t *testing.T) {
	t.Parallel()
	r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	config := "sources:\n" + own.source("own", r.Publish("out/own"))
	answerForExisting(r, unsigned, func(method, _ string) bool { return method != http.MethodPut })
	syncOnce(t, 0, config)
	_, report := syncOnce(t, 1, config)
	h.Contains(t, report, "not signed by cosign", "policy blocks", "cosign sign", "without that policy")

	answerForExisting(r, unsigned, func(method, image string) bool {
		return method != http.MethodPut && strings.Contains(image, "-bundles/")
	})
	_, report = syncOnce(t, 1, config)
	h.Contains(t, report, "bundle cache.v1.0.0", "not signed by cosign", "cosign sign")
}

func TestOLMIsNotSentToAnImageThatAPolicyBlocks(t *testing.T) {
	t.Parallel()
	r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	var signed atomic.Bool
	answerForExisting(r, unsigned, func(method, _ string) bool { return method != http.MethodPut && !signed.Load() })
	d := h.StartDaemon(t, "sources:\n"+own.source("own", r.Publish("out/own", serveImages)))
	h.Eventually(t, "the push has ended", func() bool { return publishing(d, "own").Error+publishing(d, "own").Image != "" })
	h.Equal(t, "the image", servedImages(t, d, "own")["cache.v1.0.0"], "")
	signed.Store(true)
	awaitInline(t, d, "own", 1, 0)
}

func TestARegistryThatAllowsTwoPathSegments(t *testing.T) {
	t.Parallel()
	r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	r.Break("/v2/project/own-bundles/cache/", refusal)
	_, report := syncOnce(t, 1, "sources:\n"+own.source("own", r.Publish("project/own")))
	h.Contains(t, report, "two path segments", "flatBundles")

	d := h.StartDaemon(t, "sources:\n"+own.source("own", r.Publish("project/own", "flatBundles: true", serveImages)))
	catalog, bundle := awaitPush(t, d, "own", ""), r.Digest("project/own-bundles-cache:1.0.0")
	h.Contains(t, fbcOf(r, catalog), bundle)
	h.Equal(t, "the image that is served", servedImages(t, d, "own")["cache.v1.0.0"], bundle)

	// A change of layout is planned, and one that the registry refuses takes no image away.
	nested := "sources:\n" + own.source("own", r.Publish("project/own", serveImages))
	plan := h.Run(t, 1, "plan", "--exit-code", "--config", h.WriteConfig(t, nested), "--server", d.URL)
	h.Contains(t, plan.Stdout, "project/own-bundles/*")
	d.Reload(nested)
	h.Eventually(t, "the push has failed", func() bool { return publishing(d, "own").Error != "" })
	h.Equal(t, "the image that is served", servedImages(t, d, "own")["cache.v1.0.0"], bundle)
}

func TestABare404AllowsTheFirstPushAndNoOverwrite(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"", `{"code":"404"}`, "Not found\r\n"} {
		r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
		config := "sources:\n" + own.source("own", r.Publish("out/own"))
		r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
			if image := manifestIn(request); image != "" && request.Method != http.MethodPut && !r.Has(image) {
				h.Reply(http.StatusNotFound, body)(w, request)
			} else {
				registry.ServeHTTP(w, request)
			}
		})
		first, _ := syncOnce(t, 0, config)

		answerForExisting(r, h.Reply(http.StatusNotFound, body), func(method, image string) bool {
			return method != http.MethodPut && image == "out/own:latest"
		})
		own.put("mailer", "1.0.0")
		syncOnce(t, 1, config)
		r.SetFault(nil)
		h.Equal(t, "latest", r.Digest("out/own:latest"), first)
	}
}
