package blackbox

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

// The shape in which the corpus records what marketplace served.
type (
	recordedPackage struct {
		DefaultChannel string
		Channels       map[string]*recordedChannel
	}
	recordedChannel struct {
		Head    string
		Entries []recordedEntry
	}
	recordedEntry struct {
		Name, Version, Replaces, SkipRange string
		Skips, Provides, Requires          []string
		Objects                            int
	}
)

func apiNames(apis []*api.GroupVersionKind) []string {
	var names []string
	for _, gvk := range apis {
		names = append(names, gvk.Group+"/"+gvk.Version+"/"+gvk.Kind)
	}
	slices.Sort(names)
	return names
}

func wantRecorded(t *testing.T, client *h.Client, set string, packages, entries int) {
	t.Helper()
	data, err := os.ReadFile(h.Corpus(t, "expected", set+".json"))
	h.Check(t, err)
	var want map[string]recordedPackage
	h.Check(t, json.Unmarshal(data, &want))

	got := map[string]recordedPackage{}
	for _, name := range client.Packages() {
		pkg, err := client.GetPackage(t.Context(), &api.GetPackageRequest{Name: name})
		h.Check(t, err)
		got[name] = recordedPackage{pkg.DefaultChannelName, map[string]*recordedChannel{}}
		for _, channel := range pkg.Channels {
			got[name].Channels[channel.Name] = &recordedChannel{Head: channel.CsvName}
		}
	}
	bundles := client.Bundles()
	slices.SortFunc(bundles, func(a, b *api.Bundle) int { return strings.Compare(a.CsvName, b.CsvName) })
	for _, b := range bundles {
		channel := got[b.PackageName].Channels[b.ChannelName]
		channel.Entries = append(channel.Entries, recordedEntry{
			b.CsvName, b.Version, b.Replaces, b.SkipRange, slices.Sorted(slices.Values(b.Skips)), apiNames(b.ProvidedApis), apiNames(b.RequiredApis), len(b.Object),
		})
	}
	equal(t, "what "+set+" serves", got, want)
	equal(t, "packages and entries", []int{len(got), len(bundles)}, []int{packages, entries})
}

func TestCorpus(t *testing.T) {
	h.Long(t)
	t.Parallel()
	registry := h.NewRegistry(t)
	registry.PushCorpus(t, ns, "1.0.0", h.Set2019)
	moving := start(t, registry)
	wantPhase(t, moving.Source(ns), status.Succeeded)
	client := moving.Dial(ns)
	wantRecorded(t, client, h.Set2019, 61, 112)
	before := client.Bundles()
	t.Run("2019 agrees with opm", func(t *testing.T) { wantAgreementWithOpm(t, moving) })

	later := h.CorpusBlobs(t, h.Set2020)
	for name := range h.CorpusBlobs(t, h.Set2019) {
		if later[name] == nil {
			registry.Delete(ns + "/" + name)
		}
	}
	registry.PushCorpus(t, ns, "2.0.0", h.Set2020)
	wantPhase(t, moving.Sync(ns), status.Succeeded)
	wantRecorded(t, client, h.Set2020, 114, 532)
	t.Run("nothing removed can be reached", func(t *testing.T) { wantNoTrace(t, moving, before) })

	t.Run("a fresh sync under Quay's rate limit gives the same", func(t *testing.T) {
		var refused atomic.Int64
		limited := rateLimit(registry.Handler())
		registry.SetFault(func(w http.ResponseWriter, request *http.Request, _ http.Handler) {
			limited.ServeHTTP(refusalCounter{w, &refused}, request)
		})
		fresh := start(t, registry)
		wantPhase(t, fresh.Source(ns), status.Succeeded)
		equal(t, "polls", fresh.Metric(`catalogsync_sync_duration_seconds_count{source="ops"}`), 1)
		if n := refused.Load(); n == 0 || n > 114 {
			t.Errorf("%d requests were refused; want some, and far fewer than the 229 that succeed", n)
		}
		wantRecorded(t, fresh.Dial(ns), h.Set2020, 114, 532)
		equal(t, "the catalog", moving.Catalog(ns), fresh.Catalog(ns))
		equal(t, "distinct bundles", fresh.Catalog(ns).Bundles, 424)
	})
	t.Run("2020 agrees with opm", func(t *testing.T) {
		// FBC calls this one stranded, since it sits behind a skipped entry.
		wantAgreementWithOpm(t, moving, "multicluster-operators-subscription.v0.1.0")
	})
}

type refusalCounter struct {
	http.ResponseWriter
	count *atomic.Int64
}

func (c refusalCounter) WriteHeader(code int) {
	if code == http.StatusTooManyRequests {
		c.count.Add(1)
	}
	c.ResponseWriter.WriteHeader(code)
}

// wantNoTrace asks all ten calls about each package that was served before and is not now.
func wantNoTrace(t *testing.T, daemon *h.Daemon, before []*api.Bundle) {
	t.Helper()
	client := daemon.Dial(ns)
	served := client.Packages()
	removed := slices.DeleteFunc(slices.Clone(before), func(b *api.Bundle) bool { return slices.Contains(served, b.PackageName) })
	if len(removed) == 0 {
		t.Fatal("no package was removed")
	}
	listed, exported := client.Bundles(), daemon.Get("/catalogs/"+ns+"/api/v1/all")
	for _, b := range removed {
		if slices.ContainsFunc(listed, func(other *api.Bundle) bool { return other.PackageName == b.PackageName }) {
			t.Errorf("ListBundles still has %s", b.PackageName)
		}
		lacks(t, "the FBC", exported, `"package":"`+b.PackageName+`"`)
		for _, q := range h.QuestionsAbout(b) {
			answers, err := q.Ask(t.Context(), client)
			if code := grpcstatus.Code(err); code != codes.OK && code != codes.NotFound {
				t.Fatalf("%s: %v", q.Name, err)
			}
			for _, answer := range answers {
				if answer.Package == b.PackageName {
					t.Errorf("%s still reaches %s", q.Name, b.PackageName)
				}
			}
		}
	}
}

// rateLimit refuses what Quay's nginx would: past 30 requests a second for one Authorization value, with a burst of 5.
func rateLimit(next http.Handler) http.Handler {
	var limiters sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		limiter, _ := limiters.LoadOrStore(request.Header.Get("Authorization"), rate.NewLimiter(30, 5))
		if !limiter.(*rate.Limiter).Allow() {
			http.Error(w, "<html><body>429 Too Many Requests</body></html>", http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, request)
	})
}
