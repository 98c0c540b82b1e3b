package lists

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEachOperation(t *testing.T) {
	words := []string{"b", "aa", "c"}
	length := func(word string) int { return len(word) }
	isShort := func(word string) bool { return len(word) == 1 }
	letters := func(word string) []string { return strings.Split(word, "") }
	longFirst := func(a, b string) int { return TrueFirst(!isShort(a), !isShort(b)) }
	_, foundInNone := Find(nil, isShort)
	for name, c := range map[string]struct{ got, want any }{
		"Map":            {Map(words, length), []int{1, 2, 1}},
		"Map of none":    {Map([]string{}, length), []int(nil)},
		"FlatMap":        {FlatMap(words, letters), []string{"b", "a", "a", "c"}},
		"Filter":         {Filter(words, isShort), []string{"b", "c"}},
		"Filter to none": {Filter(words[1:2], isShort), []string(nil)},
		"First":          {First(words[1:], isShort), "c"},
		"Find in none":   {foundInNone, false},
		"Ref":            {Ref(words[1:], isShort) == &words[2], true},
		"Distinct":       {Distinct(words, length), []string{"b", "aa"}},
		"Group":          {Group(words, length), map[int][]string{1: {"b", "c"}, 2: {"aa"}}},
		"Set":            {Set(words, length), map[int]bool{1: true, 2: true}},
		"Sum":            {Sum(words, length), 4},
		"TrueFirst":      {slices.SortedStableFunc(slices.Values(words), longFirst), []string{"aa", "b", "c"}},
		"the input":      {words, []string{"b", "aa", "c"}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}
