package holds

import (
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func prodWithRules(rules string) string {
	return "  - {name: prod, sources: [up], rules: [" + rules + "]}\n"
}

const onlyStable = "{package: '*', channels: [stable]}"

func TestARenamedChannelIsHeldForAnAdmin(t *testing.T) {
	t.Parallel()
	packages := numberedPackages(12, "1.0.0", "1.1.0")
	up := newIndexFolder(t, packages...)
	d := up.serve(prodWithRules(onlyStable))
	before := listedBy(d, "prod")
	for _, pkg := range packages {
		pkg.DefaultChannel, pkg.Channels[0].Name = "main", "main"
	}
	packages[0].Bundles = append(packages[0].Bundles, fbctest.New("p00", "2.0.0").Bundles...)
	packages[0].Channels[0].Entries = append(packages[0].Channels[0].Entries, fbctest.Entry{Name: "p00.v2.0.0", Replaces: "p00.v1.1.0"})
	up.put(packages...)
	d.Sync("up")
	h.Equal(t, "what is served", listedBy(d, "prod"), before)

	h.Equal(t, "the metric", d.Metric(`catalogsync_removals_held{source="prod"}`), 12)
	h.Contains(t, d.Get("/"), `class="verdict warning"`, "Catalog prod has 12 removals held")
	h.Contains(t, h.Run(t, 0, "status", "--server", d.URL).Stdout, "catalogsync trigger prod --allow-removals", "  held: p11\n")
	h.Contains(t, h.Run(t, 0, "pending", "--server", d.URL).Stdout,
		"the cause is rules[0].channels;", "catalogsync trigger prod --allow-removals --server "+d.URL, "24 bundles of 12 packages [removalHeld]")
	h.Contains(t, h.Run(t, 0, "explain", "prod/p00@1.1.0", "--server", d.URL).Stdout, "Retained:\n  1.1.0: removalHeld")
	h.Contains(t, h.Run(t, 0, "explain", "prod/p00@2.0.0", "--server", d.URL).Stdout, "is not served", "since its removal is held")

	d.Stop()
	h.Contains(t, h.Run(t, 0, "sync", "--config", d.Config).Stdout,
		"catalog prod:\n  warning: catalog prod would lose 12 of its 12", "  held: p11\n", "matches no channel")
	d = d.Restart()
	d.Settle("up")
	h.Equal(t, "what is served after a restart", listedBy(d, "prod"), before)

	d.Reload(up.config(prodWithRules(onlyStable + ", {package: p00, block: [1.1.0]}")))
	d.Settle("up")
	h.Equal(t, "what is served after a block", listedBy(d, "prod"), append(before[:1:1], before[2:]...))

	h.Run(t, 0, "trigger", "prod", "--allow-removals", "--server", d.URL)
	d.Settle("up")
	h.Equal(t, "what is served once the admin allows it", listedBy(d, "prod"), nil)
	h.Equal(t, "the metric", d.Metric(`catalogsync_removals_held{source="prod"}`), 0)
}

func TestAPlanSaysThatAMistypedRuleWouldBeHeld(t *testing.T) {
	t.Parallel()
	up := newIndexFolder(t, numberedPackages(12, "1.0.0")...)
	d := up.serve(prodWithRules(onlyStable))
	before, mistyped := listedBy(d, "prod"), up.config(prodWithRules(strings.Replace(onlyStable, "stable", "stabel", 1)))
	next := h.WriteFile(t, filepath.Join(filepath.Dir(d.Config), "next.yaml"), mistyped)
	expectHeld := func(args ...string) {
		t.Helper()
		plan := h.Run(t, 1, append([]string{"plan", "--exit-code", "--config", next}, args...)...).Stdout
		h.Contains(t, plan, "! prod: the removal of 12 packages would be held", "[removals-held]", `"stabel", which matches no channel`)
	}
	expectHeld("--server", d.URL)
	d.Stop()
	expectHeld()

	d = d.Restart()
	d.Reload(mistyped)
	d.Settle("up")
	h.Equal(t, "what is served", listedBy(d, "prod"), before)
	h.Run(t, 0, "plan", "--exit-code", "--config", next, "--server", d.URL)
	d.Reload(up.config(prodWithRules(onlyStable)))
	d.Settle("up")
	h.Equal(t, "what is retained once the rule is mended", briefly(askPending(t, "--server", d.URL).Retained), nil)
}

func TestPendingHasTheRemovalsThatASourceHolds(t *testing.T) {
	t.Parallel()
	packages := numberedPackages(12, "1.0.0")
	up := newIndexFolder(t, packages...)
	d := up.serve("  - {name: prod, sources: [up], packages: [p00, p01]}\n")
	for _, pkg := range packages[1:] {
		up.remove(pkg.Name)
	}
	d.Sync("up")
	h.Equal(t, "what the source retains", len(askPending(t, "up", "--server", d.URL).Retained), 11)
	h.Equal(t, "what prod retains", briefly(askPending(t, "prod", "--server", d.URL).Retained), []string{"prod p01 removalHeld up"})
}
