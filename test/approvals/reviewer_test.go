package approvals

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/diff"
	"catalogsync/internal/report/pending"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// imagesIn returns the image of each version that a catalog serves over gRPC.
func imagesIn(d *h.Daemon, catalog string) map[string]string {
	images := map[string]string{}
	for _, bundle := range d.Dial(catalog).Bundles() {
		images[bundle.CsvName] = bundle.BundlePath
	}
	return images
}

func awaitServed(t *testing.T, d *h.Daemon, bundles ...string) {
	t.Helper()
	h.Eventually(t, fmt.Sprint("prod serves ", bundles), func() bool {
		images := imagesIn(d, "prod")
		return len(images) == len(bundles) && !slices.ContainsFunc(bundles, func(name string) bool {
			_, isServed := images[name]
			return !isServed
		})
	})
}

func awaitWaiting(t *testing.T, d *h.Daemon, bundle, why string) {
	t.Helper()
	h.Eventually(t, bundle+" waits with "+why, func() bool {
		return slices.ContainsFunc(parsed[pending.Report](t, d.Get("/api/v1/pending")).Waiting, func(item pending.Item) bool {
			return item.Bundle == bundle && strings.Contains(item.Message, why)
		})
	})
}

func listing(registries ...*ocitest.Registry) string {
	text := "registries:\n"
	for _, r := range registries {
		text += "  - {host: " + r.Host + ", insecure: true}\n"
	}
	return text
}

func approvalOf(bundle, image string) string {
	_, digest, _ := strings.Cut(image, "@")
	return fmt.Sprintf("      - {bundle: %s, content: %q}\n", bundle, digest)
}

func imageOf(t *testing.T, name string, version sample.Version) v1.Image {
	return ocitest.Bundle(t, sample.Operator{Name: name}.Bundle(version, "stable"))
}

// index is a file-based catalog in a folder, as the source `up`. Its bundles' images are in a registry.
type index struct {
	t   *testing.T
	dir string
	*ocitest.Registry
}

func newIndex(t *testing.T) index { return index{t, t.TempDir(), ocitest.New(t)} }

func (i index) offer(packages ...*fbctest.Package) {
	h.WriteFiles(i.t, i.dir, fbctest.Files(packages...))
}

func (i index) source(settings ...string) string {
	return "sources:\n" + fbctest.PathSource("up", i.dir, settings...)
}

// config ends in an empty `approved`.
func (i index) config() string { return listing(i.Registry) + i.source() + prodUnder(whenRisky) }

// byTag returns the package with the tags that indexOf has pushed in place of its digests.
func byTag(pkg *fbctest.Package) *fbctest.Package {
	tagged := *pkg
	tagged.Bundles = slices.Clone(pkg.Bundles)
	for i, bundle := range pkg.Bundles {
		repository, _, _ := strings.Cut(bundle.Image, "@")
		tagged.Bundles[i].Image = repository + ":" + strings.TrimPrefix(bundle.Name, pkg.Name+".")
	}
	return &tagged
}

// upstream is a source named `up`, and a way to make it hold exactly some versions of kettle.
type upstream struct {
	config string
	offer  func(versions ...sample.Version)
}

var upstreams = map[string]func(*testing.T) upstream{
	"appregistry": func(t *testing.T) upstream {
		r, release := h.NewRegistry(t), 0
		return upstream{"sources:\n" + r.Source("up"), func(versions ...sample.Version) {
			release++
			r.PushOperator("up", fmt.Sprintf("%d.0.0", release), chainOf("kettle", versions...))
		}}
	},
	"directory": func(t *testing.T) upstream {
		d := newDesk(t, "")
		return upstream{"sources:\n" + ocitest.Entry("up", "type: directory", "path: "+d.dir), func(versions ...sample.Version) {
			d.offer(chainOf("kettle", versions...))
		}}
	},
	"oci": func(t *testing.T) upstream {
		r := ocitest.New(t)
		var tags []string
		return upstream{"sources:\n" + r.Source("up", "ops", "maxRemovalPercent: 100"), func(versions ...sample.Version) {
			for _, tag := range tags {
				r.Delete(tag)
			}
			tags = nil
			for i, version := range versions {
				if i > 0 {
					version.Replaces = versions[i-1].Version
				}
				tags = append(tags, "ops/kettle:v"+version.Version)
				r.Push(tags[i], imageOf(t, "kettle", version))
			}
		}}
	},
	"index by digest": func(t *testing.T) upstream {
		i := newIndex(t)
		return upstream{listing(i.Registry) + i.source(), func(versions ...sample.Version) { i.offer(indexOf(t, i.Registry, "kettle", versions...)) }}
	},
	"index image by tag": func(t *testing.T) upstream {
		r := ocitest.New(t)
		return upstream{"sources:\n" + fbctest.ImageSource("up", r.Host+"/index:v1"), func(versions ...sample.Version) {
			r.Push("index:v1", fbctest.ImageOf(t, byTag(indexOf(t, r, "kettle", versions...))))
		}}
	},
}

func TestHarmlessUpgradesFlowFromEachKindOfSource(t *testing.T) {
	t.Parallel()
	for name, start := range upstreams {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := start(t)
			up.offer(plain("1.0.0"))
			config := up.config + prodUnder(whenRisky)
			d := h.StartDaemon(t, config)
			awaitWaiting(t, d, "kettle.v1.0.0", "no approved version below it")
			d.Reload(config + h.Run(t, 0, "pending", "--approvals", "--server", d.URL).Stdout)
			awaitServed(t, d, "kettle.v1.0.0")

			up.offer(plain("1.0.0"), plain("1.1.0"), reading("1.2.0", "secrets"))
			d.Sync("up")
			awaitWaiting(t, d, "kettle.v1.2.0", "against kettle.v1.0.0 it has new-rights")
			awaitServed(t, d, "kettle.v1.0.0", "kettle.v1.1.0")
			// A change is recorded a moment after it is served.
			h.Eventually(t, "the newest revision is caused by a review", func() bool {
				return strings.Contains(d.Get("/api/v1/history?catalog=prod&limit=1"), `"kind":"review"`)
			})

			// Upstream prunes the approved base, and the store is swept and opened again.
			up.offer(plain("1.1.0"))
			d.Sync("up")
			awaitServed(t, d, "kettle.v1.1.0")
			d = d.Restart()
			up.offer(plain("1.1.0"), plain("1.3.0"), reading("1.4.0", "pods"))
			d.Sync("up")
			awaitWaiting(t, d, "kettle.v1.4.0", "against kettle.v1.0.0 it has new-rights")
			awaitServed(t, d, "kettle.v1.1.0", "kettle.v1.3.0")
		})
	}
}

func TestATagThatIsPushedAgainAfterApprovalChangesNothing(t *testing.T) {
	t.Parallel()
	i, out := newIndex(t), ocitest.New(t)
	pkg := indexOf(t, i.Registry, "kettle", reading("1.0.0", "pods"))
	approved := pkg.Bundles[0].Image
	i.offer(byTag(pkg))
	d := h.StartDaemon(t, i.config()+approvalOf("kettle.v1.0.0", approved)+"    "+out.Publish("catalog")+"\n")
	check := func() {
		t.Helper()
		awaitServed(t, d, "kettle.v1.0.0")
		h.Equal(t, "the image over gRPC", imagesIn(d, "prod")["kettle.v1.0.0"], approved)
		exported := h.Exec(t, "grep", "-rh", "olm.bundle\\|image", fbctest.Export(t, d, "prod")).Expect(t, 0).Stdout
		var published map[string]string
		h.Eventually(t, "the bundle is published", func() bool {
			if out.Has("catalog:latest") {
				published, _ = out.Pull("catalog:latest")
			}
			return strings.Contains(fmt.Sprint(published), "kettle.v1.0.0")
		})
		for _, text := range []string{exported, fmt.Sprint(published)} {
			h.Contains(t, text, approved)
			if strings.Contains(text, "kettle:v1.0.0") {
				t.Errorf("an output names the tag:\n%s", text)
			}
		}
	}
	check()

	i.Push("bundles/kettle:v1.0.0", imageOf(t, "kettle", reading("1.0.0", "secrets")))
	d.Sync("up")
	check()

	for _, losesTheImageToo := range []bool{false, true} {
		d.Stop()
		h.Check(t, os.RemoveAll(d.DataDir()))
		if losesTheImageToo {
			out.Delete("catalog:latest")
		}
		d = d.Restart()
		check()
	}
}

func TestAMovedTagIsReviewedAgain(t *testing.T) {
	t.Parallel()
	i := newIndex(t)
	pkg := indexOf(t, i.Registry, "kettle", reading("1.0.0", "pods"), reading("1.1.0", "pods"))
	i.offer(byTag(pkg))
	approval := approvalOf("kettle.v1.0.0", pkg.Bundles[0].Image)
	later := "  - name: later\n    sources: [prod]\n    rules: [" + whenRisky + "]\n    approved:\n"
	d := h.StartDaemon(t, i.config()+approval+later+approval)
	awaitImage := func(image string) {
		t.Helper()
		for _, stage := range []string{"prod", "later"} {
			h.Eventually(t, stage+" serves "+image, func() bool { return imagesIn(d, stage)["kettle.v1.1.0"] == image })
		}
	}
	awaitImage(pkg.Bundles[1].Image)

	harmless := i.Push("bundles/kettle:v1.1.0", imageOf(t, "kettle", plain("1.1.0")))
	d.Sync("up")
	awaitImage(harmless)

	i.Push("bundles/kettle:v1.1.0", imageOf(t, "kettle", reading("1.1.0", "secrets")))
	d.Sync("up")
	awaitWaiting(t, d, "kettle.v1.1.0", "its tag has moved")
	awaitWaiting(t, d, "kettle.v1.1.0", "new-rights")
	awaitImage(harmless)

	i.Break("", h.Reply(http.StatusForbidden, ""))
	d.Sync("up")
	d.Await("cannot review")
	awaitImage(harmless)
}

func TestABundleWaitsWhileItsRegistryIsDown(t *testing.T) {
	t.Parallel()
	i, silent := newIndex(t), ocitest.New(t)
	kettle, toaster := indexOf(t, i.Registry, "kettle", plain("1.0.0"), plain("1.1.0")), indexOf(t, silent, "toaster", plain("1.0.0"), plain("1.1.0"))
	i.offer(kettle, toaster)
	i.Break("/blobs/", h.Reply(http.StatusForbidden, "closed for now"))
	silent.Break("", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	approvals := approvalOf("kettle.v1.0.0", kettle.Bundles[0].Image) + approvalOf("toaster.v1.0.0", toaster.Bundles[0].Image)
	d := h.StartDaemon(t, listing(i.Registry, silent)+i.source("requestTimeout: 1h")+prodUnder(whenRisky)+approvals)
	awaitWaiting(t, d, "kettle.v1.1.0", "closed for now")
	awaitServed(t, d, "kettle.v1.0.0", "toaster.v1.0.0")

	i.SetFault(nil)
	awaitServed(t, d, "kettle.v1.0.0", "kettle.v1.1.0", "toaster.v1.0.0")
	awaitWaiting(t, d, "toaster.v1.1.0", "it is being reviewed")
	_, _, whyNotReady := d.Do(http.MethodGet, "/readyz")
	h.Contains(t, whyNotReady, "its first reviews have not ended")

	d = d.Restart()
	d.Settle("up")
	d.Get("/readyz")
}

func TestEachDigestIsFetchedOnceAndLetGoAfterwards(t *testing.T) {
	t.Parallel()
	i := newIndex(t)
	approvals := ""
	for n := range 20 {
		pkg := indexOf(t, i.Registry, fmt.Sprint("kettle", n), plain("1.0.0"), plain("1.1.0"), plain("1.2.0"))
		i.offer(pkg)
		approvals += approvalOf(pkg.Bundles[0].Name, pkg.Bundles[0].Image)
	}
	d := desk{t: t, config: h.WriteConfig(t, i.config()+approvals)}
	sync := func() (fetched int) {
		d.run("sync")
		return len(ocitest.Matching(i.TakeRequests(), "GET", "/manifests/"))
	}
	h.Equal(t, "the images fetched by the first sync", sync(), 60)
	h.Equal(t, "what waits", len(parsed[pending.Report](t, d.run("pending", "-o", "json")).Waiting), 0)

	daemon := h.StartDaemonAt(t, d.config)
	daemon.Sync("up")
	h.Equal(t, "the bundles", daemon.Catalog("prod").Bundles, 60)
	daemon.Stop()
	d.run("review", "prod/kettle7@1.2.0")
	h.Equal(t, "the requests after a restart", len(i.TakeRequests()), 0)

	h.WriteFile(t, d.config, listing(i.Registry)+i.source())
	h.Equal(t, "the images fetched with no approvals", sync(), 0)
	h.WriteFile(t, d.config, i.config()+approvals)
	daemon = daemon.Restart()
	h.Eventually(t, "all are served", func() bool { return daemon.Catalog("prod").Bundles == 60 })
	h.Equal(t, "the images fetched once they were let go", len(ocitest.Matching(i.TakeRequests(), "GET", "/manifests/")), 60)
	daemon.Stop()
	if builds := strings.Count(daemon.Restart().Get("/api/v1/history?catalog=prod"), `"kind":"review"`); builds == 0 || builds > 10 {
		t.Errorf("the reviews of 20 packages made %d revisions", builds)
	}
}

func TestAPlanDoesTheReviewsThatNeedNoRegistry(t *testing.T) {
	t.Parallel()
	i := newIndex(t)
	kettle := indexOf(t, i.Registry, "kettle", plain("1.0.0"), plain("1.1.0"))
	i.offer(kettle, fbctest.Inline("toaster", "1.0.0"))
	d := desk{t: t, config: h.WriteConfig(t, i.config())}
	d.run("sync")
	i.offer(fbctest.Inline("toaster", "1.0.0", "1.1.0"))
	first := d.review("prod/toaster@1.0.0").Approval
	d.run("sync")
	d.paste(approvalOf(first.Bundle, "@"+first.Content) + approvalOf("kettle.v1.0.0", kettle.Bundles[0].Image))

	planned := h.Exec(t, h.Binary(), "plan", "--config", d.config, "-o", "json").Stdout
	plan := parsed[diff.Report](t, planned)
	h.Contains(t, fmt.Sprint(plan.Unknowns), "a plan asks no registry", "kettle.v1.1.0")
	h.Contains(t, fmt.Sprintf("%+v", plan.Catalogs), "toaster.v1.1.0")
	waiting := parsed[pending.Report](t, d.run("pending", "-o", "json")).Waiting
	h.Equal(t, "what waits", len(waiting), 1)
	h.Equal(t, "the requests", len(i.TakeRequests()), 0)

	d.run("sync")
	h.Equal(t, "what waits after a sync", len(parsed[pending.Report](t, d.run("pending", "-o", "json")).Waiting), 0)
	h.Equal(t, "the next plan's unknowns", len(parsed[diff.Report](t, d.run("plan", "-o", "json")).Unknowns), 0)
}
