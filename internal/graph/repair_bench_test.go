package graph

import (
	"fmt"
	"testing"
)

// BenchmarkRepair cuts the upper half off a channel that is four times as long as the longest real one.
func BenchmarkRepair(b *testing.B) {
	const length = 1000
	for name, widen := range map[string]func(entry *Entry, older []Entry){
		"skipRange": func(entry *Entry, _ []Entry) { entry.SkipRange = "<" + entry.Version },
		"skips": func(entry *Entry, older []Entry) {
			for _, skipped := range older[:max(len(older)-1, 0)] {
				entry.Skips = append(entry.Skips, skipped.Name)
			}
		},
	} {
		var entries []Entry
		kept := map[string]bool{}
		for i := range length {
			entry := Entry{Node: Node{Name: fmt.Sprintf("op.v1.%d.0", i), Version: fmt.Sprintf("1.%d.0", i)}}
			if i > 0 {
				entry.Replaces = entries[i-1].Name
			}
			widen(&entry, entries)
			entries, kept[entry.Name] = append(entries, entry), i < length/2
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				New(entries).Repair(func(name string) bool { return kept[name] }, nil)
			}
		})
	}
}
