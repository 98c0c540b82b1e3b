package sources

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/harness"
)

// diskCalls runs `sync`, and returns a line for each flush and deletion in its store, such as "fsync archives/00000001.pack".
func diskCalls(t *testing.T, config string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this uses strace")
	}
	trace := filepath.Join(t.TempDir(), "trace")
	harness.Exec(t, harness.Tool(t, "strace", "install it with your package manager"), "-fy", "--seccomp-bpf", "-e", "trace=fsync,fdatasync,unlinkat", "-o", trace,
		harness.Binary(), "sync", "--config", config).Expect(t, 0)
	data, err := os.ReadFile(trace)
	harness.Check(t, err)
	var calls strings.Builder
	for _, match := range regexp.MustCompile(`(\w+)\(.*/data/([\w./]+)`).FindAllStringSubmatch(string(data), -1) {
		fmt.Fprintln(&calls, match[1], match[2])
	}
	return calls.String()
}

func inOrder(t *testing.T, calls string, wanted ...string) {
	t.Helper()
	for rest := calls; len(wanted) > 0; wanted = wanted[1:] {
		var found bool
		if _, rest, found = strings.Cut(rest, wanted[0]+"\n"); !found {
			t.Fatalf("%q is missing or comes too early in:\n%s", wanted[0], calls)
		}
	}
}

// Power loss cannot be had in a test, so this holds the order of the calls that guard against it.
func TestOriginalsAreFlushedBeforeAnythingReliesOnThem(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "b"} {
		harness.WriteFiles(t, filepath.Join(dir, name, "1.0.0"), bundle(name, "1.0.0"))
	}
	config := harness.WriteConfig(t, "retention: 0s\nsources:\n"+folderSource(dir))
	inOrder(t, diskCalls(t, config), "fsync archives/00000001.pack", "fsync archives", "fdatasync index.db")

	// This process writes no file, and cannot know that the last one flushed what it left.
	harness.Check(t, os.Rename(filepath.Join(dir, "a", "1.0.0"), filepath.Join(dir, "a", "moved")))
	inOrder(t, diskCalls(t, config), "fsync archives/00000001.pack", "fdatasync index.db")

	harness.Check(t, os.RemoveAll(filepath.Join(dir, "b")))
	inOrder(t, diskCalls(t, config), "fsync archives/00000002.pack", "fsync archives", "unlinkat archives/00000001.pack")
}

func TestDownloadsThatDoNotFitLeaveTheDiskUsable(t *testing.T) {
	if harness.Exec(t, "sh", "-c", `unshare --mount mount -t tmpfs none "$0"`, t.TempDir()).Code != 0 {
		harness.Missing(t, "mounting a tmpfs needs root on Linux")
	}
	dir := t.TempDir()
	harness.WriteFiles(t, filepath.Join(dir, "a", "1.0.0"), bundle("a", "1.0.0"))
	config := harness.WriteConfig(t, "sources:\n"+folderSource(dir))
	d := harness.StartDaemonWith(t, exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec", `mkdir "$1"; mount -t tmpfs -o size=4m none "$1"; exec "$2" run --config "$3"`,
		"sh", filepath.Join(filepath.Dir(config), "data"), harness.Binary(), config), config)
	d.Settle("ops")
	for i := range 20 {
		version := fmt.Sprint("1.0.", i)
		harness.WriteFiles(t, filepath.Join(dir, "large", version), bundle("large", version, noisyManifest(i, 300<<10)))
	}
	harness.Contains(t, d.Sync("ops").Message, "no space left")
	harness.Check(t, os.RemoveAll(filepath.Join(dir, "large")))
	harness.WriteFiles(t, filepath.Join(dir, "b", "1.0.0"), bundle("b", "1.0.0", noisyManifest(99, 300<<10)))
	d.Sync("ops")
	expect(t, d, status.Succeeded, "a.v1.0.0", "b.v1.0.0")
}

func TestRetentionHoldsForASourceThatIsNotPolled(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFiles(t, filepath.Join(dir, "a", "1.0.0"), bundle("a", "1.0.0"))
	harness.WriteFiles(t, filepath.Join(dir, "b", "1.0.0"), bundle("b", "1.0.0", noisyManifest(1, 500<<10)))
	d := start(t, folderSource(dir))
	d.Reload("sources:\n" + folderSource(dir, "paused: true", "convertCRDs: false"))
	d.Reload("retention: 0s\nsources:\n" + folderSource(dir, "paused: true", "convertCRDs: false", "packages: a"))
	d = d.Restart()
	harness.Eventually(t, "b has left the disk", func() bool { return d.Metric("catalogsync_store_bytes") < 300<<10 })
}

func TestDamageIsNoRemovalInTheHistory(t *testing.T) {
	dir := harness.WriteFiles(t, filepath.Join(t.TempDir(), "a"), bundle("a", "1.0.0"))
	d := start(t, folderSource(dir))
	d.Reload("sources:\n" + folderSource(dir, "paused: true"))
	d.Stop()
	for _, folder := range []string{"archives", "compiled"} {
		harness.Check(t, os.RemoveAll(filepath.Join(d.DataDir(), folder)))
	}
	d = d.Restart()
	expect(t, d, status.Degraded)
	d.Reload("sources:\n" + folderSource(dir))
	d.Settle("ops")
	if expect(t, d, status.Succeeded, "a.v1.0.0"); strings.Contains(d.Log(), `msg="package `) {
		t.Errorf("a change was reported:\n%s", d.Log())
	}
}
