package daemon

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	memoryCheckPeriod = time.Second
	// A period that allocates less than this is quiet. A scrape and a probe fit in it.
	quietBytes = 512 << 10
	// Returning memory takes a few milliseconds, so it waits until this much has been allocated since the last time.
	burstBytes = 1 << 20
)

// returnMemoryWhenIdle gives memory back to the system after each burst of work, until ctx ends.
// The daemon works for a second and then sleeps for minutes, and Go would keep the peak for much of that time.
func returnMemoryWhenIdle(ctx context.Context, log *slog.Logger) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var previous, returned uint64
	for ticks := time.Tick(memoryCheckPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-previous < quietBytes && allocated-returned > burstBytes {
			runtime.GC() // Pooled buffers outlive one collection.
			debug.FreeOSMemory()
			returned = allocated
			log.Debug("gave memory back")
		}
		previous = allocated
	}
}
