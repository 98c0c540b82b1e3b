package graph

import "github.com/blang/semver/v4"

// AtMost reports whether a bundle's version is within a pin's ceiling. A ceiling with no build metadata takes in every build
// of its version, and one that is no version takes in everything.
func AtMost(bundle Node, ceiling string) bool {
	highest, err := semver.ParseTolerant(ceiling)
	if err == nil && len(highest.Build) > 0 {
		return Compare(bundle, Node{Version: ceiling}) <= 0
	}
	return err != nil || rankOf(bundle).version.LTE(highest)
}

// HasVersion reports whether a bundle has a version. One with no build metadata takes in every build.
func HasVersion(bundle Node, version string) bool {
	wanted, own := rankOf(Node{Version: version}), rankOf(bundle)
	return wanted.known && own.known && own.version.EQ(wanted.version) && (len(wanted.version.Build) == 0 || own.compare(wanted) == 0)
}

// PastPin returns the names of the bundles that a pin leaves out. What the author's edges put after the pinned version goes,
// and what they put before it stays. Any other bundle goes if its version is higher.
func PastPin(entries []Entry, ceiling string) map[string]bool {
	if _, err := semver.ParseTolerant(ceiling); err != nil {
		return nil
	}
	s := NewSequence(entries)
	var pinned []int
	for i, node := range s.nodes {
		if HasVersion(node, ceiling) {
			pinned = append(pinned, i)
		}
	}
	declared := s.namedEdges(entries)
	for to, from := range s.rangedEdges(entries) {
		declared[to] = append(declared[to], from...)
	}
	declared = declared.forward()
	before, after := declared.leadingTo(pinned), declared.reversed().leadingTo(pinned)
	past := map[string]bool{}
	for i, node := range s.nodes {
		if !before[i] && (after[i] || !AtMost(node, ceiling)) {
			past[node.Name] = true
		}
	}
	return past
}
