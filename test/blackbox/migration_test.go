package blackbox

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/finding"
	"catalogsync/internal/store"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var recordStore = flag.String("record-store", "", "have the binary write a store, and what it serves, to testdata/every-source/NAME; never do so over a released one")

// everySource has the three kinds of source, with nowhere to poll.
const everySource = `retention: 876000h
sources:
  - {name: apps, endpoint: 'http://127.0.0.1:1/cnr', registryNamespace: apps, paused: true}
  - {name: images, type: oci, endpoint: '127.0.0.1:1', registryNamespace: images, paused: true}
  - {name: folder, type: directory, path: absent, paused: true}
`

// laterWarnings are those that the release of format 1 did not have.
var laterWarnings = []finding.Code{finding.InferredEdge}

var sourceNames = []string{"apps", "images", "folder"}

// served is what a user sees of one source.
type served struct {
	Digest string
	// Entries has a line for each message of ListBundles, which ends with a hash of the whole message.
	Entries  []string
	Findings []string
	Archives []string
	History  []store.Revision
}

// observe stops the daemon.
func observe(t *testing.T, daemon *h.Daemon) map[string]served {
	t.Helper()
	all := map[string]served{}
	for _, name := range sourceNames {
		s := served{Digest: daemon.Catalog(name).Digest}
		for _, b := range daemon.Dial(name).Bundles() {
			message, err := proto.MarshalOptions{Deterministic: true}.Marshal(b)
			h.Check(t, err)
			s.Entries = append(s.Entries, fmt.Sprintf("%s/%s %s replaces %q skips %q range %q %.8x", b.PackageName, b.ChannelName, b.CsvName, b.Replaces, b.Skips, b.SkipRange, sha256.Sum256(message)))
		}
		for _, found := range daemon.Source(name).Findings {
			if !slices.Contains(laterWarnings, found.Code) {
				s.Findings = append(s.Findings, fmt.Sprint(found.Severity, " ", found.Code, " ", found.Message))
			}
		}
		_, s.Archives = exportArchives(t, daemon, "--catalog", name, "--removed")
		all[name] = s
	}
	daemon.Stop()
	kept, err := store.OpenDry(daemon.DataDir())
	h.Check(t, err)
	defer kept.Close()
	for name, s := range all {
		s.History = kept.Source(name).Revisions
		all[name] = s
	}
	return all
}

// copyStore returns a config with a copy of a recorded store, and what the release that wrote it served.
func copyStore(t *testing.T, name string) (config string, want map[string]served) {
	t.Helper()
	config, recorded := h.WriteConfig(t, everySource), filepath.Join("testdata", "every-source", name)
	h.Check(t, os.CopyFS(filepath.Join(filepath.Dir(config), "data"), os.DirFS(filepath.Join(recorded, "data"))))
	return config, readServed[map[string]served](t, recorded)
}

func TestAReleasedStoreOfEverySourceServesTheSame(t *testing.T) {
	t.Parallel()
	for _, name := range recordedStores(t, "every-source", *recordStore, record) {
		config, want := copyStore(t, name)
		data := filepath.Join(filepath.Dir(config), "data")
		before := readTree(t, data)
		h.Contains(t, h.Run(t, 0, "export", "--config", config, "--catalog", "images", "--dir", t.TempDir()).Stdout, "2 packages")
		equal(t, "the store after a command that only reads it", readTree(t, data), before)

		daemon := h.StartDaemonAt(t, config)
		h.Eventually(t, "only packs are left of the compiled files", func() bool {
			return len(fileNames(t, data, "compiled", "*")) == len(fileNames(t, data, "compiled", "*.pack"))
		})
		equal(t, name+" at the first start", observe(t, daemon), want)
		equal(t, name+" at the next start", observe(t, daemon.Restart()), want)
	}
}

func TestAKillDuringTheMigrationLosesNothing(t *testing.T) {
	h.Long(t)
	t.Parallel()
	config, _ := copyStore(t, "format-1")
	started := time.Now()
	whole := h.StartDaemonAt(t, config)
	duration := time.Since(started)
	whole.Stop()

	// Half of the kills wait for the index to change, so that they fall inside the migration however slow the machine is.
	random, halfway := rand.New(rand.NewPCG(1, 1)), 0
	for round := 0; round < 16 || halfway < 4; round++ {
		if round == 200 {
			t.Fatal("no kill falls inside the migration")
		}
		config, want := copyStore(t, "format-1")
		data := filepath.Join(filepath.Dir(config), "data")
		command := exec.CommandContext(t.Context(), h.Binary(), "run", "--config", config)
		command.Env = append(os.Environ(), "CATALOGSYNC_LISTEN_GRPC=127.0.0.1:0", "CATALOGSYNC_LISTEN_HTTP=127.0.0.1:0")
		process := h.Start(t, command)
		delay := time.Duration(random.Int64N(int64(duration)))
		if round%2 == 0 {
			h.Eventually(t, "the migration has begun", func() bool { return len(fileNames(t, data, "compiled", "*.pack")) > 0 })
			delay /= 4
		}
		time.Sleep(delay)
		process.Kill()
		if storeFormat(t, data) != "1" && len(fileNames(t, data, "compiled", "*")) > len(fileNames(t, data, "compiled", "*.pack")) {
			halfway++
		}
		daemon := h.StartDaemonAt(t, config)
		equal(t, fmt.Sprint("what is served after kill ", round), observe(t, daemon), want)
		lacks(t, "the log", daemon.Log(), "damaged")
	}
}

func storeFormat(t *testing.T, data string) (format string) {
	db, err := bolt.Open(filepath.Join(data, "index.db"), 0o600, &bolt.Options{ReadOnly: true})
	h.Check(t, err)
	defer db.Close()
	h.Check(t, db.View(func(tx *bolt.Tx) error {
		format = string(tx.Bucket([]byte("meta")).Get([]byte("format")))
		return nil
	}))
	return format
}

// record gives each source an update, a removal and a rejected release.
func record(t *testing.T, dir string) {
	apps, images, folder := h.NewRegistry(t), ocitest.New(t), t.TempDir()
	bundle := func(name, version, replaces string) []archive.File {
		return sample.Operator{Name: name}.Bundle(sample.Version{Version: version, Replaces: replaces, SkipRange: "<" + version}, "stable", "fast")
	}
	push := func(version string, names ...string) {
		for _, name := range names {
			apps.PushOperator("apps", version, sample.New(name, "0.1.0", version))
			images.Push("images/"+name+":"+version, ocitest.Bundle(t, bundle(name, version, "")))
			h.WriteFiles(t, filepath.Join(folder, name, version), bundle(name, version, "0.1.0"))
		}
	}
	push("1.0.0", "a", "b", "gone")
	h.WriteFiles(t, filepath.Join(folder, "nested"), sample.New("nested", "1.0.0", "2.0.0").Files())
	h.WriteFile(t, filepath.Join(folder, "packed@1.0.0.tar.gz"), string(sample.New("packed", "1.0.0").Blob()))
	images.Push("images/a:operator", ocitest.Image(t, map[string]string{"name": "operator"}))
	config := h.WriteConfig(t, "sources:\n"+apps.Source("apps")+images.Source("images", "images")+ocitest.Entry("folder", "type: directory", "path: "+folder))
	h.Run(t, 0, "sync", "--config", config)

	push("1.1.0", "a")
	apps.Delete("apps/gone")
	images.Delete("images/gone:1.0.0")
	h.Check(t, os.RemoveAll(filepath.Join(folder, "gone")))
	apps.Push("apps/b", "2.0.0", []byte("no gzip"))
	images.Push("images/b:2.0.0", ocitest.Bundle(t, bundle("b", "2.0.0", "2.0.0")))
	h.WriteFiles(t, filepath.Join(folder, "b", "2.0.0"), bundle("b", "2.0.0", "2.0.0"))
	h.Run(t, 0, "sync", "--config", config)

	h.WriteFile(t, config, everySource)
	daemon := h.StartDaemonAt(t, config)
	data, err := json.MarshalIndent(observe(t, daemon), "", "  ")
	h.Check(t, err)
	h.WriteFile(t, filepath.Join(dir, "served.json"), strings.NewReplacer(`\u003c`, "<").Replace(string(data))+"\n")
	h.Check(t, os.CopyFS(filepath.Join(dir, "data"), os.DirFS(daemon.DataDir())))
}

func TestAChangeOfConfigThatComesWithTheMigrationIsShown(t *testing.T) {
	t.Parallel()
	config, _ := copyStore(t, "format-1")
	h.WriteFile(t, config, strings.Replace(everySource, "path: absent,", "path: absent, exclude: nested,", 1))
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "0 added, 0 updated, 1 removed", "- nested 2.0.0")
}
