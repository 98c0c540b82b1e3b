package age

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSettle(t *testing.T) {
	const earliest, later = 10, 20
	for name, c := range map[string]struct {
		began, shared Time
		own, want     Stamp
	}{
		"another saw it first":                    {earliest, 30, Stamp{Seen: 40}, Stamp{Seen: 30}},
		"this one saw it first":                   {later, 40, Stamp{Seen: 30}, Stamp{Seen: 30}},
		"a later first sync makes nothing old":    {later, 15, Stamp{Seen: 20, Old: true}, Stamp{Seen: 15}},
		"a later first sync is still a sighting":  {later, 90, Stamp{Seen: 20, Old: true}, Stamp{Seen: 20}},
		"the earliest first sync found it":        {earliest, 90, Stamp{Seen: 10, Old: true}, Stamp{Seen: 10, Old: true}},
		"the earliest replica has said it is old": {later, longAgo, Stamp{Seen: 90}, Stamp{Seen: 90, Old: true}},
	} {
		table := Table{Began: map[string]Time{"up": earliest}, Seen: map[Key]Time{1: c.shared}}
		if got := table.Settle("up", c.began, 1, c.own); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestACorrectionOutlivesTheWriteThatPrunes(t *testing.T) {
	const horizon = 50
	table := Table{Seen: map[Key]Time{1: 90, 2: 10, 3: 60}}
	if next, _ := table.With(Table{}, horizon); next.Encode() != table.Encode() {
		t.Errorf("with no news, the table became %v", next)
	}
	next, _ := table.With(Table{Seen: map[Key]Time{1: 20}}, horizon)
	if diff := cmp.Diff(map[Key]Time{1: 20, 3: 60}, next.Seen); diff != "" {
		t.Error(diff)
	}
}

func TestAFullTableFitsInAnnotationsAndSaysThatItIsFull(t *testing.T) {
	const horizon, extra = 50, 5
	news := Table{Began: map[string]Time{"up": 1}, Seen: map[Key]Time{}}
	for i := range TableSize + extra {
		news.Seen[KeyOf("up", "a", Identity{Bundle: strings.Repeat("x", i)})] = Time(horizon + i)
	}
	table, refused := Table{}.With(news, horizon)
	if refused != extra || !table.Full(horizon) || table.Full(horizon+extra+1) || len(table.Encode()) > 200<<10 {
		t.Errorf("%d refused, %d entries, %d bytes", refused, len(table.Seen), len(table.Encode()))
	}
	decoded, err := DecodeTable(table.Encode())
	if diff := cmp.Diff(table, decoded); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := DecodeTable(`{"seen":"AAAA"}`); err == nil {
		t.Error("a table that is cut short was read")
	}
}
