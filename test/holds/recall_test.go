package holds

import (
	"encoding/json"
	"maps"
	"net/http"

	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// storeless is a pipeline that runs `sync` from an empty folder each time, and publishes the catalog `prod`.
// A test ends a wait by naming a shorter minAge, which is longer than any wait that has only just begun.
type storeless struct {
	*ocitest.Registry
	t *testing.T
	// source is the entry of the source `up`, and push replaces all that it has of the package `db`.
	source string
	push   func(versions ...string)
	// settings are further ones of `prod`.
	settings string
}

const prodImage = "olm/prod:latest"

func newStorelessOfIndex(t *testing.T) *storeless {
	t.Parallel()
	dir := t.TempDir()
	return &storeless{Registry: ocitest.New(t), t: t, source: fbctest.PathSource("up", dir), push: func(versions ...string) {
		h.WriteFiles(t, dir, fbctest.Files(fbctest.New("db", versions...), fbctest.New("other", "1.0.0")))
	}}
}

func newStorelessOfManifests(t *testing.T) *storeless {
	t.Parallel()
	apps := h.NewRegistry(t)
	apps.PushOperator("up", "1.0.0", sample.New("other", "1.0.0"))
	return &storeless{Registry: ocitest.New(t), t: t, source: apps.Source("up"), push: func(versions ...string) {
		apps.PushOperator("up", versions[len(versions)-1], sample.New("db", versions...))
	}}
}

func coolingRules(minAge string) string {
	if minAge == "" {
		return ""
	}
	return "rules: [{package: '*', minAge: " + minAge + "}], "
}

func (p *storeless) config(minAge string) string {
	return "sources:\n" + p.source + "catalogs:\n  - {name: prod, sources: [up], " + coolingRules(minAge) + p.settings + p.Publish("olm/prod") + "}\n"
}

func (p *storeless) run(code int, config string, flags ...string) h.Output {
	p.t.Helper()
	return h.Run(p.t, code, append([]string{"sync", "--config", h.WriteConfig(p.t, config)}, flags...)...)
}

// publishes runs the pipeline, and checks which versions of `db` the image then has.
func (p *storeless) publishes(config string, versions ...string) {
	p.t.Helper()
	p.run(0, config)
	h.Equal(p.t, "the published versions", slices.Sorted(maps.Keys(p.publishedImages())), versions)
}

// publishedContent returns the file of `db` without its first line, which has the origins.
func (p *storeless) publishedContent() string {
	files, _ := p.Pull(prodImage)
	_, content, _ := strings.Cut(files["configs/db/catalog.json"], "\n")
	return content
}

// publishedImages returns the image of each published version of `db`.
func (p *storeless) publishedImages() map[string]string {
	files, _ := p.Pull(prodImage)
	images := map[string]string{}
	for line := range strings.Lines(files["configs/db/catalog.json"]) {
		var blob struct{ Schema, Name, Image string }
		h.Check(p.t, json.Unmarshal([]byte(line), &blob))
		if blob.Schema == fbctest.SchemaBundle {
			images[strings.TrimPrefix(blob.Name, "db.v")] = blob.Image
		}
	}
	return images
}

// longerThanNow returns a minAge that all which has been seen so far has reached, and that a wait which begins now has not.
func longerThanNow() string {
	const minAge = time.Second
	time.Sleep(minAge)
	return minAge.String()
}

func TestATypoDoesNotEmptyTheImageOfASmallCatalog(t *testing.T) {
	p := newStorelessOfIndex(t)
	p.push("1.0.0")
	p.settings = "packages: [db], "
	p.publishes(p.config(""), "1.0.0")
	before := p.Digest(prodImage)
	for _, p.settings = range []string{"packages: [bd], ", "packages: [db], rules: [{package: db, channels: [stabel]}], "} {
		h.Contains(t, p.run(1, p.config("")).Stdout, "kept package db", "--allow-removals")
		h.Equal(t, "the image", p.Digest(prodImage), before)
	}
	p.push("2.0.0")
	p.settings = "packages: [db], rules: [{package: db, block: [2.0.0]}], "
	p.publishes(p.config(""))
}

func TestAnExportTrustsTheAgesThatANewStoreHasRecalled(t *testing.T) {
	p := newStorelessOfIndex(t)
	p.push("1.0.0", "1.1.0")
	dir := t.TempDir()
	for _, blocked := range []string{"1.1.0", "0.1.0"} {
		p.settings = "rules: [{package: db, minAge: 1h, block: [" + blocked + "]}], "
		config := h.WriteConfig(t, p.config(""))
		h.Run(t, 0, "sync", "--config", config)
		h.Run(t, 0, "export", "--config", config, "--catalog", "prod", "--dir", dir)
	}
	h.Equal(t, "the exported bundles", len(outlineReader{}.folder(t, dir)["db"].Bundles), 2)
}

func TestAnImageThatBlocksEmptiedIsNotCalledCurrentBeforeAnySync(t *testing.T) {
	p := newStorelessOfIndex(t)
	p.push("1.0.0")
	p.publishes(p.config(""), "1.0.0")
	p.settings = "rules: [{package: '*', block: [1.0.0]}], "
	p.publishes(p.config(""))
	p.source = fbctest.PathSource("up", t.TempDir()+"/missing")
	h.Contains(t, p.run(1, p.config("")).Stdout, "not published", "has never been synced")
}

func TestAPipelineWithNoStoreHasACoolingOffPeriod(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *storeless{"index": newStorelessOfIndex, "manifests": newStorelessOfManifests} {
		t.Run(name, func(t *testing.T) {
			p := start(t)
			p.push("1.0.0")
			p.publishes(p.config("1h"), "1.0.0")
			first, content := p.Digest(prodImage), p.publishedContent()

			p.push("1.0.0", "1.1.0")
			p.publishes(p.config("1h"), "1.0.0")
			h.Equal(t, "the content while a release waits", p.publishedContent(), content)
			// The origins name an app registry's release, which is new even if all that it adds is waiting.
			if name == "index" {
				h.Equal(t, "the image while a release waits", p.Digest(prodImage), first)
			}

			p.push("1.1.0")
			p.publishes(p.config("1h"), "1.0.0")
			h.Equal(t, "the content while a release is retained", p.publishedContent(), content)
			p.TakeRequests()
			p.publishes(p.config("1h"), "1.0.0")
			h.Equal(t, "the writes of a run with no news", ocitest.Matching(p.TakeRequests(), "PUT "), []string{})

			p.publishes(p.config(longerThanNow()), "1.1.0")
			p.publishes(p.config("1h"), "1.1.0")
		})
	}
}

func TestALostStoreServesWhatItsImageHas(t *testing.T) {
	p := newStorelessOfIndex(t)
	p.settings = "rewriteImages: [{from: registry.example.com, to: registry.example.com/mirror}], "
	p.push("1.0.0")
	p.publishes(p.config("1h"), "1.0.0")
	images := p.publishedImages()
	p.push("2.0.0")

	d := h.StartDaemon(t, p.config("1h"))
	check := func() {
		t.Helper()
		h.Eventually(t, "the daemon is ready", func() bool {
			code, _, _ := d.Do(http.MethodGet, "/readyz")
			return code == http.StatusOK
		})
		h.Equal(t, "the head", d.Head("prod", "db"), "db.v1.0.0")
		h.Contains(t, d.Get("/catalogs/prod/api/v1/all"), `"`+images["1.0.0"]+`"`)
		h.Contains(t, d.Get("/api/v1/pending"), "db.v2.0.0", "replaced")
	}
	check()
	p.Break("/v2/", h.Reply(http.StatusBadRequest, ""))
	d = d.Restart()
	check()
}

func TestAnImageFromBeforeTheHoldTellsWhatWasServed(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *storeless{"index": newStorelessOfIndex, "manifests": newStorelessOfManifests} {
		t.Run(name, func(t *testing.T) {
			p := start(t)
			p.push("1.0.0")
			p.publishes(p.config(""), "1.0.0")
			h.Equal(t, "a memory without a hold", p.Has("olm/prod:memory-latest"), false)
			p.push("1.0.0", "1.1.0")
			p.publishes(p.config("1h"), "1.0.0")

			// The record that is left beside the image is out of date by the time that the hold returns.
			p.push("1.2.0")
			p.publishes(p.config(""), "1.2.0")
			p.push("1.3.0")
			p.publishes(p.config("1h"), "1.2.0")
			p.publishes(p.config("1h"), "1.2.0")

			p.Push("olm/prod:memory-latest", ocitest.Image(t, nil, ocitest.Layer(t, []archive.File{{Path: "memory.json", Data: []byte("{")}})))
			p.publishes(p.config("1h"), "1.2.0")
		})
	}
}

func TestAPipelineKeepsWhatAnEarlierStageServes(t *testing.T) {
	p := newStorelessOfManifests(t)
	config := func(inStage, inProd string) string {
		return strings.Replace(p.config(inProd), "  - {name: prod, sources: [up]",
			"  - {name: stage, "+coolingRules(inStage)+"sources: [up]}\n  - {name: prod, sources: [stage]", 1)
	}
	p.push("1.0.0")
	p.publishes(config("1h", "1h"), "1.0.0")
	p.push("2.0.0")
	p.publishes(config("1h", "1h"), "1.0.0")
	p.publishes(config(longerThanNow(), "1h"), "1.0.0")

	// Only the record has 2.0.0 now, which the stage serves and prod waits for.
	p.push("3.0.0")
	p.publishes(config("1h", "1h"), "1.0.0")
	p.publishes(config("1h", longerThanNow()), "2.0.0")
}

func TestNothingIsReleasedWhileTheImageCannotBeRead(t *testing.T) {
	p := newStorelessOfIndex(t)
	p.push("1.0.0")
	p.publishes(p.config("1h"), "1.0.0")
	first := p.Digest(prodImage)
	p.push("1.0.0", "1.1.0")

	p.Break("/manifests/memory-latest", h.Reply(http.StatusBadRequest, "out of order"))
	for _, flags := range [][]string{nil, {"--dry-run"}} {
		h.Contains(t, p.run(1, p.config("1h"), flags...).Stdout, "awaits-memory", "olm/prod", "400")
	}
	d := h.StartDaemon(t, p.config("1h"))
	h.Eventually(t, "the other catalogs are served", func() bool {
		code, _, _ := d.Do(http.MethodGet, "/readyz")
		return code == http.StatusOK
	})
	h.Equal(t, "the head", d.Head("prod", "db"), "")
	h.Equal(t, "the image", p.Digest(prodImage), first)
	d.Stop()

	// A command that only reads the store goes by what that knows.
	p.SetFault(nil)
	p.TakeRequests()
	h.Contains(t, h.Run(t, 0, "pending", "--config", d.Config).Stdout, "1.1.0")
	h.Equal(t, "its requests", len(p.TakeRequests()), 0)

	p.Break("/manifests/memory-latest", h.Reply(http.StatusBadRequest, "out of order"))
	d = d.Restart()
	d.Await("cannot recall")
	p.SetFault(nil)
	h.Eventually(t, "the daemon has tried again", func() bool { return d.Head("prod", "db") == "db.v1.0.0" })
}

func TestWhatIsReadBackIsNeverServedInASignedSourcesName(t *testing.T) {
	p, key := newStorelessOfIndex(t), ocitest.NewKey(t)
	p.source = fbctest.ImageSource("up", p.Host+"/up/index:latest", ocitest.Verify(key.File))
	p.push = func(versions ...string) {
		p.Sign(key, ocitest.SigTag, p.Push("up/index:latest", fbctest.ImageOf(t, fbctest.New("db", versions...), fbctest.New("other", "1.0.0"))))
	}
	p.push("1.0.0")
	p.publishes(p.config("1h"), "1.0.0")
	p.push("1.0.0", "1.1.0")
	p.publishes(p.config("1h"), "1.0.0")

	p.push("1.1.0")
	d := h.StartDaemon(t, p.config("1h"))
	h.Eventually(t, "the memory is recalled", func() bool { return d.Head("prod", "other") != "" })
	h.Equal(t, "the head", d.Head("prod", "db"), "")
	d.Stop()

	// The image itself loses nothing meanwhile.
	for range 2 {
		h.Contains(t, p.run(1, p.config("1h")).Stdout, "kept package db")
		h.Equal(t, "the published versions", slices.Sorted(maps.Keys(p.publishedImages())), []string{"1.0.0"})
	}
	p.publishes(p.config(longerThanNow()), "1.1.0")
}

func TestADeniedReadMeansNoImageOnlyIfAWriteIsAllowed(t *testing.T) {
	p := newStorelessOfIndex(t)
	p.push("1.0.0")
	deny := h.Reply(http.StatusForbidden, `{"errors": [{"code": "DENIED", "message": "refused"}]}`)
	p.Break("/v2/olm/prod/", deny)
	h.Contains(t, p.run(1, p.config("1h")).Stdout, "awaits-memory")

	// This registry denies reading a repository until that has a manifest.
	var exists atomic.Bool
	p.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		isManifest := strings.Contains(request.URL.Path, "/manifests/")
		if isManifest && request.Method == http.MethodPut {
			exists.Store(true)
		}
		if isManifest && !exists.Load() {
			registry = deny
		}
		registry.ServeHTTP(w, request)
	})
	p.publishes(p.config("1h"), "1.0.0")
}
