package outputs

import (
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestARefusedPushHarmsOnlyItsPackage(t *testing.T) {
	source, target := t.TempDir(), ocitest.New(t)
	add := func(version string, names ...string) {
		for _, name := range names {
			h.WriteFiles(t, filepath.Join(source, name, version), bundle(name, version))
		}
	}
	config := folderConfig(t, source, target.Publish("out/all"))
	add("1.0.0", "alpha", "bad-old")
	h.Run(t, 0, "sync", "--config", config)
	add("2.0.0", "alpha", "bad-old", "bad-new")
	target.Break("PUT /v2/out/all-bundles/bad-", h.Reply(http.StatusForbidden, `{"errors": [{"code": "DENIED", "message": "over quota"}]}`))
	report := h.Run(t, 1, "sync", "--config", config).Stdout
	same(t, "latest", bundlesIn(t, published(target, "out/all:latest")), "alpha:1.0.0", "alpha:2.0.0", "bad-old:1.0.0")
	h.Contains(t, report, "kept package bad-old", "bad-new.v2.0.0", "over quota")

	target.SetFault(nil)
	h.Run(t, 0, "sync", "--config", config)
	same(t, "latest", bundlesIn(t, published(target, "out/all:latest")), "alpha:1.0.0", "alpha:2.0.0", "bad-old:1.0.0", "bad-old:2.0.0", "bad-new:2.0.0")
}

func TestACatalogThatCannotBeReadIsNotOverwritten(t *testing.T) {
	s := newSite(t, "alpha:1.0.0")
	s.push("alpha:2.0.0")
	s.target.Break("GET /v2/out/all/blobs/", refusal)
	h.Contains(t, s.sync(1), "read the published catalog")
	s.expect("alpha:1.0.0")
}

func TestADeniedReadPassesForNoCatalogOnlyUntilTheRepositoryExists(t *testing.T) {
	denied := h.Reply(http.StatusForbidden, `{"errors": [{"code": "DENIED"}]}`)
	deny := func(s *site, while func() bool) {
		s.target.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodPut && strings.HasSuffix(r.URL.Path, "/manifests/latest") && while() {
				denied(w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
	s := newSite(t, "alpha:1.0.0", "beta:1.0.0")
	s.source.Push("ops/beta:1.0.0", ocitest.Bundle(t, brokenBundle("beta", "1.0.0")))
	s.newStore()
	deny(s, func() bool { return true })
	h.Contains(t, s.sync(1), "read the published catalog")
	s.target.SetFault(nil)
	s.expect("alpha:1.0.0", "beta:1.0.0")

	s.delete("beta:1.0.0")
	s.target = ocitest.New(t)
	s.newStore()
	var exists atomic.Bool
	deny(s, func() bool {
		exists.CompareAndSwap(false, len(ocitest.Matching(s.target.TakeRequests(), "PUT", "/manifests/rev-")) > 0)
		return !exists.Load()
	})
	s.sync(0)
	same(t, "latest", bundlesIn(t, published(s.target, "out/all:latest")), "alpha:1.0.0")
}

// tagged returns the images of a repository that some tag points to, which are all that Quay would serve.
func tagged(t *testing.T, repository string) map[string]bool {
	parsed, err := name.NewRepository(repository, name.Insecure)
	h.Check(t, err)
	tags, err := remote.List(parsed, remote.WithContext(t.Context()))
	h.Check(t, err)
	images := map[string]bool{}
	for _, tag := range tags {
		found, err := remote.Head(parsed.Tag(tag), remote.WithContext(t.Context()))
		h.Check(t, err)
		images[repository+"@"+found.Digest.String()] = true
	}
	return images
}

func TestEveryPublishedDigestKeepsATag(t *testing.T) {
	source, target := t.TempDir(), ocitest.New(t)
	var catalogs []string
	for i := range 3 {
		h.WriteFiles(t, filepath.Join(source, "alpha", "1.0.0"), sample.Operator{Name: "alpha", Summary: fmt.Sprint("push ", i)}.Bundle(sample.Version{Version: "1.0.0"}, "stable"))
		report := h.Run(t, 0, "sync", "--config", folderConfig(t, source, target.Publish("out/all"))).Stdout
		catalogs = append(catalogs, regexp.MustCompile(`published (\S+)`).FindStringSubmatch(report)[1])
	}
	taggedCatalogs, taggedBundles := tagged(t, target.Host+"/out/all"), tagged(t, target.Host+"/out/all-bundles/alpha")
	for _, catalog := range catalogs {
		if image := imagesIn(t, published(target, catalog))["alpha:1.0.0"]; !taggedCatalogs[catalog] || !taggedBundles[image] || len(taggedBundles) != 3 {
			t.Errorf("%s or its bundle %s has no tag; these have: %v %v", catalog, image, taggedCatalogs, taggedBundles)
		}
	}

	reader := h.StartDaemon(t, "sources:\n"+target.Source("ops", "out/all-bundles"))
	if state := reader.Settle("ops"); len(state.Findings) > 0 || !strings.Contains(reader.Get("/catalogs/ops/api/v1/all"), "push 2") {
		t.Errorf("a source on the bundle images is misled by the kept tags: %v", state.Findings)
	}
}

func TestAPropertyIsPublishedOnce(t *testing.T) {
	source, target := t.TempDir(), ocitest.New(t)
	files := bundle("alpha", "1.0.0", archive.File{Path: "metadata/properties.yaml", Data: []byte("properties: [{type: example.com/tier, value: gold}]")})
	files[0].Data = bytes.Replace(files[0].Data, []byte("  annotations:\n"), []byte(`  annotations:
    olm.properties: '[{"type": "olm.maxOpenShiftVersion", "value": "4.18"}, {"type": "example.com/owner", "value": {"z": 1, "a": 2}}]'
`), 1)
	h.WriteFiles(t, filepath.Join(source, "alpha", "1.0.0"), files)
	h.Run(t, 0, "sync", "--config", folderConfig(t, source, target.Publish("out/all")))
	image := published(target, "out/all-bundles/alpha:1.0.0")
	for _, property := range []string{"olm.maxOpenShiftVersion", "example.com/owner", "example.com/tier"} {
		if count := strings.Count(image, property); count != 1 {
			t.Errorf("the image has %s %d times", property, count)
		}
	}
}

func TestEveryBundleIsPublishedWithFewFileHandles(t *testing.T) {
	const bundles, handles = 150, 128
	source, target := t.TempDir(), ocitest.New(t)
	for _, tag := range many(bundles) {
		name, version, _ := strings.Cut(tag, ":")
		h.WriteFiles(t, filepath.Join(source, name, version), bundle(name, version))
	}
	config := folderConfig(t, source, target.Publish("out/all"))
	h.Run(t, 0, "sync", "--config", config)
	d := h.StartDaemonWith(t, exec.CommandContext(t.Context(), "sh", "-c", fmt.Sprintf(`ulimit -n %d; exec "$0" run --config "$1"`, handles), h.Binary(), config), config)
	d.Settle("ops")
	d.Reload("sources:\n" + ocitest.Entry("ops", "type: directory", "path: "+source, "displayName: Renamed", target.Publish("out/again")))
	h.Eventually(t, "the catalog is published again", func() bool { return strings.Contains(d.Source("ops").Publish.Image, "/again@") })
	for _, image := range []string{"out/all:latest", "out/again:latest"} {
		same(t, image, bundlesIn(t, published(target, image)), many(bundles)...)
	}
}
