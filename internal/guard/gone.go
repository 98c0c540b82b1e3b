package guard

import (
	"slices"
	"time"

	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// This file asks a store what it has seen leave its source.

// sawGo returns when the store saw the item removed or replaced. The time is zero if the store did not keep it.
func (o *origin) sawGo(item Item) (at time.Time, went bool) {
	releaseAt, releaseWent := o.sawReleaseGo(item)
	bundlesAt, bundlesWent := o.sawBundlesGo(item)
	return slices.MaxFunc([]time.Time{releaseAt, bundlesAt}, time.Time.Compare), releaseWent || bundlesWent
}

// isFromThePast reports whether the store once had the item just as the output has it.
// A release's name alone does not show that, since a release may return with other content.
func (o *origin) isFromThePast(item Item) bool {
	if len(item.Contents) > 0 && !o.stored.holds(item) {
		_, went := o.sawBundlesGo(item)
		return went
	}
	_, went := o.sawGo(item)
	return went
}

func (o *origin) sawReleaseGo(item Item) (at time.Time, went bool) {
	candidates := []Release{item.Release}
	if item.Repository == "" {
		candidates = o.guessReleases(item)
	}
	for _, release := range candidates {
		if at, went := o.goneReleases[release]; went {
			return at, true
		}
	}
	return time.Time{}, false
}

// sawBundlesGo is true if the store lacks some of the item's bundles, and saw each of those go. It returns when the first did.
func (o *origin) sawBundlesGo(item Item) (first time.Time, went bool) {
	// While a repository is damaged or unverified, the store cannot tell which of its bundles it lacks.
	repository := o.repositoryOf(item)
	if o.Doubts.Has(status.Damaged, repository) || o.Doubts.Has(status.Unverified, repository) {
		return time.Time{}, false
	}
	for i := range item.Bundles {
		if o.stored.has(item, i) {
			continue
		}
		form := o.goneForm(item, i)
		if form == nil {
			return time.Time{}, false
		}
		if !went || form.At.Before(first) {
			first, went = form.At, true
		}
	}
	return first, went
}

// goneForm returns nil unless the store saw the item's bundle of that index go.
func (o *origin) goneForm(item Item, i int) *GoneBundle {
	forms := o.goneBundles[bundleName{item.Package, item.Bundles[i]}]
	return lists.Ref(forms, func(form GoneBundle) bool { return mayBeEqual(form.Content, item.content(i)) })
}
