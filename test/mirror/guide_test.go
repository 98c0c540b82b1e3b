package mirror

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var (
	guideStep = regexp.MustCompile("(?ms)^## ([^\n]*)$|^```(sh|console)\n(.*?)^```$")
	// The guide shortens each digest, and a test's images have other ones.
	anyDigest = regexp.MustCompile(`@sha256:([0-9a-f]{64}|…)`)
)

func readGuide(t *testing.T) string {
	guide, err := os.ReadFile(filepath.Join(h.Root(), "docs", "air-gap.md"))
	h.Check(t, err)
	return string(guide)
}

// pushOperator pushes the bundle and the program of each version, and returns the package that names them.
func (s *site) pushOperator(name string, versions ...string) *fbctest.Package {
	p := fbctest.New(name, versions...)
	for i, version := range sample.New(name, versions...).Versions {
		bundle := s.first.Push("bundles/"+name+":v"+version.Version, ocitest.Bundle(s.t, sample.Operator{Name: name}.Bundle(version, "stable")))
		program := s.first.Push("operators/"+name+":v"+version.Version, ocitest.Image(s.t, nil, programLayer(s.t, p.CSV(version.Version))))
		p.Bundles[i].Image = s.atVendor(bundle)
		p.Bundles[i].RelatedImages = []fbctest.RelatedImage{{Image: s.atVendor(bundle)}, {Name: "operator", Image: s.atVendor(program)}}
	}
	return p
}

// The guide's commands run as they are written, and print what it shows.
func TestTheGuide(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cache := s.pushOperator("cache", "1.0.0", "1.1.0", "1.2.0")
	s.first.Push("tools/backup:3", ocitest.Image(t, nil, programLayer(t, "backup")))
	cache.Bundles[2].RelatedImages = append(cache.Bundles[2].RelatedImages, fbctest.RelatedImage{Name: "backup", Image: vendor + "/tools/backup:3"})
	s.first.Push("index:latest", fbctest.ImageOf(t, cache, s.pushOperator("mailer", "1.0.0")))

	// The guide's source has no `insecure`, so it reads the first registry through TLS.
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.first.Host}))
	defer front.Close()
	authority := h.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	s.env = append(s.env, "INDEX="+front.Listener.Addr().String()+"/index:latest", "MIRROR="+s.second.Host+"/olm", "SSL_CERT_FILE="+authority)
	asInGuide := func(text string) string {
		return anyDigest.ReplaceAllString(strings.ReplaceAll(text, s.second.Host, "mirror.example.com"), "@sha256:…")
	}

	var d *h.Daemon
	for _, step := range guideStep.FindAllStringSubmatch(readGuide(t), -1) {
		switch heading, kind, text := step[1], step[2], step[3]; {
		case heading == "Serve it behind the gap":
			s.firstProcess.Kill()
		case kind == "console":
			command, want, _ := strings.Cut(strings.TrimPrefix(text, "$ "), "\n")
			h.Equal(t, command, asInGuide(s.run(command)), want)
		case strings.HasPrefix(text, "catalogsync run "):
			d = h.StartDaemonWith(t, s.shell("exec "+text), filepath.Join(s.dir, "inside", "config.yaml"), s.env...)
		case kind == "sh":
			s.run(text)
		}
	}
	if d == nil || !s.firstProcess.Exited() {
		t.Fatal("the guide starts no daemon behind the gap")
	}
	d.Settle("prod")
	var served []string
	for _, bundle := range d.Dial("prod").Bundles() {
		if served = append(served, bundle.CsvName); !strings.HasPrefix(bundle.BundlePath, s.second.Host+"/") {
			t.Fatalf("%s is served from %s", bundle.CsvName, bundle.BundlePath)
		}
		files, _ := s.second.Pull(bundle.BundlePath)
		h.Contains(t, files["manifests/csv.yaml"], `name: "`+bundle.CsvName+`"`)
	}
	h.Equal(t, "the bundles", served, []string{"cache.v1.2.0", "cache.v1.1.0"})
	s.expectMirrored(s.run(`catalogsync images --config config.yaml --catalog prod --to "$MIRROR" -o json 2>/dev/null`), 5)
	h.Contains(t, s.run("cat idms.yaml"), "source: "+vendor+"/operators/cache\n", "- "+s.second.Host+"/olm/"+vendor+"/operators/cache\n")
}

// The guide's loop copies to any layout, which the commands for its own catalog do not show.
func TestTheGuidesLoopCopiesAMappingThatSkopeoSyncCannot(t *testing.T) {
	t.Parallel()
	loop := regexp.MustCompile("(?s)```sh\n([^`]*-o mapping[^`]*)```").FindStringSubmatch(readGuide(t))
	if loop == nil {
		t.Fatal("the guide does not copy by a mapping")
	}
	s := newSite(t)
	s.env = append(s.env, "MIRROR="+s.second.Host)
	config := h.WriteFile(t, filepath.Join(s.dir, "config.yaml"), configOf(s.pushVendorCatalog(), vendor, s.second.Host+"/vendor", vendor+"/team", s.second.Host+"/ours"))
	h.Run(t, 0, "sync", "--config", config)
	h.Equal(t, "the warnings about skopeo sync", len(warnings(images(t, 0, config, "-o", "skopeo"), "skopeo-layout")), 1)
	s.run(loop[1])
	s.expectMirrored(images(t, 0, config, "-o", "json").Stdout, 4)
}
