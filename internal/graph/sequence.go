package graph

import (
	"cmp"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/maruel/natural"

	"catalogsync/internal/lists"
)

// Sequence has bundles from the oldest to the newest. The author's edges come first, since vendors renumber, and follow
// 1.0.1 by 1.0.1-1. Where no path leads between two bundles, or paths lead both ways, their versions decide. It never changes.
type Sequence struct {
	nodes    []Node
	ranks    []rank
	position map[string]int
	// lowestFrom has, for each position, the lowest known version from there on. It ends where no version is known.
	lowestFrom []rank
}

// NewSequence orders the bundles of some entries. A bundle may have one for each of its channels.
func NewSequence(entries []Entry) *Sequence {
	ranks := map[string]rank{}
	var nodes []Node
	for _, entry := range entries {
		if _, seen := ranks[entry.Name]; !seen {
			ranks[entry.Name] = rankOf(entry.Node)
			nodes = append(nodes, entry.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(ranks[a.Name].compare(ranks[b.Name]), natural.Compare(a.Name, b.Name))
	})
	return sequenceOf(nodes).Within(entries)
}

// SequenceOfChannels orders the bundles of a package's channels.
func SequenceOfChannels(channels ...*Channel) *Sequence {
	return NewSequence(lists.FlatMap(channels, func(channel *Channel) []Entry { return channel.entries }))
}

// sequenceOf takes the nodes in the order given.
func sequenceOf(nodes []Node) *Sequence {
	s := &Sequence{nodes: nodes, ranks: make([]rank, len(nodes)), position: make(map[string]int, len(nodes))}
	var lowest rank
	for i, node := range slices.Backward(nodes) {
		s.position[node.Name], s.ranks[i] = i, rankOf(node)
		if s.ranks[i].known && (!lowest.known || s.ranks[i].compare(lowest) < 0) {
			lowest = s.ranks[i]
		}
		if lowest.known {
			s.lowestFrom = append(s.lowestFrom, lowest)
		}
	}
	slices.Reverse(s.lowestFrom)
	return s
}

// Within returns the sequence for one channel of a package, whose own edges come before those of the others.
// The sequence must have the bundles of all the entries.
func (s *Sequence) Within(entries []Entry) *Sequence {
	// Names go first. A range such as <1.0.1 covers 1.0.1-1 whether or not its author thought of that.
	s = s.following(s.namedEdges(entries), nil)
	named, ranged := s.namedEdges(entries), s.rangedEdges(entries)
	return s.following(ranged, named.forward())
}

// Compare orders two bundles. One that the sequence lacks is placed by its version.
func (s *Sequence) Compare(a, b Node) int {
	if order := cmp.Compare(s.standing(a), s.standing(b)); order != 0 {
		return order
	}
	return Compare(a, b)
}

// standing is a place in a sequence. That of its i-th bundle is 2i+1, and the even ones are the gaps around those.
type standing int

func (s *Sequence) standing(node Node) standing {
	if i, present := s.position[node.Name]; present {
		return standing(2*i + 1)
	}
	return s.standingOfVersion(rankOf(node))
}

// standingOfVersion returns the gap after the last bundle with a lower version.
func (s *Sequence) standingOfVersion(version rank) standing {
	i, _ := slices.BinarySearchFunc(s.lowestFrom, version, rank.compare)
	return standing(2 * i)
}

func (s *Sequence) namedEdges(entries []Entry) edges {
	found := make(edges, len(s.nodes))
	for _, entry := range entries {
		to := s.position[entry.Name]
		for _, name := range entry.Predecessors() {
			if from, present := s.position[name]; present && from != to {
				found[to] = append(found[to], from)
			}
		}
	}
	return found
}

func (s *Sequence) rangedEdges(entries []Entry) edges {
	type ranged struct{ name, text string }
	found, seen := make(edges, len(s.nodes)), map[ranged]bool{}
	for _, entry := range entries {
		key := ranged{entry.Name, entry.SkipRange}
		if entry.SkipRange == "" || seen[key] {
			continue
		}
		seen[key] = true
		covers, err := semver.ParseRange(entry.SkipRange)
		if err != nil {
			continue
		}
		to := s.position[entry.Name]
		versions := newSkipRange(s.ranks[to], covers)
		for from, older := range s.ranks {
			if from != to && versions.speaksFor(older) && covers(older.version) {
				found[to] = append(found[to], from)
			}
		}
	}
	return found
}

// skipRange is an entry's range, as far as it says what comes before that entry.
type skipRange struct {
	covers semver.Range
	entry  rank
	// isOpen is set if it has the entry's own version, as >=1.0.0 may. It then says nothing of the versions above.
	isOpen bool
}

func newSkipRange(entry rank, covers semver.Range) skipRange {
	return skipRange{covers: covers, entry: entry, isOpen: !entry.known || covers(entry.version)}
}

// speaksFor reports whether a version comes before the entry, should the range cover it.
func (r skipRange) speaksFor(other rank) bool {
	return other.known && (!r.isOpen || other.compare(r.entry) < 0)
}

// following returns the sequence in which the edges lead forward, as those that are settled do already.
// An edge that leads back and lies on a cycle is passed over.
func (s *Sequence) following(wanted, settled edges) *Sequence {
	if !wanted.leadBack() {
		return s
	}
	for to, from := range settled {
		wanted[to] = append(wanted[to], from...)
	}
	return sequenceOf(lists.Map(wanted.withoutCycles().sorted(), func(position int) Node { return s.nodes[position] }))
}
