package curate

import (
	"slices"
	"strings"
	"testing"

	"catalogsync/config"
)

// copies is by the words of parse.
type copies struct{ states map[string]Copy }

func (c *copies) Of(s Subject) Copy { return c.states[wordOf(s)] }

func (c *copies) add(place string, words ...string) {
	for _, word := range words {
		c.states[word] = Copy{Ready: true, Image: place + "/op@" + digestOf(word[:1])}
	}
}

func newMirroredStory(t *testing.T, rules ...config.Rule) (*story, *copies) {
	s, c := newStory(t), &copies{map[string]Copy{}}
	s.cfg.Rules, s.cfg.Mirror.To, s.copies = rules, "m.example.com", c
	return s, c
}

func (s *story) expectToCopy(want string) {
	s.t.Helper()
	var words []string
	for _, subject := range s.result.Requests.Copies {
		words = append(words, wordOf(subject))
	}
	slices.Sort(words)
	if got := strings.Join(words, " "); got != want {
		s.t.Fatalf("it asks for copies of %q, want %q", got, want)
	}
}

func (s *story) expectPlaces(want ...string) {
	s.t.Helper()
	var places []string
	member, _ := s.result.Snapshot.Package("op")
	for _, bundle := range member.Bundles {
		place, _, _ := strings.Cut(s.result.Memory.Image("op", bundle).Copy, "/")
		places = append(places, place)
	}
	if !slices.Equal(places, want) {
		s.t.Fatalf("it serves from %q, want %q", places, want)
	}
}

func TestACatalogIsNeverAheadOfItsMirror(t *testing.T) {
	s, mirror := newMirroredStory(t, config.Rule{Package: "op", Block: config.Ranges{"4.0.0"}})
	s.expect(0, "stable: 1 2 3 4", "")
	s.expectToCopy("1 2 3")
	mirror.add("m", "1", "3")
	mirror.states["2"] = Copy{Why: "operand is missing", Refused: true}
	s.expect(0, "stable: 1 2 3 4", "stable: 1")
	s.expectWait("2", "operand is missing")
	mirror.add("m", "2")
	s.expect(0, "stable: 1 2 3 4", "stable: 1 2 3")

	s.expect(0, "stable: 1 2 3b", "stable: 1 2 3", Rebuilt)
	s.expectToCopy("1 2 3 3b")
	s.expectPlaces("m", "m", "m")
}

func TestOnlyWhatLatestKeepsIsCopied(t *testing.T) {
	s, mirror := newMirroredStory(t, config.Rule{Package: "op", Latest: new(1)})
	s.expect(0, "stable: 1 2 3", "")
	s.expectToCopy("3")
	if len(s.result.Waiting) != 1 {
		t.Fatalf("more waits than will ever be served: %+v", s.result.Waiting)
	}
	// The newest that can be had stands in for one that cannot.
	mirror.states["3"] = Copy{Refused: true}
	s.expect(0, "stable: 1 2 3", "")
	s.expectToCopy("2 3")
	mirror.add("m", "2")
	s.expect(0, "stable: 1 2 3", "stable: 2")

	// A step that is never going to be copied is not waited for.
	delete(mirror.states, "3")
	s.expect(0, "stable: 1 2 3 4 5", "stable: 2")
	s.expectToCopy("2 5")
	mirror.add("m", "5")
	s.expect(0, "stable: 1 2 3 4 5", "stable: 5")
}

func TestWhatWaitsForItsAgeIsCopiedMeanwhile(t *testing.T) {
	s, mirror := newMirroredStory(t, newStory(t).cfg.Rules[0], config.Rule{Package: "op", Latest: new(1)})
	mirror.add("m", "1")
	s.expect(0, "stable: 1", "stable: 1")
	s.expect(8, "stable: 1 2", "stable: 1")
	s.expectToCopy("1 2")
	s.expect(7, "stable: 1 2 3", "stable: 1")
	s.expectToCopy("1 2 3")
}

func TestAServedBundleStaysInItsOldPlaceUntilItIsCopied(t *testing.T) {
	s, mirror := newMirroredStory(t)
	s.cfg.Mirror.To, s.copies = "", nil
	s.expect(0, "stable: 1 2", "stable: 1 2")
	s.cfg.Mirror.To, s.copies = "m.example.com", mirror
	mirror.add("m", "1")
	s.expect(0, "stable: 1 2", "stable: 1 2")
	s.expectPlaces("m", "")

	clear(mirror.states)
	mirror.add("other", "2")
	s.expect(0, "stable: 1 2", "stable: 1 2")
	s.expectPlaces("m", "other")

	s.cfg.Mirror.To, s.copies = "", nil
	s.expect(0, "stable: 1 2", "stable: 1 2")
	s.expectPlaces("", "")
}

func TestAMovedTagIsServedOnlyOnceItIsReviewedAndCopied(t *testing.T) {
	s, r := newReviewedStory(t, config.ApprovalRisky)
	mirror := &copies{map[string]Copy{}}
	s.cfg.Mirror.To, s.copies = "m.example.com", mirror
	s.cfg.Approved = []config.Approval{{Bundle: "op.v1.0.0", Content: digestOf("a")}}
	r.tags["2"] = "b"
	mirror.add("m", "a", "b")
	s.expect(0, "stable: 1t 2t", "stable: 1t 2t")

	r.tags["2"] = "c"
	s.expect(0, "stable: 1t 2t", "stable: 1t 2t")
	s.expectDigests("a", "b")
	s.expectToCopy("a b c")
	mirror.add("m", "c")
	s.expect(0, "stable: 1t 2t", "stable: 1t 2t")
	s.expectDigests("a", "c")
}
