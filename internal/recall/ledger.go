package recall

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/loop"
)

// A new replica tries this long to reach the one that answered it. A NetworkPolicy may take some seconds to admit a new pod.
const replicaPatience = 20 * time.Second

// Ledger has what a Search has found, until a build has taken it. It uses no network, and is safe for concurrent use.
type Ledger struct {
	changed chan struct{}

	mu    sync.Mutex
	found map[string]build.Recall
	// replica is the one to ask first, or the zero value.
	replica replica
}

type replica struct {
	address netip.AddrPort
	giveUp  time.Time
}

// NewLedger returns a ledger that has found nothing.
func NewLedger() *Ledger { return &Ledger{changed: make(chan struct{}, 1)} }

// Changed receives after Recall has changed its answer. It is for one reader.
func (l *Ledger) Changed() <-chan struct{} { return l.changed }

// AskReplica names a ready replica, whose memory goes before that of any image.
func (l *Ledger) AskReplica(address netip.AddrPort) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replica = replica{address, time.Now().Add(replicaPatience)}
}

// Recall is build.Facts.Recall.
func (l *Ledger) Recall(cfg *config.Config, name string) build.Recall {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found, isKnown := l.found[name]; isKnown {
		return found
	}
	if l.replica.address.IsValid() {
		return build.Recall{Pending: "another replica is being asked"}
	}
	if from := Publishers(cfg, name); len(from) > 0 {
		return build.Recall{Pending: "a sync has yet to read " + from[0].Publish.Repository}
	}
	return build.Recall{}
}

// Publishers returns the catalogs whose images tell what a catalog served: itself, and then its later stages.
func Publishers(cfg *config.Config, name string) (found []*config.Catalog) {
	own := cfg.Catalog(name)
	for i := range cfg.Catalogs {
		switch c := &cfg.Catalogs[i]; {
		case c.Publish.Repository == "":
		case c == own:
			found = slices.Insert(found, 0, c)
		case slices.Contains(cfg.Stages(c.Name), own):
			found = append(found, c)
		}
	}
	return found
}

func (l *Ledger) state() (map[string]build.Recall, replica) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.found, l.replica
}

// set replaces all that was found. With forgetsReplica, the replica has told all that it can.
func (l *Ledger) set(found map[string]build.Recall, forgetsReplica bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(found) > 0 && !maps.Equal(found, l.found) {
		loop.Wake(l.changed)
	}
	l.found = found
	if forgetsReplica {
		l.replica = replica{}
	}
}
