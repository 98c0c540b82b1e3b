// Package blackbox tests the built binary from outside, over HTTP and gRPC.
package blackbox

import (
	"os"
	"slices"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// ns is the name of the namespace, the source and the catalog in most tests.
const ns = "ops"

func registryWithAB(t *testing.T) *h.Registry {
	registry := h.NewRegistry(t)
	pushAB(registry)
	return registry
}

func pushAB(registry *h.Registry) {
	registry.PushOperator(ns, "1.0.0", sample.New("a", "1.0.0"))
	registry.PushOperator(ns, "1.0.0", sample.New("b", "1.0.0"))
}

func configFor(registry *h.Registry, settings ...string) string {
	return "sources:\n" + registry.Source(ns, settings...)
}

func start(t *testing.T, registry *h.Registry, settings ...string) *h.Daemon {
	t.Helper()
	daemon := h.StartDaemon(t, configFor(registry, settings...))
	daemon.Settle(ns)
	return daemon
}

// startAB is where most field cases begin: packages a and b at 1.0.0, already synced.
func startAB(t *testing.T, settings ...string) (*h.Registry, *h.Daemon) {
	t.Helper()
	registry := registryWithAB(t)
	daemon := start(t, registry, settings...)
	wantPhase(t, daemon.Source(ns), status.Succeeded)
	registry.TakeRequests()
	return registry, daemon
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	h.Equal(t, what, got, want)
}

func wantPackages(t *testing.T, daemon *h.Daemon, names ...string) {
	t.Helper()
	equal(t, "the packages", daemon.Packages(ns), names)
}

func wantHead(t *testing.T, daemon *h.Daemon, name, version string) {
	t.Helper()
	equal(t, "the head of "+name, daemon.Head(ns, name), name+".v"+version)
}

func wantPhase(t *testing.T, source status.Source, phase status.Phase, message ...string) {
	t.Helper()
	if source.Phase != phase {
		t.Fatalf("the phase is %s (%s), want %s", source.Phase, source.Message, phase)
	}
	h.Contains(t, source.Message, message...)
}

func wantFinding(t *testing.T, findings []catalog.Finding, severity catalog.Severity, code string, message ...string) {
	t.Helper()
	i := slices.IndexFunc(findings, func(f catalog.Finding) bool { return f.Severity == severity && string(f.Code) == code })
	if i < 0 {
		t.Fatalf("no %s %s among %+v", severity, code, findings)
	}
	h.Contains(t, findings[i].Message, message...)
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			t.Fatalf("%s holds %q: …%.300s", what, part, text[max(0, i-100):])
		}
	}
}

func countRequests(requests []string, part string) int {
	return len(slices.DeleteFunc(slices.Clone(requests), func(request string) bool { return !strings.Contains(request, part) }))
}

// edited returns an operator's blob with some text replaced in every file.
func edited(operator sample.Operator, from, to string) []byte {
	files := operator.Files()
	for i := range files {
		files[i].Data = []byte(strings.ReplaceAll(string(files[i].Data), from, to))
	}
	return sample.Pack("top", files)
}

func file(path, content string) archive.File { return archive.File{Path: path, Data: []byte(content)} }
