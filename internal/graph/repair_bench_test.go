package graph

import (
	"fmt"
	"testing"
)

// BenchmarkRepair takes a channel far longer than any real one, in which each entry's range covers all before it or none.
func BenchmarkRepair(b *testing.B) {
	const length = 1000
	for _, ranges := range []bool{false, true} {
		entries, position := make([]Entry, length), map[string]int{}
		for i := range entries {
			version := fmt.Sprintf("1.%d.0", i)
			entries[i] = Entry{Node: Node{Name: "op.v" + version, Version: version}, Replaces: fmt.Sprintf("op.v1.%d.0", i-1)}
			if position[entries[i].Name] = i; ranges {
				entries[i].SkipRange = "<" + version
			}
		}
		for name, keep := range map[string]func(int) bool{
			"one blocked": func(i int) bool { return i != length/2 }, "head blocked": func(i int) bool { return i != length-1 },
			"every other": func(i int) bool { return i%2 == 0 }, "latest": func(i int) bool { return i == length-1 },
		} {
			b.Run(fmt.Sprintf("ranges=%t/%s", ranges, name), func(b *testing.B) {
				for b.Loop() {
					New(entries).Repair(func(name string) bool { return keep(position[name]) }, nil)
				}
			})
		}
	}
}
