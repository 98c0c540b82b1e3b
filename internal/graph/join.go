package graph

import (
	"maps"
	"slices"
)

// Inference is what a package's source says about edges that nobody declared.
type Inference int

const (
	// InferAndReport joins every bundle, and gives the added edges a finding.
	InferAndReport Inference = iota
	// InferAsAsked joins every bundle with no finding, since the authors asked for an order by version.
	InferAsAsked
	// InferForLackOfFBC is InferAndReport for a package whose real graph is in a file-based catalog.
	InferForLackOfFBC
	// InferNothing leaves out what no declared edge joins to the highest head.
	InferNothing
)

// Join gives one head to a channel of single bundles, which must have no cycle and come from the lowest version up.
// Where the declared edges leave several heads, each chain is linked to the next lower head, and never by an edge that leads down.
// The result starts with the head, and goes on from the highest version down.
func Join(ascending []Entry) []Entry {
	declared := New(ascending)
	j := joiner{Channel: declared, joined: slices.Clone(ascending), skipped: maps.Clone(declared.skipped), below: map[string]bool{}, onChain: map[string]bool{}}
	var lowerHead Entry
	for i, head := range declared.Heads() {
		if i > 0 {
			j.link(head, lowerHead)
		}
		for entry, present := j.current(head.Name); present && !j.onChain[entry.Name] && !j.skipped[entry.Name]; entry, present = j.current(entry.Replaces) {
			j.onChain[entry.Name] = true
		}
		j.addPredecessors(j.below, head.Name)
		lowerHead = head
	}
	head, _ := j.current(lowerHead.Name)
	slices.Reverse(j.joined)
	return append([]Entry{head}, slices.DeleteFunc(j.joined, func(e Entry) bool { return e.Name == head.Name })...)
}

// JoinDeclared is Join without inferred edges. It leaves out the entries that would need one, and returns their names, the lowest first.
func JoinDeclared(ascending []Entry) (joined []Entry, leftOut []string) {
	declared := New(ascending)
	heads := declared.Heads()
	kept := declared.leadingTo(heads[len(heads)-1])
	for {
		entries := slices.DeleteFunc(slices.Clone(ascending), func(e Entry) bool { return !kept[e.Name] })
		joined = Join(entries)
		i := slices.IndexFunc(joined, func(e Entry) bool { return len(e.Inferred) > 0 })
		if i < 0 {
			break
		}
		// A skipRange does not always spare an edge, as when its entry is one that OLM v0 never takes. The head that was linked by this edge goes.
		lowerHeads := New(entries).Heads()
		lowerHeads = slices.DeleteFunc(lowerHeads[:len(lowerHeads)-1], func(e Entry) bool { return Compare(e.Node, joined[i].Node) > 0 })
		delete(kept, lowerHeads[len(lowerHeads)-1].Name)
	}
	for _, entry := range ascending {
		if !kept[entry.Name] {
			leftOut = append(leftOut, entry.Name)
		}
	}
	return joined, leftOut
}

// leadingTo returns a head with the entries from which declared edges, skipRanges among them, lead to it.
func (c *Channel) leadingTo(head Entry) map[string]bool {
	found := map[string]bool{head.Name: true}
	for queue := []Entry{head}; len(queue) > 0; queue = queue[1:] {
		for _, older := range c.entries {
			if newer := queue[0]; !found[older.Name] && (newer.Supersedes(older.Name) || c.coversLower(newer.Name, older.Name)) {
				found[older.Name], queue = true, append(queue, older)
			}
		}
	}
	return found
}

// coversLower reports whether one entry's skipRange has another entry, whose version is not above its own.
func (c *Channel) coversLower(newer, older string) bool {
	i, hasNewer := c.position[newer]
	k, hasOlder := c.position[older]
	return hasNewer && hasOlder && c.ranges[i] != nil && c.ranks()[k].known && c.ranges[i](c.ranks()[k].version) && c.ranks()[k].compare(c.ranks()[i]) <= 0
}

// joiner holds the declared channel beside the entries as they are so far.
type joiner struct {
	*Channel
	joined  []Entry
	skipped map[string]bool
	// below has every name that leads to the last head that was linked, and onChain those among them that upgrades pass through.
	below, onChain map[string]bool
}

func (j *joiner) current(name string) (Entry, bool) {
	if i, present := j.position[name]; present {
		return j.joined[i], true
	}
	return Entry{}, false
}

// addPredecessors adds a name to a set, with every name that leads to it.
func (j *joiner) addPredecessors(set map[string]bool, name string) {
	if set[name] {
		return
	}
	set[name] = true
	entry, _ := j.current(name)
	for _, older := range entry.Predecessors() {
		j.addPredecessors(set, older)
	}
}

// link makes a lower head lead to the oldest entry of a head's chain that is not below it.
func (j *joiner) link(head, lowerHead Entry) {
	// The chain ends where it forks from a lower one, and before a skipped entry, since OLM v0 never upgrades to that.
	chain, interleaved := []Entry{head}, false
	for {
		older, present := j.current(chain[len(chain)-1].Replaces)
		if !present || j.below[older.Name] || j.skipped[older.Name] {
			break
		}
		if interleaved = Compare(older.Node, lowerHead.Node) < 0; interleaved {
			break
		}
		chain = append(chain, older)
	}
	oldest := &j.joined[j.position[chain[len(chain)-1].Name]]
	declared := *oldest
	if interleaved {
		j.linkInterleaved(oldest, lowerHead.Name)
	} else {
		// What it replaced keeps its upgrade as a skip, unless the lower chain now leads there.
		if oldest.Replaces != "" && !j.onChain[oldest.Replaces] {
			j.skip(oldest, oldest.Replaces)
		}
		oldest.Replaces = lowerHead.Name
	}
	// An upgrade that a skipRange of the chain declares is not invented by giving it an edge, which OLM needs to find the head.
	for _, name := range oldest.Predecessors() {
		covered := slices.ContainsFunc(chain, func(e Entry) bool { return j.coversLower(e.Name, name) })
		if !covered && !declared.Supersedes(name) && !slices.Contains(oldest.Inferred, name) {
			oldest.Inferred = append(oldest.Inferred, name)
		}
	}
}

// linkInterleaved is for a lower head whose version falls between an entry and the one that it replaces. Only one of the two
// branches can stay on the replaces chain. The entry skips the shorter branch whole, so that no version on it is left stuck.
func (j *joiner) linkInterleaved(entry *Entry, lowerHead string) {
	own := map[string]bool{}
	j.addPredecessors(own, entry.Replaces)
	only := func(these, others map[string]bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(these)), func(name string) bool {
			older, present := j.current(name)
			return others[name] || (present && Compare(older.Node, entry.Node) > 0)
		})
	}
	branch := only(j.below, own)
	if ownBranch := only(own, j.below); len(ownBranch) < len(branch) {
		branch, entry.Replaces = ownBranch, lowerHead
	}
	for _, name := range branch {
		j.skip(entry, name)
	}
}

func (j *joiner) skip(entry *Entry, name string) {
	if !slices.Contains(entry.Skips, name) {
		entry.Skips = append(slices.Clip(entry.Skips), name)
	}
	j.skipped[name] = true
	delete(j.onChain, name)
}
