package publish

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/copies"
	"catalogsync/internal/curate"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/guard"
	"catalogsync/internal/output"
	"catalogsync/internal/redirect"
	"catalogsync/internal/report/lint"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var denied = h.Reply(http.StatusForbidden, `{"errors": [{"code": "DENIED"}]}`)

// contentOf returns the catalog of a sound source. Each package is a name followed by its versions, as in "db 1.0.0 2.0.0".
func contentOf(t *testing.T, packages ...string) *output.Content {
	source := guard.SourceEvidence{Name: "ops", MaxRemovalPercent: 50, ListedAt: time.Now().Add(time.Hour)}
	content := &output.Content{Origins: map[string][]guard.Item{}}
	var parts []catalog.Part
	for _, spec := range packages {
		words := strings.Fields(spec)
		operator := sample.New(words[0], words[1:]...)
		artifact, _ := lint.Compile(operator.Files(), lint.Options{})
		parts = append(parts, catalog.Part{Repository: operator.Name, Artifact: artifact})
		item := guard.Item{Release: guard.Release{Repository: operator.Name, Name: words[len(words)-1]}, Package: operator.Name}
		for _, version := range words[1:] {
			item.Bundles = append(item.Bundles, operator.CSV(version))
		}
		content.Origins[operator.Name] = []guard.Item{item}
		source.Stored = append(source.Stored, item)
	}
	members, _ := catalog.Assemble("ops", parts)
	h.Equal(t, "the packages that compile", len(members), len(packages))
	snapshot := catalog.NewSnapshot(members)
	content.Catalog = &build.Catalog{Snapshot: snapshot, Curation: &curate.Result{Snapshot: snapshot}}
	content.Evidence.Sources = []guard.SourceEvidence{source}
	content.Evidence.AddPolls([]status.Source{{Name: "ops", Phase: status.Succeeded}}, time.Now())
	return content
}

func publisherTo(t *testing.T, r *ocitest.Registry, tags config.TagList) *publisher {
	empty, err := store.OpenDry(t.TempDir())
	h.Check(t, err)
	t.Cleanup(func() { h.Check(t, empty.Close()) })
	settings := config.Publish{Repository: r.Host + "/out/all", Insecure: true, Tags: tags}
	env := output.Env{BundleImages: redirect.OpenLedger(empty), Copies: copies.OpenLedger(empty)}
	return newPublisher(target{"ops", settings, time.Now().Add(-time.Minute), minTimeout}, env)
}

func mustPublish(t *testing.T, p *publisher, content *output.Content) outcome {
	t.Helper()
	result := p.publish(t.Context(), content)
	h.Check(t, result.failure)
	h.Check(t, result.guarded)
	return result
}

// bundlesUnder reads a tag as a process would that has never pushed.
func bundlesUnder(t *testing.T, r *ocitest.Registry, tag string) (bundles []string) {
	files, _ := r.Pull("out/all:" + tag)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, "/catalog.json") {
			items, err := output.ReadOrigins("", strings.NewReader(files[name]))
			h.Check(t, err)
			bundles = append(bundles, items[0].Bundles...)
		}
	}
	return bundles
}

func TestBundlesGoFirstAndTheTagThatIsReadMovesLast(t *testing.T) {
	r := ocitest.New(t)
	p := publisherTo(t, r, "latest,stable")
	mustPublish(t, p, contentOf(t, "db 1.0.0"))
	r.TakeRequests()
	result := mustPublish(t, p, contentOf(t, "db 1.0.0 2.0.0"))
	_, digest, _ := strings.Cut(result.image, "@")
	h.Equal(t, "the manifests that were sent", ocitest.Matching(r.TakeRequests(), "PUT ", "/manifests/"), []string{
		"PUT /v2/out/all-bundles/db/manifests/2.0.0",
		"PUT /v2/out/all/manifests/" + revisionTag(digest),
		"PUT /v2/out/all/manifests/stable",
		"PUT /v2/out/all/manifests/latest",
	})
}

func TestOnlyTheLayerThatChangedIsEncoded(t *testing.T) {
	p, content := publisherTo(t, ocitest.New(t), ""), contentOf(t, "cache 1.0.0", "db 1.0.0")
	first := mustPublish(t, p, content)
	h.Equal(t, "the packages that were encoded at first", first.encoded, 2)
	content.Origins["db"][0].Name = "renamed"
	second := mustPublish(t, p, content)
	h.Equal(t, "the packages that were encoded next", second.encoded, 1)
	p.forget()
	h.Equal(t, "the image when nothing is reused", mustPublish(t, p, content).image, second.image)
}

func TestAPackageThatCannotBePushedHoldsUpNoOther(t *testing.T) {
	for name, c := range map[string]struct{ before, kept, want []string }{
		"it stays as it was":          {[]string{"cache 1.0.0", "db 1.0.0"}, []string{"db"}, []string{"cache.v1.0.0", "cache.v2.0.0", "db.v1.0.0"}},
		"it is left out if it is new": {[]string{"cache 1.0.0"}, nil, []string{"cache.v1.0.0", "cache.v2.0.0"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := ocitest.New(t)
			p, next := publisherTo(t, r, ""), contentOf(t, "cache 1.0.0 2.0.0", "db 1.0.0 2.0.0")
			mustPublish(t, p, contentOf(t, c.before...))
			r.Break("all-bundles/db/", denied)
			result := p.publish(t.Context(), next)
			h.Equal(t, "it failed", result.failure != nil, true)
			h.Equal(t, "the kept packages", result.kept, c.kept)
			h.Equal(t, "the bundles", bundlesUnder(t, r, "latest"), c.want)

			r.TakeRequests()
			p.publish(t.Context(), next)
			h.Equal(t, "what a retry asks about the sound package", len(ocitest.Matching(r.TakeRequests(), "all-bundles/cache/")), 0)
		})
	}
}

func TestWhatTheGuardKeepsIsTakenFromThePublishedImage(t *testing.T) {
	r := ocitest.New(t)
	mustPublish(t, publisherTo(t, r, ""), contentOf(t, "cache 1.0.0", "db 1.0.0"))
	next := contentOf(t, "cache 1.0.0 2.0.0")
	next.Evidence.Sources[0].Doubts = status.Doubts{{Reason: status.DownloadFailed, Repository: "db", Missing: true}}
	result := publisherTo(t, r, "").publish(t.Context(), next)
	h.Check(t, result.failure)
	h.Equal(t, "the kept packages", result.kept, []string{"db"})
	h.Contains(t, result.guarded.Error(), "package db would leave the catalog and is kept")
	h.Equal(t, "the bundles", bundlesUnder(t, r, "latest"), []string{"cache.v1.0.0", "cache.v2.0.0", "db.v1.0.0"})
}

func TestATagOnAnotherImageIsJudgedOnItsOwn(t *testing.T) {
	r := ocitest.New(t)
	mustPublish(t, publisherTo(t, r, "stable"), contentOf(t, "cache 1.0.0", "db 1.0.0"))
	mustPublish(t, publisherTo(t, r, "latest"), contentOf(t, "cache 1.0.0"))
	next := contentOf(t, "cache 1.0.0 2.0.0")
	next.Evidence.Sources[0].ListingCapped = true
	result := publisherTo(t, r, "latest,stable").publish(t.Context(), next)
	h.Equal(t, "latest", bundlesUnder(t, r, "latest"), []string{"cache.v1.0.0", "cache.v2.0.0"})
	h.Equal(t, "stable", bundlesUnder(t, r, "stable"), []string{"cache.v1.0.0", "db.v1.0.0"})
	h.Contains(t, result.guarded.Error(), "tag stable is not moved")
}

func TestAllowingRemovalsCoversOnePush(t *testing.T) {
	r, allowed := ocitest.New(t), time.Now()
	p := publisherTo(t, r, "")
	capped := func(packages ...string) *output.Content {
		content := contentOf(t, packages...)
		content.Evidence.Sources[0].ListingCapped, content.Evidence.Sources[0].RemovalsAllowed = true, allowed
		return content
	}
	mustPublish(t, p, contentOf(t, "cache 1.0.0", "db 1.0.0", "queue 1.0.0"))
	mustPublish(t, p, capped("cache 1.0.0", "db 1.0.0"))
	h.Equal(t, "what the next push keeps", p.publish(t.Context(), capped("cache 1.0.0")).kept, []string{"db"})
}

func TestAReplicaThatDoesNotLeadServesOnlyWhatItFinds(t *testing.T) {
	r, content := ocitest.New(t), contentOf(t, "db 1.0.0")
	follower := publisherTo(t, r, "")
	follower.target.leadingSince, follower.target.ServeImages = time.Time{}, true
	served := func() int { return len(follower.ledger.Published().Of(follower.target.Repository)["db"]) }

	h.Equal(t, "it waits for the leader", mustPublish(t, follower, content).awaited, true)
	h.Equal(t, "the images that it serves", served(), 0)
	h.Equal(t, "what it pushed", len(ocitest.Matching(r.TakeRequests(), "PUT ")), 0)

	mustPublish(t, publisherTo(t, r, ""), content)
	h.Equal(t, "it still waits", mustPublish(t, follower, content).awaited, false)
	h.Equal(t, "the images that it serves afterwards", served(), 1)
	h.Equal(t, "the signals for a new build", len(follower.ledger.Changed()), 1)
}

func TestAnImageThatRecordsNoSourcesIsNotPushedAgainForThem(t *testing.T) {
	r, content := ocitest.New(t), contentOf(t, "db 1.0.0")
	earlier := mustPublish(t, publisherTo(t, r, "latest"), content)
	content.Sources = []output.SourceDigest{{Digest: content.Digest()}}
	h.Equal(t, "the image", mustPublish(t, publisherTo(t, r, "latest"), content).image, earlier.image)
}
