package soak

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func readManifest[T any](t *testing.T, name string) (object T) {
	text, err := os.ReadFile(filepath.Join(h.Root(), "deploy", "base", name))
	h.Check(t, err)
	h.Check(t, yaml.Unmarshal(text, &object))
	return object
}

// The log of this test has the first table in docs/performance.md.
func TestTheRequestsCoverRealCatalogs(t *testing.T) {
	if !full {
		t.Skip("`make soak` runs this; its short form is TestTheMemoryRequestCoversTheCorpus in test/e2e")
	}
	memory := readManifest[appsv1.Deployment](t, "deployment.yaml").Spec.Template.Spec.Containers[0].Resources.Requests.Memory()
	volume := readManifest[corev1.PersistentVolumeClaim](t, "volume.yaml").Spec.Resources.Requests[corev1.ResourceStorage]
	index := func(t *testing.T, files []archive.File) string {
		return fbctest.ImageSource(ns, ocitest.New(t).Push("index:latest", fbctest.Image(t, fbctest.ConfigsLayer(t, files...))))
	}
	for name, source := range map[string]func(t *testing.T) string{
		"the 2020 set": func(t *testing.T) string {
			registry := h.NewRegistry(t)
			registry.PushCorpus(t, ns, "1.0.0", h.Set2020)
			return registry.Source(ns)
		},
		"an index":           func(t *testing.T) string { return index(t, fbctest.Corpus(t, fbctest.Catalog421)) },
		"ten times an index": func(t *testing.T) string { return index(t, fbctest.TenTimes(t, fbctest.Corpus(t, fbctest.Catalog421))) },
		"the 2026 set":       func(t *testing.T) string { return ocitest.Entry(ns, "type: directory", "path: "+h.Operators2026(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			d := h.StartDaemon(t, "sources:\n"+source(t), "GOMAXPROCS=2")
			for state := d.Source(ns); state.Polling || state.Phase == status.Pending; state = d.Source(ns) {
				time.Sleep(time.Second)
			}
			entries := 0
			stream, err := d.Dial(ns).ListBundles(t.Context(), &api.ListBundlesRequest{})
			for ; err == nil; entries++ {
				_, err = stream.Recv()
			}
			time.Sleep(5 * time.Second) // The daemon gives memory back once it is idle.
			resident, store, bundles := h.Memory(t, d.PID()), diskUse(t, d.DataDir()), d.Catalog(ns).Bundles
			t.Logf("%d bundles: %d MiB at the peak, %d MiB at rest, a store of %d MiB",
				bundles, h.PeakMemory(t, d.PID())>>20, resident>>20, store>>20)
			// An upgrade may compile everything again before it lets go of the old form.
			if bundles == 0 || entries < bundles || resident > memory.Value() || 2*store > volume.Value() {
				t.Errorf("deploy/ requests %s of memory and a volume of %s; %d entries were listed", memory, &volume, entries)
			}
		})
	}
}
