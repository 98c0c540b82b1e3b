package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// upwardChannel returns versions from 1 up, named by their number, whose declared edges all lead up.
func upwardChannel(random *rand.Rand, withSkips bool) []Entry {
	entries := make([]Entry, 1+random.IntN(9))
	for i := range entries {
		e := Entry{Node: Node{Name: strconv.Itoa(i + 1), Version: fmt.Sprintf("%d.0.0", i+1)}}
		if i > 0 && random.IntN(3) > 0 {
			e.Replaces = strconv.Itoa(1 + random.IntN(i))
		}
		if i > 0 && withSkips && random.IntN(5) == 0 {
			e.Skips = []string{strconv.Itoa(1 + random.IntN(i))}
		}
		if i > 0 && random.IntN(6) == 0 {
			e.SkipRange = fmt.Sprintf(">=%d.0.0 <%d.0.0", 1+random.IntN(i), i+1)
		}
		entries[i] = e
	}
	return entries
}

func number(name string) int {
	n, _ := strconv.Atoi(name)
	return n
}

// rangeCovers reads the ranges that upwardChannel writes.
func rangeCovers(e Entry, name string) bool {
	var from, to int
	_, err := fmt.Sscanf(e.SkipRange, ">=%d.0.0 <%d.0.0", &from, &to)
	return err == nil && from <= number(name) && number(name) < to
}

func TestJoiningNeverLeadsDownAndMarksWhatItInvents(t *testing.T) {
	random, invented := rand.New(rand.NewPCG(1, 1)), 0
	for round := range 20_000 {
		withSkips := round%2 == 1
		declared := upwardChannel(random, withSkips)
		joined := Join(declared)
		channel := New(joined)
		if err := channel.Check(); err != nil || len(joined) != len(declared) || number(joined[0].Name) != len(declared) {
			t.Fatalf("%v became %v: %v", declared, joined, err)
		}
		for _, entry := range joined {
			for _, older := range entry.Predecessors() {
				wasDeclared := declared[number(entry.Name)-1].Supersedes(older)
				covered := slices.ContainsFunc(declared[number(entry.Name)-1:], func(e Entry) bool { return rangeCovers(e, older) })
				marked := slices.Contains(entry.Inferred, older)
				if number(older) >= number(entry.Name) || (wasDeclared && marked) || (!wasDeclared && !covered && !marked) {
					t.Fatalf("%v became %v, with a wrong edge from %s to %s", declared, joined, older, entry.Name)
				}
			}
			invented += len(entry.Inferred)
		}
		// An author's skips can leave a version stuck, but joining must not.
		if stuck := slices.Concat(channel.Stuck(V0), channel.Stuck(V1)); !withSkips && len(stuck) > 0 {
			t.Fatalf("%v became %v, where %v is stuck", declared, joined, stuck)
		}

		kept, leftOut, err := JoinDeclared(declared, new(Budget))
		if err != nil {
			t.Fatal(err)
		}
		if err := New(kept).Check(); err != nil || len(kept)+len(leftOut) != len(declared) || kept[0].Name != joined[0].Name ||
			slices.ContainsFunc(kept, func(e Entry) bool { return len(e.Inferred) > 0 }) {
			t.Fatalf("without inferring, %v became %v and left out %v: %v", declared, kept, leftOut, err)
		}
	}
	if invented == 0 {
		t.Fatal("no edge was ever inferred")
	}
}
