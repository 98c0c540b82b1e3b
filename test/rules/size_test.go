package rules

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const latestOfAll = `rules: [{package: "*", latest: 1}]`

func numbered(format string, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}

// expectRefusals checks how many of the source's findings are about the size of a graph.
func (s site) expectRefusals(want int) {
	s.t.Helper()
	refusals := slices.DeleteFunc(s.Source("up").Findings, func(f catalog.Finding) bool {
		return f.Code != "limit-exceeded" || !strings.Contains(f.Message, "more than 10000 channel entries, skips and versions in skipRanges")
	})
	h.Equal(s.t, "the refusals", len(refusals), want)
}

func TestAPackageWithTooManyEdgesCostsOnlyItself(t *testing.T) {
	t.Parallel()
	other := sample.New("other", "1.0.0", "2.0.0")
	for name, version := range map[string]sample.Version{
		"alternatives": {Version: "2.0.0", Replaces: "1.0.0", SkipRange: strings.Join(numbered("0.%d.0", 20_000), " || ")},
		"skips":        {Version: "2.0.0", Replaces: "1.0.0", Skips: numbered("0.%d.0", 20_000)},
	} {
		huge := sample.New("huge", "1.0.0", "2.0.0")
		huge.Versions[1] = version
		t.Run(name+" in an app registry", func(t *testing.T) {
			t.Parallel()
			registry := h.NewRegistry(t)
			registry.PushOperator("up", "1.0.0", other)
			registry.PushOperator("up", "1.0.0", sample.New("huge", "1.0.0"))
			registry.PushOperator("up", "2.0.0", huge)
			s := serve(t, registry.Source("up"), latestOfAll)
			s.expectRefusals(1)
			s.expectBundles("huge.v1.0.0", "other.v2.0.0")
		})
		t.Run(name+" in a folder", func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			h.WriteFiles(t, filepath.Join(dir, "other"), other.Files())
			h.WriteFiles(t, filepath.Join(dir, "huge"), huge.Files())
			s := serve(t, folderSource(dir), latestOfAll)
			s.expectRefusals(1)
			s.expectBundles("other.v2.0.0")
		})
		t.Run(name+" in a bundle image", func(t *testing.T) {
			t.Parallel()
			registry := ocitest.New(t)
			for _, version := range huge.Versions {
				registry.Push("ops/huge:"+version.Version, ocitest.Bundle(t, huge.Bundle(version, "stable")))
			}
			s := serve(t, registry.Source("up", "ops"), latestOfAll)
			s.expectRefusals(1)
			s.expectBundles("huge.v1.0.0")
		})
		t.Run(name+" in a file-based catalog", func(t *testing.T) {
			t.Parallel()
			pkg := fbctest.New("huge", "1.0.0", "2.0.0")
			head := &pkg.Channels[0].Entries[1]
			head.Skips, head.SkipRange = version.Skips, version.SkipRange
			s := serve(t, fbcSource(t, pkg, fbctest.New("other", "1.0.0", "2.0.0")), latestOfAll)
			s.expectRefusals(1)
			s.expectBundles("other.v2.0.0")
		})
	}
}

func TestEdgesAddUpOverChannels(t *testing.T) {
	t.Parallel()
	wide := sample.New("wide", "1.0.0")
	wide.Versions[0].Skips = numbered("0.%d.0", 100)
	for _, name := range numbered("channel-%d", 100) {
		wide.Channels = append(wide.Channels, wide.Channels[0])
		wide.Channels[len(wide.Channels)-1].Name = name
	}
	dir := t.TempDir()
	h.WriteFiles(t, filepath.Join(dir, "wide"), wide.Files())
	serve(t, folderSource(dir), latestOfAll).expectRefusals(1)
}

func TestEdgesAddUpOverSingleBundles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeBundle(t, dir, "op", sample.Version{Version: "1.0.0", Skips: numbered("0.1.%d", 6000)})
	writeBundle(t, dir, "op", sample.Version{Version: "2.0.0", Replaces: "1.0.0", Skips: numbered("0.2.%d", 6000)})
	writeBundle(t, dir, "op", sample.Version{Version: "3.0.0", Replaces: "1.0.0"})
	s := serve(t, folderSource(dir))
	s.expectRefusals(1)
	s.expectBundles("op.v1.0.0", "op.v3.0.0")
}

func TestAGraphThatIsTooCostlyToRepairCostsOnlyItsPackage(t *testing.T) {
	t.Parallel()
	costly := fbctest.New("costly", "1.0.0", "2.0.0")
	costly.Channels[0].Entries[1].Skips = numbered("costly.v0.%d.0", 9900)
	s := serve(t, fbcSource(t, costly, fbctest.New("other", "1.0.0", "2.0.0")), `rules: [{package: "*", versions: "<2.0.0"}]`)
	s.expectRefusals(0)
	s.expectBundles("other.v1.0.0")
	s.expectFindings("limit-exceeded | package costly is left out | steps to join or repair", "emptied-package | costly")
}

func TestBundlesThatAreTooCostlyToJoinCostOnlyTheirPackage(t *testing.T) {
	t.Parallel()
	dir, versions := t.TempDir(), numbered("1.%d.0", 400)
	// Each pair is a cycle, and each cycle makes the join start again.
	for i, version := range versions {
		writeBundle(t, dir, "costly", sample.Version{Version: version, Replaces: versions[i^1], Skips: numbered("0.%d.0", 23)})
	}
	writeBundle(t, dir, "other", sample.Version{Version: "1.0.0"})
	s := serve(t, folderSource(dir))
	s.expectBundles("other.v1.0.0")
	h.Contains(t, fmt.Sprint(s.Source("up").Findings), "package costly is left out", "steps to join or repair")
}
