package guard

import (
	"testing"
	"time"

	"catalogsync/internal/status"
)

var neverSynced = status.Doubts{{Reason: status.NeverSynced, Missing: true}}

func TestWhenAPushMayBeJudged(t *testing.T) {
	leading := time.Now()
	before, after := leading.Add(-time.Minute), leading.Add(time.Minute)
	for name, c := range map[string]struct {
		listed       time.Time
		poll         status.Source
		ready, sound bool
	}{
		"it was polled since the replica leads": {after, status.Source{Phase: status.Succeeded}, true, true},
		"it was polled only before that":        {before, status.Source{Phase: status.Succeeded}, false, false},
		"the new leader's poll has failed":      {before, status.Source{Phase: status.Failed}, true, false},
		"its first poll is running":             {after, status.Source{Phase: status.Pending}, false, false},
		"it is paused":                          {before, status.Source{Phase: status.Succeeded, Paused: true}, true, true},
		"it has never been synced":              {time.Time{}, status.Source{Phase: status.Failed, Doubts: neverSynced}, false, false},
	} {
		c.poll.Name = "ops"
		e := Evidence{Sources: []SourceEvidence{{Name: "ops", ListedAt: c.listed}}}
		if ready := e.AddPolls([]status.Source{c.poll}, leading); ready != c.ready {
			t.Errorf("%s: ready is %t", name, ready)
		}
		empty, damaged := e.CheckFirstPush(true), e.CheckReplacingDamaged()
		if c.ready && ((empty == nil) != c.sound || (damaged == nil) != c.sound) {
			t.Errorf("%s: an empty first push gives %v, and replacing a damaged image %v", name, empty, damaged)
		}
	}
}

func TestASourceThatHasNeverBeenSynced(t *testing.T) {
	unsynced, synced := SourceEvidence{Name: "new", Doubts: neverSynced}, SourceEvidence{Name: "old"}
	for name, c := range map[string]struct {
		sources           []SourceEvidence
		reported, refused bool
	}{
		"there is none":      {[]SourceEvidence{synced}, false, false},
		"it is one of two":   {[]SourceEvidence{synced, unsynced}, true, false},
		"it is the only one": {[]SourceEvidence{unsynced}, true, true},
	} {
		e := Evidence{Sources: c.sources}
		if refused, err := e.CheckSynced(); refused != c.refused || (err != nil) != c.reported {
			t.Errorf("%s: an export is refused: %t, with %v", name, refused, err)
		}
		if err := e.CheckFirstPush(false); (err != nil) != c.reported {
			t.Errorf("%s: the first push gives %v", name, err)
		}
	}
}
