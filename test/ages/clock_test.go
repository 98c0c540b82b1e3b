package ages

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/age"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/store"
	"catalogsync/test/harness"
)

// syncedAYearAhead moves the stored times of the source's last poll, and of its youngest bundle, a year ahead.
func syncedAYearAhead(t *testing.T, d *harness.Daemon) {
	rewrite(t, d, func(sightings age.Sightings, progress *store.Progress) age.Sightings {
		ahead := time.Now().AddDate(1, 0, 0)
		sightings[len(sightings)-1].Seen = age.At(ahead)
		progress.LastSuccess, progress.ListedAt, progress.NextRecheck = ahead, ahead, ahead.Add(24*time.Hour)
		return sightings
	})
}

func TestABundleFromTheFutureWaitsOnceAndNotAtEachStart(t *testing.T) {
	t.Parallel()
	d := withOneYoungBundle(t)
	syncedAYearAhead(t, d)
	harness.Run(t, 0, "sync", "--config", d.Config)
	synced := time.Now()
	d = d.Restart()
	if seen := d.FirstSeen("prod/a@1.1.0"); seen.After(synced) {
		t.Errorf("the wait began anew at %s, after the sync of %s", seen, synced)
	}
	if last := d.Source("up").LastSuccess; last.After(time.Now()) {
		t.Errorf("the source was last synced at %s", last)
	}
}

func TestATimeFromTheFutureIsReplacedOnceTheClockHasKeptItsNewTime(t *testing.T) {
	t.Parallel()
	d := withOneYoungBundle(t)
	syncedAYearAhead(t, d)
	steppedBack := time.Now().Add(-48 * time.Hour).Truncate(time.Second)
	s, err := store.Open(d.DataDir(), slog.New(slog.DiscardHandler))
	harness.Check(t, err)
	harness.Check(t, s.SetNote("ages/steppedBack", []byte(steppedBack.Format(time.RFC3339))))
	harness.Check(t, s.Close())
	harness.Run(t, 0, "sync", "--config", d.Config)
	rewrite(t, d, func(sightings age.Sightings, _ *store.Progress) age.Sightings {
		harness.Equal(t, "the stored time", sightings[1].Seen, age.At(steppedBack))
		return sightings
	})
	expectServed(t, d.Restart(), "a.v1.0.0", "a.v1.1.0")
}

func TestARecheckFromTheFutureIsDueAtOnce(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	r.PushOperator("up", "1.0.0", sample.New("a", "1.0.0"))
	d := start(t, "sources:\n"+r.Source("up"))
	d.Stop()
	syncedAYearAhead(t, d)
	pollReadsARelease := func() bool {
		r.TakeRequests()
		harness.Run(t, 0, "sync", "--config", d.Config)
		return strings.Contains(strings.Join(r.TakeRequests(), "\n"), "/up/a/")
	}
	harness.Equal(t, "the first poll is a re-check", pollReadsARelease(), true)
	harness.Equal(t, "the second poll is a re-check", pollReadsARelease(), false)
}
