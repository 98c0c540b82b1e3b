package rules

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestABlockedRangeHasItsSuffixedVersions(t *testing.T) {
	t.Parallel()
	s := serve(t, fbcSource(t, fbctest.New("op", "2.0.0-build.4", "2.1.0-build.1", "2.1.0-build.2", "2.1.0", "2.1.3-build.1", "3.0.0-build.1")))
	for _, blocked := range []string{"2.1.x", "~2.1", "2.1", "^2.1", "~2.1.0", "v2.1.*", ">=2.1.0 <2.2.0", "2.1.0 - 2.1.9", "9.x || 2.1.x"} {
		s.set(`rules: [{package: op, block: ["` + blocked + `"]}]`)
		s.expectBundles("op.v2.0.0-build.4", "op.v3.0.0-build.1")
	}
	// A whole version, and a range that names a suffix, mean what they say.
	s.set(`rules: [{package: op, block: ["2.1.0", ">=2.1.0-build.2 <2.1.0"]}]`)
	s.expectBundles("op.v2.0.0-build.4", "op.v2.1.0-build.1", "op.v2.1.3-build.1", "op.v3.0.0-build.1")
}

func TestAReleaseCandidateOfABlockedMinorVersionIsNotTheHead(t *testing.T) {
	t.Parallel()
	s := serve(t, fbcSource(t, fbctest.New("op", "0.8.1", "0.9.0-rc.2", "0.9.0")), `rules: [{package: op, block: ["0.9.x"]}]`)
	s.expectEntries("op/stable 0.8.1")
}

func TestAPackageThatOnlySuffixesEmptySaysSo(t *testing.T) {
	t.Parallel()
	s := serve(t, fbcSource(t, fbctest.New("op", "1.0.0", "2.1.0-build.1", "3.0.0-build.1")), `rules: [{package: op, versions: "2.1.x"}]`)
	s.expectFindings("emptied-package | only a suffix keeps out 2.1.0-build.1: | names one")

	s.set(`rules: [{package: op, versions: "2.1.x-0"}]`)
	s.expectBundles("op.v2.1.0-build.1")

	s.set(`rules: [{package: op, versions: "3.0.x"}]`)
	s.expectFindings("removals-held | only a suffix keeps out 3.0.0-build.1: | names one")

	s.set(`rules: [{package: op, versions: "9.x"}]`)
	s.expectFindings("removals-held | the cause is rules[0].versions;")
	h.Equal(t, "a suffix is blamed", strings.Contains(s.Catalog("prod").Findings[0].Message, "suffix"), false)
}

func TestACSVWithNoVersionIsBlockedByItsName(t *testing.T) {
	t.Parallel()
	files := sample.New("op", "1.0.0", "2.0.0", "3.0.0").Files()
	for i := range files {
		files[i].Data = bytes.ReplaceAll(files[i].Data, []byte(`  version: "2.0.0"`), nil)
	}
	dir := t.TempDir()
	h.WriteFiles(t, filepath.Join(dir, "op"), files)
	serve(t, folderSource(dir), `rules: [{package: op, block: ["2.x"]}]`).expectBundles("op.v1.0.0", "op.v3.0.0")
}
