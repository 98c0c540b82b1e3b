package sync

import (
	"maps"
	"path"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/export"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
	"catalogsync/internal/guard"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Content returns a catalog as exports and publishing need it, or nil if there is none of that name.
func (e *Engine) Content(name string) *export.Content {
	served := e.Catalog(name)
	if served == nil {
		return nil
	}
	out := &export.Content{Origins: map[string][]guard.Item{}, Keys: map[string]*signature.Keys{}, Retention: e.currentRetention()}
	var states []sourceState
	var snapshots []*catalog.Snapshot
	withheld := map[*catalog.Snapshot][]string{}
	for _, sourceName := range served.Config.Sources {
		if f := e.follower(sourceName); f != nil {
			// The store is read first, so that a poll which it shows as settled is in the content.
			r := sourceState{f.keeper.Config, f.keeper.stored(), f.keeper.content.Load()}
			if r.stored.AllowedUnder != e.currentSelection() {
				r.stored.RemovalsAllowed = time.Time{}
			}
			out.Keys[sourceName], withheld[r.content.snapshot] = f.keeper.Keys, r.content.withheld
			states, snapshots = append(states, r), append(snapshots, r.content.snapshot)
		}
	}
	derived := !slices.Equal(served.Config.Sources, config.Names{name})
	if !slices.Equal(snapshots, served.inputs) {
		// A swap is under way, and the snapshot must be made of the very content that is described.
		previous := served
		if !derived && len(states) == 1 {
			served = sourceCatalog(states[0].cfg, states[0].content)
		} else {
			served = e.deriveCatalog(served.Config, snapshots, withheld, served)
		}
		served = e.redirected(served, previous, e.allFollowers())
	}
	out.Snapshot, out.Curated, out.BeforeRewrite = served.Snapshot, served.curation.Snapshot, served.redirect.BeforeRewrite
	out.Publish, out.Rewrites = served.Config.Publish, served.Config.RewriteImages
	if derived {
		out.AwaitsAges = served.awaitsAges
		out.Known.Packages, out.Known.IncludesDependencies = served.Config.Packages, served.Config.Dependencies == config.DependenciesInclude
		out.Known.Rules, out.Known.Curated = served.Config.Rules, served.curation.Narrowed()
	}
	out.Known.ChangedAt = e.History().LastChanges(name)
	for _, r := range states {
		r.addTo(out, derived)
	}
	for _, sourceName := range served.Config.Sources {
		// An OperatorSource that the cluster has not shown yet is no source that was removed.
		if !slices.ContainsFunc(states, func(r sourceState) bool { return r.cfg.Name == sourceName }) {
			out.Known.Sources = append(out.Known.Sources, guard.Source{Name: sourceName, Doubts: status.Doubts{{Reason: status.NeverSynced, Missing: true}}})
		}
	}
	return out
}

// sourceState is one source at one moment.
type sourceState struct {
	cfg     config.Source
	stored  store.Source
	content *content
}

func (r sourceState) addTo(out *export.Content, derived bool) {
	known := guard.Source{
		Name: r.cfg.Name, MaxRemovalPercent: r.cfg.MaxRemovalPercent, SingleBundles: r.cfg.Type == config.TypeOCI,
		Selection: guardSelection(r.cfg), Paused: r.cfg.Paused, Doubts: r.content.doubts(r.cfg, r.stored),
		Gone: r.goneReleases(), GoneBundles: r.goneBundles(), ListedAt: r.stored.ListedAt, RecheckedAt: r.stored.RecheckedAt,
		Unsettled: r.stored.Unsettled, ListingCapped: r.stored.ListingCapped, ListingEmpty: r.stored.ListingEmpty, RemovalsAllowed: r.stored.RemovalsAllowed,
		NeverWhole: r.stored.NeverWhole, EmptyFile: r.stored.EmptyFile, TrustsNoKey: out.Keys[r.cfg.Name].TrustNobody(),
	}
	for _, key := range slices.Sorted(maps.Keys(r.content.records)) {
		record := r.content.records[key]
		if !source.Selects(r.cfg, key, record.Repository) {
			continue
		}
		known.Faults = append(known.Faults, r.faults(key, record)...)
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
		if r.isUnconfirmed(record) {
			known.Unconfirmed = append(known.Unconfirmed, origin.Release)
		}
		origin.MayLackParts, origin.Digest = r.stored.NeverWhole, guard.ShortDigest(record.Served.ID())
		if derived {
			origin.Source = r.cfg.Name
		}
		if folder := path.Dir(key); r.cfg.Type == config.TypeDirectory && folder != "." {
			origin.Folder = folder
		}
		original, inCatalog := export.Original{Release: origin.Release, Original: record.Served.Original}, false
		for _, part := range r.partsOf(record) {
			item := itemOf(origin, part)
			known.Stored, original.Items = append(known.Stored, item), append(original.Items, item)
			if r.serves(out.Curated, part) {
				item.Digest = "" // In a catalog, that is the digest of the package and not of the original.
				out.Origins[item.Package], inCatalog = append(out.Origins[item.Package], item), true
			}
		}
		if original.Items == nil {
			original.Items = []guard.Item{origin}
		}
		if key == fbc.Extras {
			inCatalog = slices.ContainsFunc(out.Extras(), func(e catalog.Extras) bool { return e.Source == r.cfg.Name })
		}
		if inCatalog || !derived {
			out.Originals = append(out.Originals, original)
		}
	}
	out.Known.Sources = append(out.Known.Sources, known)
}

// isUnconfirmed reports whether the source may have something else than the release that a record serves.
func (r sourceState) isUnconfirmed(record store.Record) bool {
	isLastGoodForm := slices.ContainsFunc(record.Rejected, func(rejected store.Release) bool {
		return rejected.Name == record.Served.Name && rejected.Digest != record.Served.Digest
	})
	return isLastGoodForm || record.ReadFailed || record.HeldAmong > 0 || slices.Contains(r.stored.FailedListings, record.Repository)
}

func guardSelection(cfg config.Source) guard.Selection {
	return guard.Selection{Repositories: cfg.Repositories, Packages: cfg.Packages, Exclude: cfg.Exclude, Pins: cfg.Pins, Tags: cfg.Tags}
}

func (r sourceState) partsOf(record store.Record) []catalog.ArtifactPart {
	if artifact := r.content.artifactOf(record); artifact != nil {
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
func (r sourceState) serves(snapshot *catalog.Snapshot, part catalog.ArtifactPart) bool {
	member, found := snapshot.Package(part.Package)
	return found && member.Source == r.cfg.Name && slices.ContainsFunc(part.Bundles, func(bundle *catalog.Bundle) bool {
		return slices.ContainsFunc(member.Bundles, func(served *catalog.Bundle) bool { return served.Digest() == bundle.Digest() })
	})
}

// goneReleases leaves out those that have returned, since damage or a missing signature is no removal.
func (r sourceState) goneReleases() []guard.GoneRelease {
	returned := map[guard.Release]bool{}
	for _, record := range r.content.records {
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
	for _, removed := range r.stored.Removed {
		add(removed.Repository, removed.Release, removed.Removed)
	}
	for _, repository := range slices.Sorted(maps.Keys(r.stored.Replaced)) {
		for _, release := range r.stored.Replaced[repository] {
			add(repository, release, time.Time{})
		}
	}
	return gone
}

func (r sourceState) goneBundles() []guard.GoneBundle {
	var gone []guard.GoneBundle
	for _, pkg := range slices.Sorted(maps.Keys(r.stored.Ages)) {
		for _, seen := range r.stored.Ages[pkg] {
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

func (r sourceState) faults(key string, record store.Record) []guard.Fault {
	fault := guard.Fault{Release: guard.Release{Repository: record.Repository}}
	if r.cfg.Type == config.TypeDirectory && record.Served == nil {
		fault.Path = key
	}
	var faults []guard.Fault
	pinNotFound := slices.ContainsFunc(record.Findings, func(f catalog.Finding) bool { return f.Has(finding.PinNotFound) })
	if record.Served == nil && (record.ReadFailed || pinNotFound) {
		faults = append(faults, fault)
	}
	for _, rejected := range record.Rejected {
		fault.Name, fault.Rejected, fault.NoOperator = rejected.Name, true, len(rejected.Findings) == 0
		faults = append(faults, fault)
	}
	return faults
}

// noteUnsettled stores that a poll has failed, since a later export may have only the store to go by.
func (k *keeper) noteUnsettled() {
	progress := k.stored().Progress
	if progress.Unsettled || progress.LastSuccess.IsZero() {
		return
	}
	progress.Unsettled = true
	if err := k.Store.Commit(k.Config.Name, store.Update{Progress: &progress}); err != nil {
		k.Log.Warn("cannot store that the poll failed", "error", err)
	}
}
