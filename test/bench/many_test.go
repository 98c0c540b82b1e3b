package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

// BenchmarkManySources has 20 clients stream 20 of 100 catalogs, of ten real packages each, while every source is rebuilt three times.
func BenchmarkManySources(b *testing.B) {
	const sources, clients, packages, rebuilds = 100, 20, 10, 300
	registry := h.NewRegistry(b)
	blobs := h.CorpusBlobs(b, h.Set2020)
	names := slices.Sorted(maps.Keys(blobs))
	source := func(i int) string { return fmt.Sprint("s", i%sources) }
	var config strings.Builder
	for i := range sources {
		for j := range packages {
			name := names[(i*packages+j)%len(names)]
			blob, _ := altered(b, blobs[name], source(i), "")
			registry.Push(source(i)+"/"+name, "1.0.0", blob)
		}
		registry.PushOperator(source(i), "1.0.0", sample.New("changing", "1.0.0"))
		config.WriteString(registry.Source(source(i)))
	}
	began := time.Now()
	daemon := h.StartDaemon(b, "sources:\n"+config.String())
	for i := range sources {
		daemon.Settle(source(i))
	}
	cold := time.Since(began)

	got := samples{}
	var mu sync.Mutex
	var stop atomic.Bool
	var streaming sync.WaitGroup
	for i := range clients {
		client := daemon.Dial(source(i * sources / clients))
		want := len(client.Bundles())
		streaming.Go(func() {
			for !stop.Load() {
				began := time.Now()
				if entries, err := list(b, client); err != nil || entries != want {
					b.Errorf("a listing has %d of %d entries: %v", entries, want, err)
					return
				}
				mu.Lock()
				got.add("listing", time.Since(began).Seconds()*1000)
				mu.Unlock()
			}
		})
	}
	for i := range rebuilds {
		version := fmt.Sprintf("1.1.%d", i)
		registry.PushOperator(source(i), version, sample.New("changing", version))
		if state := daemon.Sync(source(i)); state.Phase != status.Succeeded || daemon.Head(source(i), "changing") != "changing.v"+version {
			b.Errorf("%s is %s: %s", state.Name, state.Phase, state.Message)
		}
	}
	stop.Store(true)
	streaming.Wait()
	time.Sleep(rest)
	fmt.Printf("\n%d sources synced in %.1f s; %d listings by %d clients during %d rebuilds, errors: %t; latency median %.0f ms, 99th percentile %.0f ms; memory peak %.0f MiB, at rest %.0f MiB\n",
		sources, cold.Seconds(), len(got["listing"]), clients, rebuilds, b.Failed(), got.median("listing"), got.quantile("listing", 0.99),
		mebibytes(h.PeakMemory(b, daemon.PID())), mebibytes(h.Memory(b, daemon.PID())))
}
