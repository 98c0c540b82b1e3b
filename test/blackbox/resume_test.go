package blackbox

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAnInterruptedFirstSyncGoesOnFromWhereItWas(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*h.Daemon){"kill -9": (*h.Daemon).Kill, "SIGTERM": (*h.Daemon).Stop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			apps, images := h.NewRegistry(t), ocitest.New(t)
			for _, name := range []string{"a", "b", "c", "slow"} {
				apps.PushOperator(ns, "1.0.0", sample.New(name, "1.0.0"))
				images.Push("images/"+name+":1.0.0", ocitest.Bundle(t, sample.Operator{Name: name}.Bundle(sample.Version{Version: "1.0.0"}, "stable")))
			}
			apps.Break("/slow/blobs/", hang)
			images.Break("/slow/blobs/", hang)
			daemon := h.StartDaemon(t, configFor(apps, "requestTimeout: 1h")+images.Source("images", "images", "requestTimeout: 1h"))
			h.Eventually(t, "all but the slow ones have arrived", func() bool {
				first, _ := os.ReadFile(filepath.Join(daemon.DataDir(), "journal", "ops.jsonl"))
				second, _ := os.ReadFile(filepath.Join(daemon.DataDir(), "journal", "images.jsonl"))
				return strings.Count(string(first)+string(second), "}\n") == 6
			})
			interrupt(daemon)

			// An outage in between must not cost them either.
			apps.Break("/helm", h.Reply(http.StatusBadRequest, ""))
			images.Break("/manifests/", h.Reply(http.StatusBadRequest, ""))
			h.Contains(t, h.Run(t, 1, "sync", "--config", daemon.Config).Stdout, "serving 0 packages")

			apps.SetFault(nil)
			images.SetFault(nil)
			apps.TakeRequests()
			images.TakeRequests()
			daemon = daemon.Restart()
			for _, source := range []string{ns, "images"} {
				wantPhase(t, daemon.Settle(source), status.Succeeded)
				equal(t, "the packages", daemon.Packages(source), []string{"a", "b", "c", "slow"})
			}
			requests := append(apps.TakeRequests(), images.TakeRequests()...)
			// The slow package is one blob, and its image is a config and a layer.
			equal(t, "downloads, and those of the slow ones", []int{countRequests(requests, "/blobs/"), countRequests(requests, "/slow/blobs/")}, []int{3, 3})
			equal(t, "journals that are left", fileNames(t, daemon.DataDir(), "journal", "*"), nil)
		})
	}
}

func TestAReloadKeepsAnAcceptedTrigger(t *testing.T) {
	t.Parallel()
	images := ocitest.New(t)
	push := func(version string) {
		images.Push("ops/a:latest", ocitest.Bundle(t, sample.Operator{Name: "a"}.Bundle(sample.Version{Version: version}, "stable")))
	}
	push("1.0.0")
	config := func(name string) string {
		return "sources:\n" + images.Source(ns, ns, "requestTimeout: 1h", "displayName: "+name)
	}
	daemon := h.StartDaemon(t, config("before"))
	daemon.Settle(ns)
	wantHead(t, daemon, "a", "1.0.0")

	images.TakeRequests()
	images.Break("/", hang)
	daemon.Do(http.MethodPost, "/api/v1/sources/ops/sync")
	h.Eventually(t, "the poll hangs", func() bool { return len(images.TakeRequests()) > 0 })
	images.SetFault(nil)
	push("2.0.0")
	daemon.Reload(config("after"))
	daemon.Settle(ns)
	wantHead(t, daemon, "a", "2.0.0")
}
