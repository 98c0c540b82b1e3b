package rules

import (
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// rebuilt follows a release by what semver takes for its prerelease.
func rebuilt() *fbctest.Package { return fbctest.New("op", "1.0.0", "1.0.1", "1.0.1-1") }

func renumbered() *fbctest.Package {
	return fbctest.New("op", "2023.1.0", "2023.2.0", "1.0.0", "1.1.0", "1.2.0")
}

func bundleFolders(t *testing.T, versions ...sample.Version) string {
	dir := t.TempDir()
	for _, version := range versions {
		writeBundle(t, dir, "op", version)
	}
	return dir
}

func (s site) sourceFindings() string {
	var lines []string
	for _, found := range s.Source("up").Findings {
		lines = append(lines, string(found.Code)+": "+found.Message)
	}
	return strings.Join(lines, "\n")
}

func TestNoEdgeLeadsBackFromALaterBundleWithALowerVersion(t *testing.T) {
	t.Parallel()
	s := serve(t, fbcSource(t, rebuilt()), `rules: [{package: op, versions: ">=1.0.0"}]`)
	s.expectEntries("op/stable 1.0.0", "op/stable 1.0.1 replaces 1.0.0")
	s.expectFindings()
}

func TestRulesFollowTheAuthorsEdgesThroughARenumbering(t *testing.T) {
	t.Parallel()
	s := serve(t, fbcSource(t, renumbered()), `rules: [{package: op, block: ["1.2.0"]}]`)
	s.expectEntries("op/stable 2023.1.0", "op/stable 2023.2.0 replaces 2023.1.0", "op/stable 1.0.0 replaces 2023.2.0", "op/stable 1.1.0 replaces 1.0.0")

	s.set(`rules: [{package: op, block: ["2023.2.0"]}]`)
	s.expectEntries("op/stable 2023.1.0", "op/stable 1.0.0 replaces 2023.1.0 skips 2023.2.0", "op/stable 1.1.0 replaces 1.0.0", "op/stable 1.2.0 replaces 1.1.0")
	s.expectFindings()

	s.set(`rules: [{package: op, block: ["1.0.0"]}]`)
	s.expectEntries("op/stable 2023.1.0", "op/stable 2023.2.0 replaces 2023.1.0", "op/stable 1.1.0 replaces 2023.2.0 skips 1.0.0", "op/stable 1.2.0 replaces 1.1.0")

	s.set(`rules: [{package: op, latest: 2}]`)
	s.expectBundles("op.v1.1.0", "op.v1.2.0")
}

func TestANewDefaultChannelIsTheOneThatTheAuthorsEdgesPutLast(t *testing.T) {
	t.Parallel()
	p := renumbered()
	entries := p.Channels[0].Entries
	p.Channels = append(p.Channels, fbctest.Channel{Name: "dated", Entries: entries[:2]}, fbctest.Channel{Name: "v1", Entries: entries[2:]})
	s := serve(t, fbcSource(t, p), `rules: [{package: op, channels: [dated, v1]}]`)
	s.expectFindings(`wrong-default-channel | the default is "v1"`)
	if findings := s.sourceFindings(); strings.Contains(findings, `channel "v1" ends at`) {
		t.Errorf("the newest channel is called a dead end:\n%s", findings)
	}
}

func TestAPinFollowsTheAuthorsEdges(t *testing.T) {
	t.Parallel()
	catalog := h.WriteFiles(t, t.TempDir(), fbctest.Files(rebuilt()))
	bundles := bundleFolders(t, sample.New("op", "1.0.0", "1.0.1", "1.0.1-1").Versions...)
	for kind, folder := range map[string]string{"fbc": catalog, "directory": bundles} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			pinned := func(pin string) string { return ocitest.Entry("up", "type: "+kind, "path: "+folder, "pins: op:"+pin) }
			s := serve(t, pinned("1.0.1"))
			s.expectEntries("op/stable 1.0.0", "op/stable 1.0.1 replaces 1.0.0")
			h.Contains(t, s.Get("/api/v1/explain?catalog=prod&package=op&version=1.0.1-1"), "pins")

			s.Reload(configOf(pinned("1.0.1-1")))
			s.Settle("up")
			s.expectEntries("op/stable 1.0.0", "op/stable 1.0.1 replaces 1.0.0", "op/stable 1.0.1-1 replaces 1.0.1")
		})
	}
}

func TestAHeadMovesDownByTheAuthorsEdges(t *testing.T) {
	t.Parallel()
	before := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("op", "1.0.0", "1.0.1")))
	after := h.WriteFiles(t, t.TempDir(), fbctest.Files(rebuilt()))
	movesDown := func(from, to string) bool {
		return strings.Contains(h.Exec(t, h.Binary(), "diff", from, to).Stdout, "head-moved-down")
	}
	h.Equal(t, "the rebuild moves the head down", movesDown(before, after), false)
	h.Equal(t, "its withdrawal moves the head down", movesDown(after, before), true)
}

func TestJoiningKeepsTheAuthorsOrder(t *testing.T) {
	t.Parallel()
	type v = sample.Version
	s := serve(t, folderSource(bundleFolders(t, v{Version: "1.0.1"}, v{Version: "1.0.1-2", Replaces: "1.0.1"}, v{Version: "1.0.1-1"}, v{Version: "1.0.0"})))
	s.expectEntries("op/stable 1.0.0", "op/stable 1.0.1-1 replaces 1.0.0", "op/stable 1.0.1 replaces 1.0.1-1", "op/stable 1.0.1-2 replaces 1.0.1")

	s = serve(t, folderSource(bundleFolders(t, v{Version: "2023.1.0"}, v{Version: "1.0.0", SkipRange: ">=2023.0.0"})))
	s.expectEntries("op/stable 2023.1.0", "op/stable 1.0.0 replaces 2023.1.0 range >=2023.0.0")
}

// Some releases of this vendor have no replaces, and skip the one before. One patch was left beside the chain.
func TestJoiningAddsEdgesOnlyBetweenNeighbours(t *testing.T) {
	t.Parallel()
	type v = sample.Version
	dir := bundleFolders(t,
		v{Version: "1.0.0"}, v{Version: "1.1.0"}, v{Version: "1.1.1", Replaces: "1.1.0"},
		v{Version: "1.2.0", Skips: []string{"1.1.1"}}, v{Version: "1.2.1", Replaces: "1.2.0"}, v{Version: "1.2.2", Replaces: "1.2.1"},
		v{Version: "1.3.0", Replaces: "1.2.1"}, v{Version: "2.0.0", Skips: []string{"1.3.0"}})
	chainWith := func(entry string) []string {
		return []string{
			"op/stable 1.0.0", "op/stable 1.1.0 replaces 1.0.0", "op/stable 1.1.1 replaces 1.1.0", "op/stable 1.2.0 replaces 1.1.1",
			"op/stable 1.2.1 replaces 1.2.0", "op/stable 1.2.2 replaces 1.2.1", entry, "op/stable 2.0.0 replaces 1.3.0",
		}
	}
	s := serve(t, folderSource(dir))
	s.expectEntries(chainWith("op/stable 1.3.0 replaces 1.2.1 skips 1.2.2")...)
	h.Contains(t, s.sourceFindings(), "no bundle declares: op.v1.2.2 to op.v1.3.0, op.v1.0.0 to op.v1.1.0;")
	h.Equal(t, "the number of findings", len(s.Source("up").Findings), 1)

	h.WriteFile(t, filepath.Join(dir, "op", "ci.yaml"), "updateGraph: semver-mode\n")
	s.Sync("up")
	s.expectEntries(chainWith("op/stable 1.3.0 replaces 1.2.2")...)
	h.Equal(t, "the findings", s.sourceFindings(), "")
}

func TestSemverModeChainsAChannelThatHasOneHeadAlready(t *testing.T) {
	t.Parallel()
	type v = sample.Version
	dir := bundleFolders(t, v{Version: "1.0.0"}, v{Version: "1.1.0", Replaces: "1.0.0"}, v{Version: "2.0.0", Skips: []string{"1.1.0"}})
	h.WriteFile(t, filepath.Join(dir, "op", "ci.yaml"), "updateGraph: semver-mode\n")
	serve(t, folderSource(dir)).expectEntries("op/stable 1.0.0", "op/stable 1.1.0 replaces 1.0.0", "op/stable 2.0.0 replaces 1.1.0")
}

func TestABackupKeepsTheChainThatSemverModeAskedFor(t *testing.T) {
	t.Parallel()
	type v = sample.Version
	dir := bundleFolders(t, v{Version: "1.0.0"}, v{Version: "1.1.0", Replaces: "1.0.0"}, v{Version: "2.0.0", Replaces: "1.0.0"})
	h.WriteFile(t, filepath.Join(dir, "op", "ci.yaml"), "updateGraph: semver-mode\n")
	s := serve(t, folderSource(dir))
	digest := s.Catalog("up").Digest
	// The second backup is made from the first.
	for range 2 {
		s = serve(t, folderSource(fbctest.Export(t, s.Daemon, "up", "--archives")))
		s.expectEntries("op/stable 1.0.0", "op/stable 1.1.0 replaces 1.0.0", "op/stable 2.0.0 replaces 1.1.0")
		h.Equal(t, "the digest", s.Catalog("up").Digest, digest)
		h.Equal(t, "the findings", s.sourceFindings(), "")
	}
}

func TestABridgeOverAnInferredEdgeEndsAtTheNextServedVersion(t *testing.T) {
	t.Parallel()
	type v = sample.Version
	dir := bundleFolders(t, v{Version: "1.0.0"}, v{Version: "2.0.0"}, v{Version: "2.0.1", Replaces: "2.0.0"}, v{Version: "2.0.2", Replaces: "2.0.1", SkipRange: ">=2.0.0 <2.0.2"})
	s := serve(t, folderSource(dir), `rules: [{package: op, block: ["2.0.0"]}]`)
	s.expectEntries("op/stable 1.0.0", "op/stable 2.0.1 replaces 1.0.0 skips 2.0.0", "op/stable 2.0.2 replaces 2.0.1 range >=2.0.0 <2.0.2")
}
