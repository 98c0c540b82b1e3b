package sync

import (
	"maps"
	"slices"

	"catalogsync/internal/age"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// agesAfter returns the sightings that a new content changes, by package, for the commit that stores that content.
// progress is that commit's, or nil. Bundles above a pin have ages too, so lifting the pin starts none.
func (k *keeper) agesAfter(next *Content, progress *store.Progress) map[string]age.Sightings {
	stored, blank := k.stored(), k.ages.NewLook()
	if progress == nil {
		progress = &stored.Progress
	}
	blank.Partial = slices.ContainsFunc(next.itemDoubts, func(doubt status.Doubt) bool {
		return doubt.Reason == status.Damaged || doubt.Reason == status.Unverified
	})
	shown := map[string][]age.Shown{}
	for _, pkg := range k.touchedPackages(next, stored) {
		shown[pkg] = nil
	}
	isTouched := func(pkg string) bool {
		_, touched := shown[pkg]
		return touched
	}
	for key, record := range next.Records {
		artifact := next.ArtifactOf(record)
		if artifact == nil || !artifact.GivesTo(isTouched) || !source.Selects(k.Config, key, record.Repository) {
			continue
		}
		for _, part := range artifact.Parts() {
			if !isTouched(part.Package) {
				continue
			}
			before, isKnown := stored.Records[key], func(release store.Release) bool { return sameDownload(release, *record.Served) }
			bundle := age.Shown{IfNew: progress.Listings.StampFor(key, blank.Now), SameOriginal: before.LastGood() != nil && isKnown(*before.LastGood())}
			if stored.Migrating {
				bundle.IfNew.Old = true
			} else if len(before.Rejected) > 0 && !slices.ContainsFunc(before.Rejected, isKnown) {
				// This is not the release that was listed and rejected, whatever the listing shows.
				bundle.IfNew = age.Stamp{Seen: blank.Now}
			}
			for _, each := range part.Bundles {
				bundle.Identity, bundle.Former = ledger.IdentityOf(each), ledger.FormerIdentityOf(each)
				bundle.Elsewhere = nil
				if known, _ := stored.Ages[part.Package].Find(bundle.Identity); known.Gone != 0 {
					bundle.Elsewhere = k.Store.SightingsElsewhere(k.Config.Name, part.Package, bundle.Identity)
				}
				shown[part.Package] = append(shown[part.Package], bundle)
			}
		}
	}
	changed := map[string]age.Sightings{}
	for pkg, bundles := range shown {
		look := blank
		look.Shown = bundles
		if after := stored.Ages[pkg].After(look); !slices.Equal(after, stored.Ages[pkg]) {
			changed[pkg] = after
		}
	}
	return changed
}

// sameDownload goes by an image's digest, since releases of catalogsync differ in which of its files they store.
func sameDownload(a, b store.Release) bool {
	return a.Original == b.Original || (a.Image != "" && a.Digest == b.Digest)
}

// touchedPackages returns the packages whose stored ages may not be those of a new content. It may name one twice.
func (k *keeper) touchedPackages(next *Content, stored store.Source) []string {
	var names []string
	var before artifacts
	if served := k.content(); served != nil && !k.unsaved() {
		before = served.artifacts
	} else {
		names = slices.Collect(maps.Keys(stored.Ages))
	}
	for _, pair := range [][2]artifacts{{before, next.artifacts}, {next.artifacts, before}} {
		for name, artifact := range pair[0] {
			if pair[1][name] == nil {
				names = append(names, artifact.PackageNames()...)
			}
		}
	}
	return names
}
