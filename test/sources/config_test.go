package sources

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestConfigThatDoesNothingSaysSo(t *testing.T) {
	dir, r, cnr := t.TempDir(), ocitest.New(t), harness.NewRegistry(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		for _, v := range []string{"0.5.0", "0.6.0"} {
			harness.WriteFiles(t, filepath.Join(dir, name, v), bundle(name, v))
			push(t, r, name, v)
		}
		cnr.PushOperator("ops", "0.6.0", sample.New(name, "0.6.0"))
	}
	sync := func(config string) string {
		return harness.Run(t, 0, "sync", "--config", harness.WriteConfig(t, "sources:\n"+config)).Stdout
	}
	for kind, entry := range map[string]func(...string) string{
		"directory":   func(settings ...string) string { return folderSource(dir, settings...) },
		"oci":         func(settings ...string) string { return r.Source("ops", "ops", settings...) },
		"appregistry": func(settings ...string) string { return cnr.Source("ops", settings...) },
	} {
		t.Run(kind, func(t *testing.T) {
			harness.Contains(t, sync(entry("exclude: [a/0.6.0, d]", "packages: [a, typo, d]")+"catalogs: [{name: team, sources: [ops], packages: [a, absent]}]"),
				"`exclude` has \"a/0.6.0\", which matches no repository", "`packages` has \"typo\", which matches no repository",
				"`packages` has \"d\", and `exclude` leaves out all", "`packages` of catalog team has \"absent\"")
			harness.Contains(t, sync(entry(`exclude: "*"`)), "leaves out every repository")
			if out := sync(entry("exclude: d", `packages: "[a-d]"`, `pins: "a:0.6.0"`)); strings.Contains(out, "unmet") {
				t.Errorf("a config that works gets:\n%s", out)
			}
			if kind != "appregistry" {
				harness.Contains(t, sync(entry(`pins: ["a:latest", "b:0.1.0", "c:0.5.5", "typo:1.0.0"]`)),
					"a:latest: this pin does nothing", "b:0.1.0: this pin leaves nothing", "c:0.5.5: no bundle has this pinned version", "typo:1.0.0: this pinned release is not")
			}
		})
	}
}

func TestAChangeThatTheConfigCausesIsShown(t *testing.T) {
	dir := writeVersions(t, t.TempDir(), sample.New("p", "1.0.0", "2.0.0", "3.0.0").Versions...)
	config := harness.WriteConfig(t, "sources:\n"+folderSource(dir))
	harness.Run(t, 0, "sync", "--config", config)
	harness.WriteFile(t, config, "sources:\n"+folderSource(dir, `pins: "p:2.0.0"`))
	for _, flags := range [][]string{{"--dry-run"}, nil} {
		harness.Contains(t, harness.Run(t, 0, append([]string{"sync", "--config", config}, flags...)...).Stdout, "1 updated", "~ p 3.0.0 → 2.0.0")
	}
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "0 updated")
	harness.WriteFile(t, config, "sources:\n"+folderSource(dir, `pins: "p:1.0.0"`, "paused: true"))
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "~ p 2.0.0 → 1.0.0")
	history := harness.StartDaemonAt(t, config).Get("/history")
	if harness.Contains(t, history, "3.0.0 → 2.0.0", "2.0.0 → 1.0.0"); strings.Count(history, "the config changed") != 2 {
		t.Errorf("the history lacks the two pins:\n%s", history)
	}
}

func TestOldContentStaysUntilItsReplacementIsHere(t *testing.T) {
	dir, r := t.TempDir(), ocitest.New(t)
	var old []string
	for i := range 12 {
		name := fmt.Sprint("p", i+10)
		harness.WriteFiles(t, filepath.Join(dir, name, "1.0.0"), bundle(name, "1.0.0"))
		if old = append(old, name+".v1.0.0"); i < 2 {
			push(t, r, name, "1.0.0")
			push(t, r, name, "2.0.0")
		}
	}
	d := start(t, folderSource(dir))
	forbidden := harness.Reply(http.StatusForbidden, "")
	r.Break("/blobs/", forbidden)
	d.Reload("sources:\n" + r.Source("ops", "ops"))
	harness.Contains(t, d.Settle("ops").Message, "12 removals are held", "what replaces them")
	expect(t, d, status.Degraded, old...)

	// A package moves whole, as soon as all of it is here.
	r.Break("/p11/manifests/1.0.0", forbidden)
	d.Sync("ops")
	d = d.Restart()
	d.Settle("ops")
	expect(t, d, status.Degraded, append([]string{"p10.v1.0.0", "p10.v2.0.0"}, old[1:]...)...)
	if withoutFinding(t, d, "duplicate-csv"); served(t, d, "p10.v1.0.0").BundlePath == "" || served(t, d, "p11.v1.0.0").BundlePath != "" {
		t.Error("p10 must come from the registry, and p11 from the folder")
	}

	r.SetFault(nil)
	d.Sync("ops")
	expect(t, d, status.Succeeded, "p10.v1.0.0", "p10.v2.0.0", "p11.v1.0.0", "p11.v2.0.0")
}
