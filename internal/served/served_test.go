package served

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/copies"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/recall"
	"catalogsync/internal/redirect"
	"catalogsync/internal/reviewer"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

func stateOf(name string) *sync.State {
	return &sync.State{Settings: sync.Settings{Config: config.Source{Name: name}}, Content: &sync.Content{Snapshot: catalog.NewSnapshot(nil)}}
}

func TestASlowBuildHoldsUpNoOtherSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		kept, err := store.OpenDry(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		past, _ := history.Open(kept)
		cfg, slow, quick := new(config.Config), stateOf("slow"), stateOf("quick")
		// The build that takes a value from stalls goes on once that channel is closed.
		stalls := make(chan chan struct{}, 1)
		c := New(Options{
			Sources: func() sync.Sources {
				sources := sync.Sources{Config: cfg, States: []*sync.State{slow, quick}}
				select {
				case until := <-stalls:
					<-until
				default:
				}
				return sources
			},
			Ledgers: Ledgers{
				Ages: ledger.New(kept, log), Images: redirect.OpenLedger(kept), History: past, Recalls: recall.NewLedger(), Reviews: reviewer.OpenLedger(kept),
				Copies: copies.OpenLedger(kept),
			},
			Swapped: func() {}, Changed: func(string, []diff.Package) {}, Log: log,
		})
		c.Rebuild(t.Context())

		slow = stateOf("slow")
		done := make(chan struct{})
		stalls <- done
		go c.Follow(t.Context(), "slow")
		synctest.Wait()
		quick = stateOf("quick")
		c.Follow(t.Context(), "quick")
		if now := c.Current(); now.Source("quick") != quick || now.Source("slow") == slow {
			t.Error("the quick source's build has not gone ahead by itself")
		}
		close(done)
		synctest.Wait()
		if now := c.Current(); now.Source("quick") != quick || now.Source("slow") != slow {
			t.Error("the slow build has undone the quick one, or is not served")
		}
	})
}
