package graph

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestSize(t *testing.T) {
	for _, c := range []struct {
		entry Entry
		want  int
	}{
		{Entry{Replaces: "a"}, 1},
		{Entry{Skips: []string{"a", "a", "b"}}, 4},
		{Entry{SkipRange: ">= 1.0.0 <2.0.0 !1.5.0 || 3.x"}, 5},
		{Entry{SkipRange: "<1.0.0-" + strings.Repeat("a", 1024)}, 6},
	} {
		if got := c.entry.Size(); got != c.want {
			t.Errorf("%.80v has size %d, and not %d", c.entry, got, c.want)
		}
	}
}

func minor(i int) string { return fmt.Sprintf("1.%d.0", i) }

// chainOf returns entries that each replace the one before, as shape then changes them.
func chainOf(length int, shape func(i int, entry *Entry)) []Entry {
	entries := make([]Entry, length)
	for i := range entries {
		entries[i].Node = Node{Name: "op.v" + minor(i), Version: minor(i)}
		if i > 0 {
			entries[i].Replaces = entries[i-1].Name
		}
		shape(i, &entries[i])
	}
	return entries
}

func coverOlder(i int, entry *Entry) { entry.SkipRange = "<" + minor(i) }

func among(entries []Entry) func(name string) bool {
	names := map[string]bool{}
	for _, entry := range entries {
		names[entry.Name] = true
	}
	return func(name string) bool { return names[name] }
}

func TestARepairEndsWithItsBudget(t *testing.T) {
	entries := chainOf(50, coverOlder)
	channel, keep := New(entries), among(entries[:25])
	var first Budget
	if _, _, err := channel.Repair(keep, nil, &first); err != nil {
		t.Fatal(err)
	}
	// The same repair takes the same steps again, whatever the channel has been asked since.
	channel.Stuck(V0)
	if _, _, err := channel.Repair(keep, nil, &Budget{spent: maxSteps - first.spent}); err != nil {
		t.Errorf("with just enough steps: %v", err)
	}
	repaired, _, err := channel.Repair(keep, nil, &Budget{spent: maxSteps - first.spent + 1})
	if !errors.Is(err, ErrTooCostly) || repaired != nil {
		t.Errorf("with one step too few, there are %d entries and the error is %v", len(repaired), err)
	}
}

func TestAJoinEndsWithItsBudget(t *testing.T) {
	// Only an entry that OLM v0 never takes leads on from the first two, so the join has to try again.
	entries := chainOf(4, func(_ int, entry *Entry) { entry.Replaces = "" })
	entries[2].SkipRange, entries[3].Skips = "<"+minor(2), []string{entries[2].Name}
	if _, leftOut, err := JoinDeclared(entries, new(Budget)); len(leftOut) == 0 || err != nil {
		t.Errorf("with a full budget, it leaves out %q and the error is %v", leftOut, err)
	}
	if _, _, err := JoinDeclared(entries, &Budget{spent: maxSteps}); !errors.Is(err, ErrTooCostly) {
		t.Errorf("with no budget, the error is %v", err)
	}
}

// BenchmarkRepair cuts the upper half off channels of each shape that is costly. The first is a real one's size, and the rest have MaxSize.
func BenchmarkRepair(b *testing.B) {
	var unheld, names []string
	for i := range MaxSize - 500 {
		version := fmt.Sprintf("0.%d.0", i)
		unheld, names = append(unheld, version), append(names, "op.v"+version)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		name   string
		length int
		shape  func(i int, entry *Entry)
	}{
		{"real", 250, coverOlder},
		{"entries", MaxSize, func(int, *Entry) {}},
		{"ranges", MaxSize / 2, coverOlder},
		{"alternatives", 2, func(i int, e *Entry) { e.SkipRange = strings.Join(unheld[:i*len(unheld)], " || ") }},
		{"skips", 2, func(i int, e *Entry) { e.Skips = names[:i*len(names)] }},
		{"spread", MaxSize / 3, func(i int, e *Entry) { e.Skips, e.SkipRange = names[i:i+1], unheld[MaxSize/2+i] }},
		{"tangled", MaxSize / 2, func(_ int, e *Entry) {
			e.Version, e.SkipRange = minor(random.IntN(MaxSize)), "<"+minor(random.IntN(MaxSize))
		}},
	} {
		entries := chainOf(c.length, c.shape)
		keep := among(entries[:c.length/2])
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				var budget Budget
				_, _, _ = New(entries).Repair(keep, nil, &budget) // To give up is one of the results that are timed.
				b.ReportMetric(float64(budget.spent), "steps")
			}
		})
	}
}
