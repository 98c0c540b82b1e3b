package intern

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"
)

func TestStringsKeepTheirTextAcrossBlocksAndShareIt(t *testing.T) {
	want := []string{"", strings.Repeat("long", blockSize)}
	for i := range blockSize {
		want = append(want, strconv.Itoa(i))
	}
	got := slices.Clone(want)
	for i := range got {
		again := strings.Clone(got[i])
		Strings(&got[i], &again)
		if i > 1 && unsafe.StringData(again) != unsafe.StringData(got[i]) {
			t.Fatalf("%q is in memory twice", again)
		}
	}
	if !slices.Equal(got, want) {
		t.Error("a string has changed")
	}
}

func TestAppendingToACloneLeavesItsNeighborAlone(t *testing.T) {
	var blocks Blocks[int]
	first, second := blocks.Clone([]int{1, 2}), blocks.Clone([]int{3})
	first = append(first, 4)
	large := blocks.Clone(make([]int, blockSize))
	if !slices.Equal(first, []int{1, 2, 4}) || !slices.Equal(second, []int{3}) || len(large) != blockSize {
		t.Errorf("got %v, %v and %d items", first, second, len(large))
	}
}
