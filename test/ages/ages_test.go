package ages

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/age"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/store"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// place is a source of one kind that holds the package a. Its variant changes the content of the last version alone.
type place struct {
	source string
	put    func(variant string, versions ...string)
}

func configMap(folder, variant string) archive.File {
	return file(folder+"/settings.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {variant: "+variant+"}}")
}

func withVariant(variant string, versions []string) sample.Operator {
	operator := sample.New("a", versions...)
	if variant != "" {
		operator.Extra = []archive.File{configMap(versions[len(versions)-1], variant)}
	}
	return operator
}

func indexWithVariant(variant string, versions []string) *fbctest.Package {
	pkg := fbctest.Inline("a", versions...)
	// The package's own blob differs each time, which is no change to any bundle.
	pkg.Description, pkg.Icon = fmt.Sprint(versions, variant), &fbctest.Icon{Data: fmt.Append(nil, versions, variant), MediaType: "image/png"}
	if last := &pkg.Bundles[len(versions)-1]; variant != "" {
		last.Properties = append(last.Properties, fbctest.Property("example.variant", `"`+variant+`"`))
	}
	return pkg
}

var places = map[string]func(t *testing.T) place{
	"appregistry": func(t *testing.T) place {
		r := harness.NewRegistry(t)
		return place{r.Source("up"), func(variant string, versions ...string) {
			r.PushOperator("up", versions[len(versions)-1], withVariant(variant, versions))
		}}
	},
	"directory": func(t *testing.T) place {
		dir := t.TempDir()
		return place{ocitest.Entry("up", "type: directory", "path: "+dir), func(variant string, versions ...string) {
			harness.Check(t, os.RemoveAll(filepath.Join(dir, "a")))
			harness.WriteFiles(t, filepath.Join(dir, "a"), withVariant(variant, versions).Files())
		}}
	},
	"oci": func(t *testing.T) place {
		r := ocitest.New(t)
		return place{r.Source("up", "up"), func(variant string, versions ...string) {
			files := bundleOf("a", versions...)
			if variant != "" {
				files = append(files, configMap("manifests", variant))
			}
			r.Push("up/a:"+versions[len(versions)-1], ocitest.Bundle(t, files))
		}}
	},
	"fbc": func(t *testing.T) place {
		r := ocitest.New(t)
		return place{fbctest.ImageSource("up", r.Host+"/index:latest"), func(variant string, versions ...string) {
			r.Push("index:latest", fbctest.ImageOf(t, indexWithVariant(variant, versions)))
		}}
	},
}

func TestAnAgeBelongsToNameAndContent(t *testing.T) {
	for kind, newPlace := range places {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			p.put("", "1.0.0")
			// Ages are kept before any rule asks for them.
			d := start(t, "sources:\n"+p.source)
			pushed := time.Now().Truncate(time.Millisecond)
			p.put("", "1.0.0", "1.1.0")
			d.Sync("up")
			reload(d, cooling("1h", p.source))
			expectServed(t, d, "a.v1.0.0")
			first := d.FirstSeen("prod/a@1.1.0")
			if first.Before(pushed) || first.After(time.Now()) {
				t.Fatalf("pushed at %s, and first seen at %s", pushed, first)
			}
			expectSeen := func(when string, want time.Time) {
				t.Helper()
				if got := d.FirstSeen("prod/a@1.1.0"); !got.Equal(want) {
					t.Fatalf("%s, 1.1.0 was first seen at %s, want %s", when, got, want)
				}
				expectServed(t, d, "a.v1.0.0")
			}

			p.put("other", "1.0.0", "1.1.0")
			if d.Sync("up"); !d.FirstSeen("prod/a@1.1.0").After(first) {
				t.Fatal("a push with other content kept the age")
			}
			p.put("", "1.0.0", "1.1.0")
			d.Sync("up")
			expectSeen("with its first content again", first)
			p.put("", "1.0.0", "1.1.0", "1.2.0")
			d.Sync("up")
			expectSeen("with a sibling", first)
			d.Kill()
			d = d.Restart()
			expectSeen("after a kill", first)
		})
	}
}

func TestABundleComesOfAgeWithNoPoll(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	r.PushOperator("up", "1.0.0", sample.New("a", "1.0.0"))
	d := start(t, cooling("1h", r.Source("up")))
	digest := d.Catalog("prod").Digest
	r.PushOperator("up", "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	if d.Sync("up"); d.Catalog("prod").Digest != digest {
		t.Error("a bundle that is held back has changed the catalog")
	}
	seen := d.FirstSeen("prod/a@1.1.0")
	if until := d.Explain("prod/a@1.1.0").KeptOut[0].Until; !until.Equal(seen.Add(time.Hour)) {
		t.Fatalf("first seen at %s, and of age at %s", seen, until)
	}
	minAge := time.Since(seen).Round(time.Second) + 3*time.Second
	r.TakeRequests()
	reload(d, cooling(minAge.String(), r.Source("up", "paused: true")))
	harness.Eventually(t, "1.1.0 is served", func() bool { return d.Head("prod", "a") == "a.v1.1.0" })
	if early := time.Until(seen.Add(minAge)); early > 0 {
		t.Errorf("it was served %s early", early)
	}
	if requests := r.TakeRequests(); len(requests) > 0 || d.Catalog("prod").Digest == digest {
		t.Errorf("requests %v, digest %s", requests, digest)
	}
	harness.Contains(t, d.Get("/catalogs/prod/api/v1/all"), `"name":"a.v1.1.0"`)
	dir := t.TempDir()
	d.Stop()
	harness.Run(t, 0, "export", "--config", d.Config, "--catalog", "prod", "--dir", dir)
	exported, err := os.ReadFile(filepath.Join(dir, "a", "catalogsync.json"))
	harness.Check(t, err)
	harness.Contains(t, string(exported), `"name":"a.v1.1.0"`)
}

func TestAReturnKeepsItsAgeOnlyWithinRetention(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	for _, name := range []string{"a", "b"} {
		r.PushOperator("up", "1.0.0", sample.New(name, "1.0.0"))
	}
	d := start(t, cooling("1h", r.Source("up")))
	leaveAndReturn := func(away time.Duration) {
		r.Delete("up/b")
		d.Sync("up")
		expectServed(t, d, "a.v1.0.0")
		time.Sleep(away)
		r.PushOperator("up", "1.0.0", sample.New("b", "1.0.0"))
		d.Sync("up")
	}
	leaveAndReturn(0)
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0")
	reload(d, "retention: 100ms\n"+cooling("1h", r.Source("up")))
	leaveAndReturn(200 * time.Millisecond)
	expectServed(t, d, "a.v1.0.0")
}

func TestHowABundleIsServedIsNoPartOfItsContent(t *testing.T) {
	t.Parallel()
	const crd = "{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com}, " +
		"spec: {group: example.com, version: v1, names: {kind: Gadget, plural: gadgets}}}"
	origin, mirror := ocitest.New(t), ocitest.New(t)
	for i, r := range []*ocitest.Registry{origin, mirror} {
		// The mirror's images are built anew, so that they share no digest with the origin's.
		stamp := file("metadata/built", fmt.Sprint(i))
		r.Push("up/a:1.0.0", ocitest.Bundle(t, append(bundleOf("a", "1.0.0"), stamp)))
		r.Push("up/b:1.0.0", ocitest.Bundle(t, append(bundleOf("b", "1.0.0"), stamp, file("manifests/gadget.yaml", crd))))
	}
	mirror.Push("up/a:1.1.0", ocitest.Bundle(t, bundleOf("a", "1.0.0", "1.1.0")))
	d := start(t, cooling("1h", origin.Source("up", "up")))
	reload(d, cooling("1h", mirror.Source("up", "up", "convertCRDs: false")))
	if head := d.Head("up", "a"); head != "a.v1.1.0" {
		t.Fatalf("the source serves %s", head)
	}
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0")
}

func TestAMirroredIndexKeepsItsAges(t *testing.T) {
	t.Parallel()
	index := func(host string, versions ...string) string {
		pkg := fbctest.New("a", versions...)
		for i := range pkg.Bundles {
			pkg.Bundles[i].Image = fmt.Sprintf("%s/a@sha256:%064d", host, i)
		}
		return fbctest.PathSource("up", harness.WriteFiles(t, t.TempDir(), fbctest.Files(pkg)))
	}
	d := start(t, cooling("1h", index("registry.example.com", "1.0.0")))
	reload(d, cooling("1h", index("mirror.example.com/all", "1.0.0", "1.1.0")))
	expectServed(t, d, "a.v1.0.0")
	harness.Contains(t, d.Get("/catalogs/prod/api/v1/all"), "mirror.example.com/all/a@")
}

func TestASiblingInAFlatFolderStartsNoAge(t *testing.T) {
	t.Parallel()
	flat := func(versions ...string) []byte {
		var files []archive.File
		for _, f := range sample.New("a", versions...).Files() {
			// The second version owns a CRD of its own, which the flat layout gives to the first too.
			if strings.HasPrefix(f.Path, "1.1.0/") {
				f.Data = []byte(strings.ReplaceAll(string(f.Data), "a.example.com", "next.example.com"))
			}
			files = append(files, archive.File{Path: strings.ReplaceAll(f.Path, "/", "-"), Data: f.Data})
		}
		return sample.Pack("a", files)
	}
	r := harness.NewRegistry(t)
	r.Push("up/a", "1.0.0", flat("1.0.0"))
	d := start(t, cooling("1h", r.Source("up")))
	r.Push("up/a", "1.1.0", flat("1.0.0", "1.1.0"))
	d.Sync("up")
	expectServed(t, d, "a.v1.0.0")
	harness.Contains(t, strings.Join(d.Dial("prod").Bundles()[0].Object, ""), "next.example.com")
}

func TestOnlyWhatTheFirstListingShowedIsOld(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	for _, name := range []string{"a", "b", "c"} {
		r.Push("up/"+name+":1.0.0", ocitest.Bundle(t, bundleOf(name, "1.0.0")))
	}
	// The first try is killed while a repository hangs, after the others were committed.
	r.Break("/up/c/manifests", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	d := harness.StartDaemon(t, cooling("1h", r.Source("up", "up")))
	harness.Eventually(t, "a is served", func() bool { return d.Head("prod", "a") != "" })
	d.Kill()

	r.Push("up/d:1.0.0", ocitest.Bundle(t, bundleOf("d", "1.0.0")))
	r.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.Contains(request.URL.Path, "/up/c/manifests") || strings.Contains(request.URL.Path, "/up/d/tags") {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			registry.ServeHTTP(w, request)
		}
	})
	d = d.Restart()
	d.Settle("up")
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0")
	d.Stop()

	r.SetFault(nil)
	r.Push("up/e:1.0.0", ocitest.Bundle(t, bundleOf("e", "1.0.0")))
	d = d.Restart()
	d.Settle("up")
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0", "c.v1.0.0")
	r.Push("up/c:1.1.0", ocitest.Bundle(t, bundleOf("c", "1.0.0", "1.1.0")))
	d.Sync("up")
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0", "c.v1.0.0")
}

func TestAnEmptyListingDoesNotEndTheFirstSync(t *testing.T) {
	t.Parallel()
	empty, right := t.TempDir(), t.TempDir()
	harness.WriteFiles(t, filepath.Join(right, "a"), sample.New("a", "1.0.0").Files())
	at := func(dir string) string { return cooling("1h", ocitest.Entry("up", "type: directory", "path: "+dir)) }
	corrected, filled := start(t, at(empty)), start(t, at(empty))
	reload(corrected, at(right))
	expectServed(t, corrected, "a.v1.0.0")
	harness.WriteFiles(t, filepath.Join(empty, "a"), sample.New("a", "1.0.0").Files())
	filled.Sync("up")
	expectServed(t, filled, "a.v1.0.0")
	harness.WriteFiles(t, filepath.Join(empty, "b"), sample.New("b", "1.0.0").Files())
	filled.Sync("up")
	expectServed(t, filled, "a.v1.0.0")
}

func TestAWiderFilterLetsInOnlyWhatHasNotChanged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.New("a", "1.0.0", "1.1.0"), fbctest.New("same", "1.0.0"), fbctest.New("changed", "1.0.0")))
	d := start(t, cooling("1h", fbctest.PathSource("up", dir, "packages: [a]", "pins: ['a:1.0.0']")))
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.New("a", "1.0.0", "1.1.0", "1.2.0"), fbctest.New("changed", "1.0.0", "1.1.0")))
	d.Sync("up")
	widened := time.Now()
	reload(d, cooling("1h", fbctest.PathSource("up", dir)))
	expectServed(t, d, "a.v1.0.0", "a.v1.1.0", "same.v1.0.0")
	for _, subject := range []string{"prod/a@1.2.0", "prod/changed@1.1.0"} {
		if seen := d.FirstSeen(subject); seen.IsZero() || seen.After(widened) {
			t.Errorf("%s was first seen at %s, and the filter was widened at %s", subject, seen, widened)
		}
	}
}

func TestALiftedPinOnAWholePackageLetsInNothingNew(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	r.PushOperator("up", "1.0.0", sample.New("a", "1.0.0"))
	d := start(t, cooling("1h", r.Source("up", "pins: ['a:1.0.0']")))
	r.PushOperator("up", "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	reload(d, cooling("1h", r.Source("up")))
	if head := d.Head("up", "a"); head != "a.v1.1.0" {
		t.Fatalf("the source serves %s", head)
	}
	expectServed(t, d, "a.v1.0.0")
}

// withOneYoungBundle returns a daemon that has been stopped, and whose source is paused from now on.
func withOneYoungBundle(t *testing.T) *harness.Daemon {
	r := harness.NewRegistry(t)
	r.PushOperator("up", "1.0.0", sample.New("a", "1.0.0"))
	d := start(t, cooling("1h", r.Source("up")))
	r.PushOperator("up", "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	d.Sync("up")
	d.Stop()
	harness.WriteFile(t, d.Config, cooling("1h", r.Source("up", "paused: true")))
	return d
}

// rewrite changes the sightings of the package a, and the progress, as another binary or another clock would have stored them.
func rewrite(t *testing.T, d *harness.Daemon, change func(sightings age.Sightings, progress *store.Progress) age.Sightings) {
	s, err := store.Open(d.DataDir(), slog.New(slog.DiscardHandler))
	harness.Check(t, err)
	stored := s.Source("up")
	sightings := change(slices.Clone(stored.Ages["a"]), &stored.Progress)
	harness.Check(t, s.Commit("up", store.Update{Ages: map[string]age.Sightings{"a": sightings}, Progress: &stored.Progress}))
	harness.Check(t, s.Close())
}

func TestAnotherCompilerStartsNoAge(t *testing.T) {
	t.Parallel()
	d := withOneYoungBundle(t)
	var seen time.Time
	rewrite(t, d, func(sightings age.Sightings, _ *store.Progress) age.Sightings {
		sightings[0].Content, sightings[1].Content, seen = "as it was", "summed up before", sightings[1].Seen.UTC()
		return sightings
	})
	d = d.Restart()
	expectServed(t, d, "a.v1.0.0")
	if got := d.FirstSeen("prod/a@1.1.0"); !got.Equal(seen) {
		t.Errorf("first seen at %s, want %s", got, seen)
	}
}

func TestAClockThatStepsBack(t *testing.T) {
	t.Parallel()
	d := withOneYoungBundle(t)
	storedUnderClock := func(seenAhead, polledAhead time.Duration) {
		rewrite(t, d, func(sightings age.Sightings, progress *store.Progress) age.Sightings {
			sightings[1].Seen, progress.LastSuccess = age.At(time.Now().Add(seenAhead)), time.Now().Add(polledAhead)
			return sightings
		})
		d = d.Restart()
	}
	// What had come of age stays.
	storedUnderClock(time.Hour, 3*time.Hour)
	expectServed(t, d, "a.v1.0.0", "a.v1.1.0")
	d.Stop()

	// A clock that was a year ahead does not make the bundle wait for a year.
	const year = 365 * 24 * time.Hour
	d = withOneYoungBundle(t)
	storedUnderClock(year, year)
	expectServed(t, d, "a.v1.0.0")
	if until := d.Explain("prod/a@1.1.0").KeptOut[0].Until; time.Until(until) > time.Hour {
		t.Errorf("it comes of age at %s", until)
	}
}

func TestAnIndexInAnotherFormatKeepsItsAges(t *testing.T) {
	t.Parallel()
	dir, pkg := t.TempDir(), fbctest.New("a", "1.0.0")
	pkg.Bundles[0].Properties = append(pkg.Bundles[0].Properties, fbctest.Property("example.note", `{"z": "<&>", "a": [1, 2]}`))
	write := func(f archive.File) { harness.WriteFiles(t, dir, []archive.File{f}) }
	write(fbctest.JSON("catalog", pkg.Blobs()...))
	d := start(t, cooling("1h", fbctest.PathSource("up", dir)))
	slices.Reverse(pkg.Bundles[0].Properties)
	write(fbctest.YAML("catalog", pkg.Blobs()...))
	d.Sync("up")
	expectServed(t, d, "a.v1.0.0")
}

func TestWhatAnotherSourceBeganWithIsNotOldHere(t *testing.T) {
	t.Parallel()
	early := fbctest.PathSource("early", harness.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("a", "1.0.0", "1.1.0"))))
	dir := harness.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("a", "1.0.0")))
	d := harness.StartDaemon(t, "sources:\n"+early)
	d.Settle("early")
	seen := time.Now()
	reload(d, cooling("1h", early+fbctest.PathSource("up", dir)))
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.New("a", "1.0.0", "1.1.0")))
	d.Sync("up")
	expectServed(t, d, "a.v1.0.0")
	if first := d.FirstSeen("prod/a@1.1.0"); first.IsZero() || first.After(seen) {
		t.Errorf("its age counts from %s, and not from when the other source showed it, before %s", first, seen)
	}
}
