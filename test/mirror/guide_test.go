package mirror

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// The guide shortens each digest, and a test's images have other ones.
var anyDigest = regexp.MustCompile(`@sha256:([0-9a-f]{64}|…)`)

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
	s.Trust(front)
	s.Env = append(s.Env, "INDEX="+front.Listener.Addr().String()+"/index:latest", "MIRROR="+s.second.Host+"/olm")
	asInGuide := func(text string) string {
		return anyDigest.ReplaceAllString(strings.ReplaceAll(text, s.second.Host, "mirror.example.com"), "@sha256:…")
	}

	var d *h.Daemon
	for _, step := range h.ReadGuide(t, "air-gap.md") {
		switch {
		case step.Heading == "Serve it behind the gap":
			s.firstProcess.Kill()
		case step.Prints != "":
			h.Equal(t, step.Script, asInGuide(s.Run(step.Script)), step.Prints)
		case step.StartsDaemon():
			d = s.StartDaemon(step.Script, "inside/config.yaml")
		default:
			s.Run(step.Script)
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
	s.expectMirrored(s.Run(`catalogsync images --config config.yaml --catalog prod --to "$MIRROR" -o json 2>/dev/null`), 5)
	h.Contains(t, s.Run("cat idms.yaml"), "source: "+vendor+"/operators/cache\n", "- "+s.second.Host+"/olm/"+vendor+"/operators/cache\n")
}

// The guide's loop copies to any layout, which the commands for its own catalog do not show.
func TestTheGuidesLoopCopiesAMappingThatSkopeoSyncCannot(t *testing.T) {
	t.Parallel()
	steps := h.ReadGuide(t, "air-gap.md")
	loop := slices.IndexFunc(steps, func(step h.GuideStep) bool { return strings.Contains(step.Script, "-o mapping") })
	if loop < 0 {
		t.Fatal("the guide does not copy by a mapping")
	}
	s := newSite(t)
	s.Env = append(s.Env, "MIRROR="+s.second.Host)
	config := h.WriteFile(t, filepath.Join(s.Dir, "config.yaml"), configOf(s.pushVendorCatalog(), vendor, s.second.Host+"/vendor", vendor+"/team", s.second.Host+"/ours"))
	h.Run(t, 0, "sync", "--config", config)
	h.Equal(t, "the warnings about skopeo sync", len(warnings(images(t, 0, config, "-o", "skopeo"), "skopeo-layout")), 1)
	s.Run(steps[loop].Script)
	s.expectMirrored(images(t, 0, config, "-o", "json").Stdout, 4)
}
