package mirror

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/finding"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func hasFinding(d *h.Daemon, code finding.Code) bool {
	return slices.ContainsFunc(d.Catalog("prod").Findings, func(f catalog.Finding) bool { return f.Code == code })
}

func TestSyncMirrorsBeforeItPublishes(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	platforms, err := random.Index(512, 1, 2)
	h.Check(t, err)
	m.upstream.Push("tools/backup:3", m.randomImage())
	extra := m.upstream.Push("tools/extra:1", m.randomImage())
	byTag := m.upstream.Host + "/tools/backup:3"
	app := m.offer("app", one("1.0.0"), m.upstream.Push("operands/db:1", platforms), byTag)
	app.Bundles[0].Properties = append(app.Bundles[0].Properties, fbctest.Property("olm.package.required", `{"packageName":"lib","versionRange":">=1.0.0"}`))
	m.write(app)
	m.offer("lib", one("1.0.0"))
	m.offer("unwanted", one("1.0.0"))
	config := h.WriteConfig(t, m.config(m.to("additionalImages: ["+extra+"]"), "packages: [app]", "dependencies: include", m.mirror.Publish("catalog")))

	h.Run(t, 0, "sync", "--config", config, "--dry-run")
	h.Equal(t, "the requests of a dry run", m.front.TakeRequests(), nil)
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "mirrored 7 of 7 images")
	files, _ := m.mirror.Pull("catalog:latest")
	published := bundlesOfFBC(t, files)
	h.Equal(t, "what is published", slices.Sorted(maps.Keys(published)), []string{"app.v1.0.0", "lib.v1.0.0"})
	m.expectWhole("the published catalog", published)
	h.Equal(t, "the export", bundlesExported(t, config, "prod"), published)
	h.Check(t, m.pull(m.place(extra)))
	h.Equal(t, "an unwanted image is copied", m.has(m.needs["unwanted.v1.0.0"][0]), false)
	listed := decodeReport(t, images(t, 0, config, "-o", "json").Stdout).Images
	h.Equal(t, "the images that are listed", len(listed), 7)
	for _, image := range listed {
		h.Check(t, m.pull(image.Destination))
		repository, _, _ := strings.Cut(m.direct(image.Destination), "@")
		h.Equal(t, repository+" has a tag", len(m.mirror.Tags(repository)) > 0, true)
	}

	m.upstream.TakeRequests()
	m.front.TakeRequests()
	h.Run(t, 0, "sync", "--config", config)
	h.Equal(t, "what the source is asked again", m.upstream.TakeRequests(), []string{"GET /v2/", "HEAD /v2/tools/backup/manifests/3"})
	h.Equal(t, "what is written again", ocitest.Matching(m.front.TakeRequests(), "PUT "), []string{})

	moved := m.upstream.Push("tools/backup:3", m.randomImage())
	h.Run(t, 0, "sync", "--config", config)
	h.Equal(t, "the tag in the mirror", m.mirror.Digest(m.direct(m.place(byTag))), m.direct(m.place(moved)))

	m.upstream.Server.Close()
	m.front.Break("", h.Reply(http.StatusServiceUnavailable, "down"))
	h.Equal(t, "what a restart serves with no network", bundlesServed(h.StartDaemonAt(t, config)), published)
}

func TestOneImageHoldsUpOnlyItsBundles(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	late := m.randomImage()
	digest, err := late.Digest()
	h.Check(t, err)
	missing := m.upstream.Host + "/operands/late@" + digest.String()
	m.offer("missing", one("1.0.0"), missing)
	m.offer("unlisted", one("1.0.0"), "registry.invalid/db@"+digest.String())
	m.offer("slow", one("1.0.0"))
	m.offer("fine", one("1.0.0"))
	release := make(chan struct{})
	m.upstream.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.Contains(request.URL.Path, "/operators/slow/blobs/") {
			select {
			case <-release:
			case <-request.Context().Done():
			}
		}
		registry.ServeHTTP(w, request)
	})
	d := h.StartDaemon(t, m.config(m.to()))
	m.expectWhole("the catalog", awaitBundles(t, d, "fine.v1.0.0"))
	h.Eventually(t, "the history gives the cause", func() bool { return strings.Contains(d.Get("/api/v1/history?catalog=prod"), `"kind":"mirror"`) })
	h.Eventually(t, "pending names the images and the causes", func() bool {
		text := d.Get("/api/v1/pending")
		return strings.Contains(text, missing+" is missing at its source") && strings.Contains(text, "registry.invalid is not under `registries`") &&
			strings.Contains(text, m.needs["slow.v1.0.0"][1]+" is being copied")
	})
	h.Equal(t, "the images that fail", d.Metric(`catalogsync_mirror_images{catalog="prod",state="failing"}`), 2)
	h.Equal(t, "there is a finding", hasFinding(d, finding.NotMirrored), true)

	close(release)
	m.upstream.Push("operands/late:1", late)
	m.expectWhole("the catalog", awaitBundles(t, d, "fine.v1.0.0", "missing.v1.0.0", "slow.v1.0.0"))
	d.Stop()
	h.Contains(t, h.Run(t, 1, "sync", "--config", d.Config).Stdout, "not mirrored: registry.invalid/db@")
}

func TestWhatTheMirrorLosesIsCopiedAgain(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	d := h.StartDaemon(t, m.config(m.to()))
	served := awaitBundles(t, d, "app.v1.0.0")
	m.upstream.Break("", h.Reply(http.StatusForbidden, "no"))
	m.mirror.Delete(m.direct(m.place(m.needs["app.v1.0.0"][0])))
	m.deleteLayer(m.needs["app.v1.0.0"][1])
	d.Sync("up")
	h.Eventually(t, "both losses are noticed", func() bool { return d.Catalog("prod").Mirror.Lost == 2 && hasFinding(d, finding.MirrorLost) })
	h.Equal(t, "what is served meanwhile", bundlesServed(d), served)
	m.upstream.SetFault(nil)
	d.Sync("up")
	h.Eventually(t, "the finding has gone", func() bool { return !hasFinding(d, finding.MirrorLost) })
	m.expectWhole("the catalog", served)
}

func TestOperandsAreReadFromABundleThatTheIndexNamesByTag(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	config := h.WriteConfig(t, m.config(m.to()))
	for range 2 {
		_, operand := m.offerByTag()
		h.Run(t, 0, "sync", "--config", config)
		exported := bundlesExported(t, config, "prod")
		h.Equal(t, "the bundles", len(exported), 1)
		m.expectWhole("the export", exported)
		h.Contains(t, images(t, 0, config).Stdout, operand)
	}
}

func TestLatestFallsBackPastRefusedBundles(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	m.offer("app", []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0"}, m.upstream.Host+"/operands/gone"+digest("1"))
	config := h.WriteConfig(t, m.config(m.to(), "rules: [{package: app, latest: 1}]"))
	for range 2 {
		h.Run(t, 1, "sync", "--config", config)
		h.Equal(t, "the export", bundlesExported(t, config, "prod"), map[string]string{"app.v1.0.0": m.place(m.needs["app.v1.0.0"][0])})
	}
}

func TestANewMirrorMovesABundleOnlyOnceItIsCopied(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	own := m.needs["app.v1.0.0"][0]
	config := synced(t, m.config())
	h.WriteFile(t, config, m.config(m.to(), fmt.Sprintf("rewriteImages: [{from: %q, to: %q}]", m.upstream.Host, m.host+"/moved")))
	h.Contains(t, h.Run(t, 0, "plan", "--config", config).Stdout, "whether they can be is not known: app.v1.0.0")
	m.front.Break("POST ", h.Reply(http.StatusForbidden, `{"errors":[{"code":"DENIED","message":"over quota"}]}`))
	h.Contains(t, h.Run(t, 1, "sync", "--config", config).Stdout, "over quota")
	h.Equal(t, "the image before the copy", bundlesExported(t, config, "prod")["app.v1.0.0"], own)
	m.front.SetFault(nil)
	h.Run(t, 0, "sync", "--config", config)
	moved := bundlesExported(t, config, "prod")["app.v1.0.0"]
	h.Equal(t, "the image after the copy", moved, strings.Replace(own, m.upstream.Host, m.host+"/moved", 1))
	h.Check(t, m.pull(moved))
}

func TestANewStorePublishesNothingThatItCannotCopy(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	text := m.config(m.to(), m.mirror.Publish("catalog"))
	synced(t, text)
	m.offer("app", one("2.0.0"))
	m.upstream.Break("", h.Reply(http.StatusForbidden, "no"))
	h.Run(t, 1, "sync", "--config", h.WriteConfig(t, text))
	files, _ := m.mirror.Pull("catalog:latest")
	published := bundlesOfFBC(t, files)
	h.Equal(t, "what is published", slices.Sorted(maps.Keys(published)), []string{"app.v1.0.0"})
	m.expectWhole("the published catalog", published)
}

func TestAnInlineBundleIsNotSentToAMirrorThatLacksIt(t *testing.T) {
	t.Parallel()
	m, catalogs := newMirrored(t), ocitest.New(t)
	operand := m.upstream.Push("operators/app:v1", m.randomImage())
	files := sample.New("app", "1.0.0").Files()
	for i := range files {
		files[i].Data = bytes.ReplaceAll(files[i].Data, []byte("registry.example.com/samples/app:v1.0.0"), []byte(operand))
	}
	h.WriteFiles(t, filepath.Join(m.folder, "app"), files)
	rewrite := fmt.Sprintf("rewriteImages: [{from: %q, to: %q}]", catalogs.Host, m.host+"/moved")
	text := m.config(m.to(), rewrite, catalogs.Publish("catalog", "serveImages: true"))
	config := h.WriteConfig(t, strings.Replace(text, "type: fbc", "type: directory", 1))
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "[unchecked-images]")
	h.Check(t, m.pull(m.place(operand)))
	image, _ := catalogs.Pull("catalog:latest")
	for _, named := range []map[string]string{bundlesOfFBC(t, image), bundlesServed(h.StartDaemonAt(t, config))} {
		h.Contains(t, named["app.v1.0.0"], catalogs.Host+"/catalog-bundles/app@")
	}
}

func TestRewriteImagesWaitsWhereItCanLook(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	m.write(operator("far", "registry.example.com/bundles/far"+digest("1")))
	own := m.needs["app.v1.0.0"][0]
	d := h.StartDaemon(t, m.config(fmt.Sprintf("rewriteImages: [{from: %q, to: %q}, {from: registry.example.com, to: far.invalid}]", m.upstream.Host, m.host)))
	awaitBundles(t, d, "far.v1.0.0")
	h.Eventually(t, "pending says why", func() bool { return strings.Contains(d.Get("/api/v1/pending"), "is not in its registry yet") })
	h.Equal(t, "there is a finding", hasFinding(d, finding.UncheckedImages), true)
	h.Contains(t, h.Run(t, 0, "images", "--server", d.URL, "--catalog", "prod").Stdout, own)

	m.mirror.Push("bundles/app:v1", m.upstream.Platforms(own)[0])
	h.Check(t, m.pull(awaitBundles(t, d, "app.v1.0.0", "far.v1.0.0")["app.v1.0.0"]))
	h.Equal(t, "the requests to the source", m.upstream.TakeRequests(), nil)
	h.Equal(t, "the writes to the mirror", ocitest.Matching(m.front.TakeRequests(), "PUT "), []string{})
}

func TestAReplicaThatDoesNotLeadOnlyLooks(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	cluster := httptest.NewServer(h.Reply(http.StatusServiceUnavailable, "down"))
	t.Cleanup(cluster.Close)
	d := h.StartDaemon(t, m.config(m.to())+"kubernetes: {enabled: true, leaderElection: true, namespace: olm}\n",
		"KUBECONFIG="+h.WriteKubeconfig(t, cluster.URL))
	h.Eventually(t, "pending says why", func() bool { return strings.Contains(d.Get("/api/v1/pending"), "has not been copied by the leader") })
	h.Equal(t, "what is served", len(bundlesServed(d)), 0)
	h.Equal(t, "the requests to the source", m.upstream.TakeRequests(), nil)
	h.Equal(t, "the uploads", ocitest.Matching(m.front.TakeRequests(), "POST "), []string{})
	synced(t, m.config(m.to()))
	m.expectWhole("the replica", awaitBundles(t, d, "app.v1.0.0"))
	h.Contains(t, h.Run(t, 1, "prune", "--server", d.URL, "--catalog", "prod", "--delete").Stderr, "only the leader")
}

func TestSyncShowsTheMirrorsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	command := fmt.Sprintf("%q sync --config %q", h.Binary(), h.WriteConfig(t, m.config(m.to())))
	output := h.Exec(t, h.Tool(t, "script", "install util-linux"), "--quiet", "--return", "--command", command, "/dev/null").Expect(t, 0)
	h.Contains(t, output.Stdout, "mirroring 0 of 2 images", "mirroring 2 of 2 images", "mirrored 2 of 2 images")
}

func TestALaterStageIsSavedFromTheMirrorOfAnEarlierOne(t *testing.T) {
	t.Parallel()
	m := newMirrored(t)
	m.offer("app", one("1.0.0"))
	config := synced(t, m.config(m.to())+"  - {name: later, sources: [prod]}\n")
	m.upstream.Break("", h.Reply(http.StatusNotFound, "gone"))
	h.Contains(t, h.Run(t, 0, "save", "--config", config, "--catalog", "later", "--dir", t.TempDir()).Stdout, "Saved later and 2 images")
}
