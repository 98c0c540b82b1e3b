package promotion

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func revisionOf(image string) string {
	repository, sum, _ := strings.Cut(image, "@sha256:")
	return repository + ":rev-" + sum[:12]
}

func TestAFollowerServesEachRevisionOfACuratedCatalog(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0", "1.1.0", "1.2.0")
	upstream := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("mailer", "1.0.0", "2.0.0").Deprecate("olm.bundle", "mailer.v1.0.0", "Upgrade.")))
	target.SetFault(ocitest.QuayManifests())
	config := func(rules string) string {
		return "sources:\n" + own.source("own") + fbctest.PathSource("upstream", upstream) +
			derived("own, upstream", "rules: "+rules, target.Publish("out/prod", "tags: [latest, stable]"))
	}
	dev := h.StartDaemon(t, config("[]"))
	var revisions []string
	graphs, image := map[string][]string{}, ""
	// The block gives 1.2.0 other edges, and so another image under the same tag.
	for _, rules := range []string{"", "[{package: cache, block: 1.1.0}]", "[{package: '*', latest: 1}]"} {
		if rules != "" {
			dev.Reload(config(rules))
		}
		image = awaitPush(t, dev, "prod", image)
		revisions, graphs[image] = append(revisions, image), ocitest.ServedGraph(t, dev, "prod")
		h.Equal(t, "the moved tags", []string{target.Digest("out/prod:latest"), target.Digest("out/prod:stable")}, []string{image, image})
	}
	h.Contains(t, h.Run(t, 0, "status", "--server", dev.URL).Stdout, "Published prod as "+image)
	h.Contains(t, dev.Get("/catalogs/prod"), image)
	h.Equal(t, "the metric", dev.Metric(`catalogsync_publish_failing{source="prod"}`), 0)
	dev.Stop()

	prod := h.StartDaemon(t, "sources:\n"+fbctest.ImageSource("prod", image))
	h.Equal(t, "the follower's phase", prod.Settle("prod").Phase, status.Succeeded)
	for _, revision := range revisions {
		prod.Reload("sources:\n" + fbctest.ImageSource("prod", revision))
		h.Equal(t, "the follower's findings", len(prod.Sync("prod").Findings), 0)
		ocitest.SameGraph(t, graphs[revision], ocitest.ServedGraph(t, prod, "prod"))
		h.Equal(t, "the revision's own tag", target.Digest(revisionOf(revision)), revision)
		for name, bundle := range servedImages(t, prod, "prod") {
			if strings.HasPrefix(name, "cache.") {
				h.Equal(t, "what Quay would serve", target.Digest(bundle), bundle)
			}
		}
	}
	h.Contains(t, fbcOf(target, revisions[0]), "olm.deprecations", "registry.example.com/bundles/mailer:v2.0.0")
}

func TestSyncGivesTheDigestAndTheSameContentGivesTheSame(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0", "1.1.0").put("mailer", "1.0.0")
	config := "sources:\n" + own.source("own") + derived("own", "packages: cache", target.Publish("out/prod", "tags: candidate"))
	image, _ := syncOnce(t, 0, config)
	h.Equal(t, "the tags", target.Tags("out/prod"), []string{"candidate", strings.Split(revisionOf(image), "/prod:")[1]})
	h.Equal(t, "the tag's image", target.Digest("out/prod:candidate"), image)
	h.Equal(t, "mailer is published", strings.Contains(fbcOf(target, image), "mailer"), false)

	target.TakeRequests()
	var report struct{ Catalogs []status.Catalog }
	h.Check(t, json.Unmarshal([]byte(h.Run(t, 0, "sync", "-o", "json", "--config", h.WriteConfig(t, config)).Stdout), &report))
	h.Equal(t, "the image from a new store", report.Catalogs[1].Publish.Image, image)
	h.Equal(t, "what was sent again", ocitest.Matching(target.TakeRequests(), "PUT "), []string{})
}

func TestAFailingSourceTakesNothingFromADerivedImage(t *testing.T) {
	t.Parallel()
	target, own, other := ocitest.New(t), newFolder(t).put("cache", "1.0.0"), newFolder(t).put("mailer", "1.0.0")
	config := func(repository string) string {
		return "sources:\n" + own.source("own") + other.source("other") + derived("own, other", target.Publish(repository))
	}
	syncOnce(t, 0, config("out/prod"))
	own.put("cache", "1.0.0", "2.0.0")
	h.Check(t, os.Rename(other.dir, filepath.Join(own.dir, ".away")))
	image, report := syncOnce(t, 1, config("out/prod"))
	h.Contains(t, report, "kept package mailer")
	h.Contains(t, fbcOf(target, image), "cache.v2.0.0", "mailer.v1.0.0")

	image, report = syncOnce(t, 1, config("out/first"))
	h.Contains(t, report, "the first push waits for source other")
	h.Equal(t, "a first push of half the catalog", image, "")
}

func TestEachTagIsGuardedOnItsOwn(t *testing.T) {
	t.Parallel()
	target, own, other := ocitest.New(t), newFolder(t).put("cache", "1.0.0"), newFolder(t).put("mailer", "1.0.0")
	config := func(sources, tags string) string {
		return "sources:\n" + own.source("own") + other.source("other") + derived(sources, target.Publish("out/prod", "tags: "+tags))
	}
	syncOnce(t, 0, config("own", "small"))
	whole, _ := syncOnce(t, 0, config("own, other", "whole"))
	own.put("cache", "1.0.0", "2.0.0")
	h.Check(t, os.RemoveAll(other.dir))
	image, report := syncOnce(t, 1, config("own, other", "[new, small, whole]"))
	h.Contains(t, report, "tag whole is not moved", "mailer")
	h.Equal(t, "the tags", []string{target.Digest("out/prod:new"), target.Digest("out/prod:small"), target.Digest("out/prod:whole")}, []string{image, image, whole})
}

func TestNoTagMovesBeforeTheRevisionHasItsOwn(t *testing.T) {
	t.Parallel()
	target, own := ocitest.New(t), newFolder(t).put("cache", "1.0.0")
	d := h.StartDaemon(t, "sources:\n"+own.source("own")+derived("own", target.Publish("out/prod")))
	first := awaitPush(t, d, "prod", "")
	target.Break("PUT /v2/out/prod/manifests/rev-", refusal)
	own.put("cache", "1.0.0", "2.0.0")
	d.Sync("own")
	h.Eventually(t, "the push has failed", func() bool { return d.Metric(`catalogsync_publish_failing{source="prod"}`) == 1 })
	h.Equal(t, "latest", target.Digest("out/prod:latest"), first)
	h.Equal(t, "what is served", slices.Sorted(maps.Keys(servedImages(t, d, "prod"))), []string{"cache.v1.0.0", "cache.v2.0.0"})
	h.Contains(t, d.Get("/"), "Publishing prod failed")

	target.SetFault(nil)
	h.Equal(t, "latest after the retry", awaitPush(t, d, "prod", first), target.Digest("out/prod:latest"))
}

func TestNoCatalogOverwritesAnImageThatItIsMadeFrom(t *testing.T) {
	t.Parallel()
	check := func(code int, tags string) string {
		config := "sources:\n" + fbctest.ImageSource("up", "r.example.com/index") + derived("up", "publish: {repository: r.example.com/index, tags: "+tags+"}")
		return h.Run(t, code, "check", "--config", h.WriteConfig(t, config)).Stderr
	}
	h.Contains(t, check(2, "[curated, latest]"), "would overwrite the image of source up")
	check(0, "[curated]")
}
