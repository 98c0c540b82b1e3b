package graph

import (
	"iter"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// spans cuts the line of all versions into pieces on which no range of a channel changes its answer, so that one sample
// speaks for each piece. Span 2i+1 is the i-th bound itself, and the even spans are the gaps around the bounds.
type spans struct{ bounds []semver.Version }

func newSpans(versions []semver.Version, ranges []string) spans {
	for _, text := range ranges {
		for word := range versionsIn(text) {
			bound, err := semver.ParseTolerant(strings.ReplaceAll(word, ".x", ".0"))
			if err != nil {
				continue
			}
			versions = append(versions, bound)
			if strings.Contains(word, ".x") {
				versions = append(versions, semver.Version{Major: bound.Major, Minor: bound.Minor + 1}, semver.Version{Major: bound.Major + 1})
			}
		}
	}
	for i := range versions {
		versions[i].Build = nil
	}
	semver.Sort(versions)
	return spans{slices.CompactFunc(versions, semver.Version.EQ)}
}

// versionsIn returns the words of a range that are not operators.
func versionsIn(skipRange string) iter.Seq[string] {
	return strings.FieldsFuncSeq(skipRange, func(r rune) bool { return strings.ContainsRune(" <>=!|", r) })
}

func (s spans) count() int { return 2*len(s.bounds) + 1 }

func (s spans) of(version semver.Version) int {
	i, isBound := slices.BinarySearchFunc(s.bounds, version, semver.Version.Compare)
	if isBound {
		return 2*i + 1
	}
	return 2 * i
}

// sample returns a span's lowest version, or the next bound if the span is a gap with nothing in it.
func (s spans) sample(span int) semver.Version {
	switch {
	case span%2 == 1:
		return s.bounds[span/2]
	case span == 0:
		return semver.Version{Pre: []semver.PRVersion{{IsNum: true}}}
	}
	return successor(s.bounds[span/2-1])
}

// successor returns the lowest version above v.
func successor(v semver.Version) semver.Version {
	if len(v.Pre) == 0 {
		v.Patch++
	}
	v.Pre = append(slices.Clip(v.Pre), semver.PRVersion{IsNum: true})
	return v
}

// within says, for each span, whether a range has it.
func (s spans) within(has semver.Range) []bool {
	covered := make([]bool, s.count())
	for span := range covered {
		covered[span] = has != nil && has(s.sample(span))
	}
	return covered
}

// format writes a set of spans as a skipRange.
func (s spans) format(covered []bool) string {
	var alternatives []string
	for first := 0; first < len(covered); first++ {
		if !covered[first] {
			continue
		}
		last := first
		for last+1 < len(covered) && covered[last+1] {
			last++
		}
		var terms []string
		if first > 0 {
			terms = append(terms, comparison([]string{">", ">="}[first%2], s.bounds[(first-1)/2]))
		}
		if last < len(covered)-1 {
			terms = append(terms, comparison([]string{"<", "<="}[last%2], s.bounds[last/2]))
		}
		if first == last && first%2 == 1 && !strings.Contains(terms[0], "x") {
			terms = []string{s.bounds[first/2].String()}
		}
		alternatives, first = append(alternatives, strings.Join(terms, " ")), last
	}
	return strings.Join(alternatives, " || ")
}

// comparison avoids > and <= before a version with an x in it, which OLM's parser takes for a broken wildcard.
func comparison(operator string, bound semver.Version) string {
	if other := map[string]string{">": ">=", "<=": "<"}[operator]; other != "" && strings.Contains(bound.String(), "x") {
		return other + successor(bound).String()
	}
	return operator + bound.String()
}
