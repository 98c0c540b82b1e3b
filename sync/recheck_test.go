package sync

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"catalogsync/config"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/limit"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// oneRepository is a source in memory, since a socket would stop synctest's clock.
type oneRepository struct {
	fingerprint, version string
	lists                chan time.Time
	down                 bool
}

func (r *oneRepository) View(context.Context, source.Poll) (source.View, error) {
	if r.lists <- time.Now(); r.down {
		return nil, context.DeadlineExceeded
	}
	return r, nil
}

func (r *oneRepository) Listing() source.Listing {
	return source.Listing{Items: []source.Item{{Key: "a", Repository: "a", Releases: []string{"1.0.0"}, Fingerprint: r.fingerprint}}}
}

func (r *oneRepository) Lookup(context.Context, string) (source.Item, error) {
	return source.Item{}, source.ErrGone
}

func (r *oneRepository) Resolve(context.Context, source.Item, string) (source.Ref, error) {
	return source.Ref{Digest: r.version}, nil
}

func (r *oneRepository) Fetch(_ context.Context, _ source.Item, _ source.Ref, into source.Receiver) error {
	into.Archive(sample.New("a", r.version).Blob(), nil)
	return nil
}
func (*oneRepository) Traits() source.Traits             { return source.Traits{} }
func (*oneRepository) Origin() string                    { return "memory" }
func (*oneRepository) CheckAccess(context.Context) error { return nil }
func (*oneRepository) Close()                            {}

type deaf struct{}

func (deaf) Committed(string)   {}
func (deaf) Expiring(time.Time) {}
func (deaf) Polled(Result)      {}
func (deaf) Settled()           {}

func newEngine(t *testing.T, from source.Source) *Engine {
	log := slog.New(slog.DiscardHandler)
	kept, err := store.OpenDry(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	engine := New(Options{
		Store: kept, Ages: ledger.New(kept, log), Observer: deaf{}, Log: log,
		NewSource: func(config.Source, config.Limits) source.Source { return from },
	})
	if err := engine.Apply(t.Context(), &config.Config{Retention: time.Hour, Limits: limit.Default(), Sources: []config.Source{{Name: "ops"}}}); err != nil {
		t.Fatal(err)
	}
	return engine
}

func TestDigestsAreCheckedAgainWhenDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		repository := &oneRepository{version: "1.0.0", lists: make(chan time.Time, 300)}
		engine := newEngine(t, repository)
		after := func(wait time.Duration, want string) {
			t.Helper()
			time.Sleep(wait)
			engine.PollAll(t.Context(), Request{})
			if got := engine.Sources().Source("ops").Snapshot.Packages()[0].Bundles[0].Version; got != want {
				t.Fatalf("%s is served, want %s", got, want)
			}
		}
		after(0, "1.0.0")
		repository.version = "2.0.0" // A push that the list does not show.
		after(23*time.Hour, "1.0.0")
		after(61*time.Minute, "2.0.0")

		repository.fingerprint = "changed" // The list shows a push, while the release is still cached.
		after(time.Minute, "2.0.0")
		engine.PollAll(t.Context(), Request{Recheck: true}) // Too early to settle it.
		repository.version = "3.0.0"
		after(59*time.Minute, "2.0.0")
		after(2*time.Minute, "3.0.0")
	})
}

func TestTheSchedule(t *testing.T) {
	for name, c := range map[string]struct {
		down bool
		// waits has the shortest wait before each poll. Jitter may add a quarter.
		waits []time.Duration
	}{
		"at the start, then by the interval": {false, []time.Duration{0, 10 * time.Minute, 10 * time.Minute, 10 * time.Minute}},
		"sooner after a failure":             {true, []time.Duration{0, 2 * time.Second, 4 * time.Second, 8 * time.Second, 16 * time.Second}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				repository := &oneRepository{version: "1.0.0", lists: make(chan time.Time, 100), down: c.down}
				go newEngine(t, repository).Run(t.Context())
				last, jitter := time.Now(), time.Duration(0)
				for _, want := range c.waits {
					at := <-repository.lists
					wait := at.Sub(last)
					// cron rounds an interval's start down to the second.
					if last, jitter = at, jitter+(wait-want).Abs(); wait < want-time.Second || wait > want+want/4 {
						t.Fatalf("a poll came after %s, want about %s", wait, want)
					}
				}
				if jitter == 0 {
					t.Error("there is no jitter")
				}
			})
		})
	}
}

func TestARepairThatIsCancelledChangesNothing(t *testing.T) {
	engine := newEngine(t, &oneRepository{version: "1.0.0", lists: make(chan time.Time, 100)})
	engine.PollAll(t.Context(), Request{})
	// With another option nothing can be reused, and compiling stops when the context ends.
	keeper := engine.follower("ops").keeper
	keeper.Config.ConvertCRDs = true
	before := keeper.content()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if engine.follower("ops").repair(ctx); keeper.content() != before || len(engine.Sources().Source("ops").Snapshot.Packages()) != 1 {
		t.Error("half a repair is served")
	}
}
