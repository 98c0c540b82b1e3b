package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// exportAnew exports from a new store, which knows nothing of what the folder holds, and returns the folder's bundles.
func exportAnew(t *testing.T, code int, from, into string, settings ...string) string {
	t.Helper()
	config := h.WriteConfig(t, configOf(folderSource(from), settings...))
	h.Exec(t, h.Binary(), "sync", "--config", config)
	h.Run(t, code, "export", "--config", config, "--catalog", "prod", "--dir", into)
	files, err := filepath.Glob(filepath.Join(into, "*", "*.json"))
	h.Check(t, err)
	var bundles []string
	for _, file := range files {
		data, err := os.ReadFile(file)
		h.Check(t, err)
		for line := range strings.Lines(string(data)) {
			if rest, isBundle := strings.CutPrefix(line, `{"schema":"olm.bundle","name":"`); isBundle {
				name, _, _ := strings.Cut(rest, `"`)
				bundles = append(bundles, name)
			}
		}
	}
	return strings.Join(bundles, " ")
}

func TestWhatRulesLeaveOutGoesFromAnExportAtOnce(t *testing.T) {
	t.Parallel()
	from, into := t.TempDir(), t.TempDir()
	for i := range 14 {
		writeBundle(t, from, "op", sample.Version{Version: fmt.Sprintf("1.%d.0", i)})
	}
	h.Equal(t, "bundles at first", len(strings.Fields(exportAnew(t, 0, from, into, "packages: [op]"))), 14)
	h.Equal(t, "after most are left out", exportAnew(t, 0, from, into, "packages: [op]", "rules: [{package: op, latest: 2}]"), "op.v1.12.0 op.v1.13.0")

	// A bundle that cannot be read holds its package as it is, but not once it is blocked.
	writeBundle(t, from, "op", sample.Version{Version: "1.13.0", Replaces: "1.13.0"})
	h.Equal(t, "while one is broken", exportAnew(t, 1, from, into, "packages: [op]", "rules: [{package: op, latest: 2}]"), "op.v1.12.0 op.v1.13.0")
	h.Equal(t, "once that is blocked", exportAnew(t, 0, from, into, "packages: [op]", "rules: [{package: op, latest: 1, block: [1.13.0]}]"), "op.v1.12.0")

	h.Equal(t, "after a typo", exportAnew(t, 1, from, into, "packages: [po]"), "op.v1.12.0")
	h.Equal(t, "after a rule that leaves nothing", exportAnew(t, 1, from, into, "packages: [op]", "rules: [{package: op, channels: [fast]}]"), "op.v1.12.0")
	h.Equal(t, "after a block of all", exportAnew(t, 0, from, into, "packages: [op]", "rules: [{package: op, block: ['>=1']}]"), "")
}

func TestAnExportKeepsADependencyWhileEitherSideIsFailing(t *testing.T) {
	t.Parallel()
	from, into := t.TempDir(), t.TempDir()
	good, broken := sample.Version{Version: "1.0.0"}, sample.Version{Version: "1.0.0", Replaces: "1.0.0"}
	export := func(code int, lamp, kettle sample.Version, settings ...string) string {
		writeBundle(t, from, "lamp", lamp, needs("kettle", "1.0.0"))
		writeBundle(t, from, "kettle", kettle)
		return exportAnew(t, code, from, into, append(settings, "dependencies: include")...)
	}
	writeBundle(t, from, "radio", good)
	const all = "kettle.v1.0.0 lamp.v1.0.0 radio.v1.0.0"
	h.Equal(t, "at first", export(0, good, good, "packages: [lamp, radio]"), all)
	h.Equal(t, "while the dependency is broken", export(1, good, broken, "packages: [lamp, radio]"), all)
	h.Equal(t, "while the dependent is broken", export(1, broken, good, "packages: [lamp, radio]"), all)
	h.Equal(t, "once nothing needs it", export(0, good, good, "packages: [radio]"), "radio.v1.0.0")
}

func TestAPinnedPackageIsPublishedWithItsRepairedEdges(t *testing.T) {
	t.Parallel()
	pkg, target := fbctest.Inline("op", "1.0.0", "2.0.0", "3.0.0"), ocitest.New(t)
	pkg.Channels[0].Entries[1].Replaces = ""
	pkg.Channels[0].Entries[2] = fbctest.Entry{Name: "op.v3.0.0", Replaces: "op.v1.0.0", Skips: []string{"op.v2.0.0"}, SkipRange: "<3.0.0"}
	s := serve(t, fbctest.PathSource("up", h.WriteFiles(t, t.TempDir(), fbctest.Files(pkg)), "pins: ['op:2.0.0']", target.Publish("out/all")))
	const repaired = "op/stable 2.0.0 replaces 1.0.0 range <2.0.0"
	s.expectEntries("op/stable 1.0.0", repaired)
	h.Eventually(t, "the catalog is published", func() bool { return s.Source("up").Publish.Image != "" })

	files, _ := target.Pull("out/all:latest")
	dir := t.TempDir()
	for name, text := range files {
		h.WriteFile(t, filepath.Join(dir, name), text)
	}
	opm := h.ServeWithOpm(t, dir)
	h.Equal(t, "the published entries", listed(opm, entry), listed(s.Dial("prod"), entry))
	for _, bundle := range opm.Bundles() {
		if bundle.CsvName == "op.v2.0.0" {
			files, _ = target.Pull(strings.TrimPrefix(bundle.BundlePath, target.Host+"/"))
		}
	}
	h.Equal(t, "the published CSV", entryInCSV(t, files["manifests/clusterserviceversion.json"]), repaired)
}
