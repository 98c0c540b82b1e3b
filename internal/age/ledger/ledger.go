// Package ledger answers how old a bundle is, from the store, the clock, and what other replicas have said.
package ledger

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/loop"
	"catalogsync/internal/store"
)

// Ledger is safe for concurrent use.
type Ledger struct {
	store   *store.Store
	log     *slog.Logger
	clock   *clock
	changed chan struct{}

	mu        sync.Mutex
	retention time.Duration
	// minAges has the longest minAge that applies to each source, for those that have one.
	minAges map[string]time.Duration
	// unsaved has the ages that the store could not take, by source and package.
	unsaved map[string]map[string]age.Sightings
	shared  age.Table

	// awaitsPeers is set while other replicas may know that some of what the first sync found is young.
	awaitsPeers atomic.Bool
	// commits counts the changes to the ages and to the config.
	commits atomic.Int64
	// corrections counts the changes to the ages that no commit of a source shows.
	corrections atomic.Int64
}

// New returns the ledger of a store.
func New(s *store.Store, log *slog.Logger) *Ledger {
	return &Ledger{store: s, log: log, clock: newClock(s, log), changed: make(chan struct{}, 1), unsaved: map[string]map[string]age.Sightings{}}
}

// Configure takes the retention and the rules from a config.
func (l *Ledger) Configure(cfg *config.Config) {
	minAges := map[string]time.Duration{}
	for _, derived := range cfg.Catalogs {
		for _, rule := range derived.Rules {
			for _, source := range cfg.RootsOf(derived.Name) {
				if rule.MinAge > minAges[source] {
					minAges[source] = rule.MinAge
				}
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retention, l.minAges = cfg.Retention, minAges
	l.commits.Add(1)
}

// Now is the time by which ages are counted. It does not follow the system's clock backwards.
func (l *Ledger) Now() time.Time { return l.clock.now(time.Now()) }

// Corrections rises whenever ages have changed and the content has not.
func (l *Ledger) Corrections() int { return int(l.corrections.Load()) }

func (l *Ledger) noteCorrection() {
	l.corrections.Add(1)
	loop.Wake(l.changed)
}

// Changed has a value whenever Corrections has risen.
func (l *Ledger) Changed() <-chan struct{} { return l.changed }

// KeepTime stores the present time, so that a restart under a clock that is behind takes back nothing that has come of age.
func (l *Ledger) KeepTime() {
	if err := l.store.SetNote(clockNote, []byte(l.Now().Format(time.RFC3339Nano))); err != nil {
		l.log.Warn("cannot store the time at which a bundle came of age", "error", err)
	}
}

// SettleClock stores what follows from a clock that has stepped far back. It is to be called now and then.
func (l *Ledger) SettleClock() {
	if err := l.clock.settle(); err != nil {
		l.log.Warn("cannot store that the clock has stepped back", "error", err)
	}
}

// NewLook returns a look that shows nothing yet.
func (l *Ledger) NewLook() age.Look {
	now := l.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	return age.Look{Now: age.At(now), Cutoff: age.At(now.Add(-l.retention))}
}

// Committed follows each attempt to store a source's ages. unsaved has those that are served although the attempt failed.
func (l *Ledger) Committed(source string, unsaved map[string]age.Sightings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsaved[source] = unsaved
	l.commits.Add(1)
}

// IdentityOf returns what a bundle's age belongs to.
func IdentityOf(bundle *catalog.Bundle) age.Identity {
	return age.Identity{Bundle: bundle.Name, Content: bundle.ContentID()}
}

// FormerIdentityOf returns what earlier releases took a bundle's age to belong to.
func FormerIdentityOf(bundle *catalog.Bundle) age.Identity {
	return age.Identity{Bundle: bundle.Name, Content: bundle.ContentSum()}
}

// FirstSeen returns when a source first showed a bundle. An age belongs to the content, so another source that
// showed it earlier has the say, such as the same one under its former name.
func (l *Ledger) FirstSeen(source, pkg string, bundle *catalog.Bundle) age.Stamp {
	identity, stored := IdentityOf(bundle), l.store.Source(source)
	l.mu.Lock()
	sighting, found := l.unsaved[source][pkg].Find(identity)
	shared := l.shared
	l.mu.Unlock()
	if !found {
		sighting, found = stored.Ages[pkg].Find(identity)
	}
	if !found {
		return age.Stamp{Seen: age.At(l.Now())}
	}
	stamp := sighting.Stamp
	// The Lease, or a source that has left the config, may have the age as an earlier release wrote it.
	var elsewhere []age.Stamp
	for _, known := range slices.Compact([]age.Identity{identity, FormerIdentityOf(bundle)}) {
		if len(shared.Seen) > 0 {
			stamp = shared.Settle(source, stored.Listings.Began, age.KeyOf(source, pkg, known), stamp)
		}
		for _, other := range l.store.SightingsElsewhere(source, pkg, known) {
			if other.Gone != 0 {
				// That source no longer shows it, so it was nowhere to be had while this one had withdrawn it.
				other.Away += sighting.Away
			}
			elsewhere = append(elsewhere, other.Returning(sighting.Seen))
		}
	}
	stamp = stamp.Earliest(elsewhere)
	stamp.Seen = age.At(l.clock.plausible(stamp.Seen.UTC()))
	return stamp
}
