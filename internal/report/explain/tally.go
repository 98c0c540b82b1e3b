package explain

import (
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/curate"
)

// Tally sums up the bundles of one package that no channel of the catalog has.
type Tally struct {
	Package string
	// Bundles counts each once, under one reason.
	Bundles map[catalog.Reason]int
	// Names are those of the bundles.
	Names []string
	// Until is when the next of them comes of age, or zero.
	Until time.Time
}

// Tallies has an item for each package of which a bundle is kept out, sorted by package.
func Tallies(result *curate.Result) []Tally {
	var tallies []Tally
	counted := map[string]catalog.Reason{}
	for _, absence := range result.Absences {
		if absence.ServedElsewhere {
			continue
		}
		if len(tallies) == 0 || tallies[len(tallies)-1].Package != absence.Package {
			tallies = append(tallies, Tally{Package: absence.Package, Bundles: map[catalog.Reason]int{}})
			clear(counted)
		}
		tally := &tallies[len(tallies)-1]
		if !absence.Until.IsZero() && (tally.Until.IsZero() || absence.Until.Before(tally.Until)) {
			tally.Until = absence.Until
		}
		// What keeps a bundle out of a channel that is served says more than that another channel is not.
		switch earlier, found := counted[absence.Bundle]; {
		case found && (earlier != catalog.OtherChannel || absence.Reason == earlier):
			continue
		case found:
			if tally.Bundles[earlier]--; tally.Bundles[earlier] == 0 {
				delete(tally.Bundles, earlier)
			}
		default:
			tally.Names = append(tally.Names, absence.Bundle)
		}
		counted[absence.Bundle] = absence.Reason
		tally.Bundles[absence.Reason]++
	}
	return tallies
}

// CountKeptOut counts the bundles that no channel of the catalog has, by reason.
func CountKeptOut(result *curate.Result) map[string]int {
	counts := map[string]int{}
	for _, tally := range Tallies(result) {
		for reason, bundles := range tally.Bundles {
			counts[string(reason)] += bundles
		}
	}
	return counts
}
