package blackbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/cnrtest"
	h "catalogsync/test/harness"
)

// BZ 1732580
func TestABrokenUpgradeGraphIsServed(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	broken := sample.New("c", "1.0.0", "1.1.0")
	broken.Channels = append(broken.Channels, sample.Channel{Name: "beta", Head: "2.0.0"})
	broken.Versions = append(broken.Versions, sample.Version{Version: "2.0.0", Replaces: "thisWillFail"})
	registry.PushOperator(ns, "1.0.0", broken)
	daemon := start(t, registry)

	wantPhase(t, daemon.Source(ns), status.Succeeded)
	wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, "dangling-replaces", "c.v2.0.0", "thisWillFail")
	client := daemon.Dial(ns)
	var graph []string
	for _, b := range client.Bundles() {
		graph = append(graph, fmt.Sprintf("%s %s>%s", b.ChannelName, b.CsvName, b.Replaces))
	}
	equal(t, "the graph", graph, []string{"stable a.v1.0.0>", "stable b.v1.0.0>", "beta c.v2.0.0>thisWillFail", "stable c.v1.1.0>c.v1.0.0", "stable c.v1.0.0>"})
	head, err := client.GetBundleThatReplaces(t.Context(), &api.GetReplacementRequest{PkgName: "c", ChannelName: "beta", CsvName: "thisWillFail"})
	h.Check(t, err)
	equal(t, "the head's objects", len(head.Object), 2)
	h.Contains(t, head.CsvJson, `"name":"c.v2.0.0"`)
}

// BZ 1686668
func TestTheOnlyPackageIsSwappedForAnother(t *testing.T) {
	t.Parallel()
	const next = "strimzi-kafka-operator-test"
	registry := h.NewRegistry(t)
	registry.PushOperator(ns, "1.0.0", sample.New("old", "1.0.0"))
	daemon := h.StartDaemon(t, configFor(registry, `packages: "old, ,`+next+`,, old"`)+"catalogs:\n  - {name: team, sources: [ops], packages: \","+next+"\"}\n")
	daemon.Settle(ns)
	equal(t, "what is missing", daemon.Catalog("team").Missing, []string{next})

	registry.Delete(ns + "/old")
	registry.PushOperator(ns, "1.0.0", sample.New(next, "1.0.0"))
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantPackages(t, daemon, next)
	equal(t, "the derived catalog", daemon.Packages("team"), []string{next})
	equal(t, "what is missing", [][]string{daemon.Catalog("team").Missing, daemon.Catalog(ns).Missing}, [][]string{{}, {"old"}})
	equal(t, "polls", daemon.Metric(`catalogsync_sync_duration_seconds_count{source="ops"}`), 2)
}

// BZ 1678906
func TestEachReleaseIsServedInTurn(t *testing.T) {
	t.Parallel()
	for name, standalone := range map[string]bool{"Quay": false, "the standalone server": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := cnrtest.New()
			server.Standalone = standalone
			registry := h.StartRegistry(t, server, httptest.NewServer)
			pushAB(registry)
			daemon := start(t, registry, "registryPoll: {interval: 1s}")
			await := func(version string) {
				h.Eventually(t, version+" is served", func() bool { return daemon.Head(ns, "a") == "a.v"+version })
			}
			registry.PushOperator(ns, "1.1.0", sample.New("a", "1.1.0"))
			await("1.1.0")
			registry.PushOperator(ns, "1.1.0", sample.New("a", "1.1.1"))
			if standalone { // Its list does not show a second push.
				h.Run(t, 0, "trigger", ns, "--server", daemon.URL)
			}
			await("1.1.1")
			registry.Delete(ns+"/a", "1.1.0")
			await("1.0.0")
			registry.Delete(ns + "/a")
			h.Eventually(t, "a is removed", func() bool { return daemon.Head(ns, "a") == "" })
		})
	}
}

// BZ 1700100, operator-registry 64, 80 and 385, marketplace 98
func TestABadReleaseNeverReplacesAGoodOne(t *testing.T) {
	t.Parallel()
	next := sample.New("a", "1.0.0", "1.1.0")
	with := func(change func(*sample.Operator)) []byte {
		operator := sample.New("a", "1.0.0", "1.1.0")
		change(&operator)
		return operator.Blob()
	}
	for name, bad := range map[string]struct {
		blob    []byte
		code    string
		message []string
	}{
		"not a gzip":          {[]byte("PK\x03\x04 a zip"), "bad-archive", []string{"not a gzip"}},
		"replacing itself":    {with(func(o *sample.Operator) { o.Versions[1].Replaces = "1.1.0" }), "cycle", []string{"a.v1.1.0 → a.v1.1.0"}},
		"replacing in a ring": {with(func(o *sample.Operator) { o.Versions[0].Replaces = "1.1.0" }), "cycle", []string{"a.v1.1.0 → a.v1.0.0 → a.v1.1.0"}},
		"skipping the head":   {with(func(o *sample.Operator) { o.Versions[0].Skips = []string{"1.1.0"} }), "cycle", []string{"a.v1.0.0"}},
		"one CSV name twice": {with(func(o *sample.Operator) {
			o.Extra = []archive.File{file("copy/csv.yaml", strings.Replace(string(next.Files()[1].Data), "A sample", "Another", 1))}
		}), "duplicate-csv", []string{"1.0.0/csv.yaml", "copy/csv.yaml"}},
		"a field of the wrong type": {edited(next, `replaces: "a.v1.0.0"`, "replaces: [a.v1.0.0]"), "missing-head", []string{"package.yaml", "1.1.0/csv.yaml", "spec.replaces"}},
		"no package file":           {sample.Pack("top", next.Files()[1:]), "no-package-file", []string{"1.0.0/csv.yaml"}},
		"a bundle with no package":  {sample.Pack("top", append(next.Files()[1:], file("metadata/annotations.yaml", "annotations: {a: b}"))), "no-package-file", []string{"metadata/annotations.yaml", "bundle.package.v1"}},
		"a Helm chart":              {sample.Pack("chart", []archive.File{file("Chart.yaml", "name: a"), file("templates/x.yaml", "{{ .Values }}")}), "no-package-file", []string{"Chart.yaml", "Helm"}},
		"no default channel": {edited(sample.Operator{Name: "a", Versions: next.Versions, Channels: []sample.Channel{{Name: "x", Head: "1.0.0"}, {Name: "y", Head: "1.1.0"}}},
			`defaultChannel: "x"`, ""), "no-default-channel", []string{"package.yaml"}},
		"a bundle past 4 MiB": {edited(next, "type: object\n", "type: object\n          pattern: "+strings.Repeat("x", 4<<20)+"\n"), "bundle-too-large", []string{"a.v1.0.0", "4 MiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, daemon := startAB(t)
			good := daemon.Dial(ns).Bundles()
			registry.Push(ns+"/a", "1.1.0", bad.blob)
			daemon.Sync(ns)
			for _, replica := range []*h.Daemon{daemon, start(t, registry)} {
				wantPhase(t, replica.Source(ns), status.Degraded, "a:1.1.0")
				wantFinding(t, replica.Source(ns).Findings, catalog.Error, bad.code, bad.message...)
				equal(t, "the bundles", replica.Dial(ns).Bundles(), good)
			}

			registry.TakeRequests()
			daemon = daemon.Restart()
			wantPhase(t, daemon.Sync(ns), status.Degraded, "a:1.1.0")
			equal(t, "further downloads", countRequests(registry.TakeRequests(), "/blobs/"), 0)

			registry.PushOperator(ns, "1.2.0", sample.New("a", "1.2.0"))
			equal(t, "the findings", daemon.Sync(ns).Findings, []catalog.Finding{})
			wantHead(t, daemon, "a", "1.2.0")
		})
	}
}

func withLargeCRD(operator sample.Operator, size int) []byte {
	return edited(operator, "type: object\n", "type: object\n          description: "+strings.Repeat("x", size)+"\n")
}

func TestALargeBundleIsServedWithAWarning(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	registry.Push(ns+"/c", "1.0.0", withLargeCRD(sample.New("c", "1.0.0"), 1_600_000))
	registry.Push(ns+"/d", "1.0.0", withLargeCRD(sample.New("d", "1.0.0"), 4<<20))
	daemon := start(t, registry)
	wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, "large-bundle", "c.v1.0.0", "etcd")
	equal(t, "bundles", len(daemon.Dial(ns).Bundles()), 4)
}

func TestTheSearchForAGoodReleaseGoesFiveBack(t *testing.T) {
	t.Parallel()
	registry, old := startAB(t)
	for minor := 1; minor <= 6; minor++ {
		for _, name := range []string{"a", "b"}[:min(2, 7-minor)] {
			registry.Push(ns+"/"+name, fmt.Sprintf("1.%d.0", minor), fmt.Append(nil, "broken", minor))
		}
	}
	wantPackages(t, start(t, registry), "b")
	old.Sync(ns)
	wantPackages(t, old, "a", "b")
}

// operator-courier 86
func TestTwoRepositoriesClaimOnePackage(t *testing.T) {
	t.Parallel()
	registry := h.NewRegistry(t)
	registry.Push(ns+"/a-1234", "1.0.0", sample.New("a", "1.0.0").Blob())
	daemon := start(t, registry)
	wantHead(t, daemon, "a", "1.0.0")

	registry.Push(ns+"/a-0001", "1.0.0", sample.New("a", "2.0.0").Blob())
	daemon.Sync(ns)
	for _, replica := range []*h.Daemon{daemon, start(t, registry)} {
		wantHead(t, replica, "a", "2.0.0")
		wantFinding(t, replica.Source(ns).Findings, catalog.Warning, "package-clash", "a-1234", "a-0001")
	}
	registry.Delete(ns + "/a-0001")
	equal(t, "the findings", daemon.Sync(ns).Findings, []catalog.Finding{})
	wantHead(t, daemon, "a", "1.0.0")
}

func TestOtherMediaTypesAreIgnored(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	push := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/cnr/api/v1/packages/ops/app", strings.NewReader(`{"blob":"eA==","release":"1.0.0","media_type":"kpm"}`))
	recorder := httptest.NewRecorder()
	registry.Handler().ServeHTTP(recorder, push)
	equal(t, "the push", recorder.Code, http.StatusOK)
	equal(t, "the findings", start(t, registry).Source(ns).Findings, []catalog.Finding{})
}

func TestPins(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t, `pins: ["a:1.0.0"]`)
	registry.PushOperator(ns, "2.0.0", sample.New("a", "1.0.0", "2.0.0"))
	registry.PushOperator(ns, "2.0.0", sample.New("b", "2.0.0"))
	daemon.Sync(ns)
	wantHead(t, daemon, "a", "1.0.0")
	wantHead(t, daemon, "b", "2.0.0")

	daemon.Reload(configFor(registry, `pins: "a:9.9.9,b:1.0.0"`))
	wantFinding(t, daemon.Settle(ns).Findings, catalog.Error, "pin-not-found", "a:9.9.9")
	wantHead(t, daemon, "a", "1.0.0")
	wantHead(t, daemon, "b", "1.0.0")

	daemon.Reload(configFor(registry, "pins: typo:1.0.0"))
	wantPhase(t, daemon.Settle(ns), status.Succeeded)
	wantFinding(t, daemon.Source(ns).Findings, catalog.Warning, "pin-unmet", "typo:1.0.0")
	wantHead(t, daemon, "a", "2.0.0")
}

func TestChangedOptionsNeedNoNetwork(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	warned := sample.New("c", "1.0.0")
	warned.Versions[0].Replaces = "0.9.0"
	registry.PushOperator(ns, "1.0.0", warned)
	daemon := start(t, registry, "strict: true")
	wantFinding(t, daemon.Source(ns).Findings, catalog.Error, "dangling-replaces")
	wantPackages(t, daemon, "a", "b")

	registry.Server.Close()
	daemon.Reload(configFor(registry, "paused: true"))
	wantPackages(t, daemon, "a", "b", "c")

	// It no longer compiles, so its previous form stays, even if its compiled file is lost.
	daemon.Reload(configFor(registry, "paused: true", "strict: true"))
	daemon.Stop()
	damage(t, daemon, "compiled/*", damages["deleted"])
	daemon = daemon.Restart()
	wantPackages(t, daemon, "a", "b", "c")
	wantPhase(t, daemon.Source(ns), status.Degraded, "c.v0.9.0")

	daemon.Reload(configFor(registry, "paused: true"))
	wantPhase(t, daemon.Source(ns), status.Succeeded, "paused")
}
