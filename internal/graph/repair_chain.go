package graph

import (
	"cmp"
	"slices"

	"catalogsync/internal/lists"
)

// buildChain chooses the head, and links the entries that OLM v0 may upgrade to. They are the source's, in its order,
// so that each step stays where it was. Only where the head is left out may entries that the source skipped join them.
func (r *repair) buildChain() {
	sourceChain := lists.Map(r.source.Chain(), func(entry Entry) int { return r.source.position[entry.Name] })
	r.head = r.chooseHead(sourceChain)
	for i := range r.draft.entries {
		r.forget(i, r.source.entries[r.head].Name)
	}
	r.offered[r.head] = true
	chain, rest := []int{r.head}, sourceChain
	if r.wasOffered(r.head) {
		rest = sourceChain[slices.Index(sourceChain, r.head)+1:]
	} else {
		r.withdrawShortcuts(r.head)
		rest = slices.DeleteFunc(slices.Clone(rest), func(i int) bool { return i == r.head })
		rest = rest[max(0, slices.IndexFunc(rest, r.keptAndWasOffered)):]
		chain = r.extend(chain, rest)
	}
	// Skipped entries stay on the chain only where offered ones lie behind them.
	for len(rest) > 0 && !r.keptAndWasOffered(rest[len(rest)-1]) {
		rest = rest[:len(rest)-1]
	}
	for _, i := range rest {
		if r.kept[i] && !r.offered[i] && r.mayReplace(chain[len(chain)-1], i) {
			chain = append(chain, i)
			r.offered[i] = r.wasOffered(i)
		}
	}
	// opm reaches nothing behind a skipped entry.
	if r.head != sourceChain[0] && !slices.ContainsFunc(chain, func(i int) bool { return !r.offered[i] }) {
		chain = r.extend(chain, nil)
	}
	r.link(chain)
	choices := slices.DeleteFunc(chain, func(i int) bool { return !r.offered[i] })
	r.draft.choices[V0] = func() []int { return choices }
}

// chooseHead returns the source's head if it is kept, and else the newest kept entry.
func (r *repair) chooseHead(sourceChain []int) int {
	if r.kept[sourceChain[0]] {
		return sourceChain[0]
	}
	return slices.MaxFunc(r.draft.choices[V1](), func(a, b int) int { return cmp.Compare(r.standing(a), r.standing(b)) })
}

func (r *repair) wasOffered(i int) bool { return r.offeredBefore.Bit(i) == 1 }

func (r *repair) keptAndWasOffered(i int) bool { return r.kept[i] && r.wasOffered(i) }

func (r *repair) mayReplace(newer, older int) bool {
	return r.source.entries[newer].Replaces == r.source.entries[older].Name || r.mayAdd(r.origins[older], newer)
}

// extend follows the replaces of a chain's last entry through what only left-out entries skipped, so that the channel
// is as it was before they came. It stops above the first kept entry of rest, which is to follow.
func (r *repair) extend(chain, rest []int) []int {
	next := slices.IndexFunc(rest, r.keptAndWasOffered)
	visited := map[int]bool{}
	for at := chain[len(chain)-1]; ; {
		i, present := r.source.position[r.source.entries[at].Replaces]
		if !present || visited[i] || slices.Contains(chain, i) {
			return chain
		}
		at = i
		visited[i] = true
		if !r.kept[i] {
			continue
		}
		if r.wasOffered(i) || r.skippedByKept(i) || !r.mayReplace(chain[len(chain)-1], i) {
			return chain
		}
		fitsAboveRest := next < 0 || r.mayAdd(r.origins[rest[next]], i)
		if !fitsAboveRest || r.hasRequiredStep(r.origins[i]) || len(r.shortcutsTo(i)) > 0 {
			return chain
		}
		chain = append(chain, i)
		r.offered[i] = true
	}
}

func (r *repair) skippedByKept(i int) bool {
	return slices.ContainsFunc(r.source.later[i], func(k int) bool {
		return r.kept[k] && slices.Contains(r.draft.entries[k].Skips, r.source.entries[i].Name)
	})
}

// requiredSteps returns the kept entries, other than the new head, that OLM v0 had to pass on its way from an origin.
func (r *repair) requiredSteps(from origin) (steps []int) {
	required := r.required()(from.Node)
	for i, kept := range r.kept {
		if kept && i != r.head && required.Bit(i) == 1 && r.source.entries[i].Name != from.Name {
			steps = append(steps, i)
		}
	}
	return steps
}

func (r *repair) hasRequiredStep(from origin) bool { return len(r.requiredSteps(from)) > 0 }

// shortcutsTo returns the origins that could pass a required step by, if OLM v0 began to offer an entry that the source skipped.
func (r *repair) shortcutsTo(i int) []origin {
	entry, inRange := r.source.entries[i], r.spans.within(r.source.ranges[i])
	return slices.DeleteFunc(slices.Clone(r.origins), func(o origin) bool {
		covered := o.span != noSpan && inRange[o.span]
		return o.Name == entry.Name || (!covered && !entry.Supersedes(o.Name)) || !r.hasRequiredStep(o)
	})
}

func (r *repair) withdrawShortcuts(i int) {
	for _, from := range r.shortcutsTo(i) {
		r.withdraw(from, i)
	}
}

// link makes each entry of the chain replace the next. What it replaced before keeps its upgrade as a skip, unless that is on the chain.
func (r *repair) link(chain []int) {
	for k, i := range chain[:len(chain)-1] {
		entry, older := &r.draft.entries[i], r.source.entries[chain[k+1]].Name
		if was, held := r.source.position[entry.Replaces]; entry.Replaces != "" && entry.Replaces != older && (!held || !r.offered[was]) {
			r.draft.entries[i].skip(entry.Replaces)
		}
		entry.Replaces = older
	}
	// What the last entry replaces may lead back into the chain, if that has been reordered.
	for visited := slices.Clone(chain); ; {
		last := &r.draft.entries[visited[len(visited)-1]]
		i, held := r.source.position[last.Replaces]
		if !held || !r.kept[i] {
			return
		}
		if slices.Contains(visited, i) {
			last.Replaces = ""
			return
		}
		visited = append(visited, i)
	}
}
