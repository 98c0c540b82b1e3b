package output

import (
	"maps"
	"path"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
	"catalogsync/internal/guard"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// addSource puts a source's state in the terms of the guard.
func (c *Content) addSource(s *sync.State, removalsAllowed time.Time) {
	stored := s.Stored
	evidence := guard.SourceEvidence{
		Name: s.Config.Name, Selection: guard.SelectionOf(s.Config), MaxRemovalPercent: s.Config.MaxRemovalPercent, Paused: s.Config.Paused,
		SingleBundles: s.Traits.ItemsAreBundles, TrustsNoKey: s.Keys.TrustNobody(), RemovalsAllowed: removalsAllowed,
		Doubts: s.Doubts(), Gone: goneReleases(s), GoneBundles: goneBundles(s),
		ListedAt: stored.ListedAt, RecheckedAt: stored.RecheckedAt, Unsettled: stored.Unsettled,
		ListingCapped: stored.ListingCapped, ListingEmpty: stored.ListingEmpty,
		NeverWhole: stored.NeverWhole, EmptyFiles: stored.EmptyFiles, ForeignFiles: stored.ForeignFiles,
	}
	for key, record := range s.Selected() {
		evidence.Faults = append(evidence.Faults, faults(s, key, record)...)
		evidence.SingleBundles = evidence.SingleBundles || record.SingleBundle
		if record.Withheld != nil {
			release := guard.Release{Repository: record.Repository, Name: record.Withheld.Name}
			evidence.Withheld = append(evidence.Withheld, release)
			if !record.SignaturesDue {
				evidence.Distrusted = append(evidence.Distrusted, release)
			}
		} else {
			evidence.Untrusted = append(evidence.Untrusted, untrustedItems(s, record)...)
		}
		if record.Served == nil {
			continue
		}
		evidence.Stored = append(evidence.Stored, c.addRecord(s, key, record)...)
		if isUnconfirmed(s, record) {
			evidence.Unconfirmed = append(evidence.Unconfirmed, guard.Release{Repository: record.Repository, Name: record.Served.Name})
		}
	}
	if !evidence.Doubts.Has(status.NeverSynced, "") {
		digests := SourceDigest{Digest: s.Snapshot.Digest(), Image: stored.Image}
		if c.Derived {
			digests.Name = s.Config.Name
		}
		c.Sources = append(c.Sources, digests)
	}
	c.Keys[s.Config.Name] = s.Keys
	c.Evidence.Sources = append(c.Evidence.Sources, evidence)
}

// addRecord adds the release that a record serves to the origins and the originals, and returns its items.
func (c *Content) addRecord(s *sync.State, key string, record store.Record) (items []guard.Item) {
	origin := guard.Item{
		Release: guard.Release{Repository: record.Repository, Name: record.Served.Name},
		Digest:  guard.ShortDigest(record.Served.ID()), MayLackParts: s.Stored.NeverWhole,
	}
	if c.Derived {
		origin.Source = s.Config.Name
	}
	if s.Traits.KeysArePaths && path.Dir(key) != "." {
		origin.Folder = path.Dir(key)
	}
	inCatalog := false
	if artifact := s.ArtifactOf(record); artifact != nil {
		for _, part := range artifact.Parts() {
			item := itemOf(origin, part)
			items = append(items, item)
			if c.serves(s.Config.Name, part) {
				item.Digest = "" // In a catalog, that is the digest of the package and not of the original.
				c.Origins[item.Package] = append(c.Origins[item.Package], item)
				inCatalog = true
			}
		}
	}
	if key == fbc.Extras {
		inCatalog = slices.ContainsFunc(c.Extras(), func(e catalog.Extras) bool { return e.Source == s.Config.Name })
	}
	if inCatalog || !c.Derived {
		original := Original{origin.Release, record.Served.Original, items}
		if items == nil {
			original.Items = []guard.Item{origin}
		}
		c.Originals = append(c.Originals, original)
	}
	return items
}

func untrustedItems(s *sync.State, record store.Record) (items []guard.Item) {
	for _, rejected := range record.Rejected {
		if artifact := s.UntrustedArtifact(rejected); artifact != nil {
			origin := guard.Item{Release: guard.Release{Repository: record.Repository, Name: rejected.Name}}
			for _, part := range artifact.Parts() {
				items = append(items, itemOf(origin, part))
			}
		}
	}
	return items
}

// isUnconfirmed reports whether the source may have something else than the release that a record serves.
func isUnconfirmed(s *sync.State, record store.Record) bool {
	isLastGoodForm := slices.ContainsFunc(record.Rejected, func(rejected store.Release) bool {
		return rejected.Name == record.Served.Name && rejected.Digest != record.Served.Digest
	})
	return isLastGoodForm || record.ReadFailed || record.HeldAmong > 0 || slices.Contains(s.Stored.FailedListings, record.Repository)
}

func itemOf(origin guard.Item, part catalog.ArtifactPart) guard.Item {
	origin.Package = part.Package
	for _, bundle := range part.Bundles {
		origin.Bundles = append(origin.Bundles, bundle.Name)
		origin.Contents = append(origin.Contents, guard.ShortContent(bundle.ContentID()))
		if part.Single {
			origin.Version = bundle.Version
		}
	}
	return origin
}

// serves reports whether the catalog has any bundle of the part, from that source.
func (c *Content) serves(source string, part catalog.ArtifactPart) bool {
	member, found := c.Curated().Package(part.Package)
	return found && member.Source == source && slices.ContainsFunc(part.Bundles, func(bundle *catalog.Bundle) bool {
		return slices.ContainsFunc(member.Bundles, func(served *catalog.Bundle) bool { return served.Digest() == bundle.Digest() })
	})
}

// goneReleases leaves out those that have returned, since damage or a missing signature is no removal.
func goneReleases(s *sync.State) []guard.GoneRelease {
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

func goneBundles(s *sync.State) []guard.GoneBundle {
	var gone []guard.GoneBundle
	for _, pkg := range slices.Sorted(maps.Keys(s.Stored.Ages)) {
		for _, seen := range s.Stored.Ages[pkg] {
			if seen.Gone != 0 {
				content := guard.ShortContent(seen.Content)
				gone = append(gone, guard.GoneBundle{Package: pkg, Name: seen.Bundle, Content: content, At: ifPast(seen.Gone.UTC())})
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

func faults(s *sync.State, key string, record store.Record) []guard.Fault {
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
