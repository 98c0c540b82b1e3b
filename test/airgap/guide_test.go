package airgap

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// The guide's commands run as they are written, and print what it shows.
func TestTheGuide(t *testing.T) {
	s, shell := newSite(t), h.NewShell(t)
	// The guide has no `insecure`, so it reaches both registries through TLS. The two servers have the same certificate.
	var outside h.Interceptor
	hosts := map[*ocitest.Registry]string{}
	for registry, front := range map[*ocitest.Registry]*h.Interceptor{s.outside: &outside, s.inside: &s.front} {
		server := httptest.NewTLSServer(front.Intercept(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host})))
		t.Cleanup(server.Close)
		shell.Trust(server)
		hosts[registry] = server.Listener.Addr().String()
	}
	s.prefix, s.vendor = hosts[s.inside]+"/olm", hosts[s.outside]
	shell.Env = append(shell.Env, "INDEX="+s.vendor+"/index:latest", "OPM="+s.vendor+"/opm:latest", "MIRROR="+s.prefix)
	s.outside.Push("opm:latest", ocitest.Image(t, nil, s.base))
	backup := fbctest.RelatedImage{Name: "backup", Image: s.atVendor(s.outside.Push("tools/backup:3", s.program("backup")))}
	release := func(versions ...string) *fbctest.Package {
		cache := s.operator("cache", versions...)
		for i := range cache.Bundles {
			cache.Bundles[i].RelatedImages = append(cache.Bundles[i].RelatedImages, backup)
		}
		s.outside.Push("index:latest", fbctest.ImageOf(t, cache, s.operator("mailer", "1.0.0")))
		return cache
	}
	dropped := release("1.0.0", "1.1.0", "1.2.0").Bundles[1].Image

	for _, step := range h.ReadGuide(t, "guides/air-gap.md") {
		if step.Heading == "Copy with another tool" {
			break
		}
		switch {
		case step.Heading == "Load", step.Heading == "Load the update":
			outside.Break("/", h.Reply(http.StatusNotFound, ""))
		case step.Heading == "Next month":
			s.expectServed("cache.v1.1.0", "cache.v1.2.0")
			outside.SetFault(nil)
			release("1.0.0", "1.1.0", "1.2.0", "1.3.0")
		case step.Heading == "Prune":
			h.Equal(t, "has the dropped bundle", s.inside.Has(s.within(dropped)), true)
		case step.Prints != "":
			h.Equal(t, step.Script, strings.ReplaceAll(shell.Run(step.Script), hosts[s.inside], "mirror.example.com"), step.Prints)
		default:
			shell.Run(step.Script)
		}
	}
	s.expectServed("cache.v1.2.0", "cache.v1.3.0")
	h.Equal(t, "has the dropped bundle", s.inside.Has(s.within(dropped)), false)
}
