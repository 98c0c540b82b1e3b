package holds

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/fbc"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const holdForAWeek = "{package: '*', minAge: 168h}"

func twelveBundles() (bundles []string) {
	for i := range 12 {
		bundles = append(bundles, fmt.Sprintf("p%02d:1.0.0", i))
	}
	return bundles
}

func TestOutputsHaveARetainedBundleUntilItsSuccessorIsServed(t *testing.T) {
	o := newOutlet(t, "a:1.0.0")
	h.WriteFiles(t, filepath.Join(o.source, "b"), sample.New("b", "1.0.0", "1.1.0").Files())
	o.configure(holdForAWeek)
	o.run(0)
	o.remove("a")
	o.add("stable", "a:2.0.0")
	rebuilt := sample.New("b", "1.0.0", "1.1.0")
	rebuilt.Extra = []archive.File{{Path: "1.1.0/extra.yaml", Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}")}}
	h.WriteFiles(t, filepath.Join(o.source, "b"), rebuilt.Files())
	objects := func() int { return strings.Count(o.read(o.fbc, "b/catalogsync.json"), "olm.bundle.object") }
	before := objects()
	for range 2 {
		o.run(0)
		o.expect("a:1.0.0", "b:1.0.0", "b:1.1.0")
		o.expectArchives("a@retained b@retained")
		h.Equal(t, "the objects of the rebuilt package", objects(), before)
	}
	o.validate()

	restored := &outlet{t: t, source: o.archives, fbc: t.TempDir()}
	restored.newStore()
	restored.catalogs("{name: prod, sources: [up]}")
	restored.sync(0)
	restored.exportFBC(0)
	o.expectIn("what the archives serve", restored.fbc, "a:1.0.0", "b:1.0.0", "b:1.1.0")

	o.configure("")
	o.run(0)
	o.expect("a:2.0.0", "b:1.0.0", "b:1.1.0")
	h.Equal(t, "the objects once the rebuild is served", objects(), before+1)
	h.Equal(t, "the archives of what is retained", len(o.glob(o.archives, "*retained*")), 0)
}

func TestTheArchiveOfARetainedBundleOfAnIndexHasItsSkipRange(t *testing.T) {
	for name, next := range map[string]string{"replaced": "2.0.0", "rebuilt": "1.1.0"} {
		t.Run(name, func(t *testing.T) {
			o := newOutlet(t)
			h.WriteFile(t, o.config, "sources:\n"+fbctest.PathSource("up", o.source)+"catalogs: [{name: prod, sources: [up], rules: ["+holdForAWeek+"]}]\n")
			push := func(version, image string) {
				pkg := fbctest.New("a", version)
				pkg.Channels[0].Entries[0].SkipRange, pkg.Bundles[0].Image = "<"+version, image
				h.WriteFiles(t, o.source, fbctest.Files(pkg))
				o.run(0)
			}
			push("1.1.0", "registry.example.com/a:first")
			push(next, "registry.example.com/a:second")
			o.expectArchives("a@retained")

			restored := &outlet{t: t, source: o.archives, fbc: t.TempDir()}
			restored.newStore()
			restored.catalogs("{name: prod, sources: [up]}")
			restored.sync(0)
			restored.exportFBC(0)
			h.Contains(t, o.read(restored.fbc, "a/catalogsync.json"), `"skipRange":"<1.1.0"`, "a:first")
		})
	}
}

func TestOutputsHoldAMassRemovalByRule(t *testing.T) {
	all := twelveBundles()
	o := newOutlet(t, all...)
	o.configure("{package: '*', channels: [stable]}")
	o.run(0)
	o.newStore()
	o.configure("{package: '*', channels: [stabel]}")
	h.Contains(t, o.run(1), "12 of 12 packages", "--allow-removals")
	o.expect(all...)

	o.newStore()
	o.add("fast", all...)
	o.configure("{package: '*', channels: [stable]}, {package: p00, block: 1.0.0}")
	h.Contains(t, o.run(1), "11 of")
	o.expect(all[1:]...)
	h.Equal(t, "the archives", len(o.glob(o.archives, "*.tar.gz")), 11)
	o.run(0, "--allow-removals")
	o.expect()
	o.expectArchives("")
}

func TestOutputsFollowACatalogThatHoldsARemovalAndNeverHoldABlock(t *testing.T) {
	all := twelveBundles()
	o := newOutlet(t, all...)
	o.configure("")
	o.run(0)
	o.configure("{package: '*', channels: [stabel]}")
	h.Exec(t, h.Binary(), "sync", "--config", o.config)
	o.export(0)
	o.expect(all...)
	o.newStore()
	o.configure("{package: '*', block: 1.0.0}")
	o.run(0)
	o.expect()
}

func TestABlockReachesAPackageThatAnOutputKeeps(t *testing.T) {
	o := newOutlet(t, "a:1.0.0", "a:1.1.0:1.0.0", "a:1.2.0:1.1.0", "a:1.3.0:1.2.0", "b:1.0.0")
	o.configure("")
	o.run(0)
	o.newStore()
	o.add("stable", "a:1.2.0:1.2.0") // A bundle that replaces itself is rejected.
	o.catalogs("{name: dev, sources: [up], rules: [{package: a, block: 1.1.0}]}", "{name: prod, sources: [dev], "+o.target.Publish("out/prod")+"}")
	o.run(1)
	o.expect("a:1.0.0", "a:1.2.0", "a:1.3.0", "b:1.0.0")
	o.expectArchives("a@1.0.0 a@1.2.0 a@1.3.0 b@1.0.0")
	o.validate()

	// This store has never read the source.
	o.newStore()
	o.remove("")
	o.configure("{package: a, block: 1.3.0}, {package: b, block: 1.0.0}")
	o.run(1)
	o.expect("a:1.0.0", "a:1.2.0")
	o.expectArchives("a@1.0.0 a@1.2.0")
	o.validate()
}

func TestABlockUnderLatestGoesThroughWhileTheSourceIsDown(t *testing.T) {
	o := newOutlet(t, "a:1.0.0", "a:1.1.0:1.0.0")
	o.configure("{package: a, latest: 1}")
	o.run(0)
	o.remove("")
	o.configure("{package: a, latest: 1, block: 1.1.0}")
	o.sync(1)
	o.export(0)
	o.expect("a:1.0.0")
	o.expectArchives("a@1.0.0")
	o.validate()
}

func TestANewStoreAddsNothingYoungToAnExport(t *testing.T) {
	o := newOutlet(t, "a:1.0.0", "b:1.0.0")
	fromNewStore := func(code int) string {
		o.newStore()
		o.catalogs("{name: dev, sources: [up], rules: ["+holdForAWeek+"]}", "{name: prod, sources: [dev]}")
		o.sync(0)
		return o.export(code)
	}
	fromNewStore(0)
	o.remove("a")
	o.add("stable", "a:2.0.0", "c:1.0.0")
	h.Contains(t, fromNewStore(1), "minAge holds them until")
	o.export(1)
	o.expectIn("the export", o.fbc, "a:1.0.0", "b:1.0.0")
	o.expectArchives("a@1.0.0 b@1.0.0")

	// The folder has the end of each wait, so the next store does not begin them again.
	for _, dir := range []string{o.fbc, o.archives} {
		for _, name := range o.glob(dir, ".catalogsync-waits@*") {
			ended := name[:strings.LastIndex(name, "@")] + "@20200101T000000.000000000Z"
			h.Check(t, os.Rename(filepath.Join(dir, name), filepath.Join(dir, ended)))
		}
	}
	fromNewStore(0)
	o.expectIn("the export", o.fbc, "a:2.0.0", "b:1.0.0", "c:1.0.0")
	h.Equal(t, "the marks of waits", len(o.glob(o.fbc, ".catalogsync-waits@*")), 0)
}

func TestOutputsLoseOnlyWhatIsBlockedWhileACatalogAwaitsItsMemory(t *testing.T) {
	o := newOutlet(t, "a:1.0.0", "a:1.1.0:1.0.0", "b:1.0.0")
	o.configure(holdForAWeek)
	o.run(0)
	memory := o.target.Digest("out/prod:memory-latest")
	o.target.Break("/manifests/memory-latest", h.Reply(http.StatusBadRequest, ""))
	o.add("stable", "b:2.0.0:1.0.0")
	o.newStore()
	o.configure(holdForAWeek)
	h.Contains(t, o.run(1), "does not know yet what it served before")
	h.Contains(t, h.Run(t, 1, "images", "--config", o.config, "--catalog", "prod").Stderr, "does not know yet")
	o.expect("a:1.0.0", "a:1.1.0", "b:1.0.0")

	o.configure(holdForAWeek + ", {package: a, block: 1.1.0}")
	o.run(1)
	o.expect("a:1.0.0", "b:1.0.0")
	o.expectArchives("a@1.0.0 b@1.0.0")
	o.target.SetFault(nil)
	h.Equal(t, "the published memory", o.target.Digest("out/prod:memory-latest"), memory)
	o.run(0)
	o.expect("a:1.0.0", "b:1.0.0")
}

func TestAStoreExportsWhatItBeganWithIntoItsOwnFolder(t *testing.T) {
	o := newOutlet(t, "a:1.0.0", "b:1.0.0")
	for _, packages := range []string{"a", "a,b"} {
		o.catalogs("{name: prod, sources: [up], packages: '" + packages + "', rules: [" + holdForAWeek + "]}")
		o.run(0)
	}
	o.expectIn("the export", o.fbc, "a:1.0.0", "b:1.0.0")
}

func TestAnEarlierStageLeavesAPackageOutByRuleWhileItFails(t *testing.T) {
	o := newOutlet(t, "a:1.0.0", "b:1.0.0")
	o.configure("")
	o.run(0)
	o.newStore()
	o.add("stable", "b:1.0.0:1.0.0")
	o.catalogs("{name: dev, sources: [up], packages: [a]}", "{name: prod, sources: [dev], "+o.target.Publish("out/prod")+"}")
	h.Exec(t, h.Binary(), "sync", "--config", o.config)
	o.export(0)
	o.expect("a:1.0.0")
}

func TestAStageServesABundleFromWhereTheEarlierOneDoes(t *testing.T) {
	o := newOutlet(t, "a:1.0.0")
	o.catalogs(
		"{name: dev, sources: [up], "+o.target.Publish("out/dev", "serveImages: true")+
			", rewriteImages: [{from: "+o.target.Host+"/out, to: near.example.com/olm}]}",
		"{name: prod, sources: [dev], rewriteImages: [{from: near.example.com, to: far.example.com}]}")
	o.run(0)
	h.Contains(t, o.imagesIn(o.fbc)["a:1.0.0"], "far.example.com/olm/dev-bundles/a@sha256:")
	h.Contains(t, h.Run(t, 0, "images", "--config", o.config, "--catalog", "prod").Stdout, "near.example.com/olm/dev-bundles/a@sha256:")
}

func TestAnImageRecordsItsSourcesAndBlocks(t *testing.T) {
	o := newOutlet(t, "a:1.0.0")
	push := func(rules string) (digest string, labels map[string]string) {
		o.configure("{package: '*', versions: '<2'}, " + rules)
		o.sync(0)
		_, labels = o.target.Pull("out/prod:latest")
		return o.target.Digest("out/prod:latest"), labels
	}
	first, labels := push("")
	h.Contains(t, labels[fbc.SourcesLabel], `[{"name":"up","digest":"sha256:`)
	o.add("stable", "a:2.0.0:1.0.0")
	o.newStore()
	same, _ := push("")
	h.Equal(t, "the image after a change that the catalog leaves out", same, first)

	_, blocked := push("{package: a, block: 0.9.0}")
	h.Equal(t, "the blocks", blocked[fbc.BlocksLabel], `[{"catalog":"prod","rule":1,"package":"a","versions":["0.9.0"]}]`)
	h.Equal(t, "the new image has the sources as they are now", blocked[fbc.SourcesLabel] != labels[fbc.SourcesLabel], true)
	_, lifted := push("")
	h.Equal(t, "the blocks once that is lifted", lifted[fbc.BlocksLabel], "")
}

func TestAFollowerRetainsNothingThatItsImageBlocks(t *testing.T) {
	o := newOutlet(t, "a:1.0.0")
	o.configure("")
	o.sync(0)
	follower := &outlet{t: t, fbc: t.TempDir()}
	follower.config = h.WriteConfig(t, "sources:\n"+ocitest.Entry("up", "type: fbc", "insecure: true", "image: "+o.target.Host+"/out/prod:latest")+
		"catalogs: [{name: prod, sources: [up], rules: ["+holdForAWeek+"]}]\n")
	follow := func(bundles ...string) {
		t.Helper()
		follower.sync(0)
		follower.exportFBC(0)
		follower.expectIn("the follower", follower.fbc, bundles...)
	}
	follow("a:1.0.0")
	o.remove("a")
	o.add("stable", "a:2.0.0")
	o.sync(0)
	follow("a:1.0.0")

	o.configure("{package: a, block: 1.0.0}")
	o.sync(0)
	follow()
	answer := h.Exec(t, h.Binary(), "explain", "--config", follower.config, "up/a@1.0.0")
	h.Contains(t, answer.Stdout, "rules[0].block of catalog prod")
}

func TestOneSourcesBlocksHaveNoSayOverAnothersPackages(t *testing.T) {
	o := newOutlet(t, "a:1.0.0")
	index := ocitest.Layer(t, []archive.File{{Path: "configs/" + fbc.IgnoreFile}})
	blocks := `[{"catalog": "other", "package": "*", "versions": ["*"]}]`
	o.target.Push("other:latest", ocitest.Image(t, map[string]string{fbc.ConfigsLabel: "/configs", fbc.BlocksLabel: blocks}, index))
	h.WriteFile(t, o.config, "sources:\n"+ocitest.Entry("up", "type: directory", "path: "+o.source)+
		ocitest.Entry("other", "type: fbc", "insecure: true", "image: "+o.target.Host+"/other:latest")+
		"catalogs: [{name: dev, sources: [up, other]}, {name: prod, sources: [dev], "+o.target.Publish("out/prod")+"}]\n")
	o.run(0)
	o.expect("a:1.0.0")
	_, labels := o.target.Pull("out/prod:latest")
	h.Equal(t, "the blocks that are passed on", labels[fbc.BlocksLabel], "")
}
