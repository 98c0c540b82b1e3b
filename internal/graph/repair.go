package graph

import (
	"math/big"
	"math/bits"
	"slices"
	"sync"

	"github.com/blang/semver/v4"

	"catalogsync/internal/lists"
)

// Repair returns a valid channel with only the entries to keep, and with the edges that strand nobody: whatever reached
// the old head under an OLM, and comes before the new one, reaches that. No added edge leads back or past a required step.
//
// The entries keep their order. notJoined names those that were to be kept, and that only an edge that leads back could join.
// ofPackage is the sequence of all the package's bundles, since an entry may name one that is only in another channel. It may be nil.
// The only error is ErrTooCostly.
func (c *Channel) Repair(keep func(name string) bool, ofPackage *Sequence, budget *Budget) (entries []Entry, notJoined []string, err error) {
	kept := lists.Map(c.entries, func(entry Entry) bool { return keep(entry.Name) })
	switch {
	case !slices.Contains(kept, false):
		return slices.Clone(c.entries), nil, nil
	case !slices.Contains(kept, true):
		return nil, nil, nil
	}
	if ofPackage == nil {
		ofPackage = NewSequence(c.entries)
	}
	sequence := ofPackage.Within(c.entries)
	defer func() {
		if cause := recover(); cause == any(ErrTooCostly) {
			entries, notJoined, err = nil, nil, ErrTooCostly
		} else if cause != nil {
			panic(cause)
		}
	}()
	source := *c
	source.budget = budget
	// The channel remembers steps from earlier calls, and what a repair costs must not depend on those.
	source.steps = newSteps(len(c.entries))
	for {
		r := newRepair(&source, kept, sequence)
		r.buildChain()
		r.withdrawDowngrades()
		r.leadOn(V0)
		r.leadOn(V1)
		loose := r.anchor()
		if len(loose) == 0 {
			return r.result(), notJoined, nil
		}
		for _, i := range loose {
			kept[i] = false
			notJoined = append(notJoined, c.entries[i].Name)
		}
	}
}

// repair is one channel on its way from the source's form to the served one. Entries are known by their positions in the source.
type repair struct {
	source  paths
	kept    []bool
	head    int
	origins []origin
	spans   spans
	// draft has every entry of the source, of which its choices have only the kept ones. It is the one Channel that changes.
	draft *Channel
	// offered marks the draft's choices of OLM v0. Every other kept entry ends up skipped.
	offered []bool
	// offeredBefore marks the source's.
	offeredBefore *big.Int
	// covered has the spans of each skipRange that has been touched.
	covered map[int][]bool

	required func() func(from Node) *big.Int
	// sourceArrivals and draftArrivals remember, for each OLM, which entries reach the head.
	sourceArrivals, draftArrivals [2]map[string]bool
	bridges                       [2]map[int]*big.Int
	// declared gives the source without its inferred edges, or nil if it has none.
	declared        func() *paths
	declaredBridges map[int]*big.Int
}

func newRepair(source *Channel, kept []bool, sequence *Sequence) *repair {
	r := &repair{source: newPaths(source), kept: kept, offered: make([]bool, len(kept)), covered: map[int][]bool{}}
	r.origins, r.spans = source.origins(sequence)
	r.offeredBefore = asBits(source.choices[V0]())
	r.required = sync.OnceValue(r.source.requiredUnderV0)
	r.declared, r.declaredBridges = sync.OnceValue(source.declaredPaths), map[int]*big.Int{}
	r.draft = &Channel{
		entries: slices.Clone(source.entries), ranges: slices.Clone(source.ranges),
		position: source.position, ranks: source.ranks, rangeSizes: slices.Clone(source.rangeSizes), budget: source.budget,
	}
	ofV1 := slices.DeleteFunc(slices.Clone(source.choices[V1]()), func(i int) bool { return !kept[i] })
	r.draft.choices[V1] = func() []int { return ofV1 }
	for olm := range r.bridges {
		r.sourceArrivals[olm], r.draftArrivals[olm], r.bridges[olm] = map[string]bool{}, map[string]bool{}, map[int]*big.Int{}
	}
	return r
}

func (r *repair) rank(i int) rank { return r.source.ranks()[i] }

// standing returns an entry's place in the sequence. The origin of an entry has that entry's position.
func (r *repair) standing(i int) standing { return r.origins[i].floor }

// mayAdd reports whether an edge may be added. It must not lead back, and a skipRange must not take in its own entry.
// Nor may it take OLM v1 from its way to the source's head to a higher version, where it would stay.
func (r *repair) mayAdd(from origin, to int) bool {
	if from.floor > r.standing(to) || (from.byRange && (!r.rank(to).known || from.span == r.origins[to].span)) {
		return false
	}
	return !r.keepsHead() || !r.isHigherThanHead(to) || !r.arrived(V1, from.Node)
}

func (r *repair) keepsHead() bool { return r.head == r.source.choices[V0]()[0] }

func (r *repair) isHigherThanHead(i int) bool {
	return r.rank(r.head).known && r.rank(i).compare(r.rank(r.head)) > 0
}

// forget takes a name out of an entry's replaces and skips.
func (r *repair) forget(i int, name string) {
	entry := &r.draft.entries[i]
	if !entry.Supersedes(name) {
		return
	}
	if entry.Replaces == name {
		entry.Replaces = ""
	}
	entry.Skips = slices.DeleteFunc(slices.Clone(entry.Skips), func(skipped string) bool { return skipped == name })
}

// cover puts a span into an entry's skipRange or takes it out, and returns whether it was in.
func (r *repair) cover(i, span int, in bool) (was bool) {
	if r.covered[i] == nil {
		covered := r.spans.within(r.source.ranges[i])
		r.draft.rangeSizes[i] = bits.Len(uint(len(covered)))
		r.covered[i] = covered
		r.draft.ranges[i] = func(version semver.Version) bool { return covered[r.spans.of(version)] }
	}
	was = r.covered[i][span]
	r.covered[i][span] = in
	return was
}

// withdraw removes the edges from an origin to an entry.
func (r *repair) withdraw(from origin, i int) {
	r.forget(i, from.Name)
	if from.span != noSpan {
		r.cover(i, from.span, false)
	}
}

// result returns the kept entries, with each added edge marked.
func (r *repair) result() []Entry {
	var entries []Entry
	for i, entry := range r.draft.entries {
		if !r.kept[i] {
			continue
		}
		declared := r.source.entries[i]
		leadingHere := sync.OnceValue(func() *big.Int { return r.source.towards(i, func(int) bool { return true }) })
		hadPath := func(matches func(origin) bool) bool {
			r.source.budget.spend(len(r.origins))
			return slices.ContainsFunc(r.origins, func(o origin) bool {
				return matches(o) && slices.ContainsFunc(r.source.offers(o.Node), func(k int) bool { return leadingHere().Bit(k) == 1 })
			})
		}
		entry.Inferred, entry.Bridged = nil, nil
		for _, name := range slices.Compact(slices.Sorted(slices.Values(entry.Predecessors()))) {
			switch isNew := !declared.Supersedes(name); {
			case slices.Contains(declared.Inferred, name), isNew && !hadPath(func(o origin) bool { return o.Name == name }):
				entry.Inferred = append(entry.Inferred, name)
			case slices.Contains(declared.Bridged, name), isNew:
				entry.Bridged = append(entry.Bridged, name)
			}
		}
		if r.covered[i] != nil {
			r.writeRanges(&entry, i, func(span int) bool { return hadPath(func(o origin) bool { return o.span == span }) })
		}
		entries = append(entries, entry)
	}
	return entries
}

// writeRanges spells out an entry's skipRange. The author's text stays at its start, unless some of that was withdrawn.
func (r *repair) writeRanges(entry *Entry, i int, hadPath func(span int) bool) {
	before, now := r.spans.within(r.source.ranges[i]), r.covered[i]
	added, bridged, inferred := make([]bool, len(now)), make([]bool, len(now)), make([]bool, len(now))
	narrowed := false
	for span := range now {
		narrowed = narrowed || (before[span] && !now[span])
		added[span] = now[span] && !before[span]
		bridged[span] = added[span] && hadPath(span)
		inferred[span] = added[span] && !bridged[span]
	}
	switch {
	case narrowed, r.source.ranges[i] == nil && slices.Contains(added, true):
		entry.SkipRange = r.spans.format(now)
	default:
		entry.SkipRange = either(entry.SkipRange, r.spans.format(added))
	}
	entry.BridgedRange = either(entry.BridgedRange, r.spans.format(bridged))
	entry.InferredRange = either(entry.InferredRange, r.spans.format(inferred))
}

func either(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + " || " + b
}
