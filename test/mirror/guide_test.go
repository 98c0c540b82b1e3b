package mirror

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "catalogsync/test/harness"
)

// test/airgap runs the rest of the guide.
func TestTheGuidesLoopCopiesAMappingThatSkopeoSyncCannot(t *testing.T) {
	t.Parallel()
	steps := h.ReadGuide(t, "guides/air-gap.md")
	loop := slices.IndexFunc(steps, func(step h.GuideStep) bool { return strings.Contains(step.Script, "-o mapping") })
	if loop < 0 {
		t.Fatal("the guide does not copy by a mapping")
	}
	s := newSite(t)
	s.Env = append(s.Env, "MIRROR="+s.second.Host)
	config := h.WriteFile(t, filepath.Join(s.Dir, "config.yaml"), configOf(s.pushVendorCatalog(), vendor, s.second.Host+"/vendor", vendor+"/team", s.second.Host+"/ours"))
	h.Run(t, 0, "sync", "--config", config)
	h.Equal(t, "the warnings about skopeo sync", len(warnings(images(t, 0, config, "-o", "skopeo"), "skopeo-layout")), 1)
	s.Run(steps[loop].Script)
	s.expectMirrored(images(t, 0, config, "-o", "json").Stdout, 4)
}
