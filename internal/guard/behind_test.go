package guard

import (
	"testing"
	"time"
)

func single(source, version string) Item {
	return Item{Source: source, Release: Release{"alpha", version}, Package: "alpha", Version: version, Bundles: []string{"alpha.v" + version}}
}

func TestAStoreThatMayBeOlderAddsNothing(t *testing.T) {
	written := time.Now()
	earlier, later := written.Add(-time.Minute), written.Add(time.Minute)
	old, withdrawn := single("ops", "1.0.0"), single("ops", "2.0.0")
	for name, c := range map[string]struct {
		source  SourceEvidence
		changed time.Time
		added   bool
	}{
		"the source answers":                           {SourceEvidence{ListedAt: earlier}, earlier, true},
		"it has failed since before the write":         {SourceEvidence{ListedAt: earlier, Unsettled: true}, earlier, false},
		"it answered after the write":                  {SourceEvidence{ListedAt: later, Unsettled: true}, later, true},
		"it fails and is paused":                       {SourceEvidence{ListedAt: earlier, Unsettled: true, Paused: true}, earlier, true},
		"the release cannot be confirmed":              {SourceEvidence{ListedAt: later, Unconfirmed: []Release{withdrawn.Release}}, earlier, false},
		"that release arrived after the write":         {SourceEvidence{ListedAt: later, Unconfirmed: []Release{withdrawn.Release}}, later, true},
		"only what the output has cannot be confirmed": {SourceEvidence{ListedAt: later, Unconfirmed: []Release{old.Release}}, earlier, true},
	} {
		c.source.Name, c.source.Stored = "ops", []Item{old, withdrawn}
		before := Output{Files: Files{"alpha": {old}}, Written: map[string]time.Time{"alpha": written}}
		d := Judge(before, Files{"alpha": {old, withdrawn}}, Evidence{ChangedAt: map[string]time.Time{"alpha": c.changed}, Sources: []SourceEvidence{c.source}})
		if added := len(d.Keep) == 0; added != c.added {
			t.Errorf("%s: got %+v", name, d.verdicts)
		}
	}
}

func TestAPackagePassesToAnotherSourceAsAWhole(t *testing.T) {
	written := time.Now()
	private, public, other := single("private", "1.0.0"), single("public", "2.0.0"), whole("beta", "1.0.0", "beta")
	other.Source = "private"
	for name, c := range map[string]struct {
		had, given    Item
		privateStores []Item
	}{
		"a failing source's copy is not joined by another's": {had: private, given: public, privateStores: []Item{other}},
		"a copy does not make way for one that is not added": {had: public, given: private, privateStores: []Item{other, private}},
	} {
		sources := []SourceEvidence{
			{Name: "private", Stored: c.privateStores, Unsettled: true, ListedAt: written.Add(-time.Minute)},
			{Name: "public", Stored: []Item{public}, ListedAt: written.Add(time.Minute)},
		}
		before := Output{Files: Files{"had": {c.had}, "other": {other}}, Written: map[string]time.Time{"had": written, "other": written}}
		d := Judge(before, Files{"given": {c.given}, "other": {other}}, Evidence{Sources: sources})
		if d.Keep["had"] == nil || d.Write["given"] != nil || d.Write["other"] == nil {
			t.Errorf("%s: got %+v", name, d.verdicts)
		}
	}
}
