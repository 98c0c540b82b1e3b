package pipelines

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func several(names ...string) (packages []*fbctest.Package) {
	for _, name := range names {
		packages = append(packages, fbctest.New(name, "1.0.0"))
	}
	return packages
}

func TestWhatASyncRefusesStaysRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	gate := []string{"--fail-on", "package-removed"}
	s.offer(several("a", "b", "c")...)
	s.run(0, "sync", "--fail-on", "risk,error")
	published := s.Digest("prod:latest")

	s.offer(several("a", "b")...)
	s.refuses("package-removed", gate...)
	s.refuses("package-removed", gate...)
	h.Contains(t, s.run(1, "sync", "--fail-on", "package-removed"), "nothing was published", "prod: package c goes", "--fail-on has found package-removed")
	h.Contains(t, s.run(1, "export", "--catalog", "prod", "--dir", t.TempDir()), "did not let through")

	h.Contains(t, s.run(0, "explain", "prod/a"), "has not been published")

	// Neither a sync that only stores nor a new store opens the gate.
	s.run(0, "sync", "--no-publish")
	s.refuses("package-removed", gate...)
	s.loseStore()
	s.refuses("package-removed", gate...)
	s.Break("/prod/", h.Reply(http.StatusBadRequest, "broken"))
	s.refuses("unknown", gate...)
	s.SetFault(nil)
	h.Equal(t, "the image", s.Digest("prod:latest"), published)

	s.run(0, "sync")
	if s.Digest("prod:latest") == published {
		t.Error("a sync with no gate has not published")
	}
	s.run(0, "sync", "--fail-on", "risk")
	s.run(0, "export", "--catalog", "prod", "--dir", t.TempDir())
}

func TestPruneDoesNotOpenTheGate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h.WriteFile(t, s.config, strings.Replace(s.text(), s.Publish("prod"), "mirror: {to: "+s.Host+"/mirror}", 1))
	a, b := s.operator("a", "1.0.0"), s.operator("b", "1.0.0")
	s.offer(a, b, s.operator("c", "1.0.0"))
	s.run(0, "sync")
	s.offer(a, b)
	s.refuses("package-removed", "--fail-on", "package-removed")
	h.Contains(t, s.run(1, "prune", "--catalog", "prod", "--delete"), "did not let through")
	s.refuses("package-removed", "--fail-on", "package-removed")
}

// A pipeline's cache may be older than the image.
func TestAnOldCopyOfTheStoreGoesByThePublishedImage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.offer(several("a", "b")...)
	s.run(0, "sync")
	cache := t.TempDir()
	h.Check(t, os.CopyFS(cache, os.DirFS(s.dataDir())))
	s.offer(several("a", "b", "c")...)
	s.run(0, "sync")
	s.TakeRequests()
	s.run(0, "sync", "--fail-on", "package-removed", "--no-publish")
	h.Equal(t, "the reads of an image that the store knows", len(ocitest.Matching(s.TakeRequests(), "/prod/blobs/")), 0)

	s.loseStore()
	h.Check(t, os.CopyFS(s.dataDir(), os.DirFS(cache)))
	s.offer(several("a", "b")...)
	s.refuses("package-removed", "--fail-on", "package-removed")
}

func TestANewStoreTellsHowTheImageChanges(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.offer(several("a", "b", "c")...)
	s.run(0, "sync")
	s.loseStore()
	s.offer(fbctest.New("a", "1.0.0", "2.0.0"), fbctest.New("b", "1.0.0"), fbctest.New("d", "1.0.0"))
	h.Contains(t, s.run(0, "sync", "--fail-on", "stranded"), `catalog prod:
  - c 1.0.0
      ! package c goes, so its Subscriptions get no more upgrades and no longer resolve
  ~ a 1.0.0 → 2.0.0
      + bundle a.v2.0.0
  + d 1.0.0
  published `)

	// A source that is down has removed nothing, and an image that is denied is not absent.
	for _, path := range []string{"/index/", "/prod/"} {
		s.loseStore()
		s.Break(path, h.Reply(http.StatusForbidden, "denied"))
		report := h.Run(t, 1, "sync", "--config", s.config, "--fail-on", "package-removed", "-o", "json").Stdout
		h.Equal(t, "what it fails on with no "+path, failedOn(t, report), []string{"unknown"})
		lacks(t, report, "package-removed")
	}
}

func TestANewStoreGoesByThePublishedImage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	h.WriteFile(t, s.config, strings.Replace(s.text(), "type: fbc", "type: fbc, "+s.Publish("up"), 1))
	s.offer(s.operator("db", "1.0.0"), fbctest.Inline("inline", "1.0.0", "2.0.0"), fbctest.New("tagged", "1.0.0"))
	s.run(0, "sync")
	s.loseStore()
	s.run(0, "sync", "--fail-on", "risk")
	s.loseStore()
	s.offer(s.operator("db", "1.0.0", "2.0.0!"), fbctest.Inline("inline", "1.0.0", "2.0.0", "3.0.0"), fbctest.New("tagged", "1.0.0"))
	s.refuses("new-rights", "--fail-on", "risk")
}

func TestADaemonAcceptsWhatASyncHasRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, "packages: [a, typo]")
	s.offer(several("a")...)
	s.refuses("filter-unmet", "--fail-on", "warning")
	d := h.StartDaemonAt(t, s.config)
	d.Settle("up")
	s.run(0, "export", "--catalog", "prod", "--dir", t.TempDir(), "--server", d.URL)
}

func TestARefusedBundleNeverCountsAsServed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.offer(s.operator("db", "1.0.0"))
	s.run(0, "sync")
	s.offer(s.operator("db", "1.0.0", "2.0.0!"))
	s.refuses("new-rights", "--fail-on", "new-rights")
	s.refuses("new-rights", "--fail-on", "new-rights")

	// A hold takes away nothing that was served, so this shows that 2.0.0 was not.
	s.configure(`rules: [{package: db, approval: always}]`)
	s.run(0, "sync", "--fail-on", "new-rights")
	h.Contains(t, s.run(0, "pending"), "db 2.0.0")
}

func TestTheGateLooksPastTheMirror(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	mirror := fmt.Sprintf("mirror: {to: %s/mirror}", s.Host)
	s.configure(mirror)
	s.offer(s.operator("db", "1.0.0"))
	s.TakeRequests()
	h.Contains(t, s.run(0, "sync", "--no-publish"), "Nothing was mirrored or published")
	h.Equal(t, "the writes of --no-publish", len(s.writes()), 0)
	h.Contains(t, s.run(0, "sync", "--fail-on", "new-rights"), "mirrored 2 of 2", "published "+s.Host)

	s.offer(s.operator("db", "1.0.0", "2.0.0!"))
	s.refuses("new-rights", "--fail-on", "new-rights")
	s.refuses("new-rights", "--fail-on", "new-rights")

	base := s.base(mirror, `rules: [{package: db, block: "2.0.0"}]`)
	h.Contains(t, s.run(1, "plan", "--base", base, "--fail-on", "new-rights"), "+ bundle db.v2.0.0", "once its images have been copied")
	h.Equal(t, "the writes of a plan", len(s.writes()), 0)
}

func TestAnUpgradeThatCannotBeReviewedFailsAGateOnReviews(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.offer(s.operator("db", "1.0.0"))
	s.run(0, "sync")
	s.offer(s.operator("db", "1.0.0", "2.0.0"))
	s.Break("/bundles/", h.Reply(http.StatusNotFound, "gone"))
	s.refuses("unreviewed", "--fail-on", "crd-breaking")
	s.SetFault(nil)
	s.run(0, "sync", "--fail-on", "crd-breaking")

	// Under `approval` such a bundle waits, which is safe, so only its own code fails.
	s.configure(`rules: [{package: db, approval: risky}]`, "approved:")
	s.run(0, "sync")
	h.WriteFile(t, s.config, s.text(`rules: [{package: db, approval: risky}]`, "approved:")+s.run(0, "pending", "--approvals"))
	s.offer(s.operator("db", "1.0.0", "2.0.0", "3.0.0"))
	s.Break("/bundles/", h.Reply(http.StatusNotFound, "gone"))
	s.run(0, "sync", "--fail-on", "crd-breaking")
	s.refuses("unreviewed", "--fail-on", "unreviewed")
}

func TestAnUpgradeFromAWithdrawnBundleIsRefusedAgain(t *testing.T) {
	t.Parallel()
	dir, s := t.TempDir(), newSite(t)
	h.WriteFile(t, s.config, "sources:\n"+fbctest.PathSource("up", dir, s.Publish("up")))
	h.WriteFiles(t, dir, fbctest.Files(fbctest.Inline("db", "1.0.0")))
	s.run(0, "sync")
	next := fbctest.Inline("db", "2.0.0")
	next.Bundles[0].Properties = append(next.Bundles[0].Properties, property.MustBuildPackageRequired("other", ">=1.0.0"))
	h.WriteFiles(t, dir, fbctest.Files(next))
	s.refuses("new-dependency", "--fail-on", "new-dependency")
	s.refuses("unreviewed", "--fail-on", "new-dependency")
}

func TestTheGateGoesByWhatCatalogsUse(t *testing.T) {
	t.Parallel()
	s := newSite(t, "packages: [a]")
	s.offer(several("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m")...)
	s.run(0, "sync")
	s.offer(several("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l")...)
	s.run(0, "sync", "--fail-on", "package-removed")
	s.offer(several("a")...)
	s.refuses("removals-held", "--fail-on", "removals-held")
}

func TestACodeThatCouldNeverBeFoundIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for message, args := range map[string][]string{
		`did you mean "stranded"`:         {"sync", "--fail-on", "error,standed"},
		"use any of: risk, stranded":      {"plan", "--fail-on", "anything-at-all"},
		"name at least one code":          {"sync", "--fail-on", ""},
		"never finds install-blocked":     {"sync", "--fail-on", "install-blocked"},
		"install-blocked needs --cluster": {"plan", "--fail-on", "install-blocked"},
		"--base names no file":            {"plan", "--base", ""},
	} {
		h.Contains(t, s.run(2, args...), message)
	}
	h.Equal(t, "the requests", len(s.TakeRequests()), 0)
}

func TestDiffFailsOnCodes(t *testing.T) {
	t.Parallel()
	old, now := h.WriteFiles(t, t.TempDir(), fbctest.Files(several("a", "b")...)), h.WriteFiles(t, t.TempDir(), fbctest.Files(several("a")...))
	h.Run(t, 0, "diff", old, now, "--fail-on", "stranded")
	h.Contains(t, h.Run(t, 1, "diff", old, now, "--fail-on", "stranded", "--fail-on", "package-removed").Stdout, "Failed on:\n  ! package b goes")
}

func TestCheckSaysWhichFilesItLeavesOut(t *testing.T) {
	t.Parallel()
	const source = "sources:\n  - {name: up, type: fbc, image: registry.example.com/index:v1, caFile: ca.pem, authorizationToken: {file: auth.json}"
	config := h.WriteConfig(t, source+", verify: {publicKeys: cosign.pub}}\n  - {name: own, type: directory, path: operators}\n")
	h.Contains(t, h.Run(t, 2, "check", "--config", config).Stderr, "cosign.pub")
	said := strings.ReplaceAll(h.Run(t, 0, "check", "--config", config, "--skip-files").Stdout, filepath.Dir(config)+"/", "")
	h.Equal(t, "the report", said, `The config is valid: 2 sources, 0 derived catalogs.
Left out, and not checked:
  sources[0].caFile: ca.pem
  sources[0].authorizationToken.file: auth.json
  sources[0].verify.publicKeys[0]: cosign.pub
  sources[1].path: operators
`)
	h.Contains(t, h.Run(t, 0, "check", "--config", h.WriteConfig(t, source+"}\n")).Stdout, "Missing on this machine:\n  sources[0].caFile")
	h.Run(t, 2, "check", "--config", h.WriteConfig(t, source+", pakages: a}\n"), "--skip-files")
}
