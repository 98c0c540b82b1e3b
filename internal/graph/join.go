package graph

import (
	"slices"

	"catalogsync/internal/lists"
)

// Inference is what a package's source says about edges that nobody declared.
type Inference int

const (
	// InferAndReport joins every bundle, and gives the added edges a finding.
	InferAndReport Inference = iota
	// InferAsAsked makes a chain of every channel, with no finding, since the authors asked for an order by version.
	InferAsAsked
	// InferForLackOfFBC is InferAndReport for a package whose real graph is in a file-based catalog.
	InferForLackOfFBC
	// InferNothing leaves out what no declared edge joins to the newest head.
	InferNothing
)

// Join gives one head to a channel of single bundles, which must have no cycle and come in their package's sequence.
// Where the declared edges leave several heads, it adds edges between neighbours, or where a skipRange declares the upgrade.
// The result goes from the head back to the oldest entry.
func Join(entries []Entry) []Entry {
	j := newJoiner(entries)
	j.oldestLoose = j.position[j.Heads()[0].Name]
	return j.join()
}

// JoinInOrder is Join for authors who asked for an order by version. Each entry replaces the one before it,
// unless its author has it replace an older one and skip what lies between.
func JoinInOrder(entries []Entry) []Entry {
	j := newJoiner(entries)
	j.chainsAll = true
	return j.join()
}

// JoinDeclared is Join without inferred edges. It leaves out the entries that would need one, and returns their names, the oldest first.
// The only error is ErrTooCostly.
func JoinDeclared(entries []Entry, budget *Budget) (joined []Entry, leftOut []string, err error) {
	declared := newJoiner(entries).Channel
	kept := declared.leadingTo(declared.entries[len(entries)-1])
	for {
		remaining := slices.DeleteFunc(slices.Clone(declared.entries), func(e Entry) bool { return !kept[e.Name] })
		joined = Join(remaining)
		i := slices.IndexFunc(joined, func(e Entry) bool { return len(e.Inferred) > 0 })
		if i < 0 {
			break
		}
		if !budget.Retry(remaining) {
			return nil, nil, ErrTooCostly
		}
		// A skipRange does not always spare an edge, as when its entry is one that OLM v0 never takes.
		// The head that this edge serves goes: the next before it, or else the oldest.
		heads := New(remaining).Heads()
		culprit := heads[0]
		for _, head := range heads {
			if declared.position[head.Name] < declared.position[joined[i].Name] {
				culprit = head
			}
		}
		delete(kept, culprit.Name)
	}
	for _, entry := range declared.entries {
		if !kept[entry.Name] {
			leftOut = append(leftOut, entry.Name)
		}
	}
	return joined, leftOut, nil
}

// leadingTo returns a head with the entries from which declared edges, skipRanges among them, lead to it.
func (c *Channel) leadingTo(head Entry) map[string]bool {
	found := map[string]bool{head.Name: true}
	for queue := []int{c.position[head.Name]}; len(queue) > 0; queue = queue[1:] {
		for i, older := range c.entries[:queue[0]] {
			if !found[older.Name] && c.declares(i, queue[0]) {
				found[older.Name], queue = true, append(queue, i)
			}
		}
	}
	return found
}

// declares reports whether an edge of any kind leads from the entry at one position to that at another.
func (c *Channel) declares(from, to int) bool {
	return c.entries[to].Supersedes(c.entries[from].Name) || c.covers(from, to)
}

func (c *Channel) covers(from, to int) bool {
	return c.ranges[to] != nil && c.ranks()[from].known && c.ranges[to](c.ranks()[from].version)
}

// joiner builds the replaces chain from the head back. Entries are known by their positions, the oldest first.
type joiner struct {
	// Channel has the declared edges, and joined has the entries as they are so far.
	*Channel
	joined []Entry
	// chainsAll is set if no entry may be skipped that its author does not skip.
	chainsAll bool
	// oldestLoose is the oldest entry that may lack a way to the head. Behind that, the author's edges stay as they are.
	oldestLoose int
	// chain goes from the head back, and its entries from lastAdded on are linked by declared edges.
	chain     []int
	lastAdded int
	// skippedOnChain and skippedOffChain mark what the entries on the chain skip, and what the skipped ones do.
	skippedOnChain, skippedOffChain []bool
}

func newJoiner(entries []Entry) *joiner {
	nodes := lists.Map(entries, func(entry Entry) Node { return entry.Node })
	sequence := sequenceOf(nodes).Within(entries)
	ordered := make([]Entry, len(entries))
	for _, entry := range entries {
		ordered[sequence.position[entry.Name]] = entry
	}
	return &joiner{
		Channel: New(ordered), joined: slices.Clone(ordered),
		skippedOnChain: make([]bool, len(entries)), skippedOffChain: make([]bool, len(entries)),
	}
}

func (j *joiner) join() []Entry {
	for at := len(j.entries) - 1; at >= 0; at = j.next(at) {
		j.chain = append(j.chain, at)
		j.markSkips(at, j.skippedOnChain)
	}
	j.link()
	slices.Reverse(j.joined)
	return j.joined
}

func (j *joiner) markSkips(i int, marks []bool) {
	for _, name := range j.entries[i].Skips {
		if k, held := j.position[name]; held {
			marks[k] = true
		}
	}
}

// next returns the entry that one on the chain is to replace, or -1 if the chain needs no more.
func (j *joiner) next(at int) int {
	oldest := at - 1
	for oldest >= j.oldestLoose && j.isPassed(oldest) {
		j.markSkips(oldest, j.skippedOffChain)
		oldest--
	}
	if oldest < j.oldestLoose {
		return -1
	}
	replaced, held := j.position[j.entries[at].Replaces]
	if held && replaced < oldest && j.skipBetween(replaced, at) {
		return replaced
	}
	// OLM v0 never upgrades to a skipped entry. Where the author gives no way round those, the way leads through one.
	for oldest < at-1 && !j.declares(oldest, at) {
		oldest++
	}
	if held && replaced != oldest {
		// The declared upgrade becomes a skip, unless older entries need the chain to lead through it.
		j.oldestLoose = min(j.oldestLoose, replaced)
		if !j.chainsAll {
			j.skippedOnChain[replaced] = true
			j.loosenPredecessors(replaced)
		}
	}
	if !j.entries[at].Supersedes(j.entries[oldest].Name) {
		j.markIfInferred(oldest, at)
		j.lastAdded = len(j.chain)
	}
	return oldest
}

// isPassed reports whether an entry can stay off the chain: it is skipped, and OLM v0 has a way from it.
func (j *joiner) isPassed(i int) bool {
	return j.skippedOnChain[i] || (j.skippedOffChain[i] && slices.ContainsFunc(j.chain, func(k int) bool { return j.covers(i, k) }))
}

// skipBetween keeps a declared replaces, if the entry may skip all that lies between: its neighbour, and what its skipRange has.
func (j *joiner) skipBetween(replaced, at int) bool {
	var loose []int
	for i := at - 1; i > replaced; i-- {
		if j.isPassed(i) {
			j.markSkips(i, j.skippedOffChain)
			continue
		}
		if j.chainsAll || (i < at-1 && !j.covers(i, at)) {
			return false
		}
		loose = append(loose, i)
	}
	for _, i := range loose {
		j.joined[at].skip(j.entries[i].Name)
		j.markIfInferred(i, at)
		j.markSkips(i, j.skippedOffChain)
		j.loosenPredecessors(i)
	}
	return true
}

// loosenPredecessors is for an entry that is taken off the chain, so that what leads to it needs another way.
func (j *joiner) loosenPredecessors(i int) {
	for _, name := range j.entries[i].Predecessors() {
		if k, held := j.position[name]; held {
			j.oldestLoose = min(j.oldestLoose, k)
		}
	}
}

// markIfInferred leaves out an upgrade that a skipRange of the entry or its successors declares. That edge only lets OLM find the head.
func (j *joiner) markIfInferred(from, to int) {
	if !slices.ContainsFunc(j.chain[j.lastAdded:], func(k int) bool { return j.covers(from, k) }) {
		j.joined[to].Inferred = append(j.joined[to].Inferred, j.entries[from].Name)
	}
}

// link makes each entry of the chain replace the next. What it replaced before keeps its upgrade as a skip, unless the chain leads on from that.
func (j *joiner) link() {
	onChain := lists.Set(j.chain, func(i int) string { return j.entries[i].Name })
	isOnChain := func(name string) bool { return onChain[name] }
	for k, i := range j.chain[:len(j.chain)-1] {
		if declared := j.entries[i].Replaces; declared != "" && !onChain[declared] {
			j.joined[i].skip(declared)
		}
		j.joined[i].Replaces = j.entries[j.chain[k+1]].Name
	}
	for i, entry := range j.joined {
		if slices.ContainsFunc(entry.Skips, isOnChain) {
			j.joined[i].Skips = slices.DeleteFunc(slices.Clone(entry.Skips), isOnChain)
		}
	}
}
