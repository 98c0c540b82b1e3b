package outputs

import (
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/store"
	h "catalogsync/test/harness"
)

func TestAllowingRemovalsDoesNotCoverALaterTypo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "alpha:1.0.0", "beta:1.0.0")
	config := func(source, derived string) string {
		return "sources:\n" + s.source.Source("ops", "ops", source, s.target.Publish("out/all")) +
			"catalogs: [{name: derived, sources: [ops], " + derived + ", " + s.target.Publish("out/derived") + "}]\n"
	}
	h.WriteFile(t, s.config, config("packages: '*'", "packages: alpha"))
	d := h.StartDaemonAt(t, s.config)
	h.Eventually(t, "both are published", func() bool {
		return d.Source("ops").Publish.Image != "" && d.Catalog("derived").Publish.Image != ""
	})
	h.Run(t, 0, "trigger", "ops", "--server", d.URL, "--allow-removals")
	d.Settle("ops")

	d.Reload(config("packages: '*'", "packages: alhpa"))
	d.Settle("ops")
	h.Equal(t, "the removals that the catalog holds", d.Metric(`catalogsync_removals_held{source="derived"}`), 1)
	same(t, "the derived image", bundlesIn(t, published(s.target, "out/derived:latest")), "alpha:1.0.0")

	// Either the hold is reported, or another image is.
	before := d.Source("ops").Publish.Image
	d.Reload(config("packages: alhpa", "packages: alpha"))
	h.Eventually(t, "the typo is judged", func() bool {
		p := d.Source("ops").Publish
		return p.Image != before || strings.Contains(p.Error, "the config selects nothing")
	})
	d.Settle("ops")
	s.export(1, "--server", d.URL)
	s.expect("alpha:1.0.0", "beta:1.0.0")
}

func TestAllowingRemovalsCoversOnlyThoseThatWereHeld(t *testing.T) {
	t.Parallel()
	all := many(23)
	s := newSite(t, all...)
	s.delete(all[:12]...)
	h.Contains(t, s.sync(0), "12 removals are held")
	s.delete(all[12:]...)
	h.Contains(t, s.sync(0, "--allow-removals"), "11 removals are held")
	s.export(0)
	s.expect(all[12:]...)
}

func TestAPermissionFromTheFutureCoversNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "alpha:1.0.0")
	working := s.config
	s.newStore("packages: alhpa")
	s.sync(0, "--allow-removals")
	opened, err := store.Open(s.dataDir(), slog.New(slog.DiscardHandler))
	h.Check(t, err)
	progress := opened.Source("ops").Progress
	progress.RemovalsAllowed = time.Now().AddDate(1, 0, 0)
	h.Check(t, opened.Commit("ops", store.Update{Progress: &progress}))
	h.Check(t, opened.Close())

	mistyped := s.config
	s.config = working
	s.sync(0)
	s.export(0)
	s.config = mistyped
	s.sync(1)
	s.export(1)
	s.expect("alpha:1.0.0")
}

func TestAnExportFromTheFutureCanStillBeEmptied(t *testing.T) {
	t.Parallel()
	s := newSite(t, "alpha:1.0.0")
	for _, name := range append(glob(t, s.fbc, "*", "*.json"), glob(t, s.archives, "*.tar.gz")...) {
		h.Check(t, os.Chtimes(name, time.Time{}, time.Now().AddDate(1, 0, 0)))
	}
	s.newStore("packages: alhpa")
	s.sync(0, "--allow-removals")
	s.export(0)
	s.expect()
}
