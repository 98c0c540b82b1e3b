package sync

import (
	"cmp"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// doubts says whether the content is whole, given where polling stands.
func (c *Content) doubts(cfg config.Source, stored store.Source) status.Doubts {
	var doubts status.Doubts
	if stored.LastSuccess.IsZero() {
		doubts = append(doubts, status.Doubt{Reason: status.NeverSynced, Missing: true})
	} else if len(c.Records)+len(stored.Revisions) == 0 && !stored.Filled {
		doubts = append(doubts, status.Doubt{Reason: status.NeverFilled, Missing: true})
	}
	for _, file := range stored.Unparsed {
		doubts = append(doubts, status.Doubt{Reason: status.Unparsed, File: file, Missing: true})
	}
	if len(stored.FailedListings)+len(c.itemDoubts) == 0 {
		return doubts
	}
	packages := c.PackagesByRepository()
	for _, repository := range stored.FailedListings {
		// A repository with records has been listed before, so what is stored of it is at worst out of date.
		if names, hasRecords := packages[repository]; cfg.Selects(repository) {
			doubts = append(doubts, status.Doubt{Reason: status.ListingFailed, Repository: repository, Packages: names, Missing: !hasRecords})
		}
	}
	for _, doubt := range c.itemDoubts {
		doubt.Packages = packages[doubt.Repository]
		doubts = append(doubts, doubt)
	}
	return doubts
}

func doubtAbout(record store.Record, served bool) (status.Doubt, bool) {
	doubt := status.Doubt{Repository: record.Repository, Missing: !served}
	switch {
	case record.Served != nil && !served:
		doubt.Reason = status.Damaged
	case record.SignaturesDue:
		doubt.Reason = status.Unverified
	case record.ReadFailed:
		doubt.Reason = status.DownloadFailed
	case record.HeldAmong > 0:
		doubt.Reason = status.RemovalHeld
	}
	return doubt, doubt.Reason != ""
}

// mergeDoubts leaves one doubt for each repository and reason, however many of its items are in doubt.
func mergeDoubts(doubts status.Doubts) status.Doubts {
	compare := func(a, b status.Doubt) int {
		return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Reason, b.Reason))
	}
	slices.SortFunc(doubts, compare)
	var merged status.Doubts
	for _, doubt := range doubts {
		if last := len(merged) - 1; last >= 0 && compare(merged[last], doubt) == 0 {
			merged[last].Missing = merged[last].Missing || doubt.Missing
		} else {
			merged = append(merged, doubt)
		}
	}
	return merged
}

// PackagesByRepository has an entry for each repository that has a record, with the packages that are served from it.
func (c *Content) PackagesByRepository() map[string][]string {
	packages := map[string][]string{}
	for _, record := range c.Records {
		names := packages[record.Repository]
		if artifact := c.ArtifactOf(record); artifact != nil {
			names = append(names, artifact.PackageNames()...)
			slices.Sort(names)
		}
		packages[record.Repository] = slices.Compact(names)
	}
	return packages
}
