package mirror

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAThousandCopiesMakeFewRevisionsAndLittleMemory(t *testing.T) {
	if os.Getenv("CATALOGSYNC_SOAK") != "full" {
		t.Skip("this copies a thousand images, and runs with CATALOGSYNC_SOAK=full")
	}
	const packages = 500
	m := &mirrored{t: t, upstream: ocitest.New(t), mirror: ocitest.New(t), folder: t.TempDir(), needs: map[string][]string{}}
	m.host = m.mirror.Host
	for i := range packages {
		m.offer(fmt.Sprint("app-", i), one("1.0.0"))
	}
	serve := func(settings ...string) (*h.Daemon, int64) {
		d := h.StartDaemon(t, m.config(settings...))
		h.Eventually(t, "every bundle is served", func() bool { return d.Catalog("prod").Bundles == packages })
		return d, h.PeakMemory(t, d.PID())
	}
	_, without := serve()
	d, with := serve(m.to())
	var history struct{ Revisions []struct{ ID int } }
	h.Check(t, json.Unmarshal([]byte(d.Get("/api/v1/history?catalog=prod")), &history))
	t.Logf("%d revisions; a peak of %d MiB, and of %d MiB with no mirror", len(history.Revisions), with>>20, without>>20)
	if len(history.Revisions) > 20 || with-without > 64<<20 {
		t.Error("that is more than 20 revisions, or more than 64 MiB for the mirror")
	}
}
