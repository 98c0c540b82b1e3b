package fbc

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/catalog"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// exportedEntries returns each channel entry of an export with its edges, as the files have them.
func exportedEntries(t *testing.T, dir string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, "*", "catalogsync.json"))
	h.Check(t, err)
	var entries []string
	for _, name := range names {
		opened, err := os.Open(name)
		h.Check(t, err)
		lines := bufio.NewScanner(opened)
		lines.Buffer(nil, 1<<30)
		for lines.Scan() {
			if !strings.HasPrefix(string(lines.Bytes()[:min(len(lines.Bytes()), 30)]), `{"schema":"olm.channel"`) {
				continue
			}
			var channel struct {
				fbctest.Channel
				Package string
			}
			h.Check(t, json.Unmarshal(lines.Bytes(), &channel))
			for _, entry := range channel.Entries {
				entries = append(entries, fmt.Sprint(channel.Package, " ", channel.Name, " ", entry))
			}
		}
		h.Check(t, lines.Err())
		h.Check(t, opened.Close())
	}
	if len(entries) == 0 {
		t.Fatalf("the export in %s has no entries", dir)
	}
	slices.Sort(entries)
	return entries
}

// follow starts a daemon under the default limits, and wants it to serve just those entries.
func follow(t *testing.T, what, entry string, want []string) *h.Daemon {
	t.Helper()
	started := time.Now()
	d := h.StartDaemon(t, configOf(entry))
	// A whole set is gigabytes, and may take longer than Settle waits.
	source := d.Source(ops)
	for source.Phase == status.Pending || source.Polling {
		time.Sleep(50 * time.Millisecond)
		source = d.Source(ops)
	}
	failures := slices.DeleteFunc(source.Findings, func(f catalog.Finding) bool { return f.Severity != catalog.Error })
	h.Equal(t, fmt.Sprint("the phase of ", what, ": ", source.Message, failures), source.Phase, status.Succeeded)
	t.Logf("reading %d entries from %s took %s and %d MiB", len(want), what, time.Since(started).Round(time.Second), h.PeakMemory(t, d.PID())>>20)
	h.Equal(t, "the entries of "+what, servedEntries(t, d), want)
	return d
}

// servedEntries keeps no manifests, which for a whole set would not fit in memory.
func servedEntries(t *testing.T, d *h.Daemon) []string {
	t.Helper()
	stream, err := d.Dial(ops).ListBundles(t.Context(), &api.ListBundlesRequest{})
	h.Check(t, err)
	var entries []string
	for {
		b, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			slices.Sort(entries)
			return entries
		}
		h.Check(t, err)
		entry := fbctest.Entry{Name: b.CsvName, Replaces: b.Replaces, Skips: b.Skips, SkipRange: b.SkipRange}
		entries = append(entries, fmt.Sprint(b.PackageName, " ", b.ChannelName, " ", entry))
	}
}

// readBack exports and publishes a source, and follows each result.
func readBack(t *testing.T, entry func(settings ...string) string) {
	target, exported := ocitest.New(t), t.TempDir()
	config := h.WriteConfig(t, configOf(entry(target.Publish("out/all"))))
	// A real set has releases that are rejected, which is no concern here.
	h.Exec(t, h.Binary(), "sync", "--config", config)
	h.Run(t, 0, "export", "--config", config, "--catalog", ops, "--dir", exported)
	want := exportedEntries(t, exported)
	follow(t, "the published image", fbctest.ImageSource(ops, target.Host+"/out/all:latest"), want).Stop()
	followWithArchives(t, exported, want)
}

func followWithArchives(t *testing.T, dir string, want []string) {
	d := follow(t, "the folder", fbctest.PathSource(ops, dir), want)
	archives, digest := fbctest.Export(t, d, ops, "--archives"), d.Catalog(ops).Digest
	d.Stop()
	for _, kind := range []string{"fbc", "directory"} {
		restored := follow(t, "the archives as "+kind, ocitest.Entry(ops, "type: "+kind, "path: "+archives), want)
		h.Equal(t, "the digest of the archives as "+kind, restored.Catalog(ops).Digest, digest)
		restored.Stop()
	}
}

func TestWhatIsWrittenOfTheCorpusCanBeReadBack(t *testing.T) {
	h.Long(t)
	t.Parallel()
	whole := os.Getenv("CATALOGSYNC_SOAK") == "full"
	folders := map[string]func(t *testing.T) (kind, path string){
		fbctest.Catalog421: func(t *testing.T) (string, string) {
			return "fbc", h.WriteFiles(t, t.TempDir(), fbctest.Corpus(t, fbctest.Catalog421))
		},
		"2026": func(t *testing.T) (string, string) { //nolint:unparam // Every set has the same signature.
			if whole {
				return "directory", h.Operators2026(t)
			}
			return "directory", h.Operators2026(t, "3scale-community-operator")
		},
	}
	if whole {
		folders[fbctest.Catalog416] = func(t *testing.T) (string, string) {
			return "fbc", h.WriteFiles(t, t.TempDir(), fbctest.Corpus(t, fbctest.Catalog416))
		}
		folders["2021"] = func(t *testing.T) (string, string) {
			dir := t.TempDir()
			h.Exec(t, "tar", "-xzf", h.Corpus(t, "bundles-2021-07.tar.gz"), "-C", dir).Expect(t, 0)
			return "directory", dir
		}
		for _, set := range []string{h.Set2019, h.Set2020} {
			folders[set] = func(t *testing.T) (string, string) { return "directory", h.Corpus(t, set) }
		}
	}
	for name, folder := range folders {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind, path := folder(t)
			readBack(t, func(settings ...string) string {
				return ocitest.Entry(ops, append([]string{"type: " + kind, "path: " + path}, settings...)...)
			})
		})
	}
}

// As objects in base64, a real package passes the default bounds on one archive. Lower ones let this test be small.
func TestAPackageMayBeLargerThanAnArchive(t *testing.T) {
	t.Parallel()
	var versions []string
	for i := range 20 {
		versions = append(versions, fmt.Sprintf("1.%d.0", i))
	}
	p := fbctest.Inline("a", versions...)
	for i := range p.Bundles {
		noise := make([]byte, 32<<10)
		_, _ = rand.Read(noise)
		object := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"noise"},"data":{"noise":"%x"}}`, noise)
		p.Bundles[i].Properties = append(p.Bundles[i].Properties, property.MustBuildBundleObject(object))
	}
	const limits = "limits: {unpackedSize: 256KiB, blobSize: 256KiB}\n"
	d := start(t, fbctest.PathSource(ops, h.WriteFiles(t, t.TempDir(), fbctest.Files(p))), limits)
	h.Equal(t, "the bundles: "+told(d.Source(ops)), len(served(d, ops)), len(versions))
	archives := fbctest.Export(t, d, ops, "--archives")
	for _, kind := range []string{"fbc", "directory"} {
		restored := start(t, ocitest.Entry(ops, "type: "+kind, "path: "+archives), limits)
		h.Equal(t, "the digest as "+kind+": "+told(restored.Source(ops)), restored.Catalog(ops).Digest, d.Catalog(ops).Digest)
	}

	// An archive that is cut short is still refused, and removes nothing.
	restored := start(t, ocitest.Entry(ops, "type: directory", "path: "+archives), limits)
	h.Check(t, os.Truncate(filepath.Join(archives, "a.tar.gz"), 300<<10))
	expectFinding(t, restored.Sync(ops), "bad-archive")
	h.Equal(t, "the digest after the damage", restored.Catalog(ops).Digest, d.Catalog(ops).Digest)

	// What the compiler must hold in memory is still bounded.
	p.Others = []string{fmt.Sprintf(`{"schema":"x","package":"a","text":%q}`, strings.Repeat("x", 300<<10))}
	d = start(t, fbctest.PathSource(ops, h.WriteFiles(t, t.TempDir(), fbctest.Files(p))), limits)
	expectFinding(t, expect(t, d, status.Degraded), "limit-exceeded", "limits.unpackedSize")
}
