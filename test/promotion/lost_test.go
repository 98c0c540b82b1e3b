package promotion

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// isWhole reports whether every part of an image or an index can be pulled.
func isWhole(t *testing.T, image string) bool {
	reference, err := name.ParseReference(image, name.Insecure)
	h.Check(t, err)
	top, err := remote.Get(reference, remote.WithContext(t.Context()))
	if err != nil {
		return false
	} else if top.MediaType.IsIndex() {
		index, err := top.ImageIndex()
		return err == nil && validate.Index(index) == nil
	}
	only, err := top.Image()
	return err == nil && validate.Image(only) == nil
}

func manifestOf(t *testing.T, image v1.Image) *v1.Manifest {
	manifest, err := image.Manifest()
	h.Check(t, err)
	return manifest
}

func deleteBlob(t *testing.T, r *ocitest.Registry, image string, blob v1.Hash) {
	repository, _, _ := strings.Cut(strings.TrimPrefix(image, r.Host+"/"), "@")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, "http://"+r.Host+"/v2/"+repository+"/blobs/"+blob.String(), nil)
	h.Check(t, err)
	response, err := http.DefaultClient.Do(request)
	h.Check(t, err)
	h.Check(t, response.Body.Close())
	h.Equal(t, "the reply to deleting a blob", response.StatusCode, http.StatusAccepted)
}

// loseTopLayer deletes a bundle's only layer, or the layer of a catalog that has its only package.
func loseTopLayer(t *testing.T, r *ocitest.Registry, image string) {
	layers := manifestOf(t, r.Platforms(image)[0]).Layers
	deleteBlob(t, r, image, layers[len(layers)-1].Digest)
}

func losePlatforms(t *testing.T, r *ocitest.Registry, index string, count int) {
	repository, _, _ := strings.Cut(index, "@")
	for _, platform := range r.Platforms(index)[:count] {
		digest, err := platform.Digest()
		h.Check(t, err)
		r.Delete(repository + "@" + digest.String())
	}
}

func TestWhatTheRegistryLostIsPushedAgain(t *testing.T) {
	t.Parallel()
	for loss, lose := range map[string]func(t *testing.T, r *ocitest.Registry, catalog, bundle string){
		"a bundle's repository": func(t *testing.T, r *ocitest.Registry, _, bundle string) {
			loseTopLayer(t, r, bundle)
			r.Delete("out/own-bundles/cache:1.0.0")
			r.Delete(bundle)
		},
		"a bundle's layer": func(t *testing.T, r *ocitest.Registry, _, bundle string) { loseTopLayer(t, r, bundle) },
		"a bundle's config": func(t *testing.T, r *ocitest.Registry, _, bundle string) {
			deleteBlob(t, r, bundle, manifestOf(t, r.Platforms(bundle)[0]).Config.Digest)
		},
		"a catalog's layer": func(t *testing.T, r *ocitest.Registry, catalog, _ string) { loseTopLayer(t, r, catalog) },
		"one platform":      func(t *testing.T, r *ocitest.Registry, catalog, _ string) { losePlatforms(t, r, catalog, 1) },
		"every platform":    func(t *testing.T, r *ocitest.Registry, catalog, _ string) { losePlatforms(t, r, catalog, 2) },
	} {
		t.Run(loss, func(t *testing.T) {
			t.Parallel()
			r, own, opm := ocitest.New(t), newFolder(t).put("cache", "1.0.0"), v1.Config{Entrypoint: []string{"/bin/opm"}}
			r.Push("opm:v1", indexOf(t, imageOn(t, "amd64", opm, fbctest.BaseLayer(t, 64)), imageOn(t, "arm64", opm, fbctest.BaseLayer(t, 65))))
			d := h.StartDaemon(t, "sources:\n"+own.source("own", r.Publish("out/own", serveImages, "baseImage: "+r.Host+"/opm:v1")))
			catalog, bundle := awaitPush(t, d, "own", ""), r.Digest("out/own-bundles/cache:1.0.0")
			allIsWhole := func() bool { return isWhole(t, catalog) && isWhole(t, bundle) }
			damage := func() {
				lose(t, r, catalog, bundle)
				h.Equal(t, "all is whole after the loss", allIsWhole(), false)
			}

			damage()
			d.Sync("own")
			h.Eventually(t, "a trigger has mended it", allIsWhole)

			// The poll at a start is no re-check, and a reload brings none either.
			own.put("mailer", "1.0.0")
			config, err := os.ReadFile(d.Config)
			h.Check(t, err)
			d.Reload(strings.Replace(string(config), "type: directory", "exclude: [mailer]\n    type: directory", 1))
			d.Settle("own")
			damage()
			d.Reload(string(config))
			catalog = awaitPush(t, d, "own", catalog)
			h.Equal(t, "all is whole once the tag has moved", allIsWhole(), true)

			d.Stop()
			damage()
			h.Run(t, 0, "sync", "--recheck", "--config", d.Config)
			h.Equal(t, "all is whole after sync", allIsWhole(), true)
			h.Equal(t, "latest", r.Digest("out/own:latest"), catalog)
		})
	}
}

func TestABundleWhoseLayerCannotBePushedAgainGoesBackInline(t *testing.T) {
	t.Parallel()
	r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	d := h.StartDaemon(t, "sources:\n"+own.source("own", r.Publish("out/own", serveImages)))
	awaitPush(t, d, "own", "")
	loseTopLayer(t, r, r.Digest("out/own-bundles/cache:1.0.0"))
	r.Break("POST ", refusal)
	d.Sync("own")
	awaitInline(t, d, "own", 1, 1)
}

func TestADamagedCatalogIsReplacedOnlyByOneFromSoundSources(t *testing.T) {
	t.Parallel()
	r, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	config := "sources:\n" + own.source("own", r.Publish("out/own"))
	first, _ := syncOnce(t, 0, config)
	loseTopLayer(t, r, first)

	own.put("mailer", "1.0.0")
	h.WriteFile(t, filepath.Join(own.dir, "cache", "1.0.0", "metadata", "annotations.yaml"), "{{")
	_, report := syncOnce(t, 1, config)
	h.Contains(t, report, "has lost part of the published catalog")
	h.Equal(t, "latest", r.Digest("out/own:latest"), first)

	own.put("cache", "1.0.0", "2.0.0")
	second, _ := syncOnce(t, 0, config)
	h.Contains(t, fbcOf(r, second), "cache.v2.0.0", "mailer.v1.0.0")
}
