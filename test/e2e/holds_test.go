//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"catalogsync/test/cluster"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

func TestASubscriptionStaysHealthyWhileTheOnlyVersionIsReplaced(t *testing.T) {
	p := deployApart(t, ".")
	namespace, dir := p.catalogs, t.TempDir()
	config := func(minAge, more string) string {
		return "sources:\n" + fbctest.PathSource("up", dir, "announce: false") +
			"catalogs: [{name: prod, sources: [up], rules: [{package: replaced, minAge: " + minAge + more + "}]}]\n"
	}
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.Inline("replaced", "1.0.0")))
	d := p.start(config("1h", ""))
	p.awaitAnnounced(d, namespace, "prod")
	p.Subscribe(t, namespace, "replaced", namespace, "prod")
	p.AwaitCSV(t, namespace, "replaced.v1.0.0")

	next := fbctest.Inline("replaced", "1.1.0")
	next.Channels[0].Entries[0].SkipRange = "<1.1.0"
	harness.WriteFiles(t, dir, fbctest.Files(next, fbctest.Inline("bystander", "1.0.0")))
	d.Sync("up")
	// OLM resolves a namespace as a whole. So it installs this only if it has read the new catalog and can still resolve the first Subscription.
	p.awaitAnnounced(d, namespace, "prod")
	p.Subscribe(t, namespace, "bystander", namespace, "prod")
	p.AwaitCSV(t, namespace, "bystander.v1.0.0")
	p.Await(t, cluster.Subscriptions, namespace, "replaced", "is healthy at 1.0.0", func(o *cluster.Object) bool {
		return o.Field("status", "state") == "AtLatestKnown" && o.Field("status", "currentCSV") == "replaced.v1.0.0" &&
			!strings.Contains(o.Field("status", "conditions"), "ConstraintsNotSatisfiable")
	})

	d.Reload(p.config + config("1s", ""))
	p.AwaitCSV(t, namespace, "replaced.v1.1.0")
	p.awaitGone(cluster.CSVs, namespace, "replaced.v1.0.0")

	// The next release has no edge from the one that runs, so the admin adds one.
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.Inline("replaced", "2.0.0")))
	d.Reload(p.config + config("1s", ", upgrades: [{from: 1.1.0, to: 2.0.0}]"))
	d.Sync("up")
	expectEqual(t, "what the new CSV replaces", p.AwaitCSV(t, namespace, "replaced.v2.0.0").Field("spec", "replaces"), "replaced.v1.1.0")
}
