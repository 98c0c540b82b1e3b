// Package idle returns memory to the system once the daemon has finished a burst of work.
//
// The daemon works for a second and then sleeps for minutes, and Go would keep the peak for much of that time.
// The collection also closes the compiled files of snapshots that nobody reads any more.
package idle

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	period = time.Second
	// A period that allocates less than this is quiet. A scrape and a probe fit in it.
	quietBytes = 512 << 10
	// A sweep is worth its few milliseconds once this much has been allocated since the last.
	burstBytes = 1 << 20
)

// Sweep watches the rate of allocation until ctx ends.
func Sweep(ctx context.Context, log *slog.Logger) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var previous, swept uint64
	for ticks := time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-previous < quietBytes && allocated-swept > burstBytes {
			runtime.GC() // Pooled buffers outlive one collection.
			debug.FreeOSMemory()
			swept = allocated
			log.Debug("gave memory back")
		}
		previous = allocated
	}
}
