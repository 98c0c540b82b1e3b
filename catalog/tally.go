package catalog

import "time"

// Tally sums up the bundles of one package that no channel of the catalog has.
type Tally struct {
	Package string
	// Bundles counts each once, under one reason.
	Bundles map[Reason]int
	// Names are those of the bundles.
	Names []string
	// Until is when the next of them comes of age, or zero.
	Until time.Time
}

// Tallies has an item for each package of which a bundle is kept out, sorted by package.
func (all Absences) Tallies() []Tally {
	var tallies []Tally
	for rest := all; len(rest) > 0; {
		absences := rest.Of(rest[0].Package)
		rest = rest[len(absences):]
		if tally := tallyOf(absences); len(tally.Names) > 0 {
			tallies = append(tallies, tally)
		}
	}
	return tallies
}

func tallyOf(absences []Absence) Tally {
	tally := Tally{Package: absences[0].Package, Bundles: map[Reason]int{}}
	reasons := map[string]Reason{}
	for _, absence := range absences {
		if absence.ServedElsewhere {
			continue
		}
		if !absence.Until.IsZero() && (tally.Until.IsZero() || absence.Until.Before(tally.Until)) {
			tally.Until = absence.Until
		}
		earlier, counted := reasons[absence.Bundle]
		if !counted {
			tally.Names = append(tally.Names, absence.Bundle)
		}
		// What keeps a bundle out of a channel that is served says more than that another channel is not.
		if !counted || earlier == OtherChannel {
			reasons[absence.Bundle] = absence.Reason
		}
	}
	for _, reason := range reasons {
		tally.Bundles[reason]++
	}
	return tally
}

// CountKeptOut counts the bundles that no channel of the catalog has, by reason.
func (all Absences) CountKeptOut() map[string]int {
	counts := map[string]int{}
	for _, tally := range all.Tallies() {
		for reason, bundles := range tally.Bundles {
			counts[string(reason)] += bundles
		}
	}
	return counts
}
