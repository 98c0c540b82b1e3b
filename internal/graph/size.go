package graph

import (
	"fmt"

	"catalogsync/internal/lists"
)

// MaxSize bounds the sum of the sizes of a package's entries, since most questions about a graph take time
// in proportion to the square of that sum. The largest real package comes to about 1,400.
const MaxSize = 10_000

// ErrTooLarge completes a sentence about a package that is past MaxSize.
var ErrTooLarge = fmt.Errorf("has more than %d channel entries, skips and versions in skipRanges, which no setting raises", MaxSize)

// Size counts the entry, its skips, and the versions in its skipRange. Very long text counts for more, since it is slow to parse.
func (e Entry) Size() int {
	const bytesPerUnit = 256
	size := 1 + len(e.Skips) + (len(e.Version)+len(e.SkipRange))/bytesPerUnit
	for range versionsIn(e.SkipRange) {
		size++
	}
	return size
}

// maxSteps takes a few seconds, and is about 200 times what a channel as long as the longest real one needs.
// A step is about one comparison of names or versions.
const maxSteps = 300_000_000

// ErrTooCostly means that a package has used up its Budget.
var ErrTooCostly = fmt.Errorf("its upgrade graph takes more than %d steps to join or repair", maxSteps)

// Budget bounds the joining, or the repairs, of one package. MaxSize alone does not, since both try again and again, and a tangled
// graph can make that cubic or worse. It counts steps and not time, so that replicas agree. The zero value is a full budget.
type Budget struct{ spent int }

// Retry pays for ordering and joining some entries once more. It reports whether the budget allows that.
func (b *Budget) Retry(entries []Entry) bool {
	// One try holds each entry against each edge about this often.
	const passes = 4
	edges := lists.Sum(entries, Entry.Size) - len(entries)
	b.spent += len(entries) * (stepsPerLookup + passes*edges)
	return b.spent <= maxSteps
}

// spend does nothing outside a repair, where the budget is nil. Its panic ends the search from any depth, and Repair recovers from it.
func (b *Budget) spend(steps int) {
	if b == nil {
		return
	}
	b.spent += steps
	if b.spent > maxSteps {
		panic(ErrTooCostly)
	}
}
