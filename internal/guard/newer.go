package guard

import (
	"fmt"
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
	case w.mayBeBehind(written):
		return fmt.Sprintf("it has content that this store has never seen, and was written after source %s was last polled; "+
			"run `catalogsync sync`, or `catalogsync trigger %[1]s`, and try again", w.Name)
	case w.storesRelease(item) && written.After(w.RecheckedAt):
		return fmt.Sprintf("it has content that this store has never seen, and was written after source %s was last re-checked; "+
			"run `catalogsync sync --recheck`, or `catalogsync trigger %[1]s`, and try again", w.Name)
	}
	return ""
}
