package sources

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// recoversFrom checks that a source serves alpha as soon as a fault has passed.
func recoversFrom(t *testing.T, source remoteSource, limits string, fault harness.Fault) {
	t.Helper()
	source.SetFault(fault)
	d := start(t, source.entry(), limits)
	if d.Source("ops").Phase == status.Succeeded {
		t.Fatal("the fault had no effect")
	}
	source.SetFault(nil)
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
}

func TestAnOversizedReplyIsNotHeldAgainstTheImage(t *testing.T) {
	for name, c := range map[string]struct {
		routes []string
		size   int
	}{
		"manifest":      {[]string{"/manifests/", "/helm"}, 5 << 20},
		"huge manifest": {[]string{"/manifests/", "/helm"}, 17 << 20},
		"blob":          {[]string{"/blobs/"}, 2 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			eachRemoteSource(t, func(t *testing.T, source remoteSource) {
				recoversFrom(t, source, "limits: {blobSize: 1MiB, listSize: 1MiB}\n", func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
					for _, route := range c.routes {
						if request.Method == http.MethodGet && strings.Contains(request.URL.Path, route) {
							registry = harness.Reply(http.StatusOK, strings.Repeat(" ", c.size))
						}
					}
					registry.ServeHTTP(w, request)
				})
			})
		})
	}
}

func TestAnotherLayersBytesAreNotHeldAgainstAnIndex(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	layer := fbctest.ConfigsLayer(t, fbctest.New("alpha", "1.0.0").File())
	r.Push("ops/index:1", fbctest.Image(t, layer))
	var many []archive.File
	for i := range 30 {
		many = append(many, file(strings.Repeat("x", i+1), ""))
	}
	stream, err := fbctest.ConfigsLayer(t, many...).Compressed()
	harness.Check(t, err)
	other, err := io.ReadAll(stream)
	harness.Check(t, err)
	source := remoteSource{&r.Interceptor, func(...string) string { return fbctest.ImageSource("ops", r.Host+"/ops/index:1") }}
	recoversFrom(t, source, "limits: {catalogFiles: 20}\n", routes(map[string]http.HandlerFunc{digestOf(t, layer): harness.Reply(http.StatusOK, string(other))}))
}

func TestAnOversizedReplyForAReleaseServesNoOlderOne(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	r.PushOperator("ops", "1.0.0", sample.New("alpha", "1.0.0"))
	r.PushOperator("ops", "2.0.0", sample.New("alpha", "2.0.0"))
	d := start(t, r.Source("ops"), "limits: {listSize: 64KiB}\n")
	r.Break("/2.0.0/helm", harness.Reply(http.StatusOK, strings.Repeat(" ", 128<<10)))
	d.Sync("ops")
	expect(t, d, status.Degraded, "alpha.v2.0.0")
}

func TestAnImageWhoseConfigIsPastALimitIsReadOnceThatIsRaised(t *testing.T) {
	t.Parallel()
	r := registryWithAlpha(t)
	d := start(t, r.Source("ops", "ops"), "limits: {blobSize: 100}\n")
	d.Reload("sources:\n" + r.Source("ops", "ops"))
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
}

func TestA404NeedsNoErrorCodeUnlessItWouldRemoveSomething(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"", `{"code": "404"}`, "Not found\r\n"} {
		r := ocitest.New(t)
		absent, present := ocitest.Bundle(t, bundle("alpha", "0.1.0")), ocitest.Bundle(t, bundle("alpha", "1.0.0"))
		r.Push("ops/alpha:1.0.0", index(onArm(absent), onArm(present)))
		push(t, r, "alpha", "2.0.0")
		missing := harness.Reply(http.StatusNotFound, body)
		digest, err := absent.Digest()
		harness.Check(t, err)
		r.SetFault(routes(map[string]http.HandlerFunc{digest.String(): missing, "/manifests/nothing": missing}))
		harness.Contains(t, syncOnce(t, 1, "sources:\n"+fbctest.ImageSource("ops", r.Host+"/ops/index:nothing")), "the registry has no such image")
		d := start(t, r.Source("ops", "ops"))
		expect(t, d, status.Succeeded, "alpha.v1.0.0", "alpha.v2.0.0")

		r.Delete("ops/alpha:2.0.0")
		r.Break("/manifests/2.0.0", missing)
		d.Sync("ops")
		expect(t, d, status.Degraded, "alpha.v1.0.0", "alpha.v2.0.0")
	}
}
