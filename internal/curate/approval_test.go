package curate

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
)

// reviews finds no risk but those that it is told of. Its keys are like "1>2", with the words of parse, or a tag's digest.
type reviews struct {
	verdicts map[string]Verdict
	// tags has the one digit that makes up the digest of each tag.
	tags map[string]string
	kept []*catalog.Bundle
}

var (
	gains = Verdict{Done: true, Risks: []string{"new-rights"}}
	loses = Verdict{Done: true, Risks: []string{"crd-breaking"}, Losses: []string{"crd-breaking"}}
)

func digestOf(digit string) string { return "sha256:" + strings.Repeat(digit, 64) }

func wordOf(s Subject) string {
	switch {
	case s.IsNamedByTag():
		return s.Image[len(s.Image)-1:]
	case s.IsPlaceholder():
		return s.Version[:1]
	}
	return s.Digest()
}

func (r *reviews) Verdict(c Comparison) Verdict {
	if verdict, known := r.verdicts[wordOf(c.From)+">"+wordOf(c.To)]; known {
		return verdict
	}
	return Verdict{Done: true}
}

func (r *reviews) Reading(s Subject) Reading {
	if digest := s.ContentDigest(); digest != "" {
		return Reading{Digest: digest, Bundle: s.Name}
	}
	if digit := r.tags[s.Version[:1]]; digit != "" {
		return Reading{Digest: digestOf(digit), Bundle: s.Name}
	}
	return Reading{Failure: "no such tag"}
}

func (r *reviews) Kept(string) []*catalog.Bundle { return r.kept }

func newReviewedStory(t *testing.T, mode string, approved ...string) (*story, *reviews) {
	s, r := newStory(t), &reviews{verdicts: map[string]Verdict{}, tags: map[string]string{}}
	s.cfg.Rules, s.reviews = []config.Rule{{Package: "*", Approval: mode}}, r
	s.approve(approved...)
	return s, r
}

func (s *story) approve(words ...string) {
	for _, word := range words {
		bundle := parse(s.t, "op", "stable: "+word).Bundles[0]
		s.cfg.Approved = append(s.cfg.Approved, config.Approval{Bundle: bundle.Name, Content: bundle.ContentDigest()})
	}
}

func (s *story) expectWait(version, text string) {
	s.t.Helper()
	if !slices.ContainsFunc(s.result.Waiting, func(a catalog.Absence) bool { return a.Version[:1] == version && strings.Contains(a.Message, text) }) {
		s.t.Fatalf("version %s does not wait with %q: %+v", version, text, s.result.Waiting)
	}
}

func (s *story) expectFindings(want ...finding.Code) {
	s.t.Helper()
	var codes []finding.Code
	for _, found := range s.result.Findings {
		codes = append(codes, found.Code)
	}
	if !slices.Equal(codes, want) {
		s.t.Fatalf("the findings are %+v, want %v", s.result.Findings, want)
	}
}

func TestAHarmlessUpgradeFlowsAndARiskyOneWaits(t *testing.T) {
	s, r := newReviewedStory(t, config.ApprovalRisky, "1")
	r.verdicts["1>3"], r.verdicts["1>4"] = gains, gains
	s.expect(0, "stable: 1 2 3", "stable: 1 2")
	s.expectWait("3", "against op.v1.0.0 it has new-rights")
	// Small steps do not add up unseen, even where one skips the other.
	s.expect(1, "stable: 1 2 3 4<3", "stable: 1 2")
	s.approve("3")
	s.expect(0, "stable: 1 2 3 4", "stable: 1 2 3 4")
	s.expectFindings()
}

func TestApprovalNeverFailsOpen(t *testing.T) {
	for name, c := range map[string]struct {
		verdict  Verdict
		approved []string
		want     string
	}{
		"with no review yet":       {approved: []string{"1"}, want: "it is being reviewed"},
		"if a fetch fails":         {Verdict{Failure: "refused"}, []string{"1"}, "cannot be compared with op.v1.0.0: refused"},
		"with no base":             {Verdict{Done: true}, nil, "no approved version below it"},
		"if the content is others": {Verdict{Done: true}, []string{"1", "2b"}, "not that which `approved` names"},
	} {
		t.Run(name, func(t *testing.T) {
			s, r := newReviewedStory(t, config.ApprovalRisky, c.approved...)
			r.verdicts["1>2"] = c.verdict
			s.poll(0, parse(t, "op", "stable: 1 2"))
			s.expectWait("2", c.want)
		})
	}
}

func TestABlockedBundleVouchesForNothing(t *testing.T) {
	s, r := newReviewedStory(t, config.ApprovalRisky, "1", "2")
	r.verdicts["1>3"] = gains
	s.cfg.Rules = append(s.cfg.Rules, config.Rule{Package: "op", Block: config.Ranges{"2.0.0"}})
	s.expect(0, "stable: 1 2 3", "stable: 1")
}

func TestWhatCameAfterTheBaseMayNotGoUnseen(t *testing.T) {
	s, r := newReviewedStory(t, config.ApprovalRisky, "1")
	r.verdicts["2>3"], r.verdicts["2>4"] = loses, loses
	s.expect(0, "stable: 1 2 3 4<3", "stable: 1 2")
	s.expectWait("4", "against op.v2.0.0 it has crd-breaking")

	// A right that the base had was approved, so it may come back.
	s, r = newReviewedStory(t, config.ApprovalRisky, "1")
	r.verdicts["2>3"] = gains
	s.expect(0, "stable: 1 2 3", "stable: 1 2 3")
}

func TestAnApprovedBundleIsTheBaseAfterItsSourceHasDroppedIt(t *testing.T) {
	s, r := newReviewedStory(t, config.ApprovalRisky, "1")
	s.expect(0, "stable: 1", "stable: 1")
	kept := s.result.Requests.Keep[0]
	r.kept = []*catalog.Bundle{catalog.Placeholder(graph.Node{Name: kept.Name, Version: kept.Version}, kept.ContentDigest())}
	s.expect(1, "stable: 2", "stable: 2")
	s.expect(1, "stable: 3", "stable: 3")
	s.expectFindings()
	r.verdicts["1>4"] = gains
	s.expect(1, "stable: 4", "stable: 3", Replaced)
}

func TestTurningApprovalOnTakesNothingAway(t *testing.T) {
	s, _ := newReviewedStory(t, config.ApprovalNever)
	s.expect(0, "stable: 1 2", "stable: 1 2")
	s.cfg.Rules[0].Approval = config.ApprovalAlways
	s.expect(0, "stable: 1 2 3", "stable: 1 2")
	s.expectFindings(finding.ServedUnapproved)
	var served []bool
	for _, each := range s.result.NeedsApproval {
		served = append(served, each.Served)
		s.cfg.Approved = append(s.cfg.Approved, config.Approval{Bundle: each.Name, Content: each.ContentDigest()})
	}
	if !slices.Equal(served, []bool{true, true, false}) {
		t.Fatalf("of those that need approval, these are served: %v", served)
	}
	s.expect(0, "stable: 1 2 3", "stable: 1 2 3")
	s.expectFindings()
	s.expect(0, "stable: 1 2 3b", "stable: 1 2 3", Rebuilt)
}

func TestAnApprovalPassesMinAge(t *testing.T) {
	s := newStory(t)
	s.expect(0, "stable: 1", "stable: 1")
	s.approve("2", "3b", "9")
	s.expect(8, "stable: 1 2 3", "stable: 1 2")
	s.expectFindings(finding.ApprovalUnmet, finding.ApprovalUnmet)
}

func TestTheStrictestApprovalCounts(t *testing.T) {
	s, _ := newReviewedStory(t, config.ApprovalAlways, "1")
	s.cfg.Rules = append(s.cfg.Rules, config.Rule{Package: "op", Approval: config.ApprovalNever})
	s.expect(0, "stable: 1 2", "stable: 1")
	s.expectFindings(finding.RuleUnmet)
}

func (s *story) expectDigests(want ...string) {
	s.t.Helper()
	var digits []string
	member, _ := s.result.Snapshot.Package("op")
	for _, bundle := range member.Bundles {
		digits = append(digits, strings.TrimPrefix(s.result.Memory.Image("op", bundle).ServedDigest(), "sha256:")[:1])
	}
	if difference := cmp.Diff(want, digits); difference != "" {
		s.t.Fatalf("the served digests differ:\n%s", difference)
	}
}

func TestATagIsServedByTheDigestThatWasRead(t *testing.T) {
	s, r := newReviewedStory(t, config.ApprovalRisky)
	s.cfg.Approved = []config.Approval{{Bundle: "op.v1.0.0", Content: digestOf("a")}}
	r.tags["1"], r.tags["2"] = "f", "b"
	s.expect(0, "stable: 1t 2t 3t", "stable: 1t 2t")
	s.expectDigests("a", "b")
	s.expectWait("3", "cannot be read: no such tag")

	r.tags["2"], r.verdicts["a>c"] = "c", gains
	s.expect(0, "stable: 1t 2t", "stable: 1t 2t")
	s.expectDigests("a", "b")
	s.expectWait("2", "its tag has moved")

	r.tags["2"] = "d"
	s.expect(0, "stable: 1t 2t", "stable: 1t 2t")
	s.expectDigests("a", "d")
}

func TestARetainedChannelTakesNothingUnreviewedFromAChannelThatIsLeftOut(t *testing.T) {
	s, _ := newReviewedStory(t, config.ApprovalAlways, "1")
	s.cfg.Rules[0].Channels = config.Names{"stable"}
	s.expect(0, "stable: 1", "stable: 1")
	s.expect(0, "stable: 2; old: 1b", "stable: 1", Replaced)
}

func TestARetainedChannelKeepsTheDigestOfATagThatIsLeftOut(t *testing.T) {
	s, r := newReviewedStory(t, config.ApprovalRisky)
	s.cfg.Rules[0].Channels = config.Names{"stable"}
	s.cfg.Approved = []config.Approval{{Bundle: "op.v1.0.0", Content: digestOf("a")}}
	r.tags["2"], r.tags["3"] = "b", "c"
	r.verdicts["a>c"], r.verdicts["a>d"] = gains, gains
	s.expect(0, "stable: 1t 2t", "stable: 1t 2t")
	r.tags["2"] = "d"
	s.expect(0, "stable: 3t; old: 1t 2t", "stable: 1t 2t", Replaced)
	s.expectDigests("a", "b")
}

func TestWhatLatestLeavesOutInAnyCaseNeedsNoPerson(t *testing.T) {
	s, r := newReviewedStory(t, config.ApprovalRisky, "3")
	s.cfg.Rules[0].Latest = new(1)
	r.verdicts["3>4"] = gains
	s.expect(0, "stable: 1 2 3 4", "stable: 3")
	s.expectWait("4", "new-rights")
	if len(s.result.Waiting) != 1 || len(s.result.NeedsApproval) != 1 {
		t.Fatalf("%d need approval, and these wait: %+v", len(s.result.NeedsApproval), s.result.Waiting)
	}

	// There is room for one more, so an approval would make a difference.
	s.cfg.Rules[0].Latest = new(2)
	s.expect(0, "stable: 1 2 3 4", "stable: 3")
	s.expectWait("2", "no approved version below it")
}
