package blackbox

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

func fileNames(t *testing.T, pattern ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(pattern...))
	h.Check(t, err)
	for i := range paths {
		paths[i] = filepath.Base(paths[i])
	}
	return paths
}

func exportArchives(t *testing.T, daemon *h.Daemon, flags ...string) (dir string, names []string) {
	t.Helper()
	dir = t.TempDir()
	h.Run(t, 0, append([]string{"export", "--config", daemon.Config, "--server", daemon.URL, "--catalog", ns, "--archives", "--dir", dir}, flags...)...)
	return dir, fileNames(t, dir, "*.tar.gz")
}

// operator-registry 575
func TestARemovalLeavesNoTraceAndHarmsNoOther(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	doomed := sample.New("doomed", "1.0.0", "2.0.0")
	doomed.Versions[0].Replaces = "0.9.0"
	registry.PushOperator(ns, "1.0.0", doomed)
	daemon := start(t, registry)
	before := daemon.Dial(ns).Bundles()

	registry.Delete(ns + "/doomed")
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantNoTrace(t, daemon, before)
	equal(t, "the others", daemon.Dial(ns).Bundles(), before[:2])
	lacks(t, "the HTTP API", daemon.Get("/metrics")+daemon.Get("/api/v1/status")+daemon.Get("/catalogs/ops/api/v1/all"), "doomed")
	equal(t, "removals", daemon.Metric(`catalogsync_package_changes_total{change="removed",source="ops"}`), 1)
	equal(t, "warnings", daemon.Metric(`catalogsync_findings{severity="warning",source="ops"}`), 0)
}

func TestAMissingListEntryIsNoRemovalByItself(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	registry.Break("?namespace=", h.Reply(200, "[]"))
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantPackages(t, daemon, "a", "b")

	registry.SetFault(nil)
	registry.Delete(ns + "/b")
	for _, code := range []int{400, 404, 403} {
		for _, page := range []string{"<html>a proxy's page</html>", `{"message": "a gateway's"}`, "{}"} {
			registry.Break("/b/default/", h.Reply(code, page))
			wantPhase(t, daemon.Sync(ns), status.Degraded, fmt.Sprint(code))
			wantPackages(t, daemon, "a", "b")
		}
	}
	// An image repository has taken the name.
	registry.Break("/b/default/", h.Reply(405, ""))
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantPackages(t, daemon, "a")
}

// PROJQUAY-762
func TestDeletedRepositoriesThatAreStillListed(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	registry.PushOperator(ns, "1.0.0", sample.New("c", "1.0.0"))
	notFound := h.Reply(404, `{"error":{"code":"package-not-found"}}`)
	registry.Break("/ops/c/", notFound)
	wantFinding(t, daemon.Sync(ns).Findings, catalog.Warning, "listed-but-missing", "c: ")
	wantPackages(t, daemon, "a", "b")

	registry.Break("/ops/b/", notFound)
	wantFinding(t, daemon.Sync(ns).Findings, catalog.Warning, "listed-but-missing", "b: ")
	wantPackages(t, daemon, "a", "c")

	daemon.Stop()
	requestsOfAPoll := func() int {
		registry.TakeRequests()
		h.Run(t, 0, "sync", "--config", daemon.Config)
		return len(registry.TakeRequests())
	}
	equal(t, "requests of the poll that looks again, and of the next", []int{requestsOfAPoll(), requestsOfAPoll()}, []int{3, 1})
}

func TestALostRightToReadIsARemovalThatRetentionSoftens(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	setting, _ := withToken(t, registry)
	daemon := start(t, registry, setting)
	registry.MakePrivate(ns + "/b")
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantPackages(t, daemon, "a")

	daemon = daemon.Restart()
	_, names := exportArchives(t, daemon)
	equal(t, "the live archives", names, []string{"a@1.0.0.tar.gz"})
	dir, _ := exportArchives(t, daemon, "--removed")
	blob, err := os.ReadFile(filepath.Join(dir, "b@1.0.0.tar.gz"))
	h.Check(t, err)
	equal(t, "the removed archive", blob, sample.New("b", "1.0.0").Blob())

	daemon.Reload("retention: 1ms\n" + configFor(registry, setting))
	_, names = exportArchives(t, daemon, "--removed")
	equal(t, "the archives after retention", names, []string{"a@1.0.0.tar.gz"})
	equal(t, "stored archives and artifacts", []int{len(fileNames(t, daemon.DataDir(), "archives", "*")), storedArtifacts(t, daemon)}, []int{1, 1})
}

func TestMassRemovalsAreHeld(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	push := func(count int) {
		for i := range count {
			registry.PushOperator(ns, "1.0.0", sample.New(fmt.Sprint("p", i), "1.0.0"))
		}
	}
	remove := func(count int) {
		for i := range count {
			registry.Delete(fmt.Sprint(ns, "/p", i))
		}
	}
	push(11)
	daemon := start(t, registry)
	remove(11)
	registry.PushOperator(ns, "2.0.0", sample.New("a", "2.0.0"))
	wantPhase(t, daemon.Sync(ns), status.Degraded, "11 removals are held", "catalogsync trigger ops --allow-removals")
	wantHead(t, daemon, "a", "2.0.0")
	equal(t, "packages", daemon.Catalog(ns).Packages, 13)
	equal(t, "the metric", daemon.Metric(`catalogsync_removals_held{source="ops"}`), 11)
	h.Contains(t, daemon.Log(), "11 removals are held")

	daemon = daemon.Restart()
	equal(t, "held after a restart", daemon.Settle(ns).RemovalsHeld, 11)
	registry.TakeRequests()
	equal(t, "held after another poll", daemon.Sync(ns).RemovalsHeld, 11)
	equal(t, "direct reads while held", countRequests(registry.TakeRequests(), "/default/"), 0)

	h.Run(t, 0, "trigger", ns, "--server", daemon.URL, "--allow-removals")
	wantPhase(t, daemon.Settle(ns), status.Succeeded)
	wantPackages(t, daemon, "a", "b")
	equal(t, "the metric", daemon.Metric(`catalogsync_removals_held{source="ops"}`), 0)

	push(11)
	daemon.Sync(ns)
	remove(11)
	equal(t, "held the next time", daemon.Sync(ns).RemovalsHeld, 11)
	push(1)
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantPackages(t, daemon, "a", "b", "p0")
}

func pushDozen(registry *h.Registry, prefix string) {
	for i := range 12 {
		registry.PushOperator(ns, "1.0.0", sample.New(fmt.Sprint(prefix, i), "1.0.0"))
	}
}

func TestAdditionsDoNotLetHeldRemovalsThrough(t *testing.T) {
	t.Parallel()
	registry := h.NewRegistry(t)
	pushDozen(registry, "old")
	daemon := start(t, registry)
	for i := range 12 {
		registry.Delete(fmt.Sprint(ns, "/old", i))
	}
	pushDozen(registry, "new")
	equal(t, "held at each poll", []int{daemon.Sync(ns).RemovalsHeld, daemon.Sync(ns).RemovalsHeld}, []int{12, 12})
	daemon = daemon.Restart()
	equal(t, "held after a restart", daemon.Settle(ns).RemovalsHeld, 12)
	daemon.Reload(configFor(registry, "maxRemovalPercent: 100"))
	wantPhase(t, daemon.Settle(ns), status.Succeeded)
	equal(t, "packages", daemon.Catalog(ns).Packages, 12)
}

func TestPointingASourceElsewhereDropsWhatWasThere(t *testing.T) {
	t.Parallel()
	registry := h.NewRegistry(t)
	pushDozen(registry, "old")
	registry.PushOperator("moved", "1.0.0", sample.New("a", "1.0.0"))
	daemon := start(t, registry)
	point := func(namespace string) status.Source {
		daemon.Reload(strings.Replace(configFor(registry), "registryNamespace: ops", "registryNamespace: "+namespace, 1))
		return daemon.Settle(ns)
	}
	equal(t, "held after a typing slip", point("mvoed").RemovalsHeld, 12)
	wantPhase(t, point("moved"), status.Succeeded)
	wantPackages(t, daemon, "a")
}

// oc-mirror 930
func TestNarrowingTheConfigTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	for name, apply := range map[string]func(*testing.T, *h.Daemon, string) *h.Daemon{
		"reload": func(_ *testing.T, daemon *h.Daemon, text string) *h.Daemon {
			daemon.Reload(text)
			return daemon
		},
		"restart": func(t *testing.T, daemon *h.Daemon, text string) *h.Daemon {
			daemon.Stop()
			h.WriteFile(t, daemon.Config, text)
			return daemon.Restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, daemon := startAB(t)
			before := daemon.Dial(ns).Bundles()
			registry.Server.Close()
			for _, setting := range []string{"packages: a", "exclude: ['[b-z]*']"} {
				daemon = apply(t, daemon, configFor(registry, setting))
				wantNoTrace(t, daemon, before)
				equal(t, "the gauge", daemon.Metric(`catalogsync_catalog_packages{catalog="ops"}`), 1)
				_, names := exportArchives(t, daemon)
				equal(t, "the archives", names, []string{"a@1.0.0.tar.gz"})
			}

			// A slip in the config costs nothing, though the registry is gone.
			daemon = apply(t, daemon, "sources:\n"+registry.Source("typo"))
			_, names := exportArchives(t, daemon, "--removed")
			equal(t, "the removed source's archives", names, []string{"a@1.0.0.tar.gz", "b@1.0.0.tar.gz"})
			daemon = apply(t, daemon, configFor(registry))
			equal(t, "the bundles", daemon.Dial(ns).Bundles(), before)
		})
	}
}
