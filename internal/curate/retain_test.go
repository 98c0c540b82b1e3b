package curate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/artifact"
	"catalogsync/internal/memory"
)

// parse reads a package such as "stable: 1 2; *fast: 2 3b". A star marks the default channel, and otherwise that is the first.
// Each version replaces the one before it, and a letter gives it other content. "3<1" also skips version 1.
// The letter t makes it a bundle that an index names by tag.
func parse(t *testing.T, name, text string) *catalog.Package {
	t.Helper()
	stored := artifact.Package{Name: name}
	var index artifact.Index
	for part := range strings.SplitSeq(text, "; ") {
		title, words, _ := strings.Cut(part, ": ")
		channel, previous := artifact.Channel{Name: strings.TrimPrefix(title, "*")}, ""
		if stored.DefaultChannel == "" || channel.Name != title {
			stored.DefaultChannel = channel.Name
		}
		for word := range strings.FieldsSeq(words) {
			word, skipped, skips := strings.Cut(word, "<")
			bundle := artifact.Bundle{Name: name + ".v" + word[:1] + ".0.0", Version: word[:1] + ".0.0", Digest: word, Image: "image"}
			if strings.HasSuffix(word, "t") {
				bundle.Image, bundle.Blob = "r.example.com/"+name+":"+word[:1], new(artifact.Piece)
			}
			if !slices.ContainsFunc(index.Bundles, func(b artifact.Bundle) bool { return b.Name == bundle.Name }) {
				stored.Bundles = append(stored.Bundles, len(index.Bundles))
				index.Bundles = append(index.Bundles, bundle)
			}
			entry := artifact.Entry{Name: bundle.Name}
			entry.Replaces = previous
			if skips {
				entry.Skips = []string{name + ".v" + skipped + ".0.0"}
			}
			channel.Entries, previous = append(channel.Entries, entry), bundle.Name
		}
		stored.Channels = append(stored.Channels, channel)
	}
	index.Packages = []artifact.Package{stored}
	loaded, err := catalog.Load(index, nil)
	if err != nil {
		t.Fatal(err)
	}
	members, _ := catalog.Assemble("up", []catalog.Part{{Artifact: loaded}})
	return members[0].Package
}

// format is the reverse of parse. It has the default channel first.
func format(pkg *catalog.Package) string {
	if pkg == nil {
		return ""
	}
	var parts []string
	for _, channel := range pkg.Channels {
		var words []string
		for _, entry := range channel.Entries {
			words = append(words, entry.Bundle.Digest())
		}
		part := channel.Name + ": " + strings.Join(slices.Sorted(slices.Values(words)), " ")
		if channel.Name == pkg.DefaultChannel {
			parts = slices.Insert(parts, 0, part)
		} else {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, "; ")
}

// story is a catalog under a minAge of one week, whose source is read once a day.
type story struct {
	t      *testing.T
	now    time.Time
	seen   map[string]age.Stamp
	root   Root
	cfg    config.Catalog
	result *Result
	// reviews and copies may be nil.
	reviews Reviews
	copies  Copies
}

func newStory(t *testing.T, rules ...config.Rule) *story {
	return &story{
		t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), seen: map[string]age.Stamp{}, result: new(Result),
		root: Root{Config: config.Source{Name: "up", MaxRemovalPercent: 50}},
		cfg:  config.Catalog{Name: "prod", Rules: append([]config.Rule{{Package: "*", MinAge: 7 * 24 * time.Hour}}, rules...)},
	}
}

// poll curates what the source has some days later. It also checks that a second curation, from the new memory, changes nothing.
func (s *story) poll(days int, packages ...*catalog.Package) {
	s.t.Helper()
	s.now = s.now.AddDate(0, 0, days)
	sources := sourceOf(packages...)
	for _, pkg := range packages {
		for _, bundle := range pkg.Bundles {
			if _, known := s.seen[pkg.Name+bundle.Digest()]; !known {
				s.seen[pkg.Name+bundle.Digest()] = age.Stamp{Seen: age.At(s.now), Old: s.result.Memory == nil}
			}
		}
	}
	sources[0].Roots = []Root{s.root}
	sources[0].FirstSeen = func(member catalog.Member, bundle *catalog.Bundle) age.Stamp {
		return s.seen[member.Name+bundle.Digest()]
	}
	in := Input{Config: s.cfg, Sources: sources, Now: s.now, Memory: s.result.Memory, Reviews: s.reviews, Copies: s.copies, Previous: s.result}
	s.result = run(s.t, in)
	in.Memory, in.Previous = s.result.Memory, nil
	again := run(s.t, in)
	if again.Snapshot.Digest() != s.result.Snapshot.Digest() || !cmp.Equal(again.Retained, s.result.Retained) {
		s.t.Fatalf("a second curation differs: it retains %v, and the first %v", again.Retained, s.result.Retained)
	}
}

// expect polls a source with one package, and compares what is served and why anything is retained.
func (s *story) expect(days int, source, served string, retained ...RetainReason) {
	s.t.Helper()
	s.poll(days, parse(s.t, "op", source))
	member, _ := s.result.Snapshot.Package("op")
	var reasons []RetainReason
	for _, item := range s.result.Retained {
		reasons = append(reasons, item.Reason)
	}
	if got := format(member.Package); got != served || !slices.Equal(slices.Compact(reasons), retained) {
		s.t.Fatalf("of %q it serves %q and retains for %v, want %q and %v", source, got, reasons, served, retained)
	}
}

func TestAHoldTakesNothingAway(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, meanwhile string
		retained                 []RetainReason
	}{
		"a new version":                      {"stable: 1", "stable: 1 2", "stable: 1", nil},
		"a rebuilt version":                  {"stable: 1 2 3", "stable: 1 2b 3", "stable: 1 2 3", []RetainReason{Rebuilt}},
		"everything rebuilt":                 {"stable: 1 2", "stable: 1b 2b", "stable: 1 2", []RetainReason{Rebuilt}},
		"a channel replaced":                 {"stable: 1; fast: 2 3", "stable: 1; fast: 4", "stable: 1; fast: 2 3", []RetainReason{Replaced}},
		"the package replaced":               {"alpha: 1; beta: 2", "stable: 3", "alpha: 1; beta: 2", []RetainReason{Replaced, DefaultMoved}},
		"one of several withdrawn":           {"stable: 1 2", "stable: 1 3", "stable: 1", nil},
		"a channel removed":                  {"stable: 1; fast: 2", "stable: 1 3", "stable: 1", nil},
		"the default moved with a release":   {"stable: 1; fast: 2", "fast: 2 3; stable: 1", "stable: 1; fast: 2", []RetainReason{DefaultMoved}},
		"the default moved alone":            {"stable: 1; fast: 2", "fast: 2; stable: 1", "fast: 2; stable: 1", nil},
		"the default renamed":                {"one: 1; fast: 2", "two: 3; fast: 2", "one: 1; fast: 2", []RetainReason{Replaced, DefaultMoved}},
		"a step put between served versions": {"stable: 1 3", "stable: 1 2 3", "stable: 1 3", nil},
		"one rebuilt and another withdrawn":  {"stable: 1 2", "stable: 2b", "stable: 2", []RetainReason{Rebuilt}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.expect(0, c.before, c.before)
			s.expect(1, c.after, c.meanwhile, c.retained...)
			s.expect(6, c.after, c.meanwhile, c.retained...)
			s.expect(1, c.after, format(parse(t, "op", c.after)))
		})
	}
}

func TestWhatLiesBehindARequiredStepWaitsWithIt(t *testing.T) {
	for source, served := range map[string]string{"stable: 1 2b 3": "stable: 1", "stable: 1 2b 3<1": "stable: 1 3"} {
		s := newStory(t)
		s.expect(0, "stable: 1", "stable: 1")
		s.expect(1, "stable: 1 2 3", "stable: 1")
		s.expect(7, source, served)
	}
	s := newStory(t)
	s.expect(0, "stable: 1", "stable: 1")
	s.expect(1, "stable: 1 2 3", "stable: 1")
	s.expect(7, "stable: 2b 3", "stable: 1", Replaced)
}

func TestABundleOfAnotherChannelWaitsBehindARequiredStep(t *testing.T) {
	for source, served := range map[string]string{
		"stable: 1 2 4; fast: 3 4": "stable: 1; fast: 3 4",
		"stable: 1 2 4; fast: 3":   "stable: 1 4; fast: 3",
		"stable: 1; next: 1 2 4":   "stable: 1; next: 1 4",
	} {
		s := newStory(t)
		s.expect(0, "stable: 1; fast: 3 4", "stable: 1; fast: 3 4")
		s.expect(1, source, served)
	}
}

func TestTheDefaultMovesInABusyChannel(t *testing.T) {
	s := newStory(t)
	s.expect(0, "stable: 1; fast: 2", "stable: 1; fast: 2")
	s.expect(1, "stable: 1; fast: 2 3", "stable: 1; fast: 2")
	s.expect(2, "fast: 2 3 4; stable: 1", "stable: 1; fast: 2", DefaultMoved)
	s.expect(5, "fast: 2 3 4 5; stable: 1", "stable: 1; fast: 2 3", DefaultMoved)
	s.expect(2, "fast: 2 3 4 5; stable: 1", "fast: 2 3 4; stable: 1")
}

func TestAFilterAlwaysWins(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		served string
	}{
		"block":    {func(s *story) { s.cfg.Rules[0].Block = config.Ranges{"2.0.0"} }, "stable: 1"},
		"versions": {func(s *story) { s.cfg.Rules[0].Versions = ">=2.0.0" }, "stable: 2"},
		"latest":   {func(s *story) { s.cfg.Rules[0].Latest = new(1) }, "stable: 2"},
		"exclude":  {func(s *story) { s.root.Config.Exclude = config.Names{"op"} }, ""},
		"a key":    {func(s *story) { s.root.Keys = []string{"new"} }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.expect(0, "stable: 1 2", "stable: 1 2")
			s.expect(1, "stable: 3", "stable: 1 2", Replaced)
			s.cfg.Rules = slices.Clone(s.cfg.Rules)
			c.change(s)
			if c.served == "" {
				s.expect(0, "stable: 3", "")
			} else {
				s.expect(0, "stable: 3", c.served, Replaced)
			}
		})
	}
}

func TestBlockingASuccessorTakesNothingAway(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, served string
		retained              []RetainReason
	}{
		"the only version replaced": {"stable: 1", "stable: 3", "stable: 1", []RetainReason{Replaced}},
		"a channel replaced":        {"stable: 1; fast: 2", "stable: 1; fast: 3", "stable: 1; fast: 2", []RetainReason{Replaced}},
		"the package replaced":      {"alpha: 1; beta: 2", "stable: 3", "alpha: 1; beta: 2", []RetainReason{Replaced}},
		"one of several withdrawn":  {"stable: 1 2", "stable: 1 3", "stable: 1", nil},
		"a channel removed":         {"stable: 1; fast: 2", "stable: 1 3", "stable: 1", nil},
		"an older one is left":      {"stable: 4", "stable: 3", "", nil},
		"the served one is blocked": {"stable: 2 3", "stable: 3", "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			other := parse(t, "other", "stable: 1")
			s.poll(0, parse(t, "op", c.before), other)
			s.poll(1, parse(t, "op", c.after), other)
			s.cfg.Rules = append(s.cfg.Rules, config.Rule{Package: "op", Block: config.Ranges{"3.0.0"}})
			s.expect(1, c.after, c.served, c.retained...)
			s.expect(30, c.after, c.served, c.retained...)
		})
	}
}

func TestWhatABlockedSuccessorRetainsGoes(t *testing.T) {
	retaining := func() *story {
		s := newStory(t, config.Rule{Package: "op", Block: config.Ranges{"2.0.0"}})
		s.expect(0, "stable: 1", "stable: 1")
		s.expect(1, "stable: 2", "stable: 1", Replaced)
		return s
	}
	s := retaining()
	s.expect(1, "stable: 2 3", "stable: 1", Replaced)
	s.expect(7, "stable: 2 3", "stable: 3")

	s = retaining()
	s.cfg.Rules = append(s.cfg.Rules, config.Rule{Package: "op", Block: config.Ranges{"1.0.0"}})
	s.expect(0, "stable: 2", "")

	s = retaining()
	s.cfg.Rules = s.cfg.Rules[1:]
	s.expect(0, "stable: 2", "")
}

func TestTurningAHoldOnTakesNothingAway(t *testing.T) {
	s := newStory(t)
	held := s.cfg
	s.cfg.Rules = nil
	s.expect(0, "stable: 1", "stable: 1")
	s.expect(1, "stable: 1 2", "stable: 1 2")
	s.cfg = held
	s.expect(1, "stable: 1 2 3", "stable: 1 2")
}

func TestOnlyWhatACatalogBeganWithCountsAsOld(t *testing.T) {
	s := newStory(t)
	s.expect(0, "stable: 1", "stable: 1")
	s.seen["op2"] = age.Stamp{Seen: age.At(s.now.Add(time.Hour)), Old: true}
	s.expect(1, "stable: 1 2", "stable: 1")

	s = newStory(t)
	s.result.Memory = &memory.Catalog{Standing: memory.Standing{Recalled: true}}
	s.seen["op1"] = age.Stamp{Seen: age.At(s.now), Old: true}
	s.expect(0, "stable: 1", "")
}

func TestARecalledAgeLeavesOutTheTimeAway(t *testing.T) {
	pkg := parse(t, "op", "stable: 1")
	identity := age.Identity{Bundle: pkg.Bundles[0].Name, Content: pkg.Bundles[0].ContentID()}
	remembered := &memory.Catalog{
		Standing: memory.Standing{Recalled: true, Founded: age.Time(20).UTC()},
		Seen:     map[string]age.Sightings{"op": {{Identity: identity, Stamp: age.Stamp{Seen: 10, Away: 2}}}},
	}
	for name, c := range map[string]struct {
		stage *Result
		shown age.Stamp
		start age.Time
	}{
		"withdrawn from a source": {nil, age.Sighting{Stamp: age.Stamp{Seen: 20, Old: true}, Gone: 25}.Returning(30), 17},
		"served by a stage":       {new(Result), age.Stamp{Seen: 20}, 12},
		"withdrawn from a stage":  {new(Result), age.Stamp{Seen: 30}, 30},
	} {
		source := &Source{Stage: c.stage, FirstSeen: func(catalog.Member, *catalog.Bundle) age.Stamp { return c.shown }}
		if got := age.At(firstSeen(source, remembered, catalog.Member{Package: pkg}, pkg.Bundles[0]).Start()); got != c.start {
			t.Errorf("%s: the age counts from %d, want %d", name, got, c.start)
		}
	}
}

func TestEachChannelHasItsOwnFilters(t *testing.T) {
	s := newStory(t,
		config.Rule{Package: "op", InChannels: config.Names{"stable"}, Versions: "<3"},
		config.Rule{Package: "op", InChannels: config.Names{"fast"}, Latest: new(1)})
	s.expect(0, "stable: 1 2 3; fast: 2 3 4; old: 1 3", "stable: 1 2; fast: 4; old: 1 3")
}

func TestTheRemovalRuleGuardsACatalog(t *testing.T) {
	var packages []*catalog.Package
	for i := range 12 {
		packages = append(packages, parse(t, fmt.Sprint("op", i), "stable: 1 2"))
	}
	s := newStory(t, config.Rule{Package: "*"})
	expect := func(served, held int) {
		t.Helper()
		s.poll(1, packages...)
		if got := s.result.Snapshot.BundleCount(); got != served || len(s.result.Held) != held {
			t.Fatalf("%d bundles are served and %v held, want %d and %d", got, s.result.Held, served, held)
		}
	}
	change := func(rule config.Rule) { s.cfg.Rules = []config.Rule{rule} }
	s.root.RemovalsAllowed = s.now
	expect(24, 0)
	change(config.Rule{Package: "*", Channels: config.Names{"stabel"}})
	expect(24, 12)
	change(config.Rule{Package: "*", Channels: config.Names{"stabel"}, Block: config.Ranges{"2.0.0"}})
	expect(12, 12)
	s.root.RemovalsAllowed = s.now
	expect(0, 0)
	change(config.Rule{Package: "*"})
	expect(24, 0)
	change(config.Rule{Package: "*", Block: config.Ranges{">=1"}})
	expect(0, 0)
}

func TestUnderLatestAHoldMovesNoHeadDown(t *testing.T) {
	s := newStory(t, config.Rule{Package: "op", Latest: new(1)})
	s.expect(0, "stable: 1 2", "stable: 2")
	s.expect(1, "stable: 1 3", "stable: 2", Replaced)
	s.expect(7, "stable: 1 3", "stable: 3")
	s.expect(1, "stable: 1", "stable: 1")
}

func TestRulesEmptyNoSmallCatalogUnasked(t *testing.T) {
	s := newStory(t)
	a, b := parse(t, "a", "stable: 1"), parse(t, "b", "stable: 1")
	s.poll(0, a, b)
	s.cfg.Rules = []config.Rule{{Package: "*", Channels: config.Names{"stabel"}}}
	s.poll(1, a, b)
	if !slices.Equal(s.result.Held, []string{"a", "b"}) {
		t.Fatalf("held are %v", s.result.Held)
	}
	s.cfg.Rules = nil
	s.poll(1)
	if s.result.Held != nil {
		t.Errorf("what the source has removed is held: %v", s.result.Held)
	}
}

func TestOnlyWhatItsSettingsTakeFromAnEmptiedCatalogIsHeld(t *testing.T) {
	a, b := parse(t, "a", "stable: 1"), parse(t, "b", "stable: 1")
	typo, block := config.Rule{Package: "*", Channels: config.Names{"stabel"}}, config.Rule{Package: "a", Block: config.Ranges{"1.0.0"}}
	blockNext := config.Rule{Package: "a", Block: config.Ranges{"2.0.0"}}
	type packages = []*catalog.Package
	for name, c := range map[string]struct {
		before, after packages
		cfg           config.Catalog
		held          []string
	}{
		"a typo in the only package's channel": {packages{a}, packages{a}, config.Catalog{Rules: []config.Rule{typo}}, []string{"a"}},
		"a typo in packages":                   {packages{a, b}, packages{a, b}, config.Catalog{Packages: config.Names{"aa"}}, []string{"a", "b"}},
		"a typo and a block":                   {packages{a, b}, packages{a, b}, config.Catalog{Rules: []config.Rule{typo, block}}, []string{"b"}},
		"a typo and a removal":                 {packages{a, b}, packages{b}, config.Catalog{Rules: []config.Rule{typo}}, []string{"b"}},
		"a shorter list":                       {packages{a, b}, packages{a, b}, config.Catalog{Packages: config.Names{"a"}}, nil},
		"a block":                              {packages{a}, packages{a}, config.Catalog{Rules: []config.Rule{block}}, nil},
		"replaced by what is blocked":          {packages{a}, packages{parse(t, "a", "stable: 2")}, config.Catalog{Rules: []config.Rule{blockNext}}, nil},
	} {
		s := newStory(t)
		s.poll(0, c.before...)
		s.cfg = c.cfg
		s.poll(1, c.after...)
		if !slices.Equal(s.result.Held, c.held) {
			t.Errorf("%s: held are %v, want %v", name, s.result.Held, c.held)
		}
	}
}
