package curate

import (
	"strings"
	"testing"

	"catalogsync/config"
	"catalogsync/internal/finding"
)

func upgradeRule(from, to string, channels ...string) config.Rule {
	return config.Rule{Package: "op", InChannels: channels, Upgrades: []config.Upgrade{{From: from, To: to}}}
}

// ranges lists the skipRanges that are served, each after its channel and version.
func (s *story) ranges() string {
	var ranges []string
	member, _ := s.result.Snapshot.Package("op")
	for _, channel := range member.Channels {
		for _, entry := range channel.Entries {
			if entry.SkipRange != "" {
				ranges = append(ranges, channel.Name+" "+entry.Bundle.Version+": "+entry.SkipRange)
			}
		}
	}
	return strings.Join(ranges, "; ")
}

func TestAnAdminsEdgeIsChecked(t *testing.T) {
	for name, c := range map[string]struct {
		source          string
		rule            config.Rule
		ranges, warning string
	}{
		"in each channel":       {"fast: 2; stable: 2 3", upgradeRule("1.0.0", "2.0.0"), "fast 2.0.0: 1.0.0; stable 2.0.0: 1.0.0", ""},
		"in one channel":        {"fast: 2; stable: 2 3", upgradeRule("v1.0.0+7", "2.0.0", "stable"), "stable 2.0.0: 1.0.0", ""},
		"past a served version": {"stable: 1 2 3", upgradeRule("1.0.0", "3.0.0"), "stable 3.0.0: 1.0.0", ""},
		"from a suffix with x":  {"stable: 2", upgradeRule("1.0.0-next", "2.0.0"), "stable 2.0.0: >=1.0.0-next <1.0.0-next.0", ""},
		"to nothing":            {"stable: 2", upgradeRule("1.0.0", "3.0.0"), "", "serves version 3.0.0"},
		"declared already":      {"stable: 1 2", upgradeRule("1.0.0", "2.0.0"), "", "there already"},
		"worse than another":    {"stable: 2 3 4<1", upgradeRule("1.0.0", "2.0.0"), "", "neither OLM would take it"},
		"against the author":    {"stable: 2 1", upgradeRule("1.0.0", "2.0.0"), "", "the newer of the two"},
		"to a skipped version":  {"stable: 2 3 4<2", upgradeRule("1.0.0", "2.0.0"), "stable 2.0.0: 1.0.0", "OLM v0 does not take"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, c.rule)
			s.poll(0, parse(t, "op", c.source))
			warnings := ""
			for _, found := range s.result.Findings {
				if found.Code == finding.RuleUnmet {
					warnings += found.Message
				}
			}
			if s.ranges() != c.ranges || !strings.Contains(warnings, c.warning) || (c.warning == "" && warnings != "") {
				t.Errorf("the ranges are %q, and the warnings %q", s.ranges(), warnings)
			}
		})
	}
}

func TestAnAdminsEdgeInARetainedChannelFollowsItsRule(t *testing.T) {
	s := newStory(t, upgradeRule("1.0.0", "2.0.0"))
	s.expect(0, "stable: 2", "stable: 2")
	digest := s.result.Snapshot.Digest()
	s.expect(1, "stable: 3", "stable: 2", Replaced)
	if s.result.Snapshot.Digest() != digest {
		t.Errorf("retaining has changed the ranges to %q", s.ranges())
	}
	s.cfg.Rules = s.cfg.Rules[:1]
	s.expect(1, "stable: 3", "stable: 2", Replaced)
	if s.ranges() != "" {
		t.Errorf("%q has outlived its rule", s.ranges())
	}
}
