package guard

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// This file has the rules for an output that may be newer than the store, as it is once a store has been
// restored from a backup, or when another replica wrote it.

// mayBeBehind reports whether the source was last listed before a file was written, so that the file may be from a later poll.
func (w *witness) mayBeBehind(written time.Time) bool { return written.After(w.ListedAt) }

// sawGo returns when the store saw the item removed or replaced. The time is zero if the store did not keep it.
func (w *witness) sawGo(item Item) (at time.Time, went bool) {
	releaseAt, releaseWent := w.sawReleaseGo(item)
	bundlesAt, bundlesWent := w.sawBundlesGo(item)
	if bundlesWent && bundlesAt.After(releaseAt) {
		return bundlesAt, true
	}
	return releaseAt, releaseWent || bundlesWent
}

// sawGoAfter reports whether the item went after its file was written. No failure casts doubt on that.
func (w *witness) sawGoAfter(item Item, written time.Time) bool {
	at, went := w.sawGo(item)
	return went && !at.Before(written)
}

// isFromThePast reports whether the store once had the item just as the output has it.
// A release's name alone does not show that, since a release may return with other content.
func (w *witness) isFromThePast(item Item) bool {
	if len(item.Contents) > 0 && !w.stored.holds(item) {
		_, went := w.sawBundlesGo(item)
		return went
	}
	_, went := w.sawGo(item)
	return went
}

func (w *witness) sawReleaseGo(item Item) (at time.Time, went bool) {
	candidates := []Release{item.Release}
	if item.Repository == "" {
		candidates = w.guessReleases(item)
	}
	for _, release := range candidates {
		if at, went := w.goneReleases[release]; went {
			return at, true
		}
	}
	return time.Time{}, false
}

// sawBundlesGo is true if the store lacks some of the item's bundles, and saw each of those go. It returns when the first did.
func (w *witness) sawBundlesGo(item Item) (first time.Time, went bool) {
	if w.cannotShow(w.repositoryOf(item)) {
		return time.Time{}, false
	}
	for i, name := range item.Bundles {
		if w.stored.has(item, i) {
			continue
		}
		forms := w.goneBundles[bundleName{item.Package, name}]
		found := slices.IndexFunc(forms, func(form GoneBundle) bool { return mayBeEqual(form.Content, item.content(i)) })
		if found < 0 {
			return time.Time{}, false
		}
		if !went || forms[found].At.Before(first) {
			first, went = forms[found].At, true
		}
	}
	return first, went
}

// whyNewer says why an item that the store has never had may be newer than what it has, or returns "".
func (w *witness) whyNewer(item Item, written time.Time) string {
	switch {
	case w.Paused && w.RemovalsAllowed.After(written):
	case w.Paused && (w.Unsettled || w.mayBeBehind(written) || (w.storesRelease(item) && written.After(w.RecheckedAt))):
		return fmt.Sprintf("it has content that this store has never seen, and source %s is paused, so the output would go back; %s", w.Name, howToAllow(w.Name))
	case w.mayBeBehind(written):
		return fmt.Sprintf("it has content that this store has never seen, and was written after source %s was last polled; "+
			"run `catalogsync sync`, or `catalogsync trigger %[1]s`, and try again", w.Name)
	case w.storesRelease(item) && written.After(w.RecheckedAt):
		return fmt.Sprintf("it has content that this store has never seen, and was written after source %s was last re-checked; "+
			"run `catalogsync sync --recheck`, or `catalogsync trigger %[1]s`, and try again", w.Name)
	}
	return ""
}

// keepFromOlderStore keeps every difference in what comes from a source that the output has seen a later poll of than this store.
func keepFromOlderStore(sources []*witness, before Output, now Files, verdicts Verdicts) Verdicts {
	lastWritten := lastWrites(sources, before)
	whyBehind := func(item Item) string {
		for _, w := range possibleOrigins(item, sources) {
			isAllowed := w.Paused && w.RemovalsAllowed.After(lastWritten[w])
			if before.Polled[w.Name].After(w.ListedAt) && !isAllowed {
				return fmt.Sprintf("the folder is from a later poll of source %s than this store has made; run `catalogsync sync` first, "+
					"or if the source is gone for good, set `paused` on it and add --allow-removals", w.Name)
			}
		}
		return ""
	}
	for i, verdict := range verdicts {
		if why := whyBehind(verdict.Item); why != "" && !verdict.Keeps() {
			verdicts[i].Reason, verdicts[i].Why = Failed, why
		}
	}
	kept := verdicts.Kept()
	for _, file := range slices.Sorted(maps.Keys(now)) {
		item := now[file][0]
		if why := whyBehind(item); why != "" && !kept[file].Keeps() && item.Removed.IsZero() && changes(before.Files[file], now[file]) {
			verdicts = append(verdicts, Verdict{file, item, Failed, why})
		}
	}
	return verdicts
}
