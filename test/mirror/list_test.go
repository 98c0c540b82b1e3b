package mirror

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// withImages gives a sample's CSV an init container and related images. Its own container is the last thing in the file.
func withImages(files []archive.File, initContainer string, related ...string) []archive.File {
	for i, file := range files {
		if !strings.HasSuffix(file.Path, "csv.yaml") {
			continue
		}
		file.Data = fmt.Appendf(file.Data, "                initContainers: [{name: setup, image: %q}]\n  relatedImages:\n", initContainer)
		for k, image := range related {
			file.Data = fmt.Appendf(file.Data, "    - {name: image-%d, image: %q}\n", k, image)
		}
		files[i] = file
	}
	return files
}

func bundleFiles() []archive.File {
	return sample.Operator{Name: "db"}.Bundle(sample.Version{Version: "1.0.0"}, "stable")
}

func directorySource(t *testing.T, files []archive.File, settings ...string) string {
	dir := t.TempDir()
	h.WriteFiles(t, filepath.Join(dir, "db", "1.0.0"), files)
	return ocitest.Entry("up", append(settings, "type: directory", "path: "+dir)...)
}

func TestEveryKindOfSourceGivesItsImages(t *testing.T) {
	t.Parallel()
	const setup, operand, container = "a.example.com/setup:1", "b.example.com/operand:1", "registry.example.com/samples/db:v1.0.0"
	cnr, registry := h.NewRegistry(t), ocitest.New(t)
	cnr.Push("up/db", "1.0.0", sample.Pack("db", withImages(sample.New("db", "1.0.0").Files(), setup, operand)))
	pushed := registry.Push("ops/db:1.0.0", ocitest.Bundle(t, withImages(bundleFiles(), setup, operand)))
	inline := fbctest.Inline("db", "1.0.0")
	inline.Bundles[0].RelatedImages = []fbctest.RelatedImage{{Image: ""}, {Image: operand}}
	described := operator("db", "c.example.com/db-bundle:1", operand)
	described.Bundles[0].Properties = append(described.Bundles[0].Properties, fbctest.Property(property.TypeCSVMetadata, `{"displayName":"DB"}`))
	registry.Push("index:latest", fbctest.ImageOf(t, described))

	for name, c := range map[string]struct {
		source string
		want   []string
	}{
		"appregistry":                {cnr.Source("up"), []string{setup, operand, container}},
		"oci":                        {registry.Source("up", "ops"), []string{pushed, setup, operand, container}},
		"directory":                  {directorySource(t, withImages(bundleFiles(), setup, operand)), []string{setup, operand, container}},
		"fbc with inline manifests":  {folderSource(t, inline), []string{operand, container}},
		"fbc with no manifests":      {folderSource(t, operator("db", "c.example.com/db-bundle:1", operand)), []string{operand, "c.example.com/db-bundle:1"}},
		"an index with CSV metadata": {fbctest.ImageSource("up", registry.Host+"/index:latest"), []string{operand, "c.example.com/db-bundle:1"}},
	} {
		t.Run(name, func(t *testing.T) {
			config := synced(t, configOf(c.source))
			expectLines(t, "the derived catalog", images(t, 0, config).Stdout, c.want...)
			expectLines(t, "the source", h.Run(t, 0, "images", "--config", config, "--catalog", "up").Stdout, c.want...)
		})
	}
}

func TestABundleThatNoFileBasedCatalogCanHoldIsListedToo(t *testing.T) {
	t.Parallel()
	cnr := h.NewRegistry(t)
	cnr.PushOperator("up", "1.0.0", sample.New("db_old", "1.0.0"))
	expectLines(t, "the list", images(t, 0, synced(t, configOf(cnr.Source("up")))).Stdout, "registry.example.com/samples/db_old:v1.0.0")
}

func TestWhatCurationLeavesOutIsNotListed(t *testing.T) {
	t.Parallel()
	source := folderSource(t, fbctest.New("db", "1.0.0", "1.1.0", "1.2.0"), fbctest.New("mail", "1.0.0"))
	output := images(t, 0, synced(t, configOf(source)+"    packages: [db]\n    rules: [{package: db, block: [1.1.0]}]\n"))
	expectLines(t, "the list", output.Stdout, "registry.example.com/bundles/db:v1.0.0", "registry.example.com/bundles/db:v1.2.0")
	h.Contains(t, strings.Join(warnings(output, "no-operator-image"), "\n"), "db.v1.0.0", "db.v1.2.0")
}

func TestEachImageComesOnceHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	config := synced(t, configOf(folderSource(t,
		operator("mail", "r.example.com:5000/mail"+digest("2"), "nginx", "docker.io/library/nginx:latest", "r.example.com/tool"+digest("3")),
		operator("db", "r.example.com/db"+digest("1"), "r.example.com/tool:v1"+digest("3"), "r.example.com/tool:v1", "r.example.com:5000/mail"+digest("2")),
	)))
	output := images(t, 0, config)
	expectLines(t, "the list", output.Stdout, "docker.io/library/nginx:latest", "r.example.com/db"+digest("1"),
		"r.example.com/tool:v1", "r.example.com/tool"+digest("3"), "r.example.com:5000/mail"+digest("2"))
	expectLines(t, "the warnings", output.Stderr,
		"warning by-tag: docker.io/library/nginx:latest, of mail, is named by tag, which a digest mirror does not cover; nodes need a tag mirror too, such as an ImageTagMirrorSet",
		"warning by-tag: r.example.com/tool:v1, of db, is named by tag, which a digest mirror does not cover; nodes need a tag mirror too, such as an ImageTagMirrorSet",
		"warning short-name: nginx, of mail, names no registry; it is listed as Docker Hub's, but a node may search others")

	related, both := []string{"related"}, []string{"db", "mail"}
	h.Equal(t, "the JSON", decodeReport(t, images(t, 0, config, "-o", "json").Stdout).Images, []listedImage{
		{Image: "docker.io/library/nginx:latest", Roles: related, Packages: []string{"mail"}, WrittenAs: []string{"nginx"}},
		{Image: "r.example.com/db" + digest("1"), Roles: []string{"bundle"}, Packages: []string{"db"}},
		{Image: "r.example.com/tool:v1", Roles: related, Packages: []string{"db"}},
		{Image: "r.example.com/tool" + digest("3"), Roles: related, Packages: both, WrittenAs: []string{"r.example.com/tool:v1" + digest("3")}},
		{Image: "r.example.com:5000/mail" + digest("2"), Roles: []string{"bundle", "related"}, Packages: both},
	})
}

func TestANameThatDoesNotParseIsReportedAndReachesNoFile(t *testing.T) {
	t.Parallel()
	bad := []string{"a.example.com/WRONG:1", "WRONG/operator:1", "a.example.com/x:1\nWRONG=b.example.com/y:1", "a.example.com/x:1 # WRONG\x1b[2J", "a.example.com/x@sha256:WRONG"}
	config := synced(t, configOf(directorySource(t, withImages(bundleFiles(), "", append(bad, "a.example.com/good"+digest("1"))...))))
	for _, format := range []string{"list", "mapping", "skopeo", "idms"} {
		output := images(t, 0, config, "-o", format, "--to", "mirror.example.com")
		if h.Contains(t, output.Stdout, "good"); strings.Contains(output.Stdout, "WRONG") || strings.Contains(output.Stderr, "\x1b") {
			t.Errorf("%s passes on what does not parse:\n%s\n%q", format, output.Stdout, output.Stderr)
		}
		reported := warnings(output, "invalid-reference")
		for _, text := range append(bad, "") {
			if want := fmt.Sprintf("%q is not an image's name, and is left out; it is in db.v1.0.0", text); !slices.Contains(reported, want) {
				t.Errorf("%s does not report %q:\n%s", format, text, output.Stderr)
			}
		}
	}
}

func TestManyWarningsOfOneKindAreCounted(t *testing.T) {
	t.Parallel()
	var related []string
	for i := range 25 {
		related = append(related, fmt.Sprintf("r.example.com/tool:%d", i))
	}
	output := images(t, 0, synced(t, configOf(folderSource(t, operator("db", "r.example.com/db"+digest("1"), related...)))), "-o", "json")
	h.Equal(t, "the end of stderr", warnings(output, "by-tag")[20:], []string{"and 5 more, which -o json lists"})
	h.Equal(t, "the warnings in the JSON", len(decodeReport(t, output.Stdout).Warnings), 25)
}

// expectIncomplete checks that every format fails with the reason, and that only those for people print what is known.
func expectIncomplete(t *testing.T, config, reason string, known ...string) {
	t.Helper()
	output := images(t, 1, config)
	h.Contains(t, output.Stderr, "incomplete: ", reason)
	expectLines(t, "the list", output.Stdout, known...)
	h.Contains(t, strings.Join(decodeReport(t, images(t, 1, config, "-o", "json").Stdout).Incomplete, "\n"), reason)
	for _, format := range []string{"mapping", "skopeo", "idms"} {
		output := images(t, 1, config, "-o", format, "--to", "mirror.example.com")
		h.Contains(t, output.Stderr, reason)
		h.Equal(t, format, output.Stdout, "")
	}
}

func TestACatalogThatIsNotWholeFails(t *testing.T) {
	t.Parallel()
	const listed = "registry.example.com/bundles/db:v1.0.0"
	t.Run("never synced", func(t *testing.T) {
		config := h.WriteConfig(t, configOf(folderSource(t, fbctest.New("db", "1.0.0"))))
		expectIncomplete(t, config, "source up: the source has never been synced")
		h.Run(t, 0, "sync", "--config", config)
		expectLines(t, "the list", images(t, 0, config).Stdout, listed)
	})
	t.Run("a file does not parse", func(t *testing.T) {
		dir := h.WriteFiles(t, t.TempDir(), append(fbctest.Files(fbctest.New("db", "1.0.0")), fbctest.JSON("mail/catalog.json", "{{")))
		config := h.WriteConfig(t, configOf(fbctest.PathSource("up", dir)))
		h.Exec(t, h.Binary(), "sync", "--config", config)
		expectIncomplete(t, config, "mail/catalog.json cannot be parsed", listed)
	})
	t.Run("a download failed", func(t *testing.T) {
		cnr := h.NewRegistry(t)
		cnr.PushOperator("up", "1.0.0", sample.New("db", "1.0.0"))
		cnr.PushOperator("up", "1.0.0", sample.New("mail", "1.0.0"))
		cnr.Break("up/mail/", h.Reply(http.StatusBadRequest, ""))
		config := h.WriteConfig(t, configOf(cnr.Source("up")))
		h.Run(t, 1, "sync", "--config", config)
		expectIncomplete(t, config, "repository mail cannot be read", "registry.example.com/samples/db:v1.0.0")
	})
	t.Run("a CSV cannot be read", func(t *testing.T) {
		p := fbctest.New("db", "1.0.0")
		csv := `{"kind":"ClusterServiceVersion","metadata":{"name":"db.v1.0.0"},"spec":{"install":{"spec":{"deployments":"none"}}}}`
		p.Bundles[0].Properties = append(p.Bundles[0].Properties, property.MustBuildBundleObject([]byte(csv)))
		expectIncomplete(t, synced(t, configOf(folderSource(t, p))), "bundle db.v1.0.0: its ClusterServiceVersion cannot be read", listed)
	})
}

func TestAFailedPollGivesTheLastGoodListWithAWarning(t *testing.T) {
	t.Parallel()
	dir := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("db", "1.0.0")))
	config := synced(t, configOf(fbctest.PathSource("up", dir)))
	h.Equal(t, "the warnings before the failure", warnings(images(t, 0, config), "out-of-date"), nil)
	h.Check(t, os.RemoveAll(dir))
	h.Run(t, 1, "sync", "--config", config)
	output := images(t, 0, config)
	expectLines(t, "the list", output.Stdout, "registry.example.com/bundles/db:v1.0.0")
	h.Contains(t, strings.Join(warnings(output, "out-of-date"), "\n"), "source up: its last poll failed")
}

func TestPublishedBundlesAreAwaitedAndThenListedWhereTheyWerePushed(t *testing.T) {
	t.Parallel()
	const container = "registry.example.com/samples/db:v1.0.0"
	for _, publisher := range []string{"the catalog", "its source"} {
		t.Run(publisher, func(t *testing.T) {
			registry := ocitest.New(t)
			publish, rewrite := registry.Publish("out/prod", "serveImages: true"), []string{registry.Host, "mirror.example.com"}
			text := configOf(directorySource(t, bundleFiles(), publish), rewrite...)
			if publisher == "the catalog" {
				text = configOf(directorySource(t, bundleFiles()), rewrite...) + "    " + publish + "\n"
			}
			config := h.WriteConfig(t, text)
			registry.Break("/v2/out/", h.Reply(http.StatusBadRequest, ""))
			h.Run(t, 1, "sync", "--config", config)
			expectIncomplete(t, config, "`serveImages` has not yet published the images of db.v1.0.0", container)

			registry.SetFault(nil)
			h.Run(t, 0, "sync", "--config", config)
			listed := decodeReport(t, images(t, 0, config, "-o", "json").Stdout).Images
			h.Equal(t, "the number of images", len(listed), 2)
			h.Contains(t, listed[0].Image, registry.Host+"/out/prod-bundles/db@sha256:")
			files, _ := registry.Pull(listed[0].Image)
			h.Contains(t, files["manifests/clusterserviceversion.json"], "db.v1.0.0")
			h.Equal(t, "the destination", listed[0].Destination, strings.Replace(listed[0].Image, registry.Host, "mirror.example.com", 1))
			h.Equal(t, "what is served", servedImages(h.StartDaemonAt(t, config), "prod"), map[string]string{"db": listed[0].Destination})
		})
	}
}

func TestADaemonGivesWhatItsStoreDoes(t *testing.T) {
	t.Parallel()
	source := folderSource(t, operator("db", "r.example.com/db"+digest("1"), "nginx:1.0"))
	config := synced(t, configOf(source, "r.example.com", "mirror.example.com/r.example.com"))
	fromStore := map[string]h.Output{}
	for _, format := range []string{"list", "json", "mapping", "skopeo", "idms"} {
		fromStore[format] = images(t, 0, config, "-o", format, "--to", "mirror.example.com")
	}
	d := h.StartDaemonAt(t, config)
	d.Settle("up")
	for format, want := range fromStore {
		h.Equal(t, format, h.Run(t, 0, "images", "--server", d.URL, "--catalog", "prod", "-o", format, "--to", "mirror.example.com"), want)
	}
	h.Equal(t, "with the store held", images(t, 0, config, "--server", d.URL, "--to", "mirror.example.com"), fromStore["list"])

	replied := decodeReport(t, d.Get("/api/v1/images?catalog=prod&to=mirror.example.com"))
	h.Equal(t, "the route", replied, decodeReport(t, fromStore["json"].Stdout))
	h.Equal(t, "the digest", replied.Digest, d.Catalog("prod").Digest)
	for query, want := range map[string]int{"": http.StatusBadRequest, "catalog=prod&to=https://m.example.com": http.StatusBadRequest, "catalog=none": http.StatusNotFound} {
		code, _, _ := d.Do(http.MethodGet, "/api/v1/images?"+query)
		h.Equal(t, "the status for "+query, code, want)
	}
	h.Contains(t, h.Run(t, 2, "images", "--server", d.URL, "--catalog", "none").Stderr, "there are: up, prod")
}

func TestAnotherServersReplyIsNoList(t *testing.T) {
	t.Parallel()
	for _, reply := range []string{`{}`, `{"catalog":"prod","images":[{"image":"a.example.com/x:1\nb=c"}]}`, `{"catalog":"prod","images":[`} {
		server := httptest.NewServer(h.Reply(http.StatusOK, reply))
		output := h.Run(t, 1, "images", "--server", server.URL, "--catalog", "prod")
		server.Close()
		h.Contains(t, output.Stderr, "does not answer as catalogsync does")
		h.Equal(t, "the list", output.Stdout, "")
	}
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	config := synced(t, configOf(folderSource(t, operator("db", "r.example.com/db"+digest("1")))))
	for flags, want := range map[string]string{
		"--catalog none":                  "there are: up, prod",
		"-o yaml":                         "use one of: list, json, mapping, skopeo, idms",
		"-o mapping":                      "r.example.com have no destination: give --to",
		"-o idms":                         "r.example.com have no destination: give --to",
		"--to https://mirror.example.com": "--to: write it like",
		"--to mirror.example.com/a:1":     "--to: write it like",
		"--to mirror":                     "--to: write it like",
	} {
		output := images(t, 2, config, strings.Fields(flags)...)
		h.Contains(t, output.Stderr, want)
		h.Equal(t, "the output of "+flags, output.Stdout, "")
	}
}

func TestBundleImagesThatOnlyThePublishedImageNamesAreWarnedOf(t *testing.T) {
	t.Parallel()
	registry := ocitest.New(t)
	for _, ofSource := range []string{"paused: false", registry.Publish("out/up", "serveImages: true")} {
		config := synced(t, configOf(directorySource(t, bundleFiles(), ofSource))+"    "+registry.Publish("out/prod")+"\n")
		h.Equal(t, "the warnings with "+ofSource, len(warnings(images(t, 0, config), "only-published")), 1)
	}
}
