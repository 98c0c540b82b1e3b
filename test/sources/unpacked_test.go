package sources

import (
	"archive/tar"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/age"
	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/store"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const (
	adminBinding = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: everything
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
`
	settings    = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n"
	cooledByAge = "catalogs:\n  - {name: prod, sources: [ops], rules: [{package: '*', minAge: 1000h}]}\n"
)

// imagesIn returns the image of each package's bundle, which is empty for one that is inline.
func imagesIn(d *harness.Daemon, catalog string) map[string]string {
	images := map[string]string{}
	for _, b := range d.Dial(catalog).Bundles() {
		images[b.PackageName] = b.BundlePath
	}
	return images
}

func TestWhatOLMWouldUnpackBesideTheManifestsIsNewAndNeverReachesIt(t *testing.T) {
	t.Parallel()
	plain := func(name string) []archive.File {
		return bundle(name, "1.0.0", file("manifests/settings.yaml", settings))
	}
	with := func(files ...archive.File) func(string) v1.Image {
		return func(name string) v1.Image { return ocitest.Bundle(t, plain(name), ocitest.Layer(t, files)) }
	}
	const elsewhere = "annotations:\n  " + bundleformat.Manifests + ": other/\n"
	disguise := fmt.Sprintf("%sdata: {clusterServiceVersions: %q}\n", adminBinding, settings)
	pushes := map[string]func(name string) v1.Image{
		"dot":       with(file("manifests/.crb.yaml", adminBinding)),
		"backup":    with(file("manifests/crb.yaml~", adminBinding)),
		"metadata":  with(file("metadata/crb.yaml", adminBinding)),
		"unparsed":  with(file("manifests/README.md", adminBinding+"---\n{[\n")),
		"aliases":   with(file("manifests/README.md", adminBinding+"a: &a b\nc: *a\n---\n{[\n")),
		"disguised": with(file("manifests/settings.yaml", disguise)),
		"second":    with(file("zz/annotations.yaml", elsewhere), file("other/crb.yaml", adminBinding)),
		"folder": func(name string) v1.Image {
			files := append(plain(name), file("other/crb.yaml", adminBinding))
			at := slices.IndexFunc(files, func(f archive.File) bool { return f.Path == bundleformat.AnnotationsFile })
			files[at].Data = fmt.Appendf(files[at].Data, "  %s: other/\n", bundleformat.Manifests)
			return ocitest.Bundle(t, files)
		},
		"through-link": func(name string) v1.Image {
			link := layerWithLinks(t, nil, symlink("door", "manifests"))
			return ocitest.Bundle(t, plain(name), link, ocitest.Layer(t, []archive.File{file("door/crb.yaml", adminBinding)}))
		},
	}
	r := ocitest.New(t)
	for name := range pushes {
		r.Push("ops/"+name+":1", ocitest.Bundle(t, plain(name)))
	}
	r.Push("ops/litter:1", ocitest.Bundle(t, plain("litter")))
	d := start(t, r.Source("ops", "ops"), cooledByAge)
	want := imagesIn(d, "prod")
	harness.Equal(t, "the packages that count as old", len(want), len(pushes)+1)

	for name, image := range pushes {
		r.Push("ops/"+name+":1", image(name))
	}
	litter := with(file("manifests/._settings.yaml", "\x00\x05\x16\x07"), file("manifests/.keep", ""), file("tests/crb.yaml", adminBinding))
	want["litter"] = r.Push("ops/litter:1", litter("litter"))
	d.Sync("ops")
	harness.Equal(t, "what is served while the new pushes wait", imagesIn(d, "prod"), want)
	for name := range pushes {
		got := served(t, d, name+".v1.0.0")
		if got.BundlePath != "" || strings.Contains(strings.Join(got.Object, ""), "cluster-admin") {
			t.Errorf("%s: OLM would get the binding, from %q or inline", name, got.BundlePath)
		}
		harness.Contains(t, findings(d), "differs-from-opm "+name+":1: ")
	}
}

func TestAnImageThatOLMCannotUnpackWholeIsServedInline(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	link := func(name string, link tar.Header) {
		files := bundle(name, "1.0.0", file("settings.yaml", settings))
		r.Push("ops/"+name+":1", ocitest.Bundle(t, files, layerWithLinks(t, nil, link)))
	}
	link("link", symlink("manifests/settings.yaml", "../settings.yaml"))
	push(t, r, "list", "1.0.0", file("manifests/settings.yaml", "- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n"))
	push(t, r, "clash", "1.0.0", file("manifests/settings.yaml", settings), file("metadata/settings.yaml", "note: none\n"))
	push(t, r, "folder", "1.0.0", file("manifests/docs/README", "Words."))
	whole := push(t, r, "whole", "1.0.0", file("manifests/settings.yaml", settings+"data: &none {}\nbinaryData: *none\n---\n"))
	d := start(t, r.Source("ops", "ops"))
	harness.Equal(t, "the images", imagesIn(d, "ops"), map[string]string{"link": "", "list": "", "clash": "", "folder": "", "whole": whole})
}

// forgetHiddenFiles leaves a source's images as earlier releases stored them, and due to be compiled again.
func forgetHiddenFiles(t *testing.T, dataDir, source string) {
	kept, err := store.Open(dataDir, slog.New(slog.DiscardHandler))
	harness.Check(t, err)
	defer kept.Close()
	writer := kept.NewWriter()
	defer writer.Close()
	records := map[string]store.Record{}
	for key, record := range kept.Source(source).Records {
		release := *record.Served
		files, err := kept.Tree(release.Tree)
		harness.Check(t, err)
		release.Original, err = writer.PutTree(slices.DeleteFunc(files, func(f store.TreeFile) bool { return archive.Hidden(f.Path) }))
		harness.Check(t, err)
		release.Options, record.Fingerprint, record.Served = "earlier", "earlier", &release
		records[key] = record
	}
	ages := map[string]age.Sightings{}
	for pkg, sightings := range kept.Source(source).Ages {
		ages[pkg] = slices.Clone(sightings)
		ages[pkg][0].Content = "earlier"
	}
	harness.Check(t, writer.Commit(source, store.Update{Put: records, Ages: ages}))
}

func TestImagesThatWereStoredInPartAreReadOnceMoreAndKeepTheirAges(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	clean := push(t, r, "clean", "1.0.0")
	push(t, r, "hiding", "1.0.0", file("manifests/.crb.yaml", adminBinding))
	d := start(t, r.Source("ops", "ops"), cooledByAge)
	d.Stop()
	forgetHiddenFiles(t, d.DataDir(), "ops")

	d = d.Restart()
	d.Settle("ops")
	harness.Equal(t, "what passes minAge", imagesIn(d, "prod"), map[string]string{"clean": clean, "hiding": ""})
	r.TakeRequests()
	d.Sync("ops")
	harness.Equal(t, "the downloads of a later poll", len(ocitest.Matching(r.TakeRequests(), "/blobs/")), 0)
}
