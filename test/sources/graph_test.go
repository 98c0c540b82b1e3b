package sources

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

type version = sample.Version

// inChannels returns a bundle of the package p. The first channel is named as the default.
func inChannels(v version, channels ...string) []archive.File {
	if len(channels) == 0 {
		channels = []string{"stable"}
	}
	return sample.Operator{Name: "p"}.Bundle(v, channels...)
}

func writeVersions(t *testing.T, dir string, versions ...version) string {
	for _, v := range versions {
		harness.WriteFiles(t, filepath.Join(dir, "p", v.Version), inChannels(v))
	}
	return dir
}

func withoutFinding(t *testing.T, d *harness.Daemon, code string) {
	t.Helper()
	if strings.Contains(findings(d), code) {
		t.Fatalf("there must be no %s among:\n%s", code, findings(d))
	}
}

func TestTheBundleWhoseEdgePointsUpIsBlamedForACycle(t *testing.T) {
	r := ocitest.New(t)
	for _, v := range sample.New("p", "1.0.0", "1.0.1", "1.0.3").Versions {
		r.Push("ops/p:"+v.Version, ocitest.Bundle(t, inChannels(v)))
	}
	d := start(t, r.Source("ops", "ops"))
	r.Push("ops/p:1.0.0", ocitest.Bundle(t, inChannels(version{Version: "1.0.0", Replaces: "1.0.3"})))
	d.Sync("ops")
	expect(t, d, status.Degraded, "p.v1.0.1", "p.v1.0.3")
	harness.Contains(t, findings(d), "cycle p:1.0.0")
}

func TestAnotherRepositoryJoinsAPackageOnlyByDeclaredEdges(t *testing.T) {
	r := ocitest.New(t)
	put := func(repository string, v version, channels ...string) {
		r.Push("ops/"+repository+":"+v.Version, ocitest.Bundle(t, inChannels(v, channels...)))
	}
	put("p", version{Version: "1.0.0"})
	put("p", version{Version: "2.0.0", Replaces: "1.0.0"})
	put("other", version{Version: "5.0.0"})
	put("other", version{Version: "6.0.0"}, "mine")
	put("fork", version{Version: "4.0.0", Replaces: "1.0.0"})
	put("a-copy", version{Version: "2.0.0"})
	d := start(t, r.Source("ops", "ops"))
	expect(t, d, status.Degraded, "p.v1.0.0", "p.v2.0.0")
	harness.Contains(t, findings(d), "package-clash other:5.0.0", "package-clash other:6.0.0", "package-clash fork:4.0.0", "belongs to repository p", "duplicate-csv a-copy:2.0.0")

	put("next", version{Version: "3.0.0", Replaces: "2.0.0"})
	d.Reload("sources:\n" + r.Source("ops", "ops", "packages: [p, next, other]"))
	d.Settle("ops")
	expect(t, d, status.Succeeded, "p.v1.0.0", "p.v2.0.0", "p.v3.0.0")

	d.Reload("sources:\n" + r.Source("ops", "ops", "packages: [next, other]"))
	expect(t, d, d.Settle("ops").Phase, "p.v3.0.0")
}

func TestARepositoryNamedForBundlesOwnsItsPackage(t *testing.T) {
	dir := t.TempDir()
	put := func(repository string, v version) {
		harness.WriteFiles(t, filepath.Join(dir, repository, v.Version), inChannels(v))
	}
	put("p-bundle", version{Version: "1.0.0"})
	put("another", version{Version: "0.0.1"})
	put("by-range", version{Version: "2.0.0", SkipRange: ">=1.0.0 <2.0.0"})
	put("down", version{Version: "0.0.2", Replaces: "2.0.0"})
	d := start(t, folderSource(dir))
	expect(t, d, status.Succeeded, "p.v1.0.0", "p.v2.0.0")
	harness.Contains(t, findings(d), "package-clash another:0.0.1", "package-clash down:0.0.2")
}

func TestAnEdgeThatLeadsDownIsBlamedOnItsBundle(t *testing.T) {
	d := start(t, folderSource(writeVersions(t, t.TempDir(), version{Version: "1.0.0", Replaces: "2.0.0"}, version{Version: "2.0.0"})))
	harness.Contains(t, findings(d), "downgrade p:1.0.0: p.v1.0.0 replaces or skips p.v2.0.0")
}

func TestAPinWithAReleaseLeavesOutLaterBuilds(t *testing.T) {
	dir := writeVersions(t, t.TempDir(), version{Version: "1.0.0+9"}, version{Version: "1.0.0+10"})
	expect(t, start(t, folderSource(dir, `pins: "p:1.0.0+9"`)), status.Succeeded, "p.v1.0.0+9")
	expect(t, start(t, folderSource(dir, `pins: "p:1.0.0"`)), status.Succeeded, "p.v1.0.0+10", "p.v1.0.0+9")
}

func TestAServedReleaseThatIsNowRejectedSaysSo(t *testing.T) {
	dir := harness.WriteFiles(t, filepath.Join(t.TempDir(), "p"), bundle("p", "1.0.0", file("manifests/x.yaml", "a: b")))
	d := start(t, folderSource(dir))
	d.Reload("sources:\n" + folderSource(dir, "strict: true"))
	d.Settle("ops")
	expect(t, d, status.Degraded, "p.v1.0.0")
	harness.Contains(t, findings(d), "is still served")
}

func TestBundlesAtTheTopOfAFolderAreOnePackage(t *testing.T) {
	d := start(t, folderSource(filepath.Join(writeVersions(t, t.TempDir(), version{Version: "1.0.0"}, version{Version: "2.0.0"}), "p")))
	expect(t, d, status.Succeeded, "p.v1.0.0", "p.v2.0.0")
}

func TestABundleFolderInsideItsVersionsBelongsToThePackagesFolder(t *testing.T) {
	dir := writeVersions(t, t.TempDir(), version{Version: "1.0.0"})
	harness.WriteFiles(t, filepath.Join(dir, "p", "2.0.0", "bundle"), inChannels(version{Version: "2.0.0"}))
	expect(t, start(t, folderSource(dir, "packages: p")), status.Succeeded, "p.v1.0.0", "p.v2.0.0")
}

func TestADefaultChannelThatIsNotServedCostsNoBundle(t *testing.T) {
	dir := t.TempDir()
	for v, channel := range map[string]string{"1.0.0": "old", "1.1.0": "newer", "2.0.0": "stable"} {
		files := inChannels(version{Version: v}, "stable")
		last := &files[len(files)-1].Data
		*last = []byte(strings.Replace(string(*last), `channels.v1: "stable"`, "channels.v1: "+channel, 1))
		harness.WriteFiles(t, filepath.Join(dir, "p", v), files)
	}
	d := start(t, folderSource(dir, `pins: "p:1.1.0"`))
	expect(t, d, status.Succeeded, "p.v1.0.0", "p.v1.1.0")
	if harness.Contains(t, findings(d), `wrong-default-channel p:1.1.0: metadata/annotations.yaml names "stable"`, `is "newer"`); d.Head("ops", "p") != "p.v1.1.0" {
		t.Error("the default is not the channel with the highest head")
	}
}

func TestInferredEdgesCanBeSeen(t *testing.T) {
	dir := writeVersions(t, t.TempDir(), version{Version: "1.5.0"}, version{Version: "2.35.0"})
	d := start(t, folderSource(dir))
	seen := func() {
		t.Helper()
		harness.Contains(t, d.Get("/api/v1/graphs"), `"inferred":["p.v1.5.0"]`)
		harness.Contains(t, d.Get("/catalogs/ops/packages/p"), "replaces p.v1.5.0 (inferred)", "upgrades to 2.35.0 (inferred)")
	}
	seen()
	harness.Contains(t, findings(d), `inferred-edge p: channel "stable" offers upgrades that no bundle declares: p.v1.5.0 to p.v2.35.0`, "inferEdges")

	harness.WriteFile(t, filepath.Join(dir, "p", "ci.yaml"), "updateGraph: semver-mode\n")
	d.Sync("ops")
	seen()
	withoutFinding(t, d, "inferred-edge")

	harness.WriteFile(t, filepath.Join(dir, "p", "ci.yaml"), "fbc: {enabled: true}\n")
	d.Sync("ops")
	harness.Contains(t, findings(d), "inferred-edge", "type: fbc")
}

func TestWithoutInferredEdges(t *testing.T) {
	dir := writeVersions(t, t.TempDir(), version{Version: "1.0.0"}, version{Version: "2.0.0"}, version{Version: "3.0.0", SkipRange: ">=2.0.0 <3.0.0"}, version{Version: "4.0.0", Replaces: "3.0.0"})
	d := start(t, folderSource(dir, "inferEdges: false"))
	expect(t, d, status.Succeeded, "p.v2.0.0", "p.v3.0.0", "p.v4.0.0")
	harness.Contains(t, findings(d), `not-joined p: channel "stable" leaves out p.v1.0.0`)
	d.Reload("sources:\n" + folderSource(dir, "paused: true"))
	expect(t, d, status.Succeeded, "p.v1.0.0", "p.v2.0.0", "p.v3.0.0", "p.v4.0.0")
}

func TestVersionsAndChannelsWithNoWayForward(t *testing.T) {
	// 1.0.0 leads only to 2.0.0, which is skipped. OLM v1 goes through that, and OLM v0 does not.
	versions := []version{{Version: "1.0.0"}, {Version: "2.0.0", Replaces: "1.0.0"}, {Version: "3.0.0", Replaces: "2.0.0", Skips: []string{"2.0.0"}}}
	dir := writeVersions(t, t.TempDir(), versions...)
	harness.WriteFiles(t, filepath.Join(dir, "p", "0.9.0"), inChannels(version{Version: "0.9.0"}, "alpha"))
	harness.WriteFiles(t, filepath.Join(dir, "q"), sample.Operator{
		Name: "q", Versions: append(versions, version{Version: "0.9.0"}), Channels: []sample.Channel{{Name: "stable", Head: "3.0.0"}, {Name: "alpha", Head: "0.9.0"}, {Name: "v2", Head: "2.0.0"}},
	}.Files())
	d := start(t, folderSource(dir))
	for _, name := range []string{"p", "q"} {
		harness.Contains(t, findings(d), fmt.Sprintf(`a cluster that runs %s.v1.0.0 never gets to the head of channel "stable", %[1]s.v3.0.0, under OLM v0;`, name),
			fmt.Sprintf(`channel "alpha" ends at %s.v0.9.0, and under OLM v0 and OLM v1 no channel leads on`, name))
	}
	if stuck, ends := strings.Count(findings(d), "stuck-version"), strings.Count(findings(d), "dead-end-channel"); stuck != 2 || ends != 2 {
		t.Errorf("want one of each kind for each package:\n%s", findings(d))
	}
}

func TestACatalogTooLargeForOLMGetsAFinding(t *testing.T) {
	var channels []string
	for i := range 400 {
		channels = append(channels, fmt.Sprint("c", i))
	}
	dir := harness.WriteFiles(t, filepath.Join(t.TempDir(), "p"), append(inChannels(version{Version: "1.0.0"}, channels...), noisyManifest(1, 700<<10)))
	harness.WriteFiles(t, filepath.Join(dir, "..", "small"), bundle("small", "1.0.0"))
	d := start(t, folderSource(filepath.Dir(dir)), "catalogs: [{name: all, sources: [ops]}, {name: few, sources: [ops], packages: small}]")
	var large []string
	for _, c := range d.Status().Catalogs {
		if len(c.Findings) == 1 && c.Findings[0].Code == "large-catalog" && strings.Contains(c.Findings[0].Message, "by image") {
			large = append(large, c.Name)
		}
	}
	if !slices.Equal(large, []string{"ops", "all"}) {
		t.Errorf("%v have the finding", large)
	}
}
