package ledger

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"catalogsync/internal/age"
	"catalogsync/internal/store"
)

const (
	clockNote = "ages/clock"
	// sinceNote keeps a restart from starting the wait anew for the bundles that seem to be from the future.
	sinceNote = "ages/steppedBack"
	// A step back of more than this means that the earlier time was wrong, and waiting for it could take years.
	longestWait = 24 * time.Hour
)

// clock stands still when the system's clock steps back, until that has caught up.
// No bundle then comes of age early, and none that has is taken back.
type clock struct {
	store *store.Store
	log   *slog.Logger

	mu      sync.Mutex
	reached time.Time
	// since is when the bundles that seem to be from the future count as first seen.
	since time.Time
}

func newClock(s *store.Store, log *slog.Logger) *clock {
	c := &clock{store: s, log: log}
	_ = c.reached.UnmarshalText(s.Note(clockNote)) // With no note, the polls alone say how late it has been.
	for _, name := range s.SourceNames() {
		if polled := s.Source(name).LastSuccess; polled.After(c.reached) {
			c.reached = polled
		}
	}
	c.since = c.now(time.Now())
	var noted time.Time
	if noted.UnmarshalText(s.Note(sinceNote)) == nil && noted.Before(c.since) {
		c.since = noted
	}
	return c
}

func (c *clock) now(system time.Time) time.Time {
	// UTC drops the monotonic reading, which would hide a step.
	system = system.UTC()
	c.mu.Lock()
	defer c.mu.Unlock()
	if behind := c.reached.Sub(system); behind > longestWait {
		c.log.Warn("the clock has stepped far back, so bundles that seem to be from the future count as first seen now", "from", c.reached, "to", system)
		c.reached, c.since = system, system
	} else if behind < 0 {
		c.reached = system
	}
	return c.reached
}

// plausible replaces a time that a wrong clock has put far in the future.
// The store keeps that time for a while, in case it is this clock that is wrong.
func (c *clock) plausible(seen time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if seen.Sub(c.reached) > longestWait {
		return c.since
	}
	return seen
}

// settle makes a long step back last beyond this process. Once the clock has kept to its new time for a day, the times
// from the future are replaced in the store, so that their bundles are not held back again when those times come.
func (c *clock) settle() error {
	now := c.now(time.Now())
	c.mu.Lock()
	since := c.since
	c.mu.Unlock()
	isFinal, anyLeft := now.Sub(since) > longestWait, false
	var failure error
	for _, source := range c.store.SourceNames() {
		failure = errors.Join(failure, c.store.CorrectAges(source, func(_ string, sighting age.Sighting) age.Stamp {
			if sighting.Seen.UTC().Sub(now) <= longestWait {
				return sighting.Stamp
			}
			if isFinal {
				return age.Stamp{Seen: age.At(since), Old: sighting.Old}
			}
			anyLeft = true
			return sighting.Stamp
		}))
	}
	notes := store.Notes{sinceNote: nil}
	if anyLeft || failure != nil {
		notes[sinceNote] = []byte(since.Format(time.RFC3339Nano))
	}
	var reached time.Time
	if reached.UnmarshalText(c.store.Note(clockNote)) == nil && reached.Sub(now) > longestWait {
		notes[clockNote] = nil
	}
	return errors.Join(failure, c.store.SetNotes(notes))
}
