package outputs

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAFailureOnANewStoreHarmsOnlyItsRepository(t *testing.T) {
	for _, route := range []string{"/beta/tags/list", "/beta/manifests/2.0.0", "/beta/blobs/"} {
		t.Run(route, func(t *testing.T) {
			s := newSite(t, "alpha:1.0.0", "beta:1.0.0", "beta:2.0.0", "deleted:1.0.0", "excluded:1.0.0", "pinned:1.0.0", "pinned:2.0.0")
			s.push("alpha:2.0.0")
			s.delete("deleted:1.0.0")
			s.source.Break(route, refusal)
			s.newStore("exclude: excluded", "pins: pinned:1.0.0")
			h.Contains(t, s.sync(1, "--allow-removals"), "kept package beta", "repository beta cannot be read")
			fbc, archives := s.export(1)
			h.Contains(t, fbc, "beta/catalogsync.json is kept", "repository beta cannot be read")
			h.Contains(t, archives, "beta@2.0.0.tar.gz")
			want := []string{"alpha:1.0.0", "alpha:2.0.0", "beta:1.0.0", "beta:2.0.0", "pinned:1.0.0"}
			same(t, "latest", bundlesIn(t, published(s.target, "out/all:latest")), want...)
			same(t, "the FBC", bundlesIn(t, exported(t, s.fbc)), want...)
			// A source's archives are all that it stores, so that a restored source can be unpinned.
			same(t, "the archives", archivesIn(t, s.archives), append(want, "pinned:2.0.0")...)
			h.Exec(t, h.Opm(t), "validate", s.fbc).Expect(t, 0)

			s.source.SetFault(nil)
			s.sync(0)
			s.export(0)
		})
	}
}

func TestARejectedHeadOnANewStoreIsKept(t *testing.T) {
	s := newSite(t, "alpha:1.0.0", "alpha:2.0.0")
	s.source.Push("ops/alpha:2.0.0", ocitest.Bundle(t, brokenBundle("alpha", "2.0.0")))
	s.newStore()
	h.Contains(t, s.sync(1), "alpha:2.0.0 is rejected")
	s.export(1)
	s.expect("alpha:1.0.0", "alpha:2.0.0")
	s.delete("alpha:2.0.0")
	s.sync(0)
	s.export(0)
	s.expect("alpha:1.0.0")
}

func TestAnEmptyListingOnANewStoreIsHeldUntilAllowed(t *testing.T) {
	s := newSite(t, many(3)...)
	empty := func() { s.source.Break("/_catalog", h.Reply(http.StatusOK, `{"repositories": []}`)) }
	empty()
	s.newStore()
	for range 2 {
		h.Contains(t, s.sync(1), "shows nothing", "--allow-removals")
		s.export(1)
		s.expect(many(3)...)
	}
	s.sync(0, "--allow-removals")
	s.export(0)
	s.expect()

	// The leave does not cover what another store writes afterwards.
	allowed := s.config
	s.source.SetFault(nil)
	s.newStore()
	s.sync(0)
	s.export(0)
	empty()
	s.config = allowed
	s.sync(1)
	s.export(1)
	s.expect(many(3)...)
}

func TestADaemonHoldsManyRemovalsOnEveryPushUntilTriggered(t *testing.T) {
	s := newSite(t, many(14)...)
	s.delete(many(11)...)
	s.newStore()
	d := h.StartDaemonAt(t, s.config)
	image := ""
	await := func() {
		h.Eventually(t, "another image is published", func() bool { return d.Source("ops").Publish.Image != image })
		image = d.Source("ops").Publish.Image
	}
	await()
	s.push("new:1.0.0")
	d.Sync("ops")
	await()
	h.Eventually(t, "the hold is explained", func() bool { return strings.Contains(d.Source("ops").Publish.Error, "11 of 14") })
	h.Contains(t, d.Source("ops").Publish.Error, "catalogsync trigger ops --allow-removals")
	s.export(1, "--server", d.URL)
	s.expect(append(many(14), "new:1.0.0")...)

	h.Run(t, 0, "trigger", "ops", "--server", d.URL, "--allow-removals")
	await()
	d.Settle("ops")
	s.export(0, "--server", d.URL)
	s.expect(append(many(14)[11:], "new:1.0.0")...)
	if state := d.Source("ops"); state.Publish.Error != "" || len(state.KeptInImage) > 0 {
		t.Errorf("the hold still shows: %+v", state)
	}
}

func TestAdditionsDoNotReleaseHeldRemovals(t *testing.T) {
	s := newSite(t, many(12)...)
	s.delete(many(11)...)
	s.push(many(24)[12:]...)
	for range 3 {
		s.newStore()
		h.Contains(t, s.sync(1), "11 of 12")
		s.export(1)
		s.expect(many(24)...)
	}
}

func TestConfirmedRemovalsGoHoweverManyAddUp(t *testing.T) {
	s := newSite(t, many(14)...)
	for _, some := range [][]string{many(6), many(12)[6:]} {
		s.delete(some...)
		s.sync(0)
	}
	s.source.Break("/", refusal)
	s.sync(1)
	s.export(0)
	s.expect(many(14)[12:]...)
}

func TestAStoreThatIsBehindAndCannotPollTakesNothingAway(t *testing.T) {
	s := newSite(t, "alpha:1.0.0")
	behind := s.config
	s.push("alpha:2.0.0")
	s.newStore()
	s.sync(0)
	s.export(0)
	s.config = behind
	s.source.Break("/", refusal)
	s.sync(1)
	s.export(1)
	s.expect("alpha:1.0.0", "alpha:2.0.0")
}

func TestOutputsThatRecordNoOriginsAreGuardedToo(t *testing.T) {
	s := newSite(t, "alpha:1.0.0", "alpha:2.0.0", "beta:1.0.0", "deleted:1.0.0", "excluded:1.0.0")
	origins := regexp.MustCompile(`(?m),"catalogsyncOrigins":.*\}$`)
	var files []archive.File
	for _, name := range glob(t, s.fbc, "*", "*.json") {
		plain := origins.ReplaceAllString(read(t, name), "}")
		h.WriteFile(t, name, plain)
		files = append(files, archive.File{Path: "configs/" + filepath.Base(filepath.Dir(name)) + "/catalog.json", Data: []byte(plain)})
	}
	s.target.Push("out/all:latest", ocitest.Image(t, nil, ocitest.Layer(t, files)))
	ledger := filepath.Join(s.archives, ".catalogsync-archives")
	h.WriteFile(t, ledger, regexp.MustCompile(` .*`).ReplaceAllString(read(t, ledger), ""))

	s.delete("deleted:1.0.0")
	s.source.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/alpha/manifests/2.0.0") || strings.Contains(request.URL.Path, "/beta/") {
			registry = refusal
		}
		registry.ServeHTTP(w, request)
	})
	s.newStore("exclude: excluded")
	s.sync(1)
	s.export(1)
	s.expect("alpha:1.0.0", "alpha:2.0.0", "beta:1.0.0")
}

func TestAnArchiveWithAnAlteredNameAndNoOriginsIsGuarded(t *testing.T) {
	s := newSite(t, "alpha:1.0.0")
	s.source.Push("ops/team/beta:1.0.0", ocitest.Bundle(t, bundle("beta", "1.0.0")))
	s.sync(0)
	s.export(0)
	before, ledger := archivesIn(t, s.archives), filepath.Join(s.archives, ".catalogsync-archives")
	h.WriteFile(t, ledger, regexp.MustCompile(` .*`).ReplaceAllString(read(t, ledger), ""))
	s.source.Break("/team/beta/", refusal)
	s.newStore()
	s.sync(1)
	s.export(1)
	same(t, "the archives", archivesIn(t, s.archives), before...)
}

func TestADamagedReleaseHarmsOnlyItself(t *testing.T) {
	cnr, target, dir := h.NewRegistry(t), ocitest.New(t), t.TempDir()
	for _, name := range []string{"alpha", "beta", "deleted"} {
		cnr.PushOperator("ops", "1.0.0", sample.New(name, "1.0.0"))
	}
	config := h.WriteConfig(t, "sources:\n"+cnr.Source("ops", target.Publish("out/all")))
	export := func(code int) string {
		return h.Run(t, code, "export", "--config", config, "--catalog", "ops", "--archives", "--dir", dir).Stderr
	}
	h.Run(t, 0, "sync", "--config", config)
	export(0)
	next := sample.New("alpha", "1.0.0", "2.0.0")
	cnr.PushOperator("ops", "2.0.0", next)
	cnr.PushOperator("ops", "2.0.0", sample.New("beta", "2.0.0"))
	cnr.Delete("ops/deleted")
	h.Run(t, 0, "sync", "--config", config)
	data := filepath.Join(filepath.Dir(config), "data")
	for _, name := range glob(t, data, "archives", "*.tar.gz") {
		if read(t, name) == string(next.Blob()) {
			h.WriteFile(t, name, "rot")
		}
	}
	h.Contains(t, export(1), "alpha@2.0.0.tar.gz", "damaged")
	same(t, "the archives", archivesIn(t, dir), "alpha:1.0.0", "beta:2.0.0")

	h.Check(t, os.RemoveAll(filepath.Join(data, "compiled")))
	cnr.Break("/alpha/", refusal)
	h.Contains(t, h.Run(t, 1, "sync", "--config", config).Stdout, "kept package alpha")
	same(t, "latest", bundlesIn(t, published(target, "out/all:latest")), "alpha:1.0.0", "alpha:2.0.0", "beta:2.0.0")
}

func TestAFolderThatHidesOthersKeepsThem(t *testing.T) {
	source, dir := t.TempDir(), t.TempDir()
	h.WriteFiles(t, filepath.Join(source, "team", "alpha", "1.0.0"), bundle("alpha", "1.0.0"))
	h.WriteFiles(t, filepath.Join(source, "beta", "1.0.0"), bundle("beta", "1.0.0"))
	for _, code := range []int{0, 1} {
		config := folderConfig(t, source)
		h.Run(t, 0, "sync", "--config", config)
		h.Run(t, code, "export", "--config", config, "--catalog", "derived", "--dir", dir)
		same(t, "the FBC", bundlesIn(t, exported(t, dir)), "alpha:1.0.0", "beta:1.0.0")
		h.WriteFile(t, filepath.Join(source, "team", "package.yaml"), "packageName: team\nchannels: []\n")
	}
}

func TestADerivedCatalogsArchivesHoldEveryBundle(t *testing.T) {
	for name, folderOf := range map[string]func(version string) string{
		"the path is one package":        func(version string) string { return version },
		"the package spans repositories": func(version string) string { return "line-" + version[:1] + "/" + version },
	} {
		t.Run(name, func(t *testing.T) {
			source, dir := t.TempDir(), t.TempDir()
			previous := ""
			for _, version := range []string{"1.0.0", "1.1.0", "2.0.0", "2.1.0"} {
				h.WriteFiles(t, filepath.Join(source, folderOf(version)), sample.Operator{Name: "alpha"}.Bundle(sample.Version{Version: version, Replaces: previous}, "stable"))
				previous = version
			}
			config := folderConfig(t, source)
			h.Run(t, 0, "sync", "--config", config)
			h.Run(t, 0, "export", "--config", config, "--catalog", "derived", "--archives", "--dir", dir)
			restored := h.StartDaemonAt(t, folderConfig(t, dir))
			restored.Settle("ops")
			same(t, "the restored catalog", bundlesIn(t, restored.Get("/catalogs/ops/api/v1/all")), "alpha:1.0.0", "alpha:1.1.0", "alpha:2.0.0", "alpha:2.1.0")
		})
	}
}

func TestASourceThatNeverSyncedHoldsUpNoOtherInAnExport(t *testing.T) {
	cnr, dir := h.NewRegistry(t), t.TempDir()
	cnr.PushOperator("first", "1.0.0", sample.New("alpha", "1.0.0"))
	cnr.PushOperator("second", "1.0.0", sample.New("beta", "1.0.0"))
	run := func(code int, sources string) {
		config := h.WriteConfig(t, "sources:\n"+cnr.Source("first")+cnr.Source("second")+"catalogs: [{name: all, sources: ["+sources+"]}]")
		h.Exec(t, h.Binary(), "sync", "--config", config)
		h.Run(t, code, "export", "--config", config, "--catalog", "all", "--dir", dir)
	}
	run(0, "first, second")
	cnr.PushOperator("first", "2.0.0", sample.New("alpha", "2.0.0"))
	cnr.Break("namespace=second", refusal)
	run(1, "first, second")
	same(t, "the FBC", bundlesIn(t, exported(t, dir)), "alpha:2.0.0", "beta:1.0.0")
	run(0, "first")
	same(t, "the FBC", bundlesIn(t, exported(t, dir)), "alpha:2.0.0")
}

func TestATypoInAFilterEmptiesNoOutput(t *testing.T) {
	for _, typo := range []string{"packages: alhpa", "tags: v1*"} {
		s := newSite(t, "alpha:1.0.0", "beta:1.0.0")
		s.newStore(typo)
		h.Contains(t, s.sync(1), "the config selects nothing")
		s.export(1)
		s.expect("alpha:1.0.0", "beta:1.0.0")
		s.sync(0, "--allow-removals")
		s.export(0)
		s.expect()
	}
}
