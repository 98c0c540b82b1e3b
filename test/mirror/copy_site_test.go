package mirror

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// mirrored is an index in a folder, the registry of its images, and a docker-registry to mirror them to.
type mirrored struct {
	t        *testing.T
	upstream *ocitest.Registry
	// front sees what the product asks of the mirror, at host. The test's own requests go past it.
	front  h.Interceptor
	mirror *ocitest.Registry
	host   string
	folder string
	// needs has the images of each bundle, by its name. Its own is the first.
	needs map[string][]string
}

func newMirrored(t *testing.T) *mirrored {
	t.Helper()
	h.Long(t)
	m := &mirrored{t: t, upstream: ocitest.New(t), folder: t.TempDir(), needs: map[string][]string{}}
	m.mirror, _ = ocitest.StartDistribution(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: m.mirror.Host})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(m.front.Intercept(proxy))
	t.Cleanup(front.Close)
	m.host = front.Listener.Addr().String()
	return m
}

// config has the catalog `prod`. Each setting is a line of it, and a later catalog may follow.
func (m *mirrored) config(settings ...string) string {
	return fmt.Sprintf("registries: [{host: %q, insecure: true}, {host: %q, insecure: true}]\n"+
		"sources:\n%scatalogs:\n  - name: prod\n    sources: [up]\n    %s\n",
		m.upstream.Host, m.host, fbctest.PathSource("up", m.folder), strings.Join(settings, "\n    "))
}

func (m *mirrored) to(more ...string) string {
	return fmt.Sprintf("mirror: {to: %q, %s}", m.host+"/olm", strings.Join(more, ", "))
}

func (m *mirrored) randomImage() v1.Image {
	image, err := random.Image(2048, 2)
	h.Check(m.t, err)
	return image
}

// offer puts a package in the index. A version that is new gets a bundle image and an operator's, and also needs the others.
func (m *mirrored) offer(pkg string, versions []string, others ...string) *fbctest.Package {
	p := fbctest.New(pkg, versions...)
	for i, version := range versions {
		bundle := &p.Bundles[i]
		if m.needs[bundle.Name] == nil {
			files := sample.Operator{Name: pkg}.Bundle(sample.Version{Version: version}, "stable")
			own := m.upstream.Push("bundles/"+pkg+":v"+version, ocitest.Bundle(m.t, files))
			m.needs[bundle.Name] = append([]string{own, m.upstream.Push("operators/"+pkg+":v"+version, m.randomImage())}, others...)
		}
		bundle.Image = m.needs[bundle.Name][0]
		for _, image := range m.needs[bundle.Name] {
			bundle.RelatedImages = append(bundle.RelatedImages, fbctest.RelatedImage{Image: image})
		}
	}
	m.write(p)
	return p
}

func (m *mirrored) write(p *fbctest.Package) {
	h.Check(m.t, os.MkdirAll(filepath.Join(m.folder, p.Name), 0o755))
	h.Check(m.t, os.Rename(h.WriteFile(m.t, filepath.Join(m.t.TempDir(), "new"), string(p.File().Data)), filepath.Join(m.folder, p.File().Path)))
}

// place returns an upstream image's name in the mirror.
func (m *mirrored) place(image string) string {
	return m.host + "/olm/" + strings.Replace(image, ":", "-", 1)
}

// direct returns a name in the mirror by which the front is passed.
func (m *mirrored) direct(placed string) string {
	return m.mirror.Host + strings.TrimPrefix(placed, m.host)
}

func (m *mirrored) has(image string) bool { return m.mirror.Has(m.direct(m.place(image))) }

// pull reads every blob of every platform of a name in the mirror.
func (m *mirrored) pull(placed string) error {
	reference, err := name.ParseReference(m.direct(placed), name.Insecure)
	h.Check(m.t, err)
	top, err := remote.Get(reference, remote.WithContext(m.t.Context()))
	if err != nil {
		return err
	}
	if top.MediaType.IsIndex() {
		index, err := top.ImageIndex()
		h.Check(m.t, err)
		return validate.Index(index)
	}
	image, err := top.Image()
	h.Check(m.t, err)
	return validate.Image(image)
}

// expectWhole fails the test unless each bundle is named in the mirror, and all its images can be pulled there.
func (m *mirrored) expectWhole(what string, bundles map[string]string) {
	m.t.Helper()
	for bundle, image := range bundles {
		h.Equal(m.t, what+": the image of "+bundle, image, m.place(m.needs[bundle][0]))
		for _, needed := range m.needs[bundle] {
			if err := m.pull(m.place(needed)); err != nil {
				m.t.Fatalf("%s has %s, and the mirror lacks %s: %v", what, bundle, needed, err)
			}
		}
	}
}

func (m *mirrored) deleteLayer(image string) {
	repository, _, _ := strings.Cut(m.direct(m.place(image)), "@")
	layers, err := m.mirror.Platforms(m.direct(m.place(image)))[0].Layers()
	h.Check(m.t, err)
	layer, err := layers[0].Digest()
	h.Check(m.t, err)
	address := "http://" + strings.Replace(repository, "/", "/v2/", 1) + "/blobs/" + layer.String()
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodDelete, address, nil)
	h.Check(m.t, err)
	response, err := http.DefaultClient.Do(request)
	h.Check(m.t, err)
	defer response.Body.Close()
	h.Equal(m.t, "the status of the deletion", response.StatusCode, http.StatusAccepted)
}

// bundlesServed returns each bundle's image, by the bundle's name.
func bundlesServed(d *h.Daemon) map[string]string {
	client := d.Dial("prod")
	defer client.Conn.Close()
	served := map[string]string{}
	for _, bundle := range client.Bundles() {
		served[bundle.CsvName] = bundle.BundlePath
	}
	return served
}

func awaitBundles(t *testing.T, d *h.Daemon, want ...string) map[string]string {
	t.Helper()
	var served map[string]string
	h.Eventually(t, fmt.Sprint("just these are served: ", want), func() bool {
		served = bundlesServed(d)
		return len(served) == len(want) && !slices.ContainsFunc(want, func(bundle string) bool { return served[bundle] == "" })
	})
	return served
}

// bundlesOfFBC is bundlesServed for files of a file-based catalog.
func bundlesOfFBC(t *testing.T, files map[string]string) map[string]string {
	named := map[string]string{}
	for path, text := range files {
		for blobs := json.NewDecoder(bytes.NewBufferString(text)); strings.HasSuffix(path, ".json") && blobs.More(); {
			var blob struct{ Schema, Name, Image string }
			h.Check(t, blobs.Decode(&blob))
			if blob.Schema == fbctest.SchemaBundle {
				named[blob.Name] = blob.Image
			}
		}
	}
	return named
}

func bundlesExported(t *testing.T, config, catalog string) map[string]string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "out")
	h.Run(t, 0, "export", "--config", config, "--catalog", catalog, "--dir", dir)
	paths, err := filepath.Glob(filepath.Join(dir, "*", "*.json"))
	h.Check(t, err)
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		h.Check(t, err)
		files[path] = string(data)
	}
	return bundlesOfFBC(t, files)
}

func one(version string) []string { return []string{version} }
