package graph

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"sync"
)

// withdrawDowngrades removes the edges that lead back and that an OLM would now take, because what it took before is left out.
func (r *repair) withdrawDowngrades() {
	for _, from := range r.origins {
		for _, olm := range []OLM{V0, V1} {
			for withdrawn := true; withdrawn; {
				withdrawn = r.withdrawDowngrade(olm, from)
			}
		}
	}
}

func (r *repair) withdrawDowngrade(olm OLM, from origin) bool {
	step, found := r.draft.Next(olm, from.Node)
	i := r.source.position[step.Name]
	if !found || from.span == noSpan || from.floor <= r.standing(i) {
		return false
	}
	// The name of a kept entry holds it in the channel.
	if k, held := r.source.position[from.Name]; held && r.kept[k] && step.Supersedes(from.Name) {
		return false
	}
	if before, _ := r.source.Next(olm, from.Node); before.Name == step.Name {
		return false
	}
	r.withdraw(from, i)
	// OLM v1 also steps to another bundle of the installed version, by no edge that could be withdrawn.
	after, _ := r.draft.Next(olm, from.Node)
	return after.Name != step.Name
}

// arrives follows an OLM from a node to a head. known has the entries that were found to arrive before, and gains more.
func arrives(c *Channel, olm OLM, from Node, known map[string]bool) bool {
	head := c.entries[c.choices[V0]()[0]].Name
	passed := map[string]bool{}
	for from.Name != head && (len(passed) == 0 || !known[from.Name]) {
		step, found := c.Next(olm, from)
		if !found || passed[step.Name] {
			return false
		}
		passed[step.Name] = true
		from = step.Node
	}
	maps.Copy(known, passed)
	return true
}

func (r *repair) arrived(olm OLM, from Node) bool {
	return arrives(r.source.Channel, olm, from, r.sourceArrivals[olm])
}

// arrives reports whether an OLM gets as far as it can in the draft. A new head may follow a higher version, and OLM v1 stays at that.
func (r *repair) arrives(olm OLM, from Node) bool {
	if olm == V1 && !r.keepsHead() && r.isHigherThanHead(r.draft.choices[V1]()[0]) {
		steps, _ := r.draft.Path(V1, from)
		if len(steps) > 0 {
			from = steps[len(steps)-1].Node
		}
		i, held := r.source.position[from.Name]
		return held && r.kept[i] && (i == r.head || r.isHigherThanHead(i))
	}
	return arrives(r.draft, olm, from, r.draftArrivals[olm])
}

// leadOn gives one edge to each origin that an OLM took to the source's head, and no longer takes to the new one.
// An edge that OLM v0 needs serves OLM v1 too, so OLM v0 comes first.
func (r *repair) leadOn(olm OLM) {
	// Kept entries go first and from the top, since the others' edges lead to them. A name alone goes last, to follow its version.
	turn := func(o origin) int {
		if i, held := r.source.position[o.Name]; held && r.kept[i] {
			return 0
		} else if o.span == noSpan && !held {
			return 2
		}
		return 1
	}
	for _, from := range slices.SortedStableFunc(slices.Values(r.origins), func(a, b origin) int {
		return cmp.Or(turn(a)-turn(b), cmp.Compare(b.floor, a.floor))
	}) {
		if !r.arrived(olm, from.Node) || r.arrives(olm, from.Node) {
			continue
		}
		// To skip an entry of the chain would take it from OLM v0.
		if i, held := r.source.position[from.Name]; held && r.offered[i] {
			from.byRange = true
		}
		for _, target := range r.targets(olm, from) {
			if r.mayAdd(from, target) && !r.wouldMislead(from, target) && r.tryEdge(olm, from, target) {
				break
			}
		}
	}
}

// wouldMislead reports whether an edge from an origin that has only a version, or only a name, would let the one that has
// both pass a required step by. That one is what a cluster really runs, and it gets its own edge.
func (r *repair) wouldMislead(from origin, target int) bool {
	if !r.offered[target] {
		return false
	}
	r.source.budget.spend(len(r.origins))
	return slices.ContainsFunc(r.origins, func(o origin) bool {
		sharesEdge := (from.byRange && o.span == from.span) || (!from.byRange && o.Name == from.Name)
		if !sharesEdge || o.Name == "" || o.Node == from.Node || slices.Contains(r.draft.offers(o.Node), target) {
			return false
		}
		stillPassed := r.required()(r.source.entries[target].Node)
		return slices.ContainsFunc(r.requiredSteps(o), func(step int) bool { return step != target && stillPassed.Bit(step) == 0 })
	})
}

// targets returns where an edge from an origin may lead, the best first: past left-out entries alone, which passes no
// required step by; then, should those all lie before it, further along the source's path; then to the head;
// and, if that would mislead, to any step before it.
func (r *repair) targets(olm OLM, from origin) []int {
	offers, common := asBits(r.source.offers(from.Node)), new(big.Int)
	hasRequiredStep := sync.OnceValue(func() bool { return r.hasRequiredStep(from) })
	var targets []int
	r.source.budget.spend(len(r.draft.choices[olm]()) * (1 + len(r.kept)/256))
	for _, target := range r.draft.choices[olm]() {
		if common.And(offers, r.bridgesTo(olm, target)).Sign() != 0 && (olm == V1 || r.wasOffered(target) || !hasRequiredStep()) {
			targets = append(targets, target)
		}
	}
	targets = r.declaredFirst(from, targets)
	if !slices.ContainsFunc(targets, func(i int) bool { return r.mayAdd(from, i) }) && len(targets) > 0 {
		steps, _ := r.source.Path(olm, from.Node)
		for _, step := range steps {
			if i := r.source.position[step.Name]; r.kept[i] && (olm == V1 || r.offered[i]) {
				targets = append(targets, i)
			}
		}
	}
	return append(append(targets, r.head), r.draft.choices[V0]()[1:]...)
}

// declaredFirst puts the targets last that only a path with an inferred edge leads to, and of those the nearest first.
// Such a path may end in a jump, which the author allows only from where it starts.
func (r *repair) declaredFirst(from origin, targets []int) []int {
	if len(targets) < 2 || r.declared() == nil {
		return targets
	}
	offers := asBits(r.declared().offers(from.Node))
	var declared, inferred []int
	for _, target := range targets {
		if new(big.Int).And(offers, r.declaredBridgesTo(target)).Sign() != 0 {
			declared = append(declared, target)
		} else {
			inferred = append(inferred, target)
		}
	}
	slices.SortFunc(inferred, func(a, b int) int { return cmp.Compare(r.standing(a), r.standing(b)) })
	return append(declared, inferred...)
}

// declaredBridgesTo is bridgesTo along the author's edges alone.
func (r *repair) declaredBridgesTo(target int) *big.Int {
	if r.declaredBridges[target] == nil {
		r.declaredBridges[target] = r.declared().towards(target, func(i int) bool { return !r.kept[i] })
	}
	return r.declaredBridges[target]
}

// bridgesTo returns a target, and the left-out entries that lead to it by way of left-out entries alone.
func (r *repair) bridgesTo(olm OLM, target int) *big.Int {
	if r.bridges[olm][target] == nil {
		r.bridges[olm][target] = r.source.towards(target, func(i int) bool { return !r.kept[i] && (olm == V1 || r.wasOffered(i)) })
	}
	return r.bridges[olm][target]
}

// tryEdge adds an edge, if the origin then arrives.
func (r *repair) tryEdge(olm OLM, from origin, target int) bool {
	if from.byRange && from.span == noSpan || from.Name == r.source.entries[target].Name {
		return false
	}
	skips, wasCovered := r.draft.entries[target].Skips, false
	if from.byRange {
		wasCovered = r.cover(target, from.span, true)
	} else {
		r.draft.entries[target].skip(from.Name)
	}
	if r.arrives(olm, from.Node) {
		return true
	}
	r.draft.entries[target].Skips = skips
	if from.byRange {
		r.cover(target, from.span, wasCovered)
	}
	return false
}

// anchor has each kept entry that OLM v0 is not offered skipped by one that hangs on the chain. So the channel has one head,
// opm finds nothing stranded, and what the source skipped stays skipped. It returns the entries for which there is no such edge.
func (r *repair) anchor() (loose []int) {
	anchored := make([]bool, len(r.kept))
	var mark func(i int)
	mark = func(i int) {
		anchored[i] = true
		for _, name := range r.draft.entries[i].Skips {
			if k, held := r.source.position[name]; held && r.kept[k] && !anchored[k] {
				mark(k)
			}
		}
	}
	for _, i := range r.draft.choices[V0]() {
		mark(i)
	}
	existing := func(i int) []int {
		offers := asBits(r.draft.offers(r.source.entries[i].Node))
		return slices.DeleteFunc(slices.Concat(r.draft.choices[V0](), r.draft.choices[V1]()), func(k int) bool { return offers.Bit(k) == 0 })
	}
	invented := func(i int) []int { return slices.Concat(r.targets(V1, r.origins[i]), r.draft.choices[V1]()) }
	anchorOne := func(targetsOf func(int) []int) bool {
		for _, i := range r.draft.choices[V1]() {
			if anchored[i] {
				continue
			}
			name := r.source.entries[i].Name
			for _, target := range targetsOf(i) {
				if anchored[target] && (r.mayAdd(r.origins[i], target) || r.draft.entries[target].Supersedes(name)) {
					r.draft.entries[target].skip(name)
					mark(i)
					return true
				}
			}
		}
		return false
	}
	// An edge that is there already only needs to be a skip as well, which opens no new path.
	for added := true; added; {
		added = anchorOne(existing) || anchorOne(invented)
	}
	return slices.DeleteFunc(slices.Clone(r.draft.choices[V1]()), func(i int) bool { return anchored[i] })
}
