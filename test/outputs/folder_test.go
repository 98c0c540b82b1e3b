package outputs

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "catalogsync/test/harness"
)

func TestAKilledExportLeavesNothingStale(t *testing.T) {
	s := newSite(t, "alpha:1.0.0")
	for _, name := range []string{filepath.Join(s.fbc, "gone", "catalogsync.json.partial"), filepath.Join(s.archives, "gone@1.0.0.tar.gz.partial")} {
		h.WriteFile(t, name, "{")
	}
	// The export is given a stream that stalls before its last archive, and is killed there.
	s.push("beta:1.0.0", "gamma:1.0.0")
	d := h.StartDaemonAt(t, s.config)
	d.Settle("ops")
	stream := d.Get("/api/v1/catalogs/ops/export/archives")
	stalling := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, stream[:strings.LastIndex(stream, "gamma@1.0.0.tar.gz")])
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer stalling.Close()
	command := exec.CommandContext(t.Context(), h.Binary(), "export", "--config", s.config, "--catalog", "ops", "--archives", "--dir", s.archives, "--server", stalling.URL)
	h.Check(t, command.Start())
	h.Eventually(t, "the first new archive is written", func() bool { return slices.Contains(archivesIn(t, s.archives), "beta:1.0.0") })
	h.Check(t, command.Process.Kill())
	_ = command.Wait()
	d.Stop()

	s.delete("beta:1.0.0", "gamma:1.0.0")
	s.sync(0)
	s.export(0)
	s.expect("alpha:1.0.0")
	same(t, "the half-written files", append(glob(t, s.fbc, "gone"), glob(t, s.archives, "*.partial")...))
}

func TestRemovedArchivesOutliveTheStoreAndTheirSource(t *testing.T) {
	s := newSite(t, "alpha:1.0.0", "beta:1.0.0")
	export := func() {
		s.sync(0)
		h.Run(t, 0, "export", "--config", s.config, "--catalog", "ops", "--dir", s.archives, "--archives", "--removed")
	}
	s.delete("beta:1.0.0")
	export()
	s.newStore()
	export()
	h.WriteFile(t, s.config, "sources: [{name: other, type: directory, path: "+t.TempDir()+"}]\n")
	export()
	export()
	same(t, "the archives", archivesIn(t, s.archives), "alpha:1.0.0", "beta:1.0.0")
}

func TestRemovedArchivesOutliveTheStoreUntilRetentionEnds(t *testing.T) {
	s := newSite(t, "alpha:1.0.0", "beta:1.0.0")
	export := func() string {
		s.sync(0)
		return h.Run(t, 0, "export", "--config", s.config, "--catalog", "ops", "--dir", s.archives, "--archives", "--removed").Stdout
	}
	s.delete("beta:1.0.0")
	export()
	s.newStore()
	export()
	export()
	same(t, "the archives", archivesIn(t, s.archives), "alpha:1.0.0", "beta:1.0.0")
	h.WriteFile(t, s.config, read(t, s.config)+"\nretention: 0s\n")
	h.Contains(t, export(), "Deleted 1 archive")
	same(t, "the archives", archivesIn(t, s.archives), "alpha:1.0.0")
}
