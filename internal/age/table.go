package age

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// TableSize bounds a table's entries, so that it fits among the 256 KiB of an object's annotations.
const TableSize = 8192

// entrySize is that of a key and a time.
const entrySize = 16

// longAgo is the entry of a bundle that counts as old.
const longAgo Time = 0

// Key stands for a source, a package and an identity.
type Key uint64

// KeyOf returns a bundle's key. It must be the same in every release.
func KeyOf(source, pkg string, identity Identity) Key {
	sum := sha256.Sum256([]byte(strings.Join([]string{source, pkg, identity.Bundle, identity.Content}, "\x00")))
	return Key(binary.BigEndian.Uint64(sum[:]))
}

// Table is what replicas tell each other. Its times only ever go down, so the order in which they write does not matter.
type Table struct {
	// Began has the earliest time at which any replica began its first sync, by source.
	Began map[string]Time
	// Seen has the earliest time at which any replica saw a bundle that one of them takes for young.
	Seen map[Key]Time
}

// Settle returns a replica's own stamp as the table corrects it. began is when that replica began the source's first sync.
func (t Table) Settle(source string, began Time, key Key, own Stamp) Stamp {
	shared, found := t.Seen[key]
	earliest, anyBegan := t.Began[source]
	switch {
	case !found:
		return own
	// A replica that came later takes for old whatever it found, so only the word of the first counts.
	case shared == longAgo, own.Old && began != 0 && (!anyBegan || began <= earliest):
		return Stamp{Seen: own.Seen, Old: true}
	}
	return Stamp{Seen: min(own.Seen, shared), Away: own.Away}
}

// Entry returns the stamp as a table holds it.
func (s Stamp) Entry() Time {
	if s.Old {
		return longAgo
	}
	return s.Seen
}

// With returns the table with what a replica has to add or to correct, and how many additions had no room.
// If there is any of either, it drops the other entries from before the horizon, which no rule holds back.
func (t Table) With(news Table, horizon Time) (next Table, refused int) {
	next = Table{Began: map[string]Time{}, Seen: map[Key]Time{}}
	maps.Copy(next.Began, t.Began)
	maps.Copy(next.Began, news.Began)
	for key, seen := range t.Seen {
		if corrected, found := news.Seen[key]; found {
			next.Seen[key] = corrected
		} else if seen >= horizon || len(news.Seen) == 0 {
			next.Seen[key] = seen
		}
	}
	for _, key := range slices.Sorted(maps.Keys(news.Seen)) {
		if _, present := next.Seen[key]; !present && len(next.Seen) >= TableSize {
			refused++
		} else {
			next.Seen[key] = news.Seen[key]
		}
	}
	return next, refused
}

// Full reports whether some young bundles may be missing for lack of room.
func (t Table) Full(horizon Time) bool {
	return len(t.Seen) >= TableSize && slices.Min(slices.Collect(maps.Values(t.Seen))) >= horizon
}

type encodedTable struct {
	Began map[string]Time `json:"began,omitempty"`
	Seen  []byte          `json:"seen,omitempty"`
}

// Encode gives equal tables the same text.
func (t Table) Encode() string {
	encoded := encodedTable{Began: t.Began}
	for _, key := range slices.Sorted(maps.Keys(t.Seen)) {
		encoded.Seen = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(encoded.Seen, uint64(key)), uint64(t.Seen[key]))
	}
	text, _ := json.Marshal(encoded) // This type always encodes.
	return string(text)
}

// DecodeTable reads what Encode wrote. Empty text is an empty table.
func DecodeTable(text string) (Table, error) {
	var encoded encodedTable
	if text == "" {
		return Table{}, nil
	} else if err := json.Unmarshal([]byte(text), &encoded); err != nil {
		return Table{}, err
	} else if len(encoded.Seen)%entrySize != 0 {
		return Table{}, errors.New("its last entry is cut short")
	}
	t := Table{Began: encoded.Began, Seen: make(map[Key]Time, len(encoded.Seen)/entrySize)}
	for entry := range slices.Chunk(encoded.Seen, entrySize) {
		t.Seen[Key(binary.BigEndian.Uint64(entry))] = Time(binary.BigEndian.Uint64(entry[entrySize/2:]))
	}
	return t, nil
}
