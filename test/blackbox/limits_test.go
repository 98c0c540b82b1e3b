package blackbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

func withFiles(files ...archive.File) []byte {
	operator := sample.New("c", "1.0.0")
	operator.Extra = files
	return operator.Blob()
}

func manyFiles(count int, content string) (files []archive.File) {
	data := []byte(content)
	for i := range count {
		files = append(files, archive.File{Path: fmt.Sprint("docs/", i), Data: data})
	}
	return files
}

func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func billionLaughs() string {
	text := "l0: &l0 ha\n"
	for level := 1; level < 12; level++ {
		text += fmt.Sprintf("l%d: &l%[1]d [%s]\n", level, strings.Repeat(fmt.Sprintf("*l%d, ", level-1), 10))
	}
	return text
}

func TestTheDefaultLimitsRefuseHostileArchives(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	want := map[string]string{}
	for name, hostile := range map[string]struct {
		limit string
		blob  []byte
	}{
		"bomb":     {"unpackedSize", withFiles(manyFiles(130, strings.Repeat("\x00", 1<<20))...)},
		"blob":     {"blobSize", make([]byte, 33<<20)},
		"file":     {"fileSize", withFiles(manyFiles(1, strings.Repeat("\x00", 33<<20))...)},
		"files":    {"files", withFiles(manyFiles(10_001, "")...)},
		"deep":     {"yamlDepth", withFiles(file("x.yaml", strings.Repeat("[", 500)+strings.Repeat("]", 500)))},
		"deeper":   {"yamlDepth", withFiles(file("x.yaml", strings.Repeat("[", 50_000)))},
		"ring":     {"yamlDepth", withFiles(file("x.yaml", "a: &a [*a]"))},
		"wide":     {"yamlNodes", withFiles(file("x.yaml", "["+strings.Repeat("a,", 10<<20)+"]"))},
		"objects":  {"files", withFiles(file("1.0.0/x.yaml", repeated(20_000, "---\n{kind: Secret, metadata: {name: s%d}}\n")))},
		"channels": {"files", withFiles(file("package.yaml", "packageName: c\nchannels:\n"+repeated(20_000, "- {name: c%d, currentCSV: c.v1.0.0}\n")))},
		"product": {"unpackedSize", withFiles(
			file("package.yaml", "packageName: c\ndefaultChannel: c0\nchannels:\n"+repeated(4000, "- {name: c%d, currentCSV: c%[1]d}\n")),
			file("x.yaml", repeated(4000, "---\n{kind: Secret, metadata: {name: s%d}}\n---\n{kind: ClusterServiceVersion, metadata: {name: c%[1]d}}\n")))},
		"laughs":   {"aliasGrowth", withFiles(file("x.yaml", billionLaughs()))},
		"repeated": {"aliasGrowth", withFiles(file("x.yaml", "a: &a "+strings.Repeat("x", 1<<20)+"\nb: ["+strings.Repeat("*a,", 50_000)+"]"))},
	} {
		registry.Push(ns+"/"+name, "1.0.0", hostile.blob)
		want[name] = "limits." + hostile.limit
	}
	daemon := start(t, registry)
	wantPackages(t, daemon, "a", "b")
	for name, limit := range want {
		wantFinding(t, slices.DeleteFunc(daemon.Source(ns).Findings, func(f catalog.Finding) bool { return f.Repository != name }), catalog.Error, "limit-exceeded", limit)
	}
	equal(t, "downloads of the blob that was announced as too large", countRequests(registry.TakeRequests(), "/blob/blobs/"), 0)
	if peak := h.PeakMemory(t, daemon.PID()); !h.Race && peak > 256<<20 {
		t.Errorf("refusing them took %d MiB", peak>>20)
	}
	daemon.Sync(ns)
	equal(t, "further downloads", countRequests(registry.TakeRequests(), "/blobs/"), 0)
}

func TestLimitsCanBeChanged(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	daemon := h.StartDaemon(t, "limits: {blobSize: 100}\n"+configFor(registry))
	wantPhase(t, daemon.Settle(ns), status.Degraded, "limits.blobSize (100 B)")
	daemon.Reload("limits: {blobSize: 1MiB, listSize: 64KiB}\n" + configFor(registry))
	wantPhase(t, daemon.Settle(ns), status.Succeeded)
	wantPackages(t, daemon, "a", "b")

	endless := func(w http.ResponseWriter, _ *http.Request) {
		for range 10_000 {
			if _, err := w.Write(bytes.Repeat([]byte(" "), 1<<16)); err != nil {
				return
			}
		}
	}
	registry.Break("?namespace=", endless)
	wantPhase(t, daemon.Sync(ns), status.Failed, "limits.listSize (64 KiB)")
	registry.Break("/blobs/", endless)
	registry.PushOperator(ns, "2.0.0", sample.New("a", "2.0.0"))
	wantPhase(t, daemon.Sync(ns), status.Degraded, "limits.blobSize (1.0 MiB)")
	wantHead(t, daemon, "a", "1.0.0")
}

func TestStrangersNamesStayText(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	var blob bytes.Buffer
	zipped := gzip.NewWriter(&blob)
	entries := tar.NewWriter(zipped)
	h.Check(t, entries.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: outside}))
	escape := strings.Repeat("../", 20) + outside
	for _, f := range append(sample.New("c", "1.0.0").Files(), file("link/planted", "x"), file(escape+"/planted", "x"), file(outside+"/planted", "x"), file("\x1b[2J.yaml", "{")) {
		h.Check(t, archive.WriteFile(entries, f))
	}
	h.Check(t, entries.Close())
	h.Check(t, zipped.Close())

	registry := registryWithAB(t)
	const odd = "we ird?x=1#%2F\x1b[31m"
	registry.Push(ns+"/"+odd, "1.0.0+b{x}", blob.Bytes())
	registry.Push(ns+"/..", "1.0.0", sample.New("d", "1.0.0").Blob())
	registry.Push(ns+"/e", "../../a/1.0.0", sample.New("e", "1.0.0").Blob())
	registry.Push(ns+"/f", "1.0.0", edited(sample.New("f", "1.0.0"), `packageName: "f"`, `packageName: "../f"`))
	daemon := start(t, registry)
	wantPackages(t, daemon, "a", "b", "c")
	requests := strings.Join(registry.TakeRequests(), "\n")
	h.Contains(t, requests, "/ops/we%20ird%3Fx=1%23%252F%1B%5B31m/1.0.0+b%7Bx%7D/helm")
	lacks(t, "the requests", requests, "..")
	wantFinding(t, daemon.Source(ns).Findings, catalog.Error, "invalid-name", `"../f"`)
	lacks(t, "the terminal output", h.Run(t, 0, "status", "--findings", "--server", daemon.URL).Stdout+daemon.Log(), "\x1b")

	dir, names := exportArchives(t, daemon)
	equal(t, "archives", len(names), 3)
	lacks(t, "their names", strings.Join(names, ""), " ", "?", "%", "\x1b")
	planted, err := os.ReadDir(outside)
	h.Check(t, err)
	equal(t, "files outside the store and the export", len(planted)+len(fileNames(t, filepath.Dir(dir), "*.gz")), 0)
}
