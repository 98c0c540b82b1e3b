//go:build e2e

package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

func TestTheMemoryRequestCoversTheCorpus(t *testing.T) {
	harness.Corpus(t)
	p := deployApart(t, ".")
	p.registry.PushCorpus(t, "community", "1.0.0", harness.Set2020)
	d := p.start(p.sources("community"))
	d.Settle("community")
	p.AwaitConnected(t, p.catalogs, "community")
	bundles := len(d.Dial("community").Bundles())
	resident := harness.Memory(t, d.PID())
	t.Logf("first sync of %d packages and one listing of %d entries: %d MiB resident, %d MiB at the peak, %s of CPU", d.Catalog("community").Packages, bundles,
		resident>>20, harness.PeakMemory(t, d.PID())>>20, harness.CPUTime(t, d.PID()))
	t.Logf("store: %.0f MiB", d.Metric("catalogsync_store_bytes")/(1<<20))

	d = d.Restart()
	d.Settle("community")
	expectEqual(t, "entries after a restart", len(d.Dial("community").Bundles()), bundles)
	t.Logf("restart, idle poll and one listing: %d MiB resident, %s of CPU", harness.Memory(t, d.PID())>>20, harness.CPUTime(t, d.PID()))

	containers, _, _ := unstructured.NestedSlice(p.Get(t, cluster.Deployments, p.namespace, "catalogsync").Object, "spec", "template", "spec", "containers")
	text, _, _ := unstructured.NestedString(containers[0].(map[string]any), "resources", "requests", "memory")
	if request := resource.MustParse(text); resident > request.Value() && !harness.Race {
		t.Errorf("%d MiB are resident, and deploy/ requests %s", resident>>20, text)
	}
}
