// Package ocitest runs OCI registries on loopback. It builds and reads images without
// our own client, so that a test does not compare that client with itself.
package ocitest

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"go.yaml.in/yaml/v3"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/limit"
	"catalogsync/test/harness"
)

// Registry is a registry on loopback.
type Registry struct {
	// Interceptor sees the requests to Host, if the registry is one in memory.
	harness.Interceptor
	// Host is the address for the daemon to use.
	Host   string
	Server *httptest.Server
	// directHost is the address that Push, Pull and Delete use, so that they are neither recorded nor broken.
	directHost string
	t          testing.TB
}

// New starts a registry in memory, with plain HTTP.
func New(t testing.TB) *Registry { return Start(t, httptest.NewServer) }

// NewWithReferrers is New for a registry that has the referrers API.
func NewWithReferrers(t testing.TB) *Registry {
	return Start(t, httptest.NewServer, registry.WithReferrersSupport(true))
}

// Start starts a registry in memory, through httptest.NewServer or httptest.NewTLSServer.
func Start(t testing.TB, serve func(http.Handler) *httptest.Server, options ...registry.Option) *Registry {
	r := &Registry{t: t}
	handler := registry.New(append(options, registry.Logger(log.New(io.Discard, "", 0)))...)
	r.Server = serve(r.Intercept(handler))
	direct := httptest.NewServer(handler)
	t.Cleanup(r.Server.Close)
	t.Cleanup(direct.Close)
	r.Host, r.directHost = r.Server.Listener.Addr().String(), direct.Listener.Addr().String()
	return r
}

// StartDistribution starts the real docker-registry, whose output has a line for each request.
func StartDistribution(t testing.TB) (*Registry, *harness.Process) {
	t.Helper()
	dir, host := t.TempDir(), "127.0.0.1:"+harness.FreePort(t)
	config := harness.WriteFile(t, filepath.Join(dir, "config.yaml"), fmt.Sprintf(
		"{version: 0.1, log: {level: error}, http: {addr: %q}, storage: {filesystem: {rootdirectory: %q}, delete: {enabled: true}}}", host, dir))
	process := harness.Start(t, exec.CommandContext(t.Context(), harness.Tool(t, "docker-registry", "install the package docker-registry"), "serve", config))
	harness.Eventually(t, "docker-registry answers", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+host+"/v2/", nil)
		harness.Check(t, err)
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil
	})
	return At(t, host), process
}

// At returns a registry that something else has started.
func At(t testing.TB, host string) *Registry { return &Registry{Host: host, directHost: host, t: t} }

// Source returns an entry of `sources` for a namespace, polled hourly unless the settings say otherwise.
func (r *Registry) Source(name, namespace string, settings ...string) string {
	return Entry(name, append(settings, "type: oci", "endpoint: "+r.Host, "registryNamespace: "+namespace, "insecure: true")...)
}

// Entry returns an entry of `sources`, polled hourly unless the settings say otherwise.
func Entry(name string, settings ...string) string {
	if !strings.Contains(strings.Join(settings, ""), "registryPoll") {
		settings = append(settings, "registryPoll: {interval: 1h}")
	}
	return "  - name: " + name + "\n    " + strings.Join(settings, "\n    ") + "\n"
}

// Publish returns a source's setting that publishes to a repository.
func (r *Registry) Publish(repository string, settings ...string) string {
	return fmt.Sprintf("publish: {repository: %s/%s, insecure: true, %s}", r.Host, repository, strings.Join(settings, ", "))
}

// Matching returns the requests that hold all the parts.
func Matching(requests []string, parts ...string) []string {
	return slices.DeleteFunc(slices.Clone(requests), func(request string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(request, part) })
	})
}

func (r *Registry) reference(image string) name.Reference {
	reference, err := name.ParseReference(r.directHost+"/"+strings.TrimPrefix(image, r.Host+"/"), name.Insecure)
	harness.Check(r.t, err)
	return reference
}

// Push pushes an image or an index to REPOSITORY:TAG, and returns its name by digest.
func (r *Registry) Push(tag string, image interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}) string {
	r.t.Helper()
	harness.Check(r.t, remote.Push(r.reference(tag), image, remote.WithContext(r.t.Context())))
	digest, err := image.Digest()
	harness.Check(r.t, err)
	return r.Host + "/" + r.reference(tag).Context().RepositoryStr() + "@" + digest.String()
}

// Delete deletes a tag or a digest.
func (r *Registry) Delete(image string) {
	r.t.Helper()
	harness.Check(r.t, remote.Delete(r.reference(image), remote.WithContext(r.t.Context())))
}

// Digest returns the name by digest of what a tag or a digest points to. It asks at Host, so a fault applies.
func (r *Registry) Digest(image string) string {
	r.t.Helper()
	reference, err := name.ParseReference(r.Host+"/"+strings.TrimPrefix(image, r.Host+"/"), name.Insecure)
	harness.Check(r.t, err)
	found, err := remote.Head(reference, remote.WithContext(r.t.Context()))
	harness.Check(r.t, err)
	return reference.Context().Digest(found.Digest.String()).String()
}

// Has reports whether a tag or a digest exists.
func (r *Registry) Has(image string) bool {
	r.t.Helper()
	_, err := remote.Head(r.reference(image), remote.WithContext(r.t.Context()))
	if reply, isReply := errors.AsType[*transport.Error](err); isReply && reply.StatusCode == http.StatusNotFound {
		return false
	}
	harness.Check(r.t, err)
	return true
}

// Tags returns a repository's tags, sorted.
func (r *Registry) Tags(repository string) []string {
	r.t.Helper()
	tags, err := remote.List(r.reference(repository).Context(), remote.WithContext(r.t.Context()))
	harness.Check(r.t, err)
	return slices.Sorted(slices.Values(tags))
}

// Platforms returns the images of an index, or the one image that is no index.
func (r *Registry) Platforms(image string) (images []v1.Image) {
	r.t.Helper()
	top, err := remote.Get(r.reference(image), remote.WithContext(r.t.Context()))
	harness.Check(r.t, err)
	if !top.MediaType.IsIndex() {
		only, err := top.Image()
		harness.Check(r.t, err)
		return []v1.Image{only}
	}
	index, err := top.ImageIndex()
	harness.Check(r.t, err)
	manifest, err := index.IndexManifest()
	harness.Check(r.t, err)
	for _, entry := range manifest.Manifests {
		child, err := index.Image(entry.Digest)
		harness.Check(r.t, err)
		images = append(images, child)
	}
	return images
}

// Pull returns an image's files by path, and its labels.
func (r *Registry) Pull(image string) (files, labels map[string]string) {
	r.t.Helper()
	pulled, err := remote.Image(r.reference(image), remote.WithContext(r.t.Context()))
	harness.Check(r.t, err)
	config, err := pulled.ConfigFile()
	harness.Check(r.t, err)
	stream := mutate.Extract(pulled)
	defer stream.Close()
	list, err := archive.ReadTar(stream, limit.Default())
	harness.Check(r.t, err)
	files = map[string]string{}
	for _, file := range list {
		files[file.Path] = string(file.Data)
	}
	return files, config.Config.Labels
}

// Layer returns a layer of the files, with gzip unless the options say otherwise.
func Layer(t testing.TB, files []archive.File, options ...tarball.LayerOption) v1.Layer {
	t.Helper()
	var data bytes.Buffer
	entries := tar.NewWriter(&data)
	for _, file := range files {
		harness.Check(t, archive.WriteFile(entries, file))
	}
	harness.Check(t, entries.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data.Bytes())), nil },
		append(options, tarball.WithCompressedCaching)...)
	harness.Check(t, err)
	return layer
}

// Image returns an image of the layers.
func Image(t testing.TB, labels map[string]string, layers ...v1.Layer) v1.Image {
	t.Helper()
	image, err := mutate.AppendLayers(empty.Image, layers...)
	harness.Check(t, err)
	image, err = mutate.Config(image, v1.Config{Labels: labels})
	harness.Check(t, err)
	return image
}

// Bundle returns the image of a bundle's files, with its annotations as labels, and any further layers on top.
func Bundle(t testing.TB, files []archive.File, layers ...v1.Layer) v1.Image {
	t.Helper()
	var metadata struct{ Annotations map[string]string }
	for _, file := range files {
		if file.Path == bundleformat.AnnotationsFile {
			harness.Check(t, yaml.Unmarshal(file.Data, &metadata))
		}
	}
	return Image(t, metadata.Annotations, append([]v1.Layer{Layer(t, files)}, layers...)...)
}
