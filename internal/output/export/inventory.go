package export

import (
	"maps"
	"path"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
	"catalogsync/internal/guard"
	"catalogsync/internal/history"
	"catalogsync/internal/signature"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// ContentOf returns a catalog of a build as exports and publishing need it, or nil if there is none of that name.
func ContentOf(b *build.Build, name string, changes history.State) *Content {
	c := b.Catalog(name)
	if c == nil {
		return nil
	}
	out := &Content{
		Snapshot: c.Snapshot, Curated: c.Curation.Snapshot, BeforeRewrite: c.Redirect.BeforeRewrite, AwaitsAges: c.AwaitsAges,
		Publish: c.Config.Publish, Rewrites: c.Config.RewriteImages, Retention: b.Config.Retention,
		Origins: map[string][]guard.Item{}, Keys: map[string]*signature.Keys{},
	}
	out.Known.ChangedAt = changes.LastChanges(name)
	if c.Derived {
		out.Known.Packages, out.Known.IncludesDependencies = c.Config.Packages, c.Config.Dependencies == config.DependenciesInclude
		out.Known.Rules, out.Known.Curated = c.Config.Rules, c.Curation.Narrowed()
	}
	for _, state := range b.SourcesOf(c) {
		out.Keys[state.Config.Name] = state.Keys
		inventory{state}.addTo(out, c.Derived, b.RemovalsAllowed(state), changes.LastChanges(state.Config.Name))
	}
	for _, source := range c.Config.Sources {
		// An OperatorSource that the cluster has not shown yet is no source that was removed.
		if b.Source(source) == nil {
			out.Known.Sources = append(out.Known.Sources, guard.Source{Name: source, Doubts: status.Doubts{{Reason: status.NeverSynced, Missing: true}}})
		}
	}
	if slices.ContainsFunc(out.Known.Sources, guard.Source.MayBeStale) {
		out.Known.OutByPosition = outByPosition(c.Curation)
	}
	return out
}

func outByPosition(curation *curate.Result) map[string][]string {
	bundles := map[string][]string{}
	for _, absence := range curation.Absences {
		if absence.Reason == catalog.OtherChannel || absence.Reason == catalog.NotLatest {
			bundles[absence.Package] = append(bundles[absence.Package], absence.Bundle)
		}
	}
	return bundles
}

// inventory puts a source's state in the terms of the guard. Those can be sent to a command whose folder the daemon cannot reach.
type inventory struct{ *sync.State }

func (s inventory) addTo(out *Content, derived bool, removalsAllowed time.Time, changedAt map[string]time.Time) {
	known := guard.Source{
		Name: s.Config.Name, MaxRemovalPercent: s.Config.MaxRemovalPercent, SingleBundles: s.Traits.ItemsAreBundles,
		Selection: guard.SelectionOf(s.Config), Paused: s.Config.Paused, Doubts: s.Doubts(),
		Gone: s.goneReleases(), GoneBundles: s.goneBundles(), ListedAt: s.Stored.ListedAt, RecheckedAt: s.Stored.RecheckedAt,
		Unsettled: s.Stored.Unsettled, ListingCapped: s.Stored.ListingCapped, ListingEmpty: s.Stored.ListingEmpty, RemovalsAllowed: removalsAllowed, ChangedAt: changedAt,
		NeverWhole: s.Stored.NeverWhole, EmptyFiles: s.Stored.EmptyFiles, ForeignFiles: s.Stored.ForeignFiles, TrustsNoKey: out.Keys[s.Config.Name].TrustNobody(),
	}
	for key, record := range s.Selected() {
		known.Faults = append(known.Faults, s.faults(key, record)...)
		known.SingleBundles = known.SingleBundles || record.SingleBundle
		if record.Withheld != nil {
			release := guard.Release{Repository: record.Repository, Name: record.Withheld.Name}
			known.Withheld = append(known.Withheld, release)
			if !record.SignaturesDue {
				known.Distrusted = append(known.Distrusted, release)
			}
		}
		if record.Served == nil {
			continue
		}
		origin := guard.Item{Release: guard.Release{Repository: record.Repository, Name: record.Served.Name}}
		if s.isUnconfirmed(record) {
			known.Unconfirmed = append(known.Unconfirmed, origin.Release)
		}
		origin.MayLackParts, origin.Digest = s.Stored.NeverWhole, guard.ShortDigest(record.Served.ID())
		if derived {
			origin.Source = s.Config.Name
		}
		if folder := path.Dir(key); s.Traits.KeysArePaths && folder != "." {
			origin.Folder = folder
		}
		original, inCatalog := Original{Release: origin.Release, Original: record.Served.Original}, false
		for _, part := range s.partsOf(record) {
			item := itemOf(origin, part)
			known.Stored, original.Items = append(known.Stored, item), append(original.Items, item)
			if s.serves(out.Curated, part) {
				item.Digest = "" // In a catalog, that is the digest of the package and not of the original.
				out.Origins[item.Package], inCatalog = append(out.Origins[item.Package], item), true
			}
		}
		if original.Items == nil {
			original.Items = []guard.Item{origin}
		}
		if key == fbc.Extras {
			inCatalog = slices.ContainsFunc(out.Extras(), func(e catalog.Extras) bool { return e.Source == s.Config.Name })
		}
		if inCatalog || !derived {
			out.Originals = append(out.Originals, original)
		}
	}
	out.Known.Sources = append(out.Known.Sources, known)
}

// isUnconfirmed reports whether the source may have something else than the release that a record serves.
func (s inventory) isUnconfirmed(record store.Record) bool {
	isLastGoodForm := slices.ContainsFunc(record.Rejected, func(rejected store.Release) bool {
		return rejected.Name == record.Served.Name && rejected.Digest != record.Served.Digest
	})
	return isLastGoodForm || record.ReadFailed || record.HeldAmong > 0 || slices.Contains(s.Stored.FailedListings, record.Repository)
}

func (s inventory) partsOf(record store.Record) []catalog.ArtifactPart {
	if artifact := s.ArtifactOf(record); artifact != nil {
		return artifact.Parts()
	}
	return nil
}

func itemOf(origin guard.Item, part catalog.ArtifactPart) guard.Item {
	origin.Package = part.Package
	for _, bundle := range part.Bundles {
		origin.Bundles = append(origin.Bundles, bundle.Name)
		origin.Contents = append(origin.Contents, guard.ShortDigest(bundle.ContentID()))
		if part.Single {
			origin.Version = bundle.Version
		}
	}
	return origin
}

// serves reports whether a catalog has any bundle of the part, from this source.
func (s inventory) serves(snapshot *catalog.Snapshot, part catalog.ArtifactPart) bool {
	member, found := snapshot.Package(part.Package)
	return found && member.Source == s.Config.Name && slices.ContainsFunc(part.Bundles, func(bundle *catalog.Bundle) bool {
		return slices.ContainsFunc(member.Bundles, func(served *catalog.Bundle) bool { return served.Digest() == bundle.Digest() })
	})
}

// goneReleases leaves out those that have returned, since damage or a missing signature is no removal.
func (s inventory) goneReleases() []guard.GoneRelease {
	returned := map[guard.Release]bool{}
	for _, record := range s.Records {
		if last := record.LastGood(); last != nil {
			returned[guard.Release{Repository: record.Repository, Name: last.Name}] = true
		}
	}
	var gone []guard.GoneRelease
	add := func(repository, name string, at time.Time) {
		if release := (guard.Release{Repository: repository, Name: name}); !returned[release] {
			gone = append(gone, guard.GoneRelease{Release: release, At: ifPast(at)})
		}
	}
	for _, removed := range s.Stored.Removed {
		add(removed.Repository, removed.Release, removed.Removed)
	}
	for _, repository := range slices.Sorted(maps.Keys(s.Stored.Replaced)) {
		for _, release := range s.Stored.Replaced[repository] {
			add(repository, release, time.Time{})
		}
	}
	return gone
}

func (s inventory) goneBundles() []guard.GoneBundle {
	var gone []guard.GoneBundle
	for _, pkg := range slices.Sorted(maps.Keys(s.Stored.Ages)) {
		for _, seen := range s.Stored.Ages[pkg] {
			if seen.Gone != 0 {
				gone = append(gone, guard.GoneBundle{Package: pkg, Name: seen.Bundle, Content: guard.ShortDigest(seen.Content), At: ifPast(seen.Gone.UTC())})
			}
		}
	}
	return gone
}

// ifPast returns the zero time in place of one that a wrong clock has put in the future.
func ifPast(moment time.Time) time.Time {
	if moment.After(time.Now()) {
		return time.Time{}
	}
	return moment
}

func (s inventory) faults(key string, record store.Record) []guard.Fault {
	fault := guard.Fault{Release: guard.Release{Repository: record.Repository}}
	if s.Traits.KeysArePaths && record.Served == nil {
		fault.Path = key
	}
	var faults []guard.Fault
	pinNotFound := slices.ContainsFunc(record.Findings, func(f catalog.Finding) bool { return f.Code == finding.PinNotFound })
	if record.Served == nil && (record.ReadFailed || pinNotFound) {
		faults = append(faults, fault)
	}
	for _, rejected := range record.Rejected {
		fault.Name, fault.Rejected, fault.NoOperator = rejected.Name, true, len(rejected.Findings) == 0
		faults = append(faults, fault)
	}
	return faults
}
