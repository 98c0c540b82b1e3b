package mirror

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func start(t *testing.T, config string) *h.Daemon {
	t.Helper()
	d := h.StartDaemon(t, config)
	d.Settle("up")
	return d
}

func TestRewritesMatchWholeSegmentsAndTheLongestWins(t *testing.T) {
	t.Parallel()
	var packages []*fbctest.Package
	original, want := map[string]string{}, map[string]string{}
	for name, c := range map[string]struct{ from, to string }{
		"host":           {"r.example.com/db:1", "m.example.com/all/db:1"},
		"longer":         {"r.example.com/team/db" + digest("1"), "m.example.com/team/db" + digest("1")},
		"longest":        {"r.example.com/team/deep/db:1" + digest("1"), "m.example.com/deep/db:1" + digest("1")},
		"part-of-a-name": {"r.example.com/teams/db:1", "m.example.com/all/teams/db:1"},
		"repository":     {"r.example.com/team:1", "m.example.com/team:1"},
		"to-a-host":      {"s.example.com/team/db:1", "m.example.com:5000/db:1"},
		"short":          {"db:1", "m.example.com/hub/library/db:1"},
		"part-of-a-host": {"r.example.com.example.org/db:1", "r.example.com.example.org/db:1"},
		"port":           {"r.example.com:5000/db:1", "r.example.com:5000/db:1"},
		"only-once":      {"t.example.com/db:1", "r.example.com/db:1"},
	} {
		packages, original[name], want[name] = append(packages, operator(name, c.from)), c.from, c.to
	}
	d := start(t, configOf(folderSource(t, packages...),
		"r.example.com/team", "m.example.com/team", "r.example.com/team/deep/", "m.example.com/deep/", "r.example.com", "m.example.com/all",
		"s.example.com/team/db", "m.example.com:5000", "docker.io", "m.example.com/hub", "t.example.com", "r.example.com"))
	h.Equal(t, "the derived catalog", servedImages(d, "prod"), want)
	h.Equal(t, "the source's own catalog", servedImages(d, "up"), original)
}

// bundleIn returns the one olm.bundle of a file-based catalog.
func bundleIn(t *testing.T, fbc string) fbctest.Bundle {
	t.Helper()
	for blobs := json.NewDecoder(strings.NewReader(fbc)); blobs.More(); {
		var blob struct {
			Schema string
			fbctest.Bundle
		}
		if h.Check(t, blobs.Decode(&blob)); blob.Schema == fbctest.SchemaBundle {
			return blob.Bundle
		}
	}
	t.Fatalf("there is no bundle in:\n%s", fbc)
	return fbctest.Bundle{}
}

func TestEveryOutputHasTheRewrittenImageAndNoOtherChange(t *testing.T) {
	t.Parallel()
	registry := ocitest.New(t)
	const container = "registry.example.com/samples/db:v1.0.0"
	pushed := registry.Push("ops/db:1.0.0", ocitest.Bundle(t, bundleFiles()))
	want := strings.Replace(pushed, registry.Host, "m.example.com", 1)
	for kind, source := range map[string]string{"oci": registry.Source("up", "ops"), "fbc": folderSource(t, operator("db", pushed, container))} {
		t.Run(kind, func(t *testing.T) {
			config := synced(t, configOf(source, registry.Host, "m.example.com", "registry.example.com", "m.example.com")+"    "+registry.Publish("out/"+kind)+"\n")
			dir := t.TempDir()
			h.Run(t, 0, "export", "--config", config, "--catalog", "prod", "--dir", dir)
			exported, err := os.ReadFile(filepath.Join(dir, "db", "catalogsync.json"))
			h.Check(t, err)
			published, _ := registry.Pull("out/" + kind + ":latest")
			var inImage strings.Builder
			for _, file := range published {
				inImage.WriteString(file)
			}
			d := h.StartDaemonAt(t, config)
			for output, fbc := range map[string]string{"the export": string(exported), "the catalog image": inImage.String(), "HTTP": d.Get("/catalogs/prod/api/v1/all")} {
				bundle, related := bundleIn(t, fbc), map[string]bool{}
				for _, entry := range bundle.RelatedImages {
					related[entry.Image] = true
				}
				h.Equal(t, "the image in "+output, bundle.Image, want)
				h.Equal(t, "the related images in "+output, related, map[string]bool{want: true, container: true})
			}

			client := d.Dial("prod")
			byName, err := client.GetBundle(t.Context(), &api.GetBundleRequest{PkgName: "db", ChannelName: "stable", CsvName: "db.v1.0.0"})
			h.Check(t, err)
			byAPI, err := client.GetDefaultBundleThatProvides(t.Context(), &api.GetDefaultProviderRequest{Group: "db.example.com", Version: "v1", Kind: "Widget"})
			h.Check(t, err)
			h.Equal(t, "the images over gRPC", []string{byName.BundlePath, byAPI.BundlePath}, []string{want, want})
			unchanged := d.Dial("up").Bundles()
			unchanged[0].BundlePath = want
			h.Equal(t, "ListBundles", client.Bundles(), unchanged)
		})
	}
}

func TestAReloadAppliesRewritesAndTheirFinding(t *testing.T) {
	t.Parallel()
	source := folderSource(t, operator("db", "a.example.com/db:1"), operator("mail", "b.example.com/mail:1"),
		operator("present", "m.example.com/a/present:1"), fbctest.Inline("inline", "1.0.0"))
	d := start(t, configOf(source))
	expect := func(db, mail string, wantFindings ...string) {
		t.Helper()
		h.Equal(t, "what is served", servedImages(d, "prod"), map[string]string{"db": db, "mail": mail, "present": "m.example.com/a/present:1", "inline": ""})
		var found []string
		for _, f := range d.Catalog("prod").Findings {
			if f.Code == "not-rewritten" {
				found = append(found, f.Message)
			}
		}
		h.Equal(t, "the findings", found, wantFindings)
	}
	expect("a.example.com/db:1", "b.example.com/mail:1")
	plain := d.Catalog("prod").Digest

	d.Reload(configOf(source, "a.example.com", "m.example.com/a"))
	expect("m.example.com/a/db:1", "b.example.com/mail:1",
		"no entry of `rewriteImages` in catalog prod matches the bundle images in b.example.com/mail, so OLM pulls those from there")
	if d.Catalog("prod").Digest == plain {
		t.Fatal("the digest is as it was, so OLM would keep the old images")
	}

	d.Reload(configOf(source, "a.example.com", "m.example.com/a", "b.example.com", "m.example.com/b"))
	expect("m.example.com/a/db:1", "m.example.com/b/mail:1")
	d.Reload(configOf(source, "a.example.com", "https://m.example.com"))
	h.Contains(t, d.Status().ConfigError, "rewriteImages[0].to")
	expect("m.example.com/a/db:1", "m.example.com/b/mail:1")

	d.Reload(configOf(source))
	expect("a.example.com/db:1", "b.example.com/mail:1")
	h.Equal(t, "the digest", d.Catalog("prod").Digest, plain)
}
