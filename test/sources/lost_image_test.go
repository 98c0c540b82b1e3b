package sources

import (
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func expectInline(t *testing.T, d *harness.Daemon, csv string) {
	t.Helper()
	expect(t, d, status.Degraded, csv)
	if b := served(t, d, csv); b.BundlePath != "" || len(b.Object) == 0 {
		t.Fatalf("OLM is sent to %q, and gets %d objects", b.BundlePath, len(b.Object))
	}
}

func TestALastGoodBundleIsServedInlineOnceItsImageIsDropped(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	image := push(t, r, "alpha", "1.0.0")
	d := start(t, r.Source("ops", "ops"))
	firstSeen := d.FirstSeen("ops/alpha@1.0.0")
	r.Push("ops/alpha:1.0.0", ocitest.Image(t, nil, ocitest.Layer(t, []archive.File{file("notes.txt", "no bundle")})))
	d.Sync("ops")
	harness.Equal(t, "the image while the registry has it", served(t, d, "alpha.v1.0.0").BundlePath, image)

	r.SetFault(ocitest.QuayManifests())
	d.Sync("ops")
	expectInline(t, d, "alpha.v1.0.0")
	d = d.Restart()
	d.Sync("ops")
	expectInline(t, d, "alpha.v1.0.0")
	harness.Equal(t, "when it was first seen", d.FirstSeen("ops/alpha@1.0.0"), firstSeen)

	push(t, r, "alpha", "1.0.0")
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")
	harness.Equal(t, "the image once it is back", served(t, d, "alpha.v1.0.0").BundlePath, image)
}

func TestAnOrdinaryPollDropsALostImageWhileItsSuccessorCannotBeRead(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	_, digest, _ := strings.Cut(push(t, r, "alpha", "1.0.0"), "@")
	config := harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops"))
	harness.Run(t, 0, "sync", "--config", config)

	push(t, r, "alpha", "1.0.0", file("README.md", "pushed again"))
	missing := harness.Reply(http.StatusNotFound, "")
	r.SetFault(routes(map[string]http.HandlerFunc{digest: missing, "/blobs/": missing}))
	harness.Run(t, 1, "sync", "--config", config)
	d := harness.StartDaemonAt(t, config)
	d.Settle("ops")
	expectInline(t, d, "alpha.v1.0.0")
}
