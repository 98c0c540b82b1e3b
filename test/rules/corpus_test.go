package rules

import (
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/pkg/api"

	h "catalogsync/test/harness"
)

// GitLab asks for semver-mode, and its bundles declare loose chains that interleave. It skips two patch releases, which stay skipped.
func TestEveryVersionOfGitLabIsOnOneChain(t *testing.T) {
	t.Parallel()
	s := serve(t, folderSource(h.Operators2026(t, "gitlab-operator-kubernetes")))
	served := s.Dial("up").Bundles()
	slices.SortFunc(served, func(a, b *api.Bundle) int { return semver.MustParse(a.Version).Compare(semver.MustParse(b.Version)) })
	skipped := []string{"1.1.2", "2.2.3"}
	previous := map[string]string{}
	for _, bundle := range served {
		if slices.Contains(skipped, bundle.Version) {
			continue
		}
		if older := previous[bundle.ChannelName]; older != "" && bundle.Replaces != older {
			t.Errorf("in channel %s, %s replaces %q, and not %s", bundle.ChannelName, bundle.CsvName, bundle.Replaces, older)
		}
		previous[bundle.ChannelName] = bundle.CsvName
	}
	h.Equal(t, "some version is stuck", strings.Contains(s.sourceFindings(), "stuck-version"), false)
	h.Equal(t, "the bundles in the file-based catalog", strings.Count(s.Get("/catalogs/up/api/v1/all"), `"schema":"olm.bundle"`), 165)
}
