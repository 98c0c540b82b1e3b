package blackbox

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

func TestAConfigMapsSymlinkSwapReloads(t *testing.T) {
	t.Parallel()
	registry, dir := registryWithAB(t), t.TempDir()
	publish := func(version, text string) {
		h.WriteFile(t, filepath.Join(dir, version, "config.yaml"), text)
		h.Check(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		h.Check(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	publish("..1", configFor(registry))
	h.Check(t, os.Symlink("..data/config.yaml", filepath.Join(dir, "config.yaml")))
	daemon := h.StartDaemonAt(t, filepath.Join(dir, "config.yaml"))
	daemon.Settle(ns)
	reloaded := func(want float64) {
		h.Eventually(t, "the reload has ended", func() bool { return daemon.Metric("catalogsync_config_last_reload_successful") == want })
	}

	publish("..2", configFor(registry, "pakages: a"))
	reloaded(0)
	h.Contains(t, h.Run(t, 0, "status", "--server", daemon.URL).Stdout, `did you mean "packages"`)
	wantPackages(t, daemon, "a", "b")

	publish("..3", configFor(registry, "packages: a"))
	reloaded(1)
	wantPackages(t, daemon, "a")

	publish("..4", "")
	reloaded(0)
	wantPackages(t, daemon, "a")
}

func TestAReloadTouchesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	w := watch(t, daemon, ns)
	registry.PushOperator("extra", "1.0.0", sample.New("c", "1.0.0"))
	daemon.Reload(configFor(registry) + registry.Source("extra") + "catalogs:\n  - {name: extra-view, sources: [extra]}\n")
	daemon.Settle("extra")
	equal(t, "the new catalog", daemon.Packages("extra-view"), []string{"c"})
	equal(t, "requests about the unchanged source", countRequests(registry.TakeRequests(), "ops"), 0)
	h.Contains(t, daemon.Get("/metrics"),
		`catalogsync_syncs_total{result="updated",source="extra"} 1`,
		`catalogsync_sync_duration_seconds_count{source="extra"} 1`,
		`catalogsync_last_success_timestamp_seconds{source="extra"} 1.`,
		`catalogsync_next_poll_timestamp_seconds{source="extra"} 1.`,
		`catalogsync_removals_held{source="extra"} 0`,
		`catalogsync_package_changes_total{change="added",source="extra"} 1`,
		`catalogsync_findings{severity="error",source="extra"} 0`,
		`catalogsync_catalog_packages{catalog="extra-view"} 1`,
		`catalogsync_catalog_bundles{catalog="extra"} 1`,
		`catalogsync_grpc_requests_total{catalog="extra-view",code="OK",method="ListPackages"} 1`,
		`app_registry_request_total{code="200",method="get",opsrc="extra"} 3`,
		`app_registry_request_duration_seconds_count{opsrc="extra"} 3`,
		"catalogsync_build_info{")
	if size := daemon.Metric("catalogsync_store_bytes"); size <= 0 {
		t.Errorf("the store takes %v bytes", size)
	}

	removed := watch(t, daemon, "extra")
	daemon.Reload(configFor(registry))
	removed.awaitReconnect(t, 2)
	lacks(t, "the HTTP API", daemon.Get("/metrics")+daemon.Get("/api/v1/status"), `"extra`)
	w.call(t)
	equal(t, "connections", w.connections(), 1)
}

func TestAPausedSourceServesAndDoesNotPoll(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	daemon.Reload(configFor(registry, "paused: true", "registryPoll: {interval: 1s}"))
	daemon = daemon.Restart()
	daemon.Get("/readyz")
	wantPhase(t, daemon.Source(ns), status.Succeeded, "paused")
	wantPackages(t, daemon, "a", "b")
	code, _, _ := daemon.Do(http.MethodPost, "/api/v1/sources/ops/sync")
	equal(t, "a trigger", code, http.StatusConflict)
	equal(t, "the next poll", daemon.Metric(`catalogsync_next_poll_timestamp_seconds{source="ops"}`), -1)
	equal(t, "requests", registry.TakeRequests(), nil)
}

func TestAScheduleSetsTheNextPoll(t *testing.T) {
	t.Parallel()
	_, daemon := startAB(t, `registryPoll: {schedule: "CRON_TZ=Asia/Tokyo 0 2 * * *"}`)
	equal(t, "the next poll in UTC", daemon.Source(ns).NextPoll.Format("15:04"), "17:00")
}

func TestPollsNeverOverlap(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	entered, release := make(chan bool, 100), make(chan bool)
	registry.Break("?namespace=", func(w http.ResponseWriter, request *http.Request) {
		entered <- true
		<-release
		registry.Handler().ServeHTTP(w, request)
	})
	daemon.Do(http.MethodPost, "/api/v1/sources/ops/sync")
	<-entered
	for range 20 {
		daemon.Do(http.MethodPost, "/api/v1/sources/ops/sync")
	}
	equal(t, "polls that began meanwhile", len(entered), 0)
	close(release)
	daemon.Settle(ns)
	equal(t, "polls that the twenty triggers became", len(entered), 1)
}
