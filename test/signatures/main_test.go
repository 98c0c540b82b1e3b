// Package signatures tests `verify` through the binary, for bundle images and index images alike.
package signatures

import (
	"os"
	"slices"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

// kind is a kind of source that has images. Under each name, it has one tag, which holds one version of the package `db`.
type kind struct {
	name   string
	push   func(t *testing.T, r *ocitest.Registry, name, version string) (image string)
	source func(r *ocitest.Registry, name string, settings ...string) string
}

var kinds = []kind{
	{
		name: "bundle image",
		push: func(t *testing.T, r *ocitest.Registry, name, version string) string {
			return r.Push(name+"/db:latest", ocitest.Bundle(t, sample.Operator{Name: "db"}.Bundle(sample.Version{Version: version}, "stable")))
		},
		source: func(r *ocitest.Registry, name string, settings ...string) string {
			return r.Source(name, name, append(settings, "repositories: [db]")...)
		},
	},
	{
		name: "index image",
		push: func(t *testing.T, r *ocitest.Registry, name, version string) string {
			return r.Push(name+"/index:latest", fbctest.MultiArchitecture(t, fbctest.ConfigsLayer(t, fbctest.New("db", version).File())))
		},
		source: func(r *ocitest.Registry, name string, settings ...string) string {
			return fbctest.ImageSource(name, r.Host+"/"+name+"/index:latest", settings...)
		},
	},
}

// scene is a registry and a key, for one kind of source that is named `ops`.
type scene struct {
	*ocitest.Registry
	t    *testing.T
	kind kind
	key  *ocitest.Key
}

func forEachKind(t *testing.T, test func(t *testing.T, s scene)) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			test(t, scene{ocitest.New(t), t, k, ocitest.NewKey(t)})
		})
	}
}

func (s scene) push(version string) string { return s.kind.push(s.t, s.Registry, "ops", version) }

func (s scene) config(settings ...string) string {
	return "sources:\n" + s.kind.source(s.Registry, "ops", settings...)
}

// start starts a daemon that trusts the scene's key, and waits for its first poll.
func (s scene) start() *h.Daemon {
	d := h.StartDaemon(s.t, s.config(ocitest.Verify(s.key.File)))
	d.Settle("ops")
	return d
}

func codes(source status.Source) []string {
	var found []string
	for _, f := range source.Findings {
		found = append(found, string(f.Code))
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// expect checks the head that a source serves, which is "" for none, and the codes of its findings.
func expect(t *testing.T, d *h.Daemon, source status.Source, head string, findings ...string) {
	t.Helper()
	h.Equal(t, "the head of "+source.Name, d.Head(source.Name, "db"), head)
	h.Equal(t, "the findings of "+source.Name, codes(source), findings)
}
