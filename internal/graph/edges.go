package graph

import "slices"

// edges has, for each position of a sequence, the positions from which an edge leads there.
type edges [][]int

func (e edges) leadBack() bool {
	for to, from := range e {
		if len(from) > 0 && slices.Max(from) > to {
			return true
		}
	}
	return false
}

func (e edges) where(keep func(from, to int) bool) edges {
	kept := make(edges, len(e))
	for to := range e {
		kept[to] = slices.DeleteFunc(slices.Clone(e[to]), func(from int) bool { return !keep(from, to) })
	}
	return kept
}

func (e edges) forward() edges { return e.where(func(from, to int) bool { return from < to }) }

func (e edges) reversed() edges {
	turned := make(edges, len(e))
	for to := range e {
		for _, from := range e[to] {
			turned[from] = append(turned[from], to)
		}
	}
	return turned
}

// visit calls done for a position and for all that leads to it, the earlier first. It passes over those that were seen.
func (e edges) visit(position int, seen []bool, done func(position int)) {
	if seen[position] {
		return
	}
	seen[position] = true
	for _, from := range e[position] {
		e.visit(from, seen, done)
	}
	done(position)
}

// leadingTo marks some positions, and all from which a path leads to one of them.
func (e edges) leadingTo(positions []int) []bool {
	seen := make([]bool, len(e))
	for _, position := range positions {
		e.visit(position, seen, func(int) {})
	}
	return seen
}

// withoutCycles drops the edges that lead back within a strongly connected component, which Kosaraju's algorithm finds.
func (e edges) withoutCycles() edges {
	var finished []int
	seen := make([]bool, len(e))
	for position := range e {
		e.visit(position, seen, func(i int) { finished = append(finished, i) })
	}
	clear(seen)
	component, turned := make([]int, len(e)), e.reversed()
	for _, root := range slices.Backward(finished) {
		turned.visit(root, seen, func(i int) { component[i] = root })
	}
	return e.where(func(from, to int) bool { return from < to || component[from] != component[to] })
}

// sorted returns the positions in an order in which every edge leads forward. There must be no cycle.
// It fills the order from its end, so that a bundle moves back to before its successor, and none is moved past later ones.
func (e edges) sorted() []int {
	successors := make([]int, len(e))
	var ready, order []int
	for position, to := range e.reversed() {
		successors[position] = len(to)
		if len(to) == 0 {
			ready = append(ready, position)
		}
	}
	for len(ready) > 0 {
		last := ready[len(ready)-1]
		ready, order = ready[:len(ready)-1], append(order, last)
		for _, from := range e[last] {
			successors[from]--
			if successors[from] == 0 {
				at, _ := slices.BinarySearch(ready, from)
				ready = slices.Insert(ready, at, from)
			}
		}
	}
	slices.Reverse(order)
	return order
}
