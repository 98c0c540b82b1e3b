package sources

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// awaitImage waits until the source `ops` has published another image than that one.
func awaitImage(t *testing.T, d *harness.Daemon, before string) (image string) {
	t.Helper()
	harness.Eventually(t, "a new catalog image is published", func() bool {
		image = d.Source("ops").Publish.Image
		return image != before
	})
	return image
}

func publishedFBC(r *ocitest.Registry) string {
	files, labels := r.Pull("out/all:latest")
	var fbc strings.Builder
	for path, text := range files {
		if strings.HasPrefix("/"+path, labels["operators.operatorframework.io.index.configs.v1"]+"/") {
			fbc.WriteString(text)
		}
	}
	return fbc.String()
}

func TestPublishedImagesCarryTheServedGraph(t *testing.T) {
	dir, r := t.TempDir(), ocitest.New(t)
	// In stable, 2.0.0 is only skipped and so has no edges; in fast it has its own.
	harness.WriteFiles(t, filepath.Join(dir, "alpha"), sample.Operator{
		Name: "alpha", Channels: []sample.Channel{{Name: "stable", Head: "3.0.0+build.1"}, {Name: "fast", Head: "2.0.0"}},
		Versions: []sample.Version{{Version: "1.0.0", Replaces: "0.1.0"}, {Version: "2.0.0", Replaces: "1.0.0"}, {Version: "3.0.0+build.1", Replaces: "1.0.0", Skips: []string{"2.0.0"}, SkipRange: "<3.0.0"}},
		Extra:    []archive.File{file("1.0.0/old.yaml", oldCRD)},
	}.Files())
	// The graph rule gives 3.0.0 another edge in each channel.
	for version, channels := range map[string][]string{"1.0.0": {"4.10", "fast"}, "2.0.0": {"fast"}, "3.0.0": {"4.10", "fast"}} {
		harness.WriteFiles(t, filepath.Join(dir, "beta", version), append(sample.Operator{Name: "beta"}.Bundle(sample.Version{Version: version}, channels...),
			file("metadata/dependencies.yaml", `dependencies: [{type: olm.package, value: {packageName: alpha, version: ">=1.0.0"}}]`)))
	}
	d := start(t, folderSource(dir, r.Publish("out/all")))
	awaitImage(t, d, "")
	graph := ocitest.ServedGraph(t, d, "ops")
	ocitest.SameGraph(t, graph, ocitest.Graph(t, publishedFBC(r)))
	harness.Contains(t, findings(d), "refused-by-olmv1 beta:3.0.0: OLM v1 would refuse 3 of the 3 bundles of package beta, such as beta.v3.0.0: it has dependencies")

	files, labels := r.Pull("out/all-bundles/beta:3.0.0")
	harness.Contains(t, files["manifests/clusterserviceversion.json"], `"replaces":"beta.v1.0.0"`)
	if labels[bundleformat.Channels] != "4.10,fast" || labels[bundleformat.MediaType] != "registry+v1" {
		t.Errorf("the labels are %v", labels)
	}
	if _, labels := r.Pull("out/all-bundles/alpha:3.0.0_build.1"); labels[bundleformat.Package] != "alpha" {
		t.Errorf("the labels are %v", labels)
	}

	reader := start(t, r.Source("ops", "out/all-bundles"))
	ocitest.SameGraph(t, graph, ocitest.ServedGraph(t, reader, "ops"))
	for _, b := range reader.Dial("ops").Bundles() {
		harness.Contains(t, publishedFBC(r), `"image":"`+b.BundlePath+`"`)
		if original := served(t, d, b.CsvName); b.BundlePath == "" || len(b.Properties) != len(original.Properties) || len(b.Dependencies) != len(original.Dependencies) {
			t.Errorf("%s came back as %q with %v", b.CsvName, b.BundlePath, b.Properties)
		}
	}
}

func TestPublishingFollowsChanges(t *testing.T) {
	cnr, r := harness.NewRegistry(t), ocitest.New(t)
	cnr.PushOperator("ops", "1.0.0", sample.New("alpha", "1.0.0"))
	cnr.PushOperator("ops", "1.0.0", sample.New("beta", "1.0.0"))
	d := start(t, cnr.Source("ops", r.Publish("out/all")))
	image := awaitImage(t, d, "")

	r.TakeRequests()
	cnr.PushOperator("ops", "2.0.0", sample.New("alpha", "1.0.0", "2.0.0"))
	d.Sync("ops")
	image = awaitImage(t, d, image)
	requests := r.TakeRequests()
	_, digest, _ := strings.Cut(image, "@sha256:")
	want := []string{"PUT /v2/out/all-bundles/alpha/manifests/2.0.0", "PUT /v2/out/all/manifests/rev-" + digest[:12], "PUT /v2/out/all/manifests/latest"}
	if !slices.Equal(ocitest.Matching(requests, "PUT", "/manifests/"), want) || requests[len(requests)-1] != want[2] ||
		!slices.Equal(ocitest.Matching(requests, "beta"), ocitest.Matching(requests, "HEAD ", "beta")) {
		t.Errorf("one new bundle took %v", requests)
	}

	// Another replica, with a store of its own, makes the same images.
	other := harness.WriteConfig(t, "sources:\n"+cnr.Source("ops", r.Publish("out/all")))
	if harness.Run(t, 0, "sync", "--config", other, "--dry-run"); len(r.TakeRequests()) > 0 {
		t.Error("a dry run went to the registry")
	}
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", other).Stdout, "published "+image)
	if requests := r.TakeRequests(); len(ocitest.Matching(requests, "PUT"))+len(ocitest.Matching(requests, "POST")) > 0 {
		t.Errorf("pushed again: %v", requests)
	}

	d.Reload("sources:\n" + cnr.Source("ops", r.Publish("out/all"), "exclude: beta"))
	awaitImage(t, d, image)
	if _, labels := r.Pull("out/all-bundles/beta:1.0.0"); strings.Contains(publishedFBC(r), "beta") || labels[bundleformat.Package] != "beta" {
		t.Error("beta must leave the catalog and keep its tag")
	}
	d.Reload("sources:\n" + cnr.Source("ops"))
	if d.Source("ops").Publish != nil || d.Metric(`catalogsync_publish_failing{source="ops"}`) != -1 {
		t.Error("a source that no longer publishes still shows that it does")
	}
}

func TestAFailedPushIsReportedAndRetried(t *testing.T) {
	cnr, r := harness.NewRegistry(t), ocitest.New(t)
	cnr.PushOperator("ops", "1.0.0", sample.New("alpha", "1.0.0"))
	config := "sources:\n" + cnr.Source("ops", r.Publish("out/all"))
	d := harness.StartDaemon(t, config)
	image := awaitImage(t, d, "")

	r.Break("PUT /v2/out/all-bundles/alpha/manifests/", harness.Reply(http.StatusForbidden, `{"errors": [{"code": "DENIED", "message": "over quota"}]}`))
	cnr.PushOperator("ops", "2.0.0", sample.New("alpha", "1.0.0", "2.0.0"))
	d.Sync("ops")
	harness.Eventually(t, "the failure shows", func() bool { return d.Metric(`catalogsync_publish_failing{source="ops"}`) == 1 })
	harness.Contains(t, d.Source("ops").Publish.Error, "alpha.v2.0.0", "over quota")
	expect(t, d, status.Succeeded, "alpha.v1.0.0", "alpha.v2.0.0")
	harness.Contains(t, harness.Run(t, 1, "sync", "--config", harness.WriteConfig(t, config)).Stdout, "not published to", "over quota")
	if strings.Contains(publishedFBC(r), "v2.0.0") {
		t.Error("the catalog's tag moved ahead of its bundles")
	}

	r.SetFault(nil)
	awaitImage(t, d, image)
	if harness.Contains(t, publishedFBC(r), "alpha.v2.0.0"); d.Source("ops").Publish.Error != "" {
		t.Error("the failure still shows")
	}
}

func TestAHungRegistryHoldsUpNothingElse(t *testing.T) {
	cnr, hung, r := harness.NewRegistry(t), ocitest.New(t), ocitest.New(t)
	cnr.PushOperator("ops", "1.0.0", sample.New("alpha", "1.0.0"))
	cnr.PushOperator("stuck", "1.0.0", sample.New("beta", "1.0.0"))
	hung.Break("/", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	d := start(t, cnr.Source("stuck", hung.Publish("out/all")), cnr.Source("ops", r.Publish("out/all")))
	harness.Eventually(t, "a push hangs", func() bool { return len(hung.TakeRequests()) > 0 })
	awaitImage(t, d, "")
	cnr.PushOperator("stuck", "2.0.0", sample.New("beta", "2.0.0"))
	if d.Sync("stuck"); d.Head("stuck", "beta") != "beta.v2.0.0" {
		t.Error("serving waited for the push")
	}
	d.Stop()
}

func TestNoEmptyCatalogBeforeASync(t *testing.T) {
	dir, r := filepath.Join(t.TempDir(), "operators"), ocitest.New(t)
	entry := folderSource(dir, r.Publish("out/all"))
	harness.Contains(t, harness.Run(t, 1, "sync", "--config", harness.WriteConfig(t, "sources:\n"+entry)).Stdout, "nothing to publish")
	d := start(t, entry)
	writeArchive(t, dir, "alpha.tar.gz", []byte("cut short"))
	d.Sync("ops")
	writeArchive(t, dir, "alpha.tar.gz", sample.New("alpha", "1.0.0").Blob())
	d.Sync("ops")
	image := awaitImage(t, d, "")
	if pushes := ocitest.Matching(r.TakeRequests(), "PUT", "latest"); len(pushes) != 1 || !strings.Contains(publishedFBC(r), "alpha") {
		t.Errorf("the catalog was pushed %d times", len(pushes))
	}

	// A source that has really become empty is published as such, once the admin has confirmed that.
	harness.Check(t, os.Remove(filepath.Join(dir, "alpha.tar.gz")))
	harness.Equal(t, "held removals", d.Sync("ops").RemovalsHeld, 1)
	harness.Run(t, 0, "trigger", "ops", "--server", d.URL, "--allow-removals")
	if awaitImage(t, d, image); publishedFBC(r) != "" {
		t.Error("the removed package is still published")
	}
}

func TestPublishingWithATokenThatExpires(t *testing.T) {
	r, q := startQuay(t)
	image := push(t, r, "alpha", "1.0.0")
	push(t, r, "beta", "1.0.0", file("manifests/old.yaml", oldCRD))
	q.change(func() { q.private, q.expireOnUpload = []string{"out/all", "out/all-bundles/beta"}, true })
	sync := func(code int, settings ...string) string {
		return harness.Run(t, code, "sync", "--config", harness.WriteConfig(t, "sources:\n"+r.Source("ops", "ops", r.Publish("out/all", settings...)))).Stdout
	}
	sync(0, "authorizationToken: {file: "+writeLogin(t, r.Host, q.password)+"}")
	// A bundle that is served by its image is not copied.
	harness.Contains(t, publishedFBC(r), `"image":"`+image+`"`, `"image":"`+r.Host+"/out/all-bundles/beta@sha256:")
	harness.Contains(t, sync(1), "UNAUTHORIZED", "check the credentials")
}

func TestAFailedDownloadOnANewStoreUnpublishesNothing(t *testing.T) {
	cnr, r := harness.NewRegistry(t), ocitest.New(t)
	cnr.PushOperator("ops", "1.0.0", sample.New("alpha", "1.0.0"))
	cnr.PushOperator("ops", "1.0.0", sample.New("beta", "1.0.0"))
	sync := func(code int) string {
		return harness.Run(t, code, "sync", "--config", harness.WriteConfig(t, "sources:\n"+cnr.Source("ops", r.Publish("out/all")))).Stdout
	}
	breakBeta := func() { cnr.Break("/beta/", harness.Reply(http.StatusBadRequest, "")) }
	// With nothing to lose, one bad package holds up no other.
	breakBeta()
	harness.Contains(t, sync(1), "published "+r.Host)
	cnr.SetFault(nil)
	sync(0)
	breakBeta()
	harness.Contains(t, sync(1), "package beta would leave the catalog")
	harness.Contains(t, publishedFBC(r), "beta.v1.0.0")
}

func TestImagesThatTheRegistryLostArePushedAgain(t *testing.T) {
	cnr, r := harness.NewRegistry(t), ocitest.New(t)
	cnr.PushOperator("ops", "1.0.0", sample.New("alpha", "1.0.0"))
	d := start(t, cnr.Source("ops", r.Publish("out/all")))
	image := awaitImage(t, d, "")
	r.Delete("out/all:latest")
	r.Delete("out/all-bundles/alpha:1.0.0")
	cnr.PushOperator("ops", "1.0.0", sample.New("beta", "1.0.0"))
	d.Sync("ops")
	awaitImage(t, d, image)
	files, _ := r.Pull("out/all-bundles/alpha:1.0.0")
	harness.Contains(t, files["manifests/clusterserviceversion.json"], "alpha.v1.0.0")
}
