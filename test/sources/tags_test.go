package sources

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestTagsSelectsWithoutTheNetwork(t *testing.T) {
	r := ocitest.New(t)
	push(t, r, "alpha", "1.0.0")
	for i := range 12 {
		push(t, r, "alpha", fmt.Sprintf("2.0.%d", i))
	}
	r.Push("ops/alpha:nightly", ocitest.Bundle(t, bundle("alpha", "9.0.0")))
	d := start(t, r.Source("ops", "ops", `tags: ["v*", "[0-9]*"]`))
	if asked := ocitest.Matching(r.TakeRequests(), "nightly"); len(asked) > 0 || d.Catalog("ops").Bundles != 13 {
		t.Errorf("asked for %v, and serves %d bundles", asked, d.Catalog("ops").Bundles)
	}
	// The bundles declare no edges, which is the only other thing to report.
	unmet, other, _ := strings.Cut(findings(d), "\n")
	if unmet != "filter-unmet the entry \"v*\" of `tags` matches no tag" || !strings.HasPrefix(other, "inferred-edge ") || strings.Count(other, "\n") != 1 {
		t.Errorf("findings: %s", findings(d))
	}

	narrow := "sources:\n" + r.Source("ops", "ops", `tags: "1.*"`)
	d.Reload(narrow)
	d.Sync("ops")
	expect(t, d, status.Succeeded, "alpha.v1.0.0")

	r.Break("/", harness.Reply(http.StatusNotFound, ""))
	d.Reload("sources:\n" + r.Source("ops", "ops"))
	if d.Settle("ops"); d.Catalog("ops").Bundles != 13 {
		t.Errorf("%d bundles came back from the store", d.Catalog("ops").Bundles)
	}
	d.Reload(narrow)
	if source := d.Settle("ops"); source.RemovalsHeld != 0 || d.Catalog("ops").Bundles != 1 {
		t.Errorf("%d removals are held, and %d bundles served", source.RemovalsHeld, d.Catalog("ops").Bundles)
	}
}

func TestTagsIsCheckedAtLoad(t *testing.T) {
	r := ocitest.New(t)
	for message, entry := range map[string]string{
		"is for type: oci":    folderSource(t.TempDir(), "tags: v1"),
		"is not a valid glob": r.Source("ops", "ops", `tags: ["[0-9"]`),
		"can match no tag":    r.Source("ops", "ops", `tags: ["alpha:v1"]`),
	} {
		out := harness.Run(t, 2, "check", "--config", harness.WriteConfig(t, "sources:\n"+entry))
		harness.Contains(t, out.Stdout+out.Stderr, "sources[0].tags", message)
	}
}
