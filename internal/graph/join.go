package graph

import "slices"

// FromHead builds the channel that a package file describes by its head, as marketplace did: the head's
// replaces chain, and then the bundles that the chain skips, which get no edges of their own.
// declared gives a bundle with the edges in its CSV, if the package has it.
func FromHead(head string, declared func(name string) (Entry, bool)) (chain, skipped []Entry) {
	included := map[string]bool{}
	for entry, present := declared(head); present && !included[entry.Name]; entry, present = declared(entry.Replaces) {
		included[entry.Name], chain = true, append(chain, entry)
	}
	for _, newer := range chain {
		for _, name := range newer.Skips {
			if entry, present := declared(name); present && !included[name] {
				entry.Replaces, entry.Skips = "", nil
				included[name], skipped = true, append(skipped, entry)
			}
		}
	}
	return chain, skipped
}

// Join gives one head to a channel of single bundles, which must have no cycle and come from the lowest version up.
// Where the declared edges leave several heads, the oldest entry of each chain replaces the next lower head.
// The result starts with the head, and goes on from the highest version down.
func Join(ascending []Entry) []Entry {
	declared, joined := New(ascending), slices.Clone(ascending)
	lowerHead := ""
	onEarlierChain := map[string]bool{}
	for _, head := range declared.Heads() {
		// A chain ends where it forks from a lower one, and before a skipped entry, since nothing upgrades to that.
		oldest := head
		for {
			onEarlierChain[oldest.Name] = true
			older, present := declared.Entry(oldest.Replaces)
			if !present || onEarlierChain[older.Name] || declared.Skipped(older.Name) {
				break
			}
			oldest = older
		}
		if lowerHead != "" {
			// What it replaced keeps its upgrade as a skip, unless the lower chain now leads there.
			if old := oldest.Replaces; old != "" && !onEarlierChain[old] && !slices.Contains(oldest.Skips, old) {
				oldest.Skips = append(slices.Clone(oldest.Skips), old)
			}
			oldest.Replaces, oldest.Inferred = lowerHead, []string{lowerHead}
			joined[declared.position[oldest.Name]] = oldest
		}
		lowerHead = head.Name
	}
	head := joined[declared.position[lowerHead]]
	slices.Reverse(joined)
	return append([]Entry{head}, slices.DeleteFunc(joined, func(e Entry) bool { return e.Name == head.Name })...)
}
