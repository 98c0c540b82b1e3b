package pipelines

import (
	"os"
	"strings"
	"testing"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// A curated catalog is synced week after week. Its own changes come first, and packages that it does not use are only counted.
func TestSyncTellsOfTheServedCatalogFirstInRealWeeks(t *testing.T) {
	if os.Getenv("CATALOGSYNC_SOAK") != "full" {
		t.Skip("`make soak` runs this; its short form is TestSyncTellsOfTheServedCatalogFirst")
	}
	t.Parallel()
	dir := t.TempDir()
	config := h.WriteConfig(t, "sources:\n"+fbctest.PathSource("up", dir)+
		"catalogs: [{name: prod, sources: [up], packages: [clusterpulse, openshift-integration-operator]}]\n")
	reports := map[string]string{}
	for week, files := range fbctest.History(t) {
		h.Check(t, os.RemoveAll(dir))
		h.WriteFiles(t, dir, files)
		reports[week] = h.Run(t, 0, "sync", "--config", config).Stdout
		for _, file := range files {
			if pkg, _, _ := strings.Cut(file.Path, "/"); pkg != "clusterpulse" && pkg != "openshift-integration-operator" {
				lacks(t, reports[week], "+ "+pkg+" ", "~ "+pkg+" ", "- "+pkg+" ")
			}
		}
	}
	h.Contains(t, reports["2026-06-20"],
		"packages\ncatalog prod:\n  ~ openshift-integration-operator 0.4.0 → 0.8.2\n      ! channel alpha of openshift-integration-operator goes",
		"in packages that no catalog uses: 5 changes")
}

// A removed package has its risk line before any other change. Of the source, only what waits is listed.
func TestSyncTellsOfTheServedCatalogFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, "packages: [a, b, z*]", "rules: [{package: b, minAge: 7d}]")
	s.offer(several("a", "b", "unused", "z1", "z2")...)
	s.run(0, "sync", "--no-publish")
	s.offer(fbctest.New("a", "1.0.0", "2.0.0"), fbctest.New("b", "1.0.0", "2.0.0"), fbctest.New("unused", "1.0.0", "2.0.0"), fbctest.New("z1", "1.0.0"))
	h.Contains(t, s.run(0, "sync", "--dry-run", "--all"), "~ unused")
	said := s.run(0, "sync")
	h.Contains(t, said, `up: Succeeded; 0 added, 3 updated, 1 removed; serving 4 packages
catalog prod:
  - z2 1.0.0
      ! package z2 goes, so its Subscriptions get no more upgrades and no longer resolve
  ~ a 1.0.0 → 2.0.0
`, `source up:
  ~ b 1.0.0 → 2.0.0
      + bundle b.v2.0.0
  in packages that no catalog uses: 1 change, 0 warnings
`)
	lacks(t, said, "unused")
}

// This happened to sailoperator, which pruned its nightly builds in the week in which it opened a channel.
func TestANewStoreWithdrawsABundleWhileANewChannelWaits(t *testing.T) {
	t.Parallel()
	s := newSite(t, `rules: [{package: "*", minAge: 7d}]`)
	s.offer(fbctest.New("cache", "1.0.0", "1.1.0"))
	s.run(0, "sync")
	s.loseStore()
	next := fbctest.New("cache", "1.1.0", "2.0.0")
	next.Channels = append(next.Channels, fbctest.New("cache", "2.0.0").Channels[0])
	next.Channels[1].Name = "fast"
	s.offer(next)
	s.run(0, "sync", "--no-publish")
	s.run(0, "sync")
	h.Contains(t, s.published(), `"cache.v1.1.0"`)
	lacks(t, s.published(), `"cache.v1.0.0"`, `"cache.v2.0.0"`)
}

func TestStatusShowsTheDigestThatAUserWouldPull(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.offer(several("a")...)
	d := h.StartDaemonAt(t, s.config)
	h.Eventually(t, "prod is published", func() bool { return d.Catalog("prod").Publish != nil && d.Catalog("prod").Publish.Image != "" })
	table := strings.Join(strings.Fields(h.Run(t, 0, "status", "--server", d.URL).Stdout), " ")
	_, digest, _ := strings.Cut(s.Digest("prod:latest"), "@")
	h.Contains(t, table, "prod 1 1 "+digest[:19]+" ")
	h.Contains(t, h.Run(t, 0, "trigger", "prod", "--server", d.URL).Stdout, "Triggered prod; `catalogsync status --server "+d.URL+"`")
}
