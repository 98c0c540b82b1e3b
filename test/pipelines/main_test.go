// Package pipelines tests what CI runs, through the binary: plans with no store, gates, and the recipes.
package pipelines

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/gate"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// site is a registry with the index `up`, and a config whose catalog `prod` derives from that and is published beside it.
type site struct {
	*ocitest.Registry
	t      *testing.T
	config string
}

func newSite(t *testing.T, settings ...string) *site {
	s := &site{Registry: ocitest.New(t), t: t, config: h.WriteConfig(t, "")}
	s.configure(settings...)
	return s
}

func (s *site) text(settings ...string) string {
	return fmt.Sprintf("registries: [{host: %q, insecure: true}]\nsources:\n  - {name: up, type: fbc, image: %s/index:latest, insecure: true}\ncatalogs:\n%s",
		s.Host, s.Host, strings.Join(slices.Concat([]string{"  - name: prod", "sources: [up]", s.Publish("prod")}, settings), "\n    ")+"\n")
}

func (s *site) configure(settings ...string) { h.WriteFile(s.t, s.config, s.text(settings...)) }

// base writes a config into another folder, as `git show` does.
func (s *site) base(settings ...string) string { return h.WriteConfig(s.t, s.text(settings...)) }

func (s *site) offer(packages ...*fbctest.Package) {
	s.Push("index:latest", fbctest.ImageOf(s.t, packages...))
}

func (s *site) run(code int, args ...string) string {
	s.t.Helper()
	output := h.Run(s.t, code, append(args, "--config", s.config)...)
	return output.Stdout + output.Stderr
}

func (s *site) dataDir() string { return filepath.Join(filepath.Dir(s.config), "data") }

func (s *site) loseStore() { h.Check(s.t, os.RemoveAll(s.dataDir())) }

// writes returns the requests since the last call that could change the registry.
func (s *site) writes() []string {
	return slices.DeleteFunc(s.TakeRequests(), func(request string) bool {
		return strings.HasPrefix(request, "GET ") || strings.HasPrefix(request, "HEAD ")
	})
}

// failsOn runs a command that must exit 1, and returns the codes that its gate has found.
func (s *site) failsOn(args ...string) []string {
	s.t.Helper()
	return failedOn(s.t, h.Run(s.t, 1, append(args, "--config", s.config, "-o", "json")...).Stdout)
}

// refuses runs a sync that must fail on that one code, and must push nothing.
func (s *site) refuses(code string, args ...string) {
	s.t.Helper()
	s.TakeRequests()
	h.Equal(s.t, "what it fails on", s.failsOn(append([]string{"sync"}, args...)...), []string{code})
	h.Equal(s.t, "the writes", len(s.writes()), 0)
}

// operator pushes a bundle and an operand for each version, and returns its package. A version with a ! may read Secrets.
func (s *site) operator(name string, versions ...string) *fbctest.Package {
	numbers := lists.Map(versions, func(version string) string { return strings.TrimSuffix(version, "!") })
	pkg, previous := fbctest.New(name, numbers...), ""
	for i, number := range numbers {
		version := sample.Version{Version: number, Replaces: previous}
		if number != versions[i] {
			version.Reads = []string{"secrets"}
		}
		files := sample.Operator{Name: name}.Bundle(version, "stable")
		for k := range files {
			files[k].Data = bytes.ReplaceAll(files[k].Data, []byte("registry.example.com"), []byte(s.Host))
		}
		s.Push("samples/"+name+":v"+number, ocitest.Image(s.t, nil))
		pkg.Bundles[i].Image, previous = s.Push("bundles/"+name+":v"+number, ocitest.Bundle(s.t, files)), number
	}
	return pkg
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return value
}

func failedOn(t *testing.T, report string) (codes []string) {
	t.Helper()
	for _, reason := range decode[struct{ FailedOn []gate.Reason }](t, report).FailedOn {
		codes = append(codes, reason.Code)
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in:\n%.4000s", part, text)
		}
	}
}

// installed returns the dump of an operator from `prod`. properties are those that OLM has noted on its CSV.
func installed(namespace, pkg, version string, properties ...string) string {
	return fmt.Sprintf(`---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: %[2]s, namespace: %[1]s}
spec: {name: %[2]s, channel: stable, source: prod, sourceNamespace: olm, installPlanApproval: Automatic}
status: {installedCSV: %[2]s.v%[3]s, currentCSV: %[2]s.v%[3]s, state: AtLatestKnown}
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: %[2]s.v%[3]s
  namespace: %[1]s
  annotations: {operatorframework.io/properties: '{"properties": [%[4]s]}'}
spec: {version: %[3]s}
status: {phase: Succeeded}
`, namespace, pkg, version, strings.Join(properties, ", "))
}
