package store

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestProgressTrustsNoTimeThatOnlyAWrongClockCanHaveStored(t *testing.T) {
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	storedAt := func(at time.Time) Progress {
		return Progress{ListedAt: at, RecheckedAt: at, RemovalsAllowed: at, CachedUntil: at.Add(CacheLifetime), NextRecheck: at.Add(RecheckEvery)}
	}
	for name, c := range map[string]struct{ stored, want Progress }{
		"stored just now":          {storedAt(now), storedAt(now)},
		"stored a year ago":        {storedAt(now.AddDate(-1, 0, 0)), storedAt(now.AddDate(-1, 0, 0))},
		"stored a second from now": {storedAt(now.Add(time.Second)), Progress{NextRecheck: now}},
	} {
		if diff := cmp.Diff(c.want, c.stored.AsOf(now)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
