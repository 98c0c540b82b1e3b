package blackbox

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	bolt "go.etcd.io/bbolt"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/internal/store/pack"
	h "catalogsync/test/harness"
)

// damage changes, in place, every file of the store that matches.
func damage(t *testing.T, daemon *h.Daemon, pattern string, change func([]byte) []byte) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(daemon.DataDir(), pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		h.Check(t, err)
		if data = change(data); data == nil {
			h.Check(t, os.Remove(path))
		} else {
			h.WriteFile(t, path, string(data))
		}
	}
}

// flipBits harms every package in a file, since a pack holds several.
func flipBits(data []byte) []byte {
	for i := 100; i < len(data); i += 200 {
		data[i] ^= 1
	}
	return data
}

var damages = map[string]func([]byte) []byte{
	"flipped bits": flipBits,
	"cut short":    func(data []byte) []byte { return data[:min(len(data)/3, 300)] },
	"emptied":      func([]byte) []byte { return []byte{} },
	"deleted":      func([]byte) []byte { return nil },
}

func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	h.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, path))
			files[path] = string(data)
		}
		return err
	}))
	return files
}

// storedArtifacts counts the compiled releases that are on the disk.
func storedArtifacts(t *testing.T, daemon *h.Daemon) int {
	t.Helper()
	artifacts, err := pack.New(filepath.Join(daemon.DataDir(), "compiled"), pack.NewHandles(1), pack.Fast).Parents()
	h.Check(t, err)
	return len(artifacts)
}

func compiledBytes(t *testing.T, daemon *h.Daemon) (size int) {
	t.Helper()
	for _, content := range readTree(t, filepath.Join(daemon.DataDir(), "compiled")) {
		size += len(content)
	}
	return size
}

func TestDamagedFilesAreMadeAgain(t *testing.T) {
	t.Parallel()
	for name, change := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, daemon := startAB(t)
			before, archives := daemon.Dial(ns).Bundles(), readTree(t, filepath.Join(daemon.DataDir(), "archives"))
			restartWith := func(patterns ...string) (downloads int) {
				daemon.Stop()
				for _, pattern := range patterns {
					damage(t, daemon, pattern, change)
				}
				registry.TakeRequests()
				daemon = daemon.Restart()
				daemon.Settle(ns)
				return countRequests(registry.TakeRequests(), "/blobs/")
			}
			for _, patterns := range [][]string{{"compiled/*"}, {"archives/*"}, {"compiled/*", "archives/*"}} {
				want := 2
				if patterns[len(patterns)-1] == "compiled/*" {
					want = 0
				}
				equal(t, fmt.Sprint("downloads after damage to ", patterns), restartWith(patterns...), want)
				wantPhase(t, daemon.Source(ns), status.Succeeded)
				equal(t, "the bundles", daemon.Dial(ns).Bundles(), before)
				equal(t, "the archives", readTree(t, filepath.Join(daemon.DataDir(), "archives")), archives)
			}

			registry.Break("/", h.Reply(400, ""))
			restartWith("compiled/*", "archives/*")
			wantFinding(t, daemon.Source(ns).Findings, catalog.Error, "store-damaged", "a:1.0.0")
		})
	}
}

func TestDamageUnderARunningDaemonIsNeverServed(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t, "requestTimeout: 1h")
	client, w := daemon.Dial(ns), watch(t, daemon, ns)
	before := client.Bundles()
	// The repair must not wait for this poll.
	registry.Break("/", hang)
	daemon.Do(http.MethodPost, "/api/v1/sources/ops/sync")
	damage(t, daemon, "compiled/*", flipBits)
	_, err := h.Drain(w.ListBundles(t.Context(), &api.ListBundlesRequest{}))
	equal(t, "the code", grpcstatus.Code(err), codes.Unavailable)
	w.awaitReconnect(t, 2)
	equal(t, "the bundles", client.Bundles(), before)
}

func TestADamagedIndexIsSetAside(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func([]byte) []byte{
		"garbage": func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)) },
		"bad pages": func(data []byte) []byte {
			return append(data[:2*os.Getpagesize()], bytes.Repeat([]byte{0xAB}, len(data))...)
		},
		"a changed value": func(data []byte) []byte {
			return bytes.ReplaceAll(data, []byte(`"repository":"b"`), []byte(`"repository":"x"`))
		},
		"cut short": func(data []byte) []byte { return data[:2*os.Getpagesize()] },
		"emptied":   damages["emptied"],
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, daemon := startAB(t)
			daemon.Stop()
			damage(t, daemon, "index.db", change)
			before := readTree(t, daemon.DataDir())
			registry.Delete(ns + "/b")
			daemon = daemon.Restart()
			aside := daemon.Await(`index is damaged; it was set aside .* folder=(\S+)`)[1]
			wantPhase(t, daemon.Settle(ns), status.Succeeded)
			wantPackages(t, daemon, "a")
			kept := readTree(t, aside)
			equal(t, "files set aside", len(kept), 3)
			for path, content := range kept {
				equal(t, path+" is as it was", content == before[path], true)
			}
		})
	}
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	_, daemon := startAB(t)
	daemon.Stop()
	db, err := bolt.Open(filepath.Join(daemon.DataDir(), "index.db"), 0o600, nil)
	h.Check(t, err)
	h.Check(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("999")) }))
	h.Check(t, db.Close())
	before := readTree(t, daemon.DataDir())
	for _, args := range [][]string{{"run"}, {"sync"}, {"export", "--catalog", ns, "--dir", t.TempDir()}} {
		h.Contains(t, h.Run(t, 1, append(args, "--config", daemon.Config)...).Stderr, "format 999", "newer")
	}
	equal(t, "the store", readTree(t, daemon.DataDir()), before)
}

func TestASecondProcessIsRefused(t *testing.T) {
	t.Parallel()
	_, daemon := startAB(t)
	h.Contains(t, h.Run(t, 1, "run", "--config", daemon.Config).Stderr, "another catalogsync process", daemon.DataDir())
	h.Contains(t, h.Run(t, 1, "sync", "--config", daemon.Config).Stderr, "catalogsync trigger")
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
}

// onOwnDisk starts a daemon whose store is a copy on a small tmpfs that only it can see.
// The script runs after the copy, with the store as $1.
func onOwnDisk(t *testing.T, stopped *h.Daemon, script string) *h.Daemon {
	t.Helper()
	if h.Exec(t, "sh", "-c", `unshare --mount mount -t tmpfs none "$0"`, t.TempDir()).Code != 0 {
		h.Missing(t, "mounting a tmpfs needs root on Linux")
	}
	h.Check(t, os.Rename(stopped.DataDir(), stopped.DataDir()+".old"))
	command := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec",
		`mkdir "$1"; mount -t tmpfs -o size=2m none "$1"; cp -a "$1.old/." "$1"; `+script+`; exec "$2" run --config "$3"`, "sh", stopped.DataDir(), h.Binary(), stopped.Config)
	return h.StartDaemonWith(t, command, stopped.Config)
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	daemon.Stop()
	registry.PushOperator(ns, "2.0.0", sample.New("a", "2.0.0"))
	daemon = onOwnDisk(t, daemon, `cat /dev/zero >"$1/filler" 2>/dev/null || true`)
	wantPhase(t, daemon.Settle(ns), status.Failed, "cannot write to the store", syscall.ENOSPC.Error())
	wantHead(t, daemon, "a", "1.0.0")
	wantPackages(t, daemon, "a", "b")

	h.Check(t, os.Remove(fmt.Sprintf("/proc/%d/root%s/filler", daemon.PID(), daemon.DataDir())))
	wantPhase(t, daemon.Sync(ns), status.Succeeded)
	wantHead(t, daemon, "a", "2.0.0")
}

func TestAReadOnlyDisk(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	before := daemon.Dial(ns).Bundles()
	daemon.Stop()
	damage(t, daemon, "compiled/*", flipBits)
	registry.PushOperator(ns, "2.0.0", sample.New("a", "2.0.0"))
	daemon = onOwnDisk(t, daemon, `mount -o remount,ro "$1"`)
	wantPhase(t, daemon.Settle(ns), status.Failed, "cannot write to the store", syscall.EROFS.Error())
	equal(t, "the bundles", daemon.Dial(ns).Bundles(), before)
	daemon.Stop()
}

func TestABackupIsRestoredAsADirectorySource(t *testing.T) {
	t.Parallel()
	_, daemon := startAB(t)
	backup, _ := exportArchives(t, daemon)
	restored := h.StartDaemon(t, "sources:\n  - {name: ops, type: directory, path: "+backup+"}\n")
	wantPhase(t, restored.Settle(ns), status.Succeeded)
	equal(t, "the catalog", restored.Catalog(ns), daemon.Catalog(ns))
}
