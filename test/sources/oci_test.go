package sources

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func digestOf(t *testing.T, layer v1.Layer) string {
	digest, err := layer.Digest()
	harness.Check(t, err)
	return digest.String()
}

func TestPushesAndDeletionsAreFollowed(t *testing.T) {
	r := ocitest.New(t)
	first := push(t, r, "alpha", "1.0.0")
	push(t, r, "beta", "1.0.0")
	r.Push("elsewhere/gamma:1.0.0", ocitest.Bundle(t, bundle("gamma", "1.0.0")))
	d := start(t, r.Source("ops", "ops"))
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "beta.v1.0.0")
	if b := served(t, d, "alpha.v1.0.0"); b.BundlePath != first || len(b.Object) > 0 {
		t.Errorf("served as %q with %d objects, want %s alone", b.BundlePath, len(b.Object), first)
	}

	push(t, r, "alpha", "1.1.0")
	push(t, r, "alpha", "1.2.0")
	r.Delete("ops/beta:1.0.0")
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "alpha.v1.1.0", "alpha.v1.2.0")
	if d.Metric(`catalogsync_package_changes_total{change="removed",source="ops"}`) != 1 {
		t.Error("the removal was not counted")
	}

	r.Delete("ops/alpha:1.1.0")
	again := push(t, r, "alpha", "1.2.0", file("manifests/notes.txt", "pushed again"))
	d.Sync("ops")
	if b := served(t, d, "alpha.v1.2.0"); b.Replaces != "alpha.v1.0.0" || b.BundlePath != again {
		t.Errorf("the head replaces %q, and is %s", b.Replaces, b.BundlePath)
	}

	r.Push("ops/alpha:1.2.0", ocitest.Image(t, map[string]string{"name": "operator"}))
	harness.Contains(t, d.Sync("ops").Message, "alpha:1.2.0", "no bundle")
	expect(t, d, status.Degraded, "alpha.v1.0.0", "alpha.v1.2.0")
}

func TestAMovingTagIsReadWhenItsRepositoryChanges(t *testing.T) {
	r := ocitest.New(t)
	r.Push("ops/alpha:latest", ocitest.Bundle(t, bundle("alpha", "1.0.0")))
	config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops"))
	harness.Run(t, 0, "sync", "--config", config)
	r.Push("ops/alpha:latest", ocitest.Bundle(t, bundle("alpha", "2.0.0")))
	push(t, r, "alpha", "2.0.0")
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config, "-o", "json").Stdout, `"bundles": 1`, `"to": "2.0.0"`)
}

func TestOnlyWhatIsNewAndABundleIsPulled(t *testing.T) {
	r := ocitest.New(t)
	image := ocitest.Bundle(t, bundle("alpha", "1.0.0"))
	for _, tag := range []string{"alpha:1.0.0", "alpha:latest", "alpha-copy:1.0.0", "excluded:1.0.0"} {
		r.Push("ops/"+tag, image)
	}
	program := ocitest.Layer(t, []archive.File{file("bin/operator", "a program")})
	operator := ocitest.Image(t, map[string]string{"name": "operator"}, program)
	r.Push("ops/alpha:operator", operator)
	r.Push("ops/alpha:sha256-"+strings.Repeat("a", 64)+".sig", operator)
	r.Push("ops/chart:1.0.0", mutate.ConfigMediaType(mutate.MediaType(operator, types.OCIManifestSchema1), "application/vnd.cncf.helm.config.v1+json"))
	config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops", "exclude: excluded"))
	sync := func(flags ...string) []string {
		out := harness.Run(t, 0, append([]string{"sync", "--config", config}, flags...)...).Stdout
		if harness.Contains(t, out, "ops: Succeeded", "serving 1 package"); strings.Contains(out, "warning") {
			t.Error(out)
		}
		return r.TakeRequests()
	}

	requests := sync()
	// The bundle's config and layer for each of its two repositories, and the operator's config.
	if blobs := ocitest.Matching(requests, "/blobs/"); len(blobs) != 5 || len(ocitest.Matching(blobs, digestOf(t, program))) > 0 {
		t.Errorf("pulled %v", blobs)
	}
	if extra := slices.Concat(ocitest.Matching(requests, "excluded"), ocitest.Matching(requests, ".sig")); len(extra) > 0 {
		t.Errorf("asked for %v", extra)
	}
	if idle := sync(); len(idle) != 8 || len(ocitest.Matching(idle, "HEAD")) != 3 || len(ocitest.Matching(idle, "/tags/list")) != 3 {
		t.Errorf("an idle poll is a ping, the catalog, three tag lists and a HEAD for each served tag, but was %v", idle)
	}
	r.Push("ops/alpha:stable", image)
	r.Push("ops/alpha:operator-again", operator)
	if requests = sync("--recheck"); len(ocitest.Matching(requests, "GET", "sha256:")) > 0 || len(ocitest.Matching(requests, "HEAD")) != 7 {
		t.Errorf("known digests take a HEAD each and no more, but took %v", requests)
	}
}

func TestABundleThatNeededConversionIsServedInline(t *testing.T) {
	r := ocitest.New(t)
	image := push(t, r, "alpha", "1.0.0", file("manifests/old.yaml", oldCRD))
	d := start(t, r.Source("ops", "ops"))
	b := served(t, d, "alpha.v1.0.0")
	if objects := strings.Join(b.Object, ""); b.BundlePath != "" || !strings.Contains(objects, "gadgets.example.com") || strings.Contains(objects, "v1beta1") {
		t.Errorf("served as %q with %s", b.BundlePath, objects)
	}
	d.Reload("sources:\n" + r.Source("ops", "ops", "convertCRDs: false"))
	if b := served(t, d, "alpha.v1.0.0"); b.BundlePath != image {
		t.Errorf("without conversion it is served as %q", b.BundlePath)
	}
}

func TestImagesOfEveryBuild(t *testing.T) {
	r := ocitest.New(t)
	configMap := func(name string) archive.File {
		return file("manifests/"+name+".yaml", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", name))
	}
	// The old CRD makes it inline, so that its objects can be seen.
	r.Push("ops/layered:1", ocitest.Bundle(t, bundle("layered", "1.0.0", configMap("deleted"), configMap("kept"), file("manifests/old.yaml", oldCRD)),
		ocitest.Layer(t, []archive.File{configMap("added"), file("manifests/.wh.deleted.yaml", ""), file("tests/broken.yaml", "{")}, tarball.WithCompression(compression.ZStd))))
	r.Push("ops/opaque:1", ocitest.Bundle(t, bundle("opaque", "1.0.0", file("manifests/broken.yaml", "{")),
		ocitest.Layer(t, append(bundle("opaque", "2.0.0"), file("manifests/.wh..wh..opq", "")))))
	multi := ocitest.Bundle(t, bundle("multi", "1.0.0"))
	r.Push("ops/multi:1", mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: ocitest.Image(t, nil), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"}}},
		mutate.IndexAddendum{Add: multi, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}}))

	d := start(t, r.Source("ops", "ops"))
	expect(t, d, status.Succeeded, "layered.v1.0.0", "multi.v1.0.0", "opaque.v2.0.0")
	objects := strings.Join(served(t, d, "layered.v1.0.0").Object, "")
	if harness.Contains(t, objects, `"added"`, `"kept"`); strings.Contains(objects, `"deleted"`) || findings(d) != "" {
		t.Errorf("a file that the image hides was read: %s", findings(d))
	}
	if path := served(t, d, "multi.v1.0.0").BundlePath; path != imageName(t, r, "multi", multi) {
		t.Errorf("served as %s, which is not the image that was read", path)
	}
}

func TestABadImageHarmsOnlyItself(t *testing.T) {
	r := ocitest.New(t)
	labels := map[string]string{bundleformat.Package: "alpha"}
	push(t, r, "alpha", "1.0.0")
	r.Push("ops/alpha:garbage", ocitest.Image(t, labels, static.NewLayer([]byte("no tar at all"), types.DockerLayer)))
	r.Push("ops/alpha:hollow", ocitest.Image(t, labels, ocitest.Layer(t, []archive.File{file("README", "")})))
	push(t, r, "alpha", "2.0.0", file("manifests/large.yaml", strings.Repeat("#", 100<<10)))
	push(t, r, "alpha", "3.0.0", file("elsewhere/bomb", strings.Repeat("#", 2<<20)))
	d := harness.StartDaemon(t, "limits: {fileSize: 64KiB, unpackedSize: 1MiB}\nsources:\n"+r.Source("ops", "ops"))
	d.Settle("ops")
	expect(t, d, status.Degraded, "alpha.v1.0.0")
	harness.Contains(t, findings(d), "bad-archive alpha:garbage", "no-package-file alpha:hollow", "limit-exceeded alpha:2.0.0", "limits.fileSize", "limits.unpackedSize")

	r.TakeRequests()
	if d.Sync("ops"); len(ocitest.Matching(r.TakeRequests(), "/blobs/")) > 0 {
		t.Error("a rejected digest was pulled again")
	}
}

func TestACorruptLayerIsPulledAgain(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	r.Break(digestOf(t, ocitest.Layer(t, bundle("alpha", "1.0.0"))), harness.Reply(http.StatusOK, "something else"))
	d := start(t, r.Source("ops", "ops"))
	expect(t, d, status.Degraded)
	harness.Contains(t, findings(d), "does not match its digest")
	r.SetFault(nil)
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
}

func TestAFailureIsNotARemoval(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	push(t, r, "beta", "1.0.0")
	d := start(t, r.Source("ops", "ops"))
	page := harness.Reply(http.StatusNotFound, "<html>no route</html>")
	onlyAlpha := harness.Reply(http.StatusOK, `{"repositories": ["ops/alpha"]}`)
	for _, c := range []struct {
		name   string
		phase  status.Phase
		routes map[string]http.HandlerFunc
	}{
		{"a proxy's page for everything", status.Failed, map[string]http.HandlerFunc{"/": page}},
		{"a login page for the catalog", status.Failed, map[string]http.HandlerFunc{"_catalog": harness.Reply(http.StatusOK, "<html>")}},
		{"JSON that is no list", status.Failed, map[string]http.HandlerFunc{"/tags/list": harness.Reply(http.StatusOK, "{}")}},
		{"one repository down", status.Degraded, map[string]http.HandlerFunc{"/beta/": harness.Reply(http.StatusBadGateway, "")}},
		{"a proxy's page for one repository", status.Degraded, map[string]http.HandlerFunc{"/beta/": page}},
		{"a stale catalog", status.Succeeded, map[string]http.HandlerFunc{"_catalog": onlyAlpha}},
		{"a stale tag list", status.Succeeded, map[string]http.HandlerFunc{"/tags/list": harness.Reply(http.StatusOK, `{"tags": null}`)}},
		{"a stale catalog and a proxy's page", status.Degraded, map[string]http.HandlerFunc{"_catalog": onlyAlpha, "/beta/": page}},
		{"a stale catalog and a firewall", status.Degraded, map[string]http.HandlerFunc{"_catalog": onlyAlpha, "/beta/": harness.Reply(http.StatusForbidden, "blocked")}},
		{"a second page that fails", status.Failed, map[string]http.HandlerFunc{"/more": page, "_catalog": linkTo("/more", onlyAlpha)}},
		{"pages in a circle", status.Failed, map[string]http.HandlerFunc{"_catalog": linkTo("/v2/_catalog?last=a", onlyAlpha)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r.SetFault(routes(c.routes))
			d.Sync("ops")
			expect(t, d, c.phase, "alpha.v1.0.0", "beta.v1.0.0")
		})
	}

	r.Break("/beta/", page)
	push(t, r, "alpha", "2.0.0")
	d.Sync("ops")
	expect(t, d, status.Degraded, "alpha.v1.0.0", "alpha.v2.0.0", "beta.v1.0.0")
	harness.Contains(t, findings(d), "fetch-failed beta: list the tags")
}

// routes has each handler answer the requests whose URI holds its key.
func routes(handlers map[string]http.HandlerFunc) harness.Fault {
	return func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		for text, handler := range handlers {
			if strings.Contains(request.URL.RequestURI(), text) {
				next = handler
			}
		}
		next.ServeHTTP(w, request)
	}
}

func linkTo(target string, page http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Link", "<"+target+`>; rel="next"`)
		page(w, request)
	}
}

func TestManyRemovalsAreHeld(t *testing.T) {
	r := ocitest.New(t)
	for i := range 12 {
		push(t, r, "alpha", fmt.Sprintf("1.0.%d", i))
	}
	d := start(t, r.Source("ops", "ops"))
	for i := range 11 {
		r.Delete(fmt.Sprintf("ops/alpha:1.0.%d", i))
	}
	if source := d.Sync("ops"); source.RemovalsHeld != 11 || d.Catalog("ops").Bundles != 12 {
		t.Fatalf("%d removals are held, and %d bundles served", source.RemovalsHeld, d.Catalog("ops").Bundles)
	}
	harness.Run(t, 0, "trigger", "ops", "--server", d.URL, "--allow-removals")
	d.Settle("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.11")
}

func TestPagingStaysOnTheRegistry(t *testing.T) {
	r, other := ocitest.New(t), ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	push(t, r, "beta", "1.0.0")
	push(t, r, "beta", "2.0.0")
	r.SetFault(routes(map[string]http.HandlerFunc{
		"_catalog":       linkTo(other.Server.URL+"/second?last=alpha", harness.Reply(http.StatusOK, `{"repositories": ["ops/alpha"]}`)),
		"/second?last=":  harness.Reply(http.StatusOK, `{"repositories": ["ops/beta"]}`),
		"beta/tags/list": linkTo("rest", harness.Reply(http.StatusOK, `{"tags": ["1.0.0", "../../elsewhere"]}`)),
		"beta/tags/rest": harness.Reply(http.StatusOK, `{"tags": ["2.0.0"]}`),
	}))
	expect(t, start(t, r.Source("ops", "ops")), status.Succeeded, "alpha.v1.0.0", "beta.v1.0.0", "beta.v2.0.0")
	if stray := other.TakeRequests(); len(stray) > 0 {
		t.Errorf("another origin was asked for %v", stray)
	}
}

func TestRepositoriesAndPins(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	push(t, r, "alpha", "2.0.0")
	push(t, r, "beta", "1.0.0")
	r.Break("_catalog", harness.Reply(http.StatusNotFound, ""))
	d := start(t, r.Source("ops", "ops"))
	expect(t, d, status.Failed)
	harness.Contains(t, d.Source("ops").Message, "name them under `repositories`")

	d.Reload("sources:\n" + r.Source("ops", "ops", "repositories: [alpha, not-pushed-yet]", `pins: ["alpha:1.0.0"]`))
	d.Settle("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
}
