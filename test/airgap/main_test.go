// Package airgap tests `save`, `load` and the guide to air gaps, through the binary and with a real registry behind the gap.
package airgap

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

const (
	// vendor is the host that the catalogs name. The config reaches it through an entry of `mirrors`.
	vendor   = "registry.invalid"
	baseSize = 300 << 10
)

// site has a registry on each side of the gap.
type site struct {
	t               *testing.T
	outside, inside *ocitest.Registry
	// front sees the requests to prefix, which leads to the registry inside.
	front          h.Interceptor
	prefix, vendor string
	config, folder string
	base           v1.Layer
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, vendor: vendor, outside: ocitest.New(t), folder: filepath.Join(t.TempDir(), "catalog"), base: fbctest.BaseLayer(t, baseSize)}
	s.inside, _ = ocitest.StartDistribution(t)
	server := httptest.NewServer(s.front.Intercept(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.inside.Host})))
	t.Cleanup(server.Close)
	s.prefix = server.Listener.Addr().String() + "/olm"
	s.config = h.WriteConfig(t, fmt.Sprintf("sources:\n%scatalogs: [{name: prod, sources: [up]}, {name: other, sources: [up]}]\n%s",
		fbctest.PathSource("up", s.folder, "maxRemovalPercent: 100"), s.registries()))
	return s
}

func (s *site) registries() string {
	return fmt.Sprintf("registries:\n  - {host: %s, mirrors: [%q]}\n  - {host: %[2]q, insecure: true}\n", vendor, s.outside.Host)
}

func (s *site) atVendor(image string) string {
	return strings.Replace(image, s.outside.Host, s.vendor, 1)
}

func (s *site) program(name string) v1.Image {
	return ocitest.Image(s.t, nil, s.base, ocitest.Layer(s.t, []archive.File{{Path: "name", Data: []byte(name)}}))
}

// operator pushes the bundle and the program of each version, and returns the package that names them.
func (s *site) operator(name string, versions ...string) *fbctest.Package {
	p := fbctest.New(name, versions...)
	for i, version := range versions {
		files := sample.Operator{Name: name}.Bundle(sample.Version{Version: version}, "stable")
		bundle := s.atVendor(s.outside.Push("bundles/"+name+":v"+version, ocitest.Bundle(s.t, files)))
		program := s.atVendor(s.outside.Push("operators/"+name+":v"+version, s.program(p.CSV(version))))
		p.Bundles[i].Image, p.Bundles[i].RelatedImages = bundle, []fbctest.RelatedImage{{Image: bundle}, {Name: "operator", Image: program}}
	}
	return p
}

func (s *site) sync(packages ...*fbctest.Package) {
	s.t.Helper()
	h.Check(s.t, os.RemoveAll(s.folder))
	h.WriteFiles(s.t, s.folder, fbctest.Files(packages...))
	h.Run(s.t, 0, "sync", "--config", s.config)
}

func (s *site) trySave(code int, dir string, flags ...string) h.Output {
	s.t.Helper()
	return h.Run(s.t, code, append([]string{"save", "--config", s.config, "--catalog", "prod", "--dir", dir}, flags...)...)
}

func (s *site) save(flags ...string) (dir string) {
	s.t.Helper()
	dir = s.t.TempDir()
	s.trySave(0, dir, flags...)
	return dir
}

func (s *site) tryLoad(code int, dir string, flags ...string) h.Output {
	s.t.Helper()
	return h.Run(s.t, code, append([]string{"load", "--insecure", "--dir", dir, "--to", s.prefix}, flags...)...)
}

func (s *site) load(dir string, flags ...string) (receipt string) {
	s.t.Helper()
	receipt = filepath.Join(s.t.TempDir(), "receipt.json")
	s.tryLoad(0, dir, append(flags, "--receipt", receipt)...)
	return receipt
}

// within returns the name that the registry inside has for an image.
func (s *site) within(image string) string {
	host, path, _ := strings.Cut(image, "/")
	if strings.HasPrefix(image, s.prefix+"/") {
		return path
	}
	return "olm/" + strings.ReplaceAll(host, ":", "-") + "/" + path
}

// expectServed pulls the catalog that is inside, and every image that it names.
func (s *site) expectServed(want ...string) {
	s.t.Helper()
	files, _ := s.inside.Pull("olm/catalogs/prod:latest")
	var served []string
	for path, file := range files {
		for line := range strings.Lines(file) {
			var blob struct {
				fbctest.Bundle
				Schema string
			}
			if !strings.HasPrefix(path, "configs/") || json.Unmarshal([]byte(line), &blob) != nil || blob.Schema != fbctest.SchemaBundle {
				continue
			}
			if served = append(served, blob.Name); !strings.HasPrefix(blob.Image, s.prefix+"/") || !strings.Contains(blob.Image, "@") {
				s.t.Fatalf("%s is served as %q", blob.Name, blob.Image)
			}
			manifests, _ := s.inside.Pull(s.within(blob.Image))
			h.Contains(s.t, fmt.Sprint(manifests), blob.Name)
			for _, related := range blob.RelatedImages {
				s.inside.Pull(s.within(related.Image))
			}
		}
	}
	slices.Sort(served)
	h.Equal(s.t, "the bundles", served, want)
}

func (s *site) takeWrites() []string {
	return slices.DeleteFunc(append([]string{}, s.front.TakeRequests()...), func(request string) bool {
		return strings.HasPrefix(request, "GET") || strings.HasPrefix(request, "HEAD")
	})
}

// sizes returns that of each file under a folder, by its path.
func sizes(t *testing.T, dir string) map[string]int64 {
	found := map[string]int64{}
	h.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			found[path] = info.Size()
		}
		return err
	}))
	return found
}

func blobFile(t *testing.T, dir string, of interface{ Digest() (v1.Hash, error) }) string {
	digest, err := of.Digest()
	h.Check(t, err)
	return filepath.Join(dir, "blobs", "sha256", digest.Hex)
}

// skopeo returns a shell in which skopeo accepts any image.
func skopeo(t *testing.T) *h.Shell {
	shell, home := h.NewShell(t, h.Tool(t, "skopeo", "install the package skopeo")), t.TempDir()
	h.WriteFile(t, filepath.Join(home, ".config", "containers", "policy.json"), `{"default": [{"type": "insecureAcceptAnything"}]}`)
	shell.Env = append(shell.Env, "HOME="+home, "XDG_CONFIG_HOME="+filepath.Join(home, ".config"))
	return shell
}
