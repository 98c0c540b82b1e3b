// Package words puts numbers and times into words, for the pages and the command line alike.
package words

import (
	"time"

	"github.com/dustin/go-humanize"
)

// Count returns a number with its noun, which must take a plain s in the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}

// Relative says how far a moment is from now. It rounds to the nearest unit, and takes a smaller
// unit rather than a count of one, since "in 1 hour" could be wrong by half.
func Relative(at, now time.Time) string {
	span := at.Sub(now).Abs()
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"day", 24 * time.Hour}, {"hour", time.Hour}, {"minute", time.Minute}, {"second", time.Second}} {
		if span < unit.length*19/10 {
			continue
		}
		text := Count(int(span.Round(unit.length)/unit.length), unit.name)
		if at.After(now) {
			return "in " + text
		}
		return text + " ago"
	}
	if at.After(now) {
		return "in a moment"
	}
	return "just now"
}
