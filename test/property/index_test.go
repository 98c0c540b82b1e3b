package property

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/output/export"
	"catalogsync/sync"
	h "catalogsync/test/harness"
)

// indexWorld is world for a file-based catalog. Unlike the test of outputs it also has plain polls, which trust what the store remembers.
type indexWorld struct {
	model
	place  place
	config *config.Config
	core   *daemon.Core
	pushes int
}

func (w *indexWorld) push(i item, good bool) {
	w.pushes++
	w.place.put(i, stamped(i, w.pushes, good))
	if w.pushed[i] = w.pushes; !good {
		w.pushed[i] = 0
	}
}

func (w *indexWorld) remove(items stamps) {
	for i := range items {
		w.place.remove(i)
		delete(w.pushed, i)
	}
}

func (w *indexWorld) sync(t *rapid.T, request sync.Request) {
	w.core.PollAll(t.Context(), request)
	w.poll(request.AllowRemovals)
	if incomplete := w.core.Status().Sources[0].Incomplete; w.unreadable != "" && !incomplete {
		t.Fatal("a file cannot be parsed, and the source is called whole")
	}
}

func (w *indexWorld) actions(outer *testing.T) map[string]func(*rapid.T) {
	some := func(t *rapid.T) item {
		return item{rapid.SampledFrom(changingRepositories).Draw(t, "package"), rapid.SampledFrom(versions).Draw(t, "version")}
	}
	return map[string]func(*rapid.T){
		"push":             func(t *rapid.T) { w.push(some(t), true) },
		"push bad":         func(t *rapid.T) { w.push(some(t), false) },
		"delete a bundle":  func(t *rapid.T) { w.remove(stamps{some(t): 0}) },
		"delete a package": func(t *rapid.T) { w.remove(w.pushed.of(some(t).repository)) },
		"break a file":     func(t *rapid.T) { w.outage = w.place.fail(outage{repository: some(t).repository}) },
		"break everything": func(*rapid.T) { w.outage = w.place.fail(outage{everything: true}) },
		"heal":             func(*rapid.T) { w.outage = w.place.fail(outage{}) },
		"poll":             func(t *rapid.T) { w.sync(t, sync.Request{}) },
		"recheck":          func(t *rapid.T) { w.sync(t, sync.Request{Recheck: true}) },
		"restart": func(t *rapid.T) {
			w.core.Close()
			if rapid.Bool().Draw(t, "losing the compiled files") {
				h.Check(outer, os.RemoveAll(filepath.Join(w.config.DataDir, "compiled")))
			}
			w.core = open(t, w.config)
		},
		"": func(t *rapid.T) {
			var fbc strings.Builder
			h.Check(outer, export.FBC(&fbc, w.core.Catalog("ops").Snapshot))
			served, _ := readFBC(outer, fbc.String())
			if diff := cmp.Diff(w.served(), served); diff != "" {
				t.Fatalf("the catalog has lost (-) or is stale in (+):\n%s", diff)
			}
			for _, name := range changingRepositories {
				if len(served.of(name)) == 0 && strings.Contains(fbc.String(), name) {
					t.Fatalf("the catalog has a stale reference to %s", name)
				}
			}
		},
	}
}

func TestNothingOfAnIndexIsLostAndNothingIsStale(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		start := newIndexFolder
		if rapid.Bool().Draw(t, "in an image") {
			start = newIndexImage
		}
		w := &indexWorld{model: model{wholePackages: true, pushed: stamps{}, memory: newMemory()}, place: start(outer)}
		load := func() *config.Config {
			cfg, err := config.Load(h.WriteConfig(outer, "sources:\n"+w.place.entry()))
			h.Check(outer, err)
			return cfg
		}
		w.config = load()
		w.core = open(t, w.config)
		defer func() { w.core.Close() }()
		for _, name := range changingRepositories {
			w.push(item{name, versions[1]}, true)
		}
		w.sync(t, sync.Request{})

		t.Repeat(w.actions(outer))

		w.outage = w.place.fail(outage{})
		for i := range w.pushed.where(func(i item) bool { return w.pushed[i] == 0 }) {
			w.push(i, true)
		}
		// An empty catalog replaces a filled one only with the admin's leave.
		w.sync(t, sync.Request{AllowRemovals: len(w.pushed) == 0})
		fresh := open(t, load())
		defer fresh.Close()
		fresh.PollAll(t.Context(), sync.Request{})
		if got, want := w.core.Catalog("ops").Digest(), fresh.Catalog("ops").Digest(); got != want {
			t.Fatalf("the digest is %s, and a fresh sync's is %s", got, want)
		}
	})
}
