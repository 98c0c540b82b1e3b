package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"catalogsync/config"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/limit"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// These are what a release may hold. Releases with the same content have the same digest.
const (
	good        = "good"
	alsoGood    = "also good"
	withWarning = "with a warning"
	invalid     = "invalid"
	corrupt     = "corrupt"
	notOperator = "no operator"
	unreachable = "unreachable"
	gone        = "gone"
)

type release struct{ name, content string }

// repository is a view with the one item op. It records which releases are downloaded.
type repository struct {
	source.View
	releases  []release
	downloads []string
}

func (r *repository) item() source.Item {
	item := source.Item{Key: "op", Repository: "op", Fingerprint: fmt.Sprint(r.releases)}
	for _, each := range r.releases {
		item.Releases = append(item.Releases, each.name)
	}
	return item
}

func (r *repository) Lookup(context.Context, string) (source.Item, error) {
	if r.releases[0].content == gone {
		return source.Item{}, source.ErrGone
	}
	return r.item(), nil
}

func (r *repository) Resolve(_ context.Context, _ source.Item, name string) (source.Ref, error) {
	i := slices.IndexFunc(r.releases, func(each release) bool { return each.name == name })
	if i < 0 || r.releases[i].content == gone {
		return source.Ref{}, source.ErrGone
	}
	return source.Ref{Release: name, Digest: r.releases[i].content}, nil
}

func (r *repository) Fetch(_ context.Context, _ source.Item, ref source.Ref, into source.Receiver) error {
	r.downloads = append(r.downloads, ref.Release)
	operator := sample.New("op", "1.0.0")
	switch ref.Digest {
	case corrupt:
		return source.ErrCorrupt
	case notOperator:
		return source.ErrNotOperator
	case unreachable:
		return errors.New("connection refused")
	case invalid:
		operator.Versions = nil
	case withWarning:
		operator.Versions[0].Replaces = "0.1.0"
	case alsoGood:
		operator = sample.New("op", "2.0.0")
	}
	into.Archive(operator.Blob(), nil)
	return nil
}

// site ingests one item again and again, into a store in memory.
type site struct {
	t *testing.T
	Settings
	records map[string]store.Record
}

func newSite(t *testing.T) *site {
	kept, err := store.OpenDry(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &site{t: t, Settings: Settings{
		Config: config.Source{Name: "ops"}, Limits: limit.Default(), Store: kept, Slots: NewSlots(), Log: slog.New(slog.DiscardHandler),
	}}
}

func (s *site) commit(view source.View, ingest func(*Batch) Outcome) Outcome {
	s.t.Helper()
	batch := New(s.Settings).NewBatch(view, s.records, nil)
	defer batch.Close()
	outcome := ingest(batch)
	s.records = map[string]store.Record{"op": outcome.Record}
	if err := batch.Commit(store.Update{Put: s.records}); err != nil {
		s.t.Fatal(err)
	}
	return outcome
}

// poll takes the releases with the best first.
func (s *site) poll(releases ...release) string {
	view := &repository{releases: releases}
	outcome := s.commit(view, func(b *Batch) Outcome { return b.Listed(s.t.Context(), view.item()) })
	return describe(outcome, view.downloads)
}

func (s *site) restart() string {
	return describe(s.commit(nil, func(b *Batch) Outcome { return b.FromStore(s.t.Context(), "op") }), nil)
}

func describe(o Outcome, downloads []string) string {
	var parts []string
	add := func(applies bool, words ...string) {
		if applies {
			parts = append(parts, strings.Join(words, " "))
		}
	}
	if o.Artifact != nil {
		add(true, "serves", o.Record.Served.Name)
	}
	for _, rejected := range o.Record.Rejected {
		add(true, "rejects", rejected.Name)
	}
	for _, found := range o.Record.Findings {
		add(true, string(found.Code))
	}
	add(o.Record.Withheld != nil, "withholds")
	add(o.Gone != nil, "gone")
	add(o.Err != nil, "fails")
	add(o.Record.Fingerprint == "", "reads again")
	add(len(downloads) > 0, "downloads", strings.Join(downloads, " "))
	return strings.Join(parts, ", ")
}

func (s *site) expect(got, want string) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("got %q, and want %q", got, want)
	}
}

func TestWhichReleaseAPollServes(t *testing.T) {
	one := []release{{"1", good}}
	var tooFarBack []release
	for i := range 1 + releasesBack {
		tooFarBack = append(tooFarBack, release{fmt.Sprint(7 - i), notOperator})
	}
	for name, c := range map[string]struct {
		cfg         config.Source
		before, now []release
		want        string
	}{
		"the best":                       {now: []release{{"2", alsoGood}, {"1", good}}, want: "serves 2, downloads 2"},
		"the next, if that is rejected":  {now: []release{{"2", invalid}, {"1", good}}, want: "serves 1, rejects 2, downloads 2 1"},
		"the next, if that is missing":   {now: []release{{"3", invalid}, {"2", gone}, {"1", good}}, want: "serves 1, rejects 3, downloads 3 1"},
		"none that is too far back":      {now: append(tooFarBack, one...), want: "rejects 7, rejects 6, rejects 5, rejects 4, rejects 3, rejects 2, downloads 7 6 5 4 3 2"},
		"no older one after a failure":   {now: []release{{"2", unreachable}, {"1", good}}, want: "fails, reads again, downloads 2"},
		"an older one for a corrupt one": {now: []release{{"2", corrupt}, {"1", good}}, want: "serves 1, fails, reads again, downloads 2 2 2 1"},

		"the last good one after a rejection":  {before: one, now: []release{{"2", invalid}}, want: "serves 1, rejects 2, downloads 2"},
		"the last good one after a failure":    {before: one, now: []release{{"2", unreachable}}, want: "serves 1, fails, reads again, downloads 2"},
		"nothing new of an item that is gone":  {before: one, now: []release{{"1", gone}}, want: "gone"},
		"known content with no download":       {before: one, now: []release{{"2", good}}, want: "serves 2"},
		"no second download of a rejected one": {before: []release{{"1", invalid}}, now: []release{{"1", invalid}}, want: "rejects 1"},
		"an earlier rejection outlasts a failure": {
			before: []release{{"2", invalid}, {"1", good}}, now: []release{{"3", unreachable}, {"2", invalid}},
			want: "serves 1, rejects 2, fails, reads again, downloads 3",
		},

		"the pinned one":        {cfg: config.Source{Pins: []string{"op:1"}}, now: []release{{"2", alsoGood}, {"1", good}}, want: "serves 1, downloads 1"},
		"no other for a pin":    {cfg: config.Source{Pins: []string{"op:9"}}, now: one, want: "pin-not-found"},
		"one with a warning":    {now: []release{{"2", withWarning}, {"1", good}}, want: "serves 2, downloads 2"},
		"not that under strict": {cfg: config.Source{Strict: true}, now: []release{{"2", withWarning}, {"1", good}}, want: "serves 1, rejects 2, downloads 2 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.Config.Pins, s.Config.Strict = c.cfg.Pins, c.cfg.Strict
			if c.before != nil {
				s.poll(c.before...)
			}
			s.expect(s.poll(c.now...), c.want)
		})
	}
}

func TestWhatNewSettingsDoToAStoredRelease(t *testing.T) {
	noKeys, err := signature.ReadKeys(&signature.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		change func(*Settings)
		want   string
	}{
		"none":                             {func(*Settings) {}, "serves 2, rejects 3"},
		"other options compile it again":   {func(s *Settings) { s.Config.ConvertCRDs = true }, "serves 2, rejects 3"},
		"strict takes nothing away":        {func(s *Settings) { s.Config.Strict = true }, "serves 2, rejects 3, rejects 2"},
		"a lower limit takes nothing away": {func(s *Settings) { s.Limits.FileSize = 10 }, "serves 2, rejects 3, rejects 2"},
		"a pin waits for its download":     {func(s *Settings) { s.Config.Pins = []string{"op:1"} }, "serves 2, reads again"},
		"withdrawn keys do take it away":   {func(s *Settings) { s.Keys = noKeys }, "rejects 3, rejects 2, withholds"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.poll(release{"3", invalid}, release{"2", withWarning}, release{"1", good})
			c.change(&s.Settings)
			s.expect(s.restart(), c.want)
		})
	}
}

func TestAnExcludedItemComesBackFromTheStore(t *testing.T) {
	s := newSite(t)
	s.poll(release{"1", good})
	s.Config.Exclude = []string{"op"}
	if got := s.restart(); strings.Contains(got, "serves") || s.records["op"].Retired.IsZero() {
		t.Errorf("it is not retired: %s", got)
	}
	s.Config.Exclude = nil
	s.expect(s.restart(), "serves 1, reads again")
}

func TestTheFingerprintCoversWhatDecidesTheResult(t *testing.T) {
	fingerprint := func(change func(*Settings, *source.Item)) string {
		settings, item := Settings{Limits: limit.Default()}, source.Item{Repository: "op", Releases: []string{"1"}}
		change(&settings, &item)
		return New(settings).Fingerprint(item)
	}
	unchanged := fingerprint(func(*Settings, *source.Item) {})
	for name, c := range map[string]struct {
		change  func(*Settings, *source.Item)
		matters bool
	}{
		"a release":        {func(_ *Settings, item *source.Item) { item.Releases = []string{"2", "1"} }, true},
		"a forced push":    {func(_ *Settings, item *source.Item) { item.Fingerprint = "later" }, true},
		"the origin":       {func(s *Settings, _ *source.Item) { s.Origin = "elsewhere" }, true},
		"strict":           {func(s *Settings, _ *source.Item) { s.Config.Strict = true }, true},
		"blobSize":         {func(s *Settings, _ *source.Item) { s.Limits.BlobSize++ }, true},
		"its pin":          {func(s *Settings, _ *source.Item) { s.Config.Pins = []string{"op:1"} }, true},
		"another's pin":    {func(s *Settings, _ *source.Item) { s.Config.Pins = []string{"other:1"} }, false},
		"listSize":         {func(s *Settings, _ *source.Item) { s.Limits.ListSize++ }, false},
		"the display name": {func(s *Settings, _ *source.Item) { s.Config.DisplayName = "Ours" }, false},
	} {
		if matters := fingerprint(c.change) != unchanged; matters != c.matters {
			t.Errorf("%s changes the fingerprint: %t", name, matters)
		}
	}
}
