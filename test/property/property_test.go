// Package property holds the engine, a real store and a real HTTP registry against a simple model.
package property

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/output/export"
	"catalogsync/sync"
	"catalogsync/test/cnrtest"
	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) {
	// These are defaults: -rapid.seed=0 -rapid.checks=5000 explores further.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

var (
	repositories = []string{"alpha", "bravo", "private-charlie", "private-delta"}
	releases     = []string{"1.0.0", "1.1.0", "2.0.0", "10.0.0"}
)

// world is the registry, the model of it, and the system under test.
type world struct {
	registry *h.Registry
	config   *config.Config
	core     *daemon.Core

	// pushed has the CSV version in each release of each repository, or "" for a bad release.
	pushed map[string]map[string]string
	// served is what the last step left in the catalog.
	served map[string]string
	pushes int
	// broken is the part of a URL that fails, and revoked says that the token does not work.
	broken  string
	revoked bool
}

func open(t *rapid.T, cfg *config.Config) *daemon.Core {
	core, err := daemon.Open(cfg, slog.New(slog.DiscardHandler), daemon.OpenOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return core
}

// observe returns each package's version, once it has checked that the catalog refers to nothing else.
func (w *world) observe(t *rapid.T) map[string]string {
	snapshot := w.core.Catalog("ops").Snapshot
	var fbc bytes.Buffer
	if err := export.FBC(&fbc, snapshot); err != nil {
		t.Fatal(err)
	}
	versions := map[string]string{}
	for _, name := range repositories {
		member, served := snapshot.Package(name)
		if served {
			versions[name] = member.Bundles[0].Version
		}
		if bytes.Contains(fbc.Bytes(), []byte(name+".example.com")) != served || (served && len(member.Bundles) != 1) {
			t.Fatalf("the catalog has a stale or missing reference to %s", name)
		}
	}
	return versions
}

// expected is the model: the highest good release, else what was served, and nothing once deleted.
func (w *world) expected(name string) string {
	for _, release := range slices.Backward(releases) {
		if version := w.pushed[name][release]; version != "" {
			return version
		}
	}
	if len(w.pushed[name]) == 0 {
		return ""
	}
	return w.served[name]
}

func (w *world) poll(t *rapid.T, recheck bool) {
	w.core.PollAll(t.Context(), sync.Request{Recheck: recheck})
	got := w.observe(t)
	for _, name := range repositories {
		allowed := []string{w.expected(name)}
		switch hidden := w.revoked && (strings.HasPrefix(name, "private") || len(w.pushed[name]) == 0); {
		case w.broken == "?namespace=" || hidden:
			allowed = []string{w.served[name]}
		case w.broken == "/login" || w.broken == "/blobs/" || strings.Contains(w.broken, name):
			allowed = append(allowed, w.served[name])
			// With nothing to keep, an older good release stands in for one that will not download.
			if w.served[name] == "" {
				allowed = slices.AppendSeq(allowed, maps.Values(w.pushed[name]))
			}
		}
		if !slices.Contains(allowed, got[name]) {
			t.Fatalf("%s is at %q, want one of %q", name, got[name], allowed)
		}
	}
	w.served = got
}

func (w *world) push(name, release string, good bool) {
	w.pushes++
	version := fmt.Sprintf("0.0.%d", w.pushes)
	operator := sample.New(name, version)
	blob := operator.Blob()
	if !good {
		operator.Versions[0].Replaces = version
		version, blob = "", [][]byte{operator.Blob(), []byte("no gzip " + version)}[w.pushes%2]
	}
	if w.registry.Push("ops/"+name, release, blob); strings.HasPrefix(name, "private") {
		w.registry.MakePrivate("ops/"+name, "robot")
	}
	w.pushed[name][release] = version
}

func (w *world) heal() {
	w.broken, w.revoked = "", false
	w.registry.SetFault(nil)
	w.registry.SetPassword("robot", "password")
}

// Faults that are retried are left to the black-box tests, since their waits would slow this one.
var faults = map[string]http.HandlerFunc{
	"400": h.Reply(400, ""), "a proxy's 404": h.Reply(404, "<html>"), "HTML": h.Reply(200, "<html>"), "null": h.Reply(200, "null"),
	"cut off": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		_, _ = w.Write([]byte("["))
	},
}

func (w *world) actions() map[string]func(*rapid.T) {
	repository := func(t *rapid.T) string { return rapid.SampledFrom(repositories).Draw(t, "repository") }
	release := func(t *rapid.T) string { return rapid.SampledFrom(releases).Draw(t, "release") }
	return map[string]func(*rapid.T){
		"push":     func(t *rapid.T) { w.push(repository(t), release(t), true) },
		"push bad": func(t *rapid.T) { w.push(repository(t), release(t), false) },
		"delete a release": func(t *rapid.T) {
			name, release := repository(t), release(t)
			w.registry.Delete("ops/"+name, release)
			delete(w.pushed[name], release)
		},
		"delete a repository": func(t *rapid.T) {
			name := repository(t)
			w.registry.Delete("ops/" + name)
			clear(w.pushed[name])
		},
		"break": func(t *rapid.T) {
			w.broken = rapid.SampledFrom([]string{"?namespace=", "/blobs/", "/login", "/" + repository(t) + "/"}).Draw(t, "route")
			w.registry.Break(w.broken, faults[rapid.SampledFrom(slices.Sorted(maps.Keys(faults))).Draw(t, "fault")])
		},
		"revoke": func(*rapid.T) {
			w.revoked = true
			w.registry.SetPassword("robot", "changed")
		},
		"heal":    func(*rapid.T) { w.heal() },
		"poll":    func(t *rapid.T) { w.poll(t, false) },
		"recheck": func(t *rapid.T) { w.poll(t, true) },
		"restart": func(t *rapid.T) {
			w.core.Close()
			if rapid.Bool().Draw(t, "losing the compiled files") {
				_ = os.RemoveAll(filepath.Join(w.config.DataDir, "compiled"))
			}
			w.core = open(t, w.config)
		},
		"": func(t *rapid.T) {
			if diff := cmp.Diff(w.served, w.observe(t)); diff != "" {
				t.Fatalf("the catalog changed without a poll:\n%s", diff)
			}
		},
	}
}

func TestNothingIsLostAndNothingIsStale(outer *testing.T) {
	outer.Setenv("TOKEN", cnrtest.Token("robot", "password"))
	rapid.Check(outer, func(t *rapid.T) {
		w := &world{registry: h.NewRegistry(outer), pushed: map[string]map[string]string{}, served: map[string]string{}}
		defer w.registry.Server.Close()
		load := func() *config.Config {
			cfg, err := config.Load(h.WriteConfig(outer, "sources:\n"+w.registry.Source("ops", "authorizationToken: {env: TOKEN}")))
			h.Check(outer, err)
			return cfg
		}
		w.config = load()
		w.core = open(t, w.config)
		defer func() { w.core.Close() }()
		w.heal()
		for _, name := range repositories {
			w.pushed[name] = map[string]string{}
			w.push(name, releases[1], true)
		}
		w.poll(t, false)

		t.Repeat(w.actions())

		w.heal()
		for _, name := range repositories {
			if len(w.pushed[name]) > 0 && w.pushed[name][releases[0]] == "" {
				w.push(name, releases[0], true)
			}
		}
		w.poll(t, false)
		fresh := open(t, load())
		defer fresh.Close()
		fresh.PollAll(t.Context(), sync.Request{})
		if got, want := w.core.Catalog("ops").Digest(), fresh.Catalog("ops").Digest(); got != want {
			t.Fatalf("the digest is %s, and a fresh sync's is %s", got, want)
		}
	})
}
