package fbc

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

type members = []fbctest.Member

// under returns the members for a catalog of those heads, inside a folder.
func under(folder string, heads ...string) members {
	return fbctest.Under(folder, catalogOf(heads...)...)
}

func digestOf(t *testing.T, layer v1.Layer) string {
	digest, err := layer.Digest()
	h.Check(t, err)
	return digest.String()
}

func TestLayersAreAppliedAsARuntimeWould(t *testing.T) {
	t.Parallel()
	const a1, a2, b1, c1 = "a.v1.0.0", "a.v2.0.0", "b.v1.0.0", "c.v1.0.0"
	var many []members
	for _, head := range numbered(40) {
		many = append(many, under("configs", head))
	}
	for name, c := range map[string]struct {
		label  string
		layers []members
		want   []string
	}{
		"many layers":                     {"/configs", many, numbered(40)},
		"a file is replaced":              {"/configs", []members{under("configs", a1, b1), under("configs", a2)}, []string{a2, b1}},
		"a broken file is mended":         {"/configs", []members{fbctest.Under("configs", file("a/catalog.json", "{")), under("configs", a1)}, []string{a1}},
		"a file is deleted":               {"/configs", []members{under("configs", a1, b1), {fbctest.Whiteout("configs/a/catalog.json")}}, []string{b1}},
		"a folder is deleted":             {"/configs", []members{under("configs", a1, b1), {fbctest.Whiteout("configs/a")}}, []string{b1}},
		"deleted and added again":         {"/configs", []members{under("configs", a1, b1), {fbctest.Whiteout("configs")}, under("configs", a2)}, []string{a2}},
		"an opaque folder":                {"/configs", []members{under("configs", a1, b1), append(under("configs", c1), fbctest.Opaque("configs"))}, []string{c1}},
		"an opaque folder above":          {"/srv/configs", []members{under("srv/configs", a1), append(under("srv/configs", c1), fbctest.Opaque("srv"))}, []string{c1}},
		"a whiteout spares its own layer": {"/configs", []members{under("configs", a1), append(under("configs", a2), fbctest.Whiteout("configs/a/catalog.json"))}, []string{a2}},
		"a file replaces a folder":        {"/configs", []members{under("configs", a1), fbctest.Under("configs", fbctest.JSON("a", fbctest.New("b", "1.0.0").Blobs()...))}, []string{b1}},
		"other folders":                   {"srv/fbc/", []members{slices.Concat(under("./srv/fbc", a1), under("srv/fbc-old", b1), under("configs", c1))}, []string{a1}},
		"absolute names":                  {"/configs", []members{under("/configs", a1)}, []string{a1}},
		"an ignore file above its files":  {"/configs", []members{under("configs", a1, b1), fbctest.Under("configs", file(".indexignore", "a/\n"))}, []string{b1}},
		"a deleted ignore file":           {"/configs", []members{append(under("configs", a1), fbctest.Under("configs", file(".indexignore", "a/\n"))...), {fbctest.Whiteout("configs/.indexignore")}}, []string{a1}},
		"the folder is a link":            {"/configs", []members{under("srv/v2", a1), {fbctest.Symlink("configs", "/srv/v2")}}, []string{a1}},
		"a link above the folder":         {"/srv/configs", []members{append(under("data/configs", a1), fbctest.Symlink("srv", "data"))}, []string{a1}},
		"a link to a file":                {"/configs", []members{under("store", a1, b1), {fbctest.Symlink("configs/a.json", "../store/a/catalog.json")}}, []string{a1}},
		"a link to a folder":              {"/configs", []members{{fbctest.Symlink("configs/a", "/store/a")}, under("store", a1, b1)}, []string{a1}},
		"a link's file is replaced":       {"/configs", []members{append(under("store", a1), fbctest.Symlink("configs/a.json", "/store/a/catalog.json")), under("store", a2)}, []string{a2}},
		"a hard link":                     {"/configs", []members{append(under("store", a1), fbctest.HardLink("configs/a.json", "store/a/catalog.json"))}, []string{a1}},
		"a hard link outlives its file":   {"/configs", []members{append(under("store", a1), fbctest.HardLink("configs/a.json", "store/a/catalog.json")), {fbctest.Whiteout("store")}}, []string{a1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			image, layers := newTag(t), []v1.Layer{fbctest.BaseLayer(t, 1024)}
			for _, layer := range c.layers {
				layers = append(layers, fbctest.Layer(t, layer))
			}
			image.Push(latest, ocitest.Image(t, map[string]string{fbctest.ConfigsLabel: c.label}, layers...))
			expect(t, start(t, image.source()), status.Succeeded, c.want...)
		})
	}
}

func TestALinkThatLeadsNowhereRemovesNothing(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.put(catalogOf("a.v1.0.0", "b.v1.0.0")...)
	d := start(t, image.source())
	for _, target := range []string{"/absent.json", "catalog.json"} {
		image.Push(latest, fbctest.Image(t, fbctest.Layer(t, append(under("configs", "b.v1.0.0"), fbctest.Symlink("configs/a/catalog.json", target)))))
		h.Contains(t, told(d.Sync(ops)), "a/catalog.json")
		h.Equal(t, "what is served", served(d, ops), []string{"a.v1.0.0", "b.v1.0.0"})
	}
}

func TestAMultiArchitectureIndexByTagAndByDigest(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.SetFault(ocitest.Distribution())
	zstd := fbctest.Layer(t, under("configs", "a.v1.0.0"), tarball.WithCompression(compression.ZStd), tarball.WithMediaType(types.OCILayerZStd))
	first := image.Push(latest, fbctest.MultiArchitecture(t, zstd))
	d := start(t, image.source(), fbctest.ImageSource("fixed", first))
	expect(t, d, status.Succeeded, "a.v1.0.0")

	image.Push(latest, fbctest.MultiArchitecture(t, fbctest.ConfigsLayer(t, catalogOf("a.v2.0.0")...)))
	d.Sync(ops)
	expect(t, d, status.Succeeded, "a.v2.0.0")
	h.Equal(t, "the phase by digest", d.Sync("fixed").Phase, status.Succeeded)
	h.Equal(t, "what the digest serves", served(d, "fixed"), []string{"a.v1.0.0"})
}

// syncCounting runs `sync`, which is a new process each time, and returns its requests but for the one that asks how to log in.
func syncCounting(t *testing.T, image tag, config string) []string {
	t.Helper()
	image.TakeRequests()
	h.Run(t, 0, "sync", "--config", config)
	return withoutLogin(image.TakeRequests())
}

func withoutLogin(requests []string) []string {
	return slices.DeleteFunc(requests, func(request string) bool { return request == "GET /v2/" })
}

func TestAnIdlePollIsOneManifestRequest(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.Push(latest, fbctest.MultiArchitecture(t, fbctest.ConfigsLayer(t, catalogOf("a.v1.0.0")...)))
	expectIdle := func(when string, requests []string) {
		t.Helper()
		if len(requests) != 1 || !strings.HasSuffix(requests[0], "/manifests/latest") {
			t.Errorf("an idle poll %s took %q", when, requests)
		}
	}
	d := start(t, image.source())
	image.TakeRequests()
	d.Sync(ops)
	expectIdle("on a trigger", withoutLogin(image.TakeRequests()))
	d.Stop()
	expectIdle("after a restart", syncCounting(t, image, d.Config))
}

func TestALayerThatHasNotChangedIsNotPulledAgain(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	layers := []v1.Layer{fbctest.BaseLayer(t, 1<<20), fbctest.ConfigsLayer(t, catalogOf("a.v1.0.0")...), fbctest.ConfigsLayer(t, catalogOf("b.v1.0.0")...)}
	image.Push(latest, fbctest.Image(t, layers...))
	expectPulls := func(when string, requests []string, want ...int) {
		t.Helper()
		var got []int
		for _, layer := range layers {
			got = append(got, len(ocitest.Matching(requests, "/blobs/"+digestOf(t, layer))))
		}
		h.Equal(t, "the pulls of each layer "+when, got, want)
	}
	rebuild := func(head string) {
		layers[2] = fbctest.ConfigsLayer(t, catalogOf(head)...)
		image.Push(latest, fbctest.Image(t, layers...))
	}
	d := start(t, image.source())
	expectPulls("at first", image.TakeRequests(), 1, 1, 1)

	rebuild("b.v2.0.0")
	d.Sync(ops)
	expect(t, d, status.Succeeded, "a.v1.0.0", "b.v2.0.0")
	expectPulls("in the same process", image.TakeRequests(), 0, 0, 1)

	d.Stop()
	rebuild("b.v3.0.0")
	expectPulls("after a restart", syncCounting(t, image, d.Config), 0, 0, 1)

	// A new base, as after a security fix, changes no package.
	layers[0] = fbctest.BaseLayer(t, 2048)
	image.Push(latest, fbctest.Image(t, layers...))
	expectPulls("under a new base", syncCounting(t, image, d.Config), 1, 0, 0)
	d = d.Restart()
	d.Settle(ops)
	expect(t, d, status.Succeeded, "a.v1.0.0", "b.v3.0.0")
	if stored := d.Metric("catalogsync_store_bytes"); stored > 1<<19 {
		t.Errorf("the store takes %v bytes, so it keeps more than the catalog's folder", stored)
	}
}

func TestAFileThatALayerHidComesBack(t *testing.T) {
	t.Parallel()
	image, lower := newTag(t), fbctest.ConfigsLayer(t, catalogOf("a.v1.0.0", "b.v1.0.0")...)
	image.Push(latest, fbctest.Image(t, lower, fbctest.Layer(t, append(under("configs", "a.v2.0.0"), fbctest.Whiteout("configs/b")))))
	d := start(t, image.source())
	expect(t, d, status.Succeeded, "a.v2.0.0")
	d.Stop()
	image.Push(latest, fbctest.Image(t, lower))
	d = d.Restart()
	d.Sync(ops)
	expect(t, d, status.Succeeded, "a.v1.0.0", "b.v1.0.0")
}

func TestTheLabelMayMoveOverTheSameLayers(t *testing.T) {
	t.Parallel()
	image, layer := newTag(t), fbctest.Layer(t, slices.Concat(under("configs", "a.v1.0.0"), under("next", "a.v2.0.0")))
	image.Push(latest, fbctest.Image(t, layer))
	d := start(t, image.source())
	image.Push(latest, ocitest.Image(t, map[string]string{fbctest.ConfigsLabel: "/next"}, layer))
	d.Sync(ops)
	expect(t, d, status.Succeeded, "a.v2.0.0")
}

func TestAnImageThatIsNoCatalogFailsAndRemovesNothing(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.put(catalogOf("a.v1.0.0")...)
	d := start(t, image.source())
	for _, c := range []struct {
		image v1.Image
		says  []string
	}{
		{ocitest.Image(t, map[string]string{fbctest.DatabaseLabel: "/database/index.db"}, fbctest.Layer(t, fbctest.Under("database", file("index.db", "SQLite format 3\x00")))), []string{"SQLite", "opm migrate"}},
		{ocitest.Image(t, nil, fbctest.BaseLayer(t, 1024)), []string{fbctest.ConfigsLabel}},
		{ocitest.Bundle(t, sample.Operator{Name: "a"}.Bundle(sample.Version{Version: "1.0.0"}, "stable")), []string{"type: oci"}},
		{fbctest.Image(t, fbctest.BaseLayer(t, 1024)), []string{"configs"}},
	} {
		image.Push(latest, c.image)
		d.Sync(ops)
		h.Contains(t, expect(t, d, status.Failed, "a.v1.0.0").Message, c.says...)
	}
	image.Delete(latest)
	d.Sync(ops)
	expect(t, d, status.Failed, "a.v1.0.0")
}

func TestAnOCISourcePointsToTypeFBC(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.put(catalogOf("a.v1.0.0")...)
	d := start(t, image.Source(ops, "catalogs"))
	expectFinding(t, d.Source(ops), "catalog-image", "type: fbc")
	d = d.Restart()
	expectFinding(t, d.Sync(ops), "catalog-image", "type: fbc")
}

func TestALayerThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.SetFault(ocitest.CutOffOnce())
	image.put(catalogOf("a.v1.0.0", "b.v1.0.0")...)
	d := start(t, image.source())
	expect(t, d, status.Succeeded, "a.v1.0.0", "b.v1.0.0")

	top := fbctest.ConfigsLayer(t, catalogOf("b.v2.0.0")...)
	image.Push(latest, fbctest.Image(t, fbctest.ConfigsLayer(t, catalogOf("a.v2.0.0")...), top))
	other := fbctest.ConfigsLayer(t, catalogOf("b.v6.6.6")...)
	image.Push("catalogs/index:other", fbctest.Image(t, other))
	for _, fault := range []h.Fault{
		func(w http.ResponseWriter, request *http.Request, _ http.Handler) {
			h.Reply(http.StatusBadRequest, "")(w, request)
		},
		func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
			request.URL.Path = strings.Replace(request.URL.Path, digestOf(t, top), digestOf(t, other), 1)
			registry.ServeHTTP(w, request)
		},
	} {
		image.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
			if strings.HasSuffix(request.URL.Path, digestOf(t, top)) {
				fault(w, request, registry)
			} else {
				registry.ServeHTTP(w, request)
			}
		})
		d.Sync(ops)
		expect(t, d, status.Failed, "a.v1.0.0", "b.v1.0.0")
	}
	image.SetFault(nil)
	d.Sync(ops)
	expect(t, d, status.Succeeded, "a.v2.0.0", "b.v2.0.0")
}

func TestCredentialsAndAPrivateCA(t *testing.T) {
	t.Parallel()
	registry, dir := ocitest.Start(t, httptest.NewTLSServer), t.TempDir()
	registry.Push(latest, fbctest.ImageOf(t, fbctest.New("a", "1.0.0")))
	registry.SetFault(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if _, password, _ := request.BasicAuth(); password != "a-secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			next = h.Reply(http.StatusUnauthorized, "")
		}
		next.ServeHTTP(w, request)
	})
	logIn := func(password string) string {
		auth := base64.StdEncoding.EncodeToString([]byte("robot:" + password))
		return h.WriteFile(t, filepath.Join(dir, "auth.json"), fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, registry.Host+"/catalogs", auth))
	}
	ca := h.WriteFile(t, filepath.Join(dir, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Server.Certificate().Raw})))
	settings := []string{"type: fbc", "image: " + registry.Host + "/" + latest, "authorizationToken: {file: " + logIn("a-secret") + "}"}
	d := start(t, ocitest.Entry(ops, settings...))
	h.Contains(t, expect(t, d, status.Failed).Message, "certificate")
	reconfigure(d, ocitest.Entry(ops, append(settings, "caFile: "+ca)...))
	expect(t, d, status.Succeeded, "a.v1.0.0")

	logIn("an-old-secret")
	d.Sync(ops)
	if source := expect(t, d, status.Failed, "a.v1.0.0"); strings.Contains(source.Message+d.Log(), "-secret") {
		t.Errorf("a password is shown: %s", source.Message)
	}
}

func TestPlainHTTPNeedsInsecure(t *testing.T) {
	t.Parallel()
	image := newTag(t)
	image.put(catalogOf("a.v1.0.0")...)
	expect(t, start(t, ocitest.Entry(ops, "type: fbc", "image: "+image.Host+"/"+latest)), status.Failed)
	h.Equal(t, "the requests over plain HTTP", image.TakeRequests(), nil)
}
