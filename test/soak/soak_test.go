// Package soak kills and rebuilds the daemon again and again. It runs a short form, unless CATALOGSYNC_SOAK is "full".
package soak

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

const ns = "ops"

var full = os.Getenv("CATALOGSYNC_SOAK") == "full"

func rounds(short, long int) int {
	if full {
		return long
	}
	return short
}

// corpus returns a set whole in the full form, and its first few packages in the short one.
func corpus(t *testing.T, set string) map[string][]byte {
	blobs := h.CorpusBlobs(t, set)
	for _, name := range slices.Sorted(maps.Keys(blobs))[rounds(8, len(blobs)):] {
		delete(blobs, name)
	}
	return blobs
}

// fingerprint sums every byte that ListBundles sends.
func fingerprint(t *testing.T, client *h.Client) (string, error) {
	bundles, err := h.Drain(client.ListBundles(t.Context(), &api.ListBundlesRequest{}))
	sum := sha256.New()
	for _, b := range bundles {
		fmt.Fprintln(sum, b.PackageName, b.ChannelName, b.CsvName, b.Replaces, b.Skips, b.CsvJson, b.Object)
	}
	return fmt.Sprintf("%d entries, %.8x", len(bundles), sum.Sum(nil)), err
}

func served(t *testing.T, daemon *h.Daemon) string {
	t.Helper()
	client := daemon.Dial(ns)
	defer client.Conn.Close()
	sum, err := fingerprint(t, client)
	h.Check(t, err)
	return sum
}

func diskUse(t *testing.T, dir string) (size int64) {
	h.Check(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return err
	}))
	return size
}

// OCPBUGS-76453
func TestKillsDuringSyncs(t *testing.T) {
	sets := []map[string][]byte{corpus(t, h.Set2019), corpus(t, h.Set2020)}
	registry := h.NewRegistry(t)
	hold := func(set int) {
		for name := range sets[1-set] {
			registry.Delete(ns + "/" + name)
		}
		for name, blob := range sets[set] {
			registry.Push(ns+"/"+name, fmt.Sprint(set, ".0.0"), blob)
		}
	}
	config := h.WriteConfig(t, "retention: 0s\nsources:\n"+registry.Source(ns, "maxRemovalPercent: 100"))

	// A whole sync each way gives the two catalogs that may be seen, how long a sync takes, and the disk that it needs.
	var whole [2]string
	var duration [2]time.Duration
	var settledDisk [2]int64
	var daemon *h.Daemon
	for set := range sets {
		hold(set)
		daemon = h.StartDaemonAt(t, config)
		started := time.Now()
		daemon.Settle(ns)
		duration[set], whole[set] = time.Since(started), served(t, daemon)
		daemon.Stop()
		settledDisk[set] = diskUse(t, daemon.DataDir())
	}

	random := rand.New(rand.NewPCG(1, 1))
	current, kills, landed, mostDisk := 1, 0, 0, int64(0)
	for kills < rounds(12, 200) {
		hold(1 - current)
		daemon = h.StartDaemonAt(t, config)
		// Half of the kills aim at the end of the sync, where the commit and the collection are.
		if delay := time.Duration(random.Int64N(int64(duration[1-current]))); random.IntN(2) == 0 {
			time.Sleep(delay)
		} else {
			awaitLastDownload(t, registry, daemon, len(sets[1-current]))
			time.Sleep(delay / 3)
		}
		if daemon.Source(ns).Polling {
			kills++
		}
		daemon.Kill()
		mostDisk = max(mostDisk, diskUse(t, daemon.DataDir()))

		registry.Break("/", h.Reply(400, ""))
		daemon = h.StartDaemonAt(t, config)
		got := served(t, daemon)
		if strings.Contains(daemon.Log(), "damaged") || !slices.Contains(whole[:], got) {
			t.Fatalf("after kill %d the catalog is %s, want one of %q", kills, got, whole)
		}
		daemon.Kill()
		registry.SetFault(nil)
		registry.TakeRequests()
		if got != whole[current] {
			current, landed = 1-current, landed+1
		}
	}

	hold(1)
	daemon = h.StartDaemonAt(t, config)
	daemon.Settle(ns)
	if got := served(t, daemon); got != whole[1] {
		t.Fatalf("in the end the catalog is %s, want %s", got, whole[1])
	}
	daemon.Stop()
	// The index grows by its bounded history, and then no more.
	const indexRoom = 2 << 20
	end := diskUse(t, daemon.DataDir())
	t.Logf("%d kills during syncs, %d starts found the new catalog; disk: %d KiB before, at most %d KiB after a kill, %d KiB at the end",
		kills, landed, settledDisk[1]>>10, mostDisk>>10, end>>10)
	if end > settledDisk[1]+indexRoom || mostDisk > settledDisk[0]+settledDisk[1]+indexRoom {
		t.Error("the disk use is not flat")
	}
}

// awaitLastDownload returns once that many blobs have been asked for, or the poll has ended.
func awaitLastDownload(t *testing.T, registry *h.Registry, daemon *h.Daemon, blobs int) {
	for deadline := time.Now().Add(h.Patience); blobs > 0 && daemon.Source(ns).Phase == status.Pending; time.Sleep(time.Millisecond) {
		if blobs -= strings.Count(strings.Join(registry.TakeRequests(), ""), "/blobs/"); time.Now().After(deadline) {
			t.Fatal("the sync hangs")
		}
	}
}

type usage struct{ heap, goroutines, files, disk float64 }

func TestRebuildsUnderLoad(t *testing.T) {
	registry := h.NewRegistry(t)
	for name, blob := range corpus(t, h.Set2020) {
		registry.Push(ns+"/"+name, "1.0.0", blob)
	}
	// Two packages change together, one at each end of the stream, so that a torn one shows.
	push := func(round int) {
		for _, name := range []string{"0-first", "zz-last"} {
			registry.PushOperator(ns, "1.0.0", sample.New(name, fmt.Sprintf("1.0.%d", round)))
		}
	}
	push(0)
	settings := "sources:\n" + registry.Source(ns)
	if full {
		// The age and the removal of each bundle that goes are kept for `retention`, so only a run that outlasts it can be flat.
		settings += "retention: 10s\n"
	}
	config := h.WriteConfig(t, settings)
	daemon := h.StartDaemonWith(t, exec.CommandContext(t.Context(), h.Binary(), "run", "--config", config, "--log-level", "debug"), config)
	daemon.Settle(ns)
	entries := len(daemon.Dial(ns).Bundles())

	var listings atomic.Int64
	run := func(from, to int) usage {
		var stop atomic.Bool
		var readers sync.WaitGroup
		for range 3 {
			client := daemon.Dial(ns)
			readers.Go(func() {
				defer client.Conn.Close()
				for !stop.Load() {
					bundles, err := h.Drain(client.ListBundles(t.Context(), &api.ListBundlesRequest{}))
					if err != nil || len(bundles) != entries || bundles[0].Version != bundles[entries-1].Version {
						t.Errorf("a listing is torn: %d of %d entries, error %v", len(bundles), entries, err)
						return
					}
					listings.Add(1)
				}
			})
		}
		for round := from; round <= to && !t.Failed(); round++ {
			push(round)
			daemon.Sync(ns)
			if got := daemon.Head(ns, "zz-last"); got != fmt.Sprint("zz-last.v1.0.", round) {
				t.Errorf("round %d serves %s", round, got)
			}
		}
		return atRest(t, daemon, func() {
			stop.Store(true)
			readers.Wait()
		})
	}
	total := rounds(80, 1000)
	warm := run(1, total/4)
	end := run(total/4+1, total)
	t.Logf("%d rebuilds under %d whole listings; after a quarter of them: %+v; at the end: %+v", total, listings.Load(), warm, end)
	if end.heap > warm.heap*1.25+1<<20 || end.goroutines > warm.goroutines+5 || end.files > warm.files+5 || end.disk > warm.disk+256<<10 {
		t.Error("the use of resources is not flat")
	}
}

// atRest measures after the collection that the daemon runs once it has been idle for a moment.
func atRest(t *testing.T, daemon *h.Daemon, stopLoad func()) usage {
	tidied := func() int { return strings.Count(daemon.Log(), "gave memory back") }
	before := tidied()
	stopLoad()
	h.Eventually(t, "the daemon has tidied up", func() bool { return tidied() > before })
	return usage{
		heap: daemon.Metric("go_memstats_heap_alloc_bytes"), goroutines: daemon.Metric("go_goroutines"),
		files: daemon.Metric("process_open_fds"), disk: daemon.Metric("catalogsync_store_bytes"),
	}
}
