package daemon

import (
	"context"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"catalogsync/internal/loop"
)

const (
	// A heap can double within a second of work, so it is looked at more often while there is any.
	memoryCheckPeriod, busyCheckPeriod = time.Second, 100 * time.Millisecond
	// A period that allocates less than this is quiet. A scrape and a probe fit in it.
	quietBytes = 512 << 10
	// Returning memory takes a few milliseconds, so it waits until this much has been allocated since the last time.
	burstBytes = 1 << 20
	// Go lets garbage grow as large as what is in use. Past this many bytes of it, we allow less, down to leastGarbagePercent.
	garbageBytes        = 32 << 20
	leastGarbagePercent = 40
)

// garbagePercent is the GOGC for a heap with so many bytes in use. It keeps the peak of a large catalog down,
// since most of that heap is the catalog itself, and never becomes garbage.
//
// With it, a first sync of the 2026 set peaks at 188 MiB and takes 93 s of CPU time. With GOGC=100 it peaks at 245 MiB
// and takes 85 s. A memory limit cannot do this job, since it would have to be chosen before the catalog's size is known.
func garbagePercent(live uint64) int {
	wanted := 100 * garbageBytes / max(live, 1)
	return int(min(max(wanted, leastGarbagePercent), 100))
}

// tendMemory sets how much garbage is allowed, and gives memory back to the system after each burst of work, until ctx ends.
// The daemon works for a second and then sleeps for minutes, and Go would keep the peak for much of that time.
func tendMemory(ctx context.Context, log *slog.Logger) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	_, tunedByUser := os.LookupEnv("GOGC")
	var previous, returned uint64
	percent := garbagePercent(0)
	for period := busyCheckPeriod; loop.Wait(ctx, nil, time.After(period)); {
		metrics.Read(sample)
		allocated, live := sample[0].Value.Uint64(), sample[1].Value.Uint64()
		// Setting it stops every goroutine for a moment.
		if wanted := garbagePercent(live); wanted != percent && !tunedByUser {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		switch {
		case allocated-previous >= quietBytes:
			period = busyCheckPeriod
		case period == busyCheckPeriod:
			period = memoryCheckPeriod
		case allocated-returned > burstBytes:
			runtime.GC() // Pooled buffers outlive one collection.
			debug.FreeOSMemory()
			returned = allocated
			log.Debug("gave memory back")
		}
		previous = allocated
	}
}
