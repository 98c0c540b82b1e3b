package age

import (
	"slices"
	"testing"
)

func TestAnAgeMovesFromAFormerIdentity(t *testing.T) {
	former, now := Identity{"a.v1", "sum"}, Identity{"a.v1", "sha256:1"}
	stored := Sightings{{Identity: former, Stamp: Stamp{Seen: 5}}}
	got := stored.After(Look{Now: 9, Shown: []Shown{{Identity: now, Former: former, IfNew: Stamp{Seen: 9}}}})
	if want := (Sightings{{Identity: now, Stamp: Stamp{Seen: 5}}}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
