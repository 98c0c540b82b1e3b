package sync

import (
	"slices"
	"strings"

	"catalogsync/internal/source"
)

// spotChecksPerPoll bounds the requests that a poll spends on items which the listing shows as unchanged.
const spotChecksPerPoll = 100

// spotChecks returns the served items whose turn it is to be read again, if the listing cannot show that their content changed.
// Quay drops a digest once no tag points to it, so a tag that was pushed again cannot wait for the daily re-check.
// The turn is kept in the store, so that one-shot runs go round too.
func (p *activePoll) spotChecks(listing source.Listing, unchanged []source.Item) []source.Item {
	if !listing.HidesChanges {
		return nil
	}
	records := p.content().Records
	due := slices.DeleteFunc(slices.Clone(unchanged), func(item source.Item) bool { return records[item.Key].Served == nil })
	if len(due) <= spotChecksPerPoll {
		return due
	}
	slices.SortFunc(due, func(a, b source.Item) int { return strings.Compare(a.Key, b.Key) })
	next := max(0, slices.IndexFunc(due, func(item source.Item) bool { return item.Key > p.progress.SpotCheckedTo }))
	due = slices.Concat(due[next:], due[:next])[:spotChecksPerPoll]
	p.progress.SpotCheckedTo = due[len(due)-1].Key
	return due
}

// secondLooks returns the items to read although the listing shows no change in them.
func (p *activePoll) secondLooks(listing source.Listing, unchanged []source.Item, recheck bool) []source.Item {
	if recheck {
		return unchanged
	}
	records, spotChecks := p.content().Records, p.spotChecks(listing, unchanged)
	others := slices.DeleteFunc(unchanged, func(item source.Item) bool {
		record := records[item.Key]
		// This finds bit rot while the source still has a good copy. It looks once after each start; a re-check does the same.
		isDamaged := !p.originalsChecked && record.Served != nil && p.Store.CheckOriginal(record.Served.Original) != nil
		// No listing shows that a signature has arrived.
		isDue := isDamaged || p.AwaitsSignature(record)
		return !isDue || slices.ContainsFunc(spotChecks, func(other source.Item) bool { return other.Key == item.Key })
	})
	return append(spotChecks, others...)
}
