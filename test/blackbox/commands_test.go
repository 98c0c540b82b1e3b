package blackbox

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	h "catalogsync/test/harness"
)

func TestSync(t *testing.T) {
	t.Parallel()
	registry := registryWithAB(t)
	config := h.WriteConfig(t, configFor(registry))
	data := filepath.Join(filepath.Dir(config), "data")
	first := "ops: Succeeded; 2 added, 0 updated, 0 removed; serving 2 packages\n  + a 1.0.0\n  + b 1.0.0\n"
	equal(t, "the dry run", h.Run(t, 0, "sync", "--config", config, "--dry-run").Stdout, first+"Dry run: nothing was stored.\n")
	equal(t, "what it stored", fileNames(t, data), nil)
	equal(t, "the first sync", h.Run(t, 0, "sync", "--config", config), h.Output{Stdout: first})

	registry.TakeRequests()
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "0 added, 0 updated, 0 removed")
	equal(t, "the requests of an idle poll", registry.TakeRequests(), []string{"GET /cnr/api/v1/packages?namespace=ops"})

	registry.PushOperator(ns, "2.0.0", sample.New("a", "1.0.0", "2.0.0"))
	registry.PushOperator(ns, "1.0.0", sample.New("c", "3.0.0"))
	registry.Delete(ns + "/b")
	before := readTree(t, data)
	h.Contains(t, h.Run(t, 0, "sync", "--config", config, "--dry-run").Stdout, "  ~ a 1.0.0 → 2.0.0\n      + bundle a.v2.0.0\n  - b 1.0.0\n"+
		"      ! package b goes, so its Subscriptions get no more upgrades and no longer resolve\n  + c 3.0.0\n")
	equal(t, "the store after a dry run", readTree(t, data), before)

	var report struct {
		Sources []struct {
			Changes []struct{ Package, Change string }
		}
	}
	h.Check(t, json.Unmarshal([]byte(h.Run(t, 0, "sync", "--config", config, "-o", "json").Stdout), &report))
	equal(t, "the changes", report.Sources[0].Changes, []struct{ Package, Change string }{{"a", "updated"}, {"b", "removed"}, {"c", "added"}})

	h.WriteFile(t, config, configFor(registry, "packages: a"))
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "1 removed", "- c 3.0.0")
	h.WriteFile(t, config, configFor(registry))
	h.Contains(t, h.Run(t, 0, "sync", "--config", config).Stdout, "1 added", "+ c 3.0.0")

	registry.PushOperator(ns, "3.0.0", sample.New("a", "3.0.0"))
	registry.Break("/blobs/", h.Reply(200, "corrupt"))
	h.Contains(t, h.Run(t, 1, "sync", "--config", config).Stdout, "a:3.0.0", "digest", "serving 2 packages")
}

func TestSyncShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("this uses the flags of Linux's script(1)")
	}
	line := h.Binary() + " sync --config " + h.WriteConfig(t, configFor(registryWithAB(t)))
	h.Contains(t, h.Exec(t, h.Tool(t, "script", "it is in util-linux"), "-qec", line, os.DevNull).Expect(t, 0).Stdout, "syncing", "%", "+ b 1.0.0")
}

func TestExportLeavesNothingStaleAndDeletesNothingElse(t *testing.T) {
	t.Parallel()
	registry, daemon := startAB(t)
	dir := t.TempDir()
	export := func(code int, flags ...string) h.Output {
		return h.Run(t, code, append([]string{"export", "--config", daemon.Config, "--catalog", ns, "--dir", dir}, flags...)...)
	}
	mine := []string{"b/notes.txt", "mine/catalog.json", "mine@1.0.0.tar.gz"}
	for _, path := range mine {
		h.WriteFile(t, filepath.Join(dir, path), "mine")
	}
	export(0, "--server", daemon.URL)
	export(0, "--server", daemon.URL, "--archives")
	fromDaemon := readTree(t, dir)
	daemon.Stop()
	export(0)
	export(0, "--archives")
	equal(t, "an export from the store", readTree(t, dir), fromDaemon)
	equal(t, "an archive", fromDaemon["b@1.0.0.tar.gz"], string(sample.New("b", "1.0.0").Blob()))

	registry.Delete(ns + "/b")
	h.Run(t, 0, "sync", "--config", daemon.Config)
	export(0)
	export(0, "--archives")
	want := append([]string{".catalogsync-archives", "a/catalogsync.json", "a@1.0.0.tar.gz"}, mine...)
	files := slices.Sorted(maps.Keys(readTree(t, dir)))
	h.Contains(t, files[1], ".catalogsync-polled@"+ns+"@")
	equal(t, "the other files", slices.Concat(files[:1], files[2:]), want)

	h.Contains(t, export(2, "--catalog", "nope").Stderr, "no such catalog")
	h.Contains(t, export(1, "--config", h.WriteConfig(t, configFor(registry))).Stderr, "nothing is stored")
	registry.Break("/", h.Reply(400, ""))
	lost := start(t, registry)
	h.Contains(t, export(1, "--config", lost.Config, "--server", lost.URL, "--archives").Stderr, "never been synced")
	for route, reply := range map[string]string{"?namespace=": "[]", "/blobs/": "corrupt"} {
		registry.Break(route, h.Reply(200, reply))
		h.Contains(t, export(1, "--config", lost.Config, "--server", start(t, registry).URL, "--archives").Stderr, "a@1.0.0.tar.gz is kept")
	}
	damage(t, daemon, "archives/*", flipBits)
	h.Contains(t, export(1, "--archives").Stderr, "a@1.0.0.tar.gz", "damaged")
	equal(t, "the files after failures", slices.Sorted(maps.Keys(readTree(t, dir))), files)
}

func TestExportFindsTheDaemonThroughTheConfig(t *testing.T) {
	t.Parallel()
	address := "127.0.0.1:" + h.FreePort(t)
	daemon := h.StartDaemon(t, "listen: {http: '"+address+"'}\n"+configFor(registryWithAB(t)), "CATALOGSYNC_LISTEN_HTTP=")
	daemon.Settle(ns)
	h.Contains(t, h.Run(t, 0, "export", "--config", daemon.Config, "--catalog", ns, "--dir", t.TempDir()).Stdout, "2 packages")
	h.Contains(t, h.Run(t, 2, "export", "--config", daemon.Config, "--catalog", "nope", "--dir", t.TempDir()).Stderr, `no such catalog: "nope"; there are: `+ns)
}

func TestStatus(t *testing.T) {
	t.Parallel()
	_, daemon := startAB(t, "packages: a,b,absent")
	table := strings.Join(strings.Fields(h.Run(t, 0, "status", "--server", daemon.URL).Stdout), " ")
	h.Contains(t, table, "SOURCE PHASE", "ops Succeeded", "ops 2 2 sha256:", "absent")
	var reported status.Status
	h.Check(t, json.Unmarshal([]byte(h.Run(t, 0, "status", "--server", daemon.URL, "-o", "json").Stdout), &reported))
	equal(t, "the JSON", reported, daemon.Status())
	h.Contains(t, h.Run(t, 1, "trigger", "nope", "--server", daemon.URL).Stderr, "nope", "no such source")
	daemon.Stop()
	h.Contains(t, h.Run(t, 1, "status", "--server", daemon.URL).Stderr, "cannot reach the daemon")
}

func TestLint(t *testing.T) {
	t.Parallel()
	warned := sample.New("a", "1.0.0")
	warned.Versions[0].Replaces = "0.9.0"
	folder := h.WriteFiles(t, t.TempDir(), warned.Files())
	blob := h.WriteFile(t, filepath.Join(t.TempDir(), "b.tar.gz"), string(sample.New("b", "1.0.0").Blob()))
	h.Contains(t, h.Run(t, 0, "lint", folder, blob).Stdout, "package a", "warning", "1.0.0/csv.yaml", "a.v0.9.0", "head b.v1.0.0")
	h.Contains(t, h.Run(t, 1, "lint", "--strict", folder, "-o", "json").Stdout, `"severity": "error"`, `"code": "dangling-replaces"`)
	h.Contains(t, h.Run(t, 1, "lint", filepath.Join(folder, "1.0.0"), blob).Stdout, "no package file", "package b")
	h.Contains(t, h.Run(t, 1, "lint", filepath.Join(folder, "package.yaml")).Stdout, "folder")
}

func TestWrongUsageExitsWith2(t *testing.T) {
	t.Parallel()
	bad := h.WriteConfig(t, "sources:\n  - {name: a, endpoint: 'https://q.example.com/cnr', registryNamespace: a, registryPoll: {interval: 30}}\n")
	for message, args := range map[string][]string{
		"unknown command":                  {"nope"},
		"unknown flag":                     {"run", "--nope"},
		`"config" not set`:                 {"sync"},
		"accepts 1 arg":                    {"trigger"},
		"text, json":                       {"version", "-o", "xml"},
		"no such file":                     {"check", "--config", "absent.yaml"},
		"absent-folder":                    {"lint", "absent-folder"},
		"sources[0].registryPoll.interval": {"run", "--config", bad},
		"with a unit":                      {"check", "--config", bad},
		"needs --archives":                 {"export", "--config", bad, "--catalog", "a", "--dir", "x", "--removed"},
	} {
		h.Contains(t, h.Run(t, 2, args...).Stderr, message)
	}
	h.Contains(t, h.Run(t, 0, "version").Stdout, "catalogsync ")
}

func TestTheExampleConfigsAreValid(t *testing.T) {
	t.Parallel()
	checked := 0
	for name, text := range readTree(t, filepath.Join(h.Root(), "examples")) {
		if strings.HasSuffix(name, ".yaml") && strings.Contains("\n"+text, "\nsources:") {
			h.Contains(t, h.Run(t, 0, "check", "--config", filepath.Join(h.Root(), "examples", name)).Stdout, "valid")
			checked++
		}
	}
	if checked == 0 {
		t.Fatal("there is no example config")
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	h.CheckDemo(t, exec.CommandContext(t.Context(), h.Binary(), "demo"))
}
