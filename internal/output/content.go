package output

import (
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/copies"
	"catalogsync/internal/curate"
	"catalogsync/internal/guard"
	"catalogsync/internal/history"
	"catalogsync/internal/recall"
	"catalogsync/internal/redirect"
	"catalogsync/internal/signature"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// Content is all that an output needs of a catalog, taken at one moment.
type Content struct {
	*build.Catalog
	Evidence guard.Evidence
	// Originals are those of all that a source stores, or of what a derived catalog serves.
	Originals []Original
	Retention time.Duration
	// Keys has those of each source that checks signatures, by its name. They judge what retention keeps.
	Keys map[string]*signature.Keys
	// Origins has the items that each package is made of, by the package's name.
	Origins map[string][]guard.Item
	// Routes has the catalogs that each package has passed through, by its name.
	Routes map[string][]*build.Catalog
	// Awaited has the bundles whose images are asked for, as the catalog is handed them. Some may be served already.
	// Copies has what the mirrors have read from bundles' images. Both are empty until AddAwaited is called.
	Awaited []curate.Subject
	Copies  copies.Known
	// Sources has those that have been synced.
	Sources []SourceDigest
	// Record makes the memory that is kept beside an image. It is nil unless the catalog has holds and a memory.
	Record func() (*recall.Record, error)
}

// SourceDigest says what one of a catalog's sources held. Published images record it, so its JSON must stay as it is.
type SourceDigest struct {
	// Name is set only in a derived catalog, so that a source's image does not depend on the source's name.
	Name   string `json:"name,omitempty"`
	Digest string `json:"digest"`
	// Image is the digest of the index image that the source follows, if it follows one.
	Image string `json:"image,omitempty"`
}

// Original is a stored original, with the items that it holds.
type Original struct {
	guard.Release
	store.Original
	Items []guard.Item
}

// ContentOf returns a catalog of a build, or nil if there is none of that name.
func ContentOf(b *build.Build, name string, changes history.State) *Content {
	built := b.Catalog(name)
	if built == nil {
		return nil
	}
	c := &Content{Catalog: built, Retention: b.Config.Retention, Keys: map[string]*signature.Keys{}, Origins: map[string][]guard.Item{}}
	if b.Config.HasHolds(name) && !c.AwaitsMemory {
		c.Record = func() (*recall.Record, error) { return recall.ForImage(b, name) }
	}
	evidence := &c.Evidence
	evidence.Blocks, evidence.AwaitsMemory = c.Blocks(), c.AwaitsMemory
	for _, state := range b.RootsOf(built) {
		c.addSource(state, b.RemovalsAllowed(state))
	}
	for _, source := range c.Roots {
		// An OperatorSource that the cluster has not shown yet is no source that was removed.
		if b.Source(source) == nil {
			doubts := status.Doubts{{Reason: status.NeverSynced, Missing: true}}
			evidence.Sources = append(evidence.Sources, guard.SourceEvidence{Name: source, Doubts: doubts})
		}
	}
	if c.Derived {
		c.addCuration(b)
		c.Routes = map[string][]*build.Catalog{}
		for _, member := range c.Curated().Packages() {
			c.Routes[member.Name] = b.Route(built, member)
		}
	}
	if slices.ContainsFunc(evidence.Sources, guard.SourceEvidence.MayBeStale) {
		evidence.OutByPosition, evidence.ChangedAt = outByPosition(c.Curation), changes.LastChanges(name)
		for i, source := range evidence.Sources {
			evidence.Sources[i].ChangedAt = evidence.ChangedAt
			if c.Derived {
				evidence.Sources[i].ChangedAt = changes.LastChanges(source.Name)
			}
		}
	}
	return c
}

// Unconfigured returns the content of a source that only the store still has. It serves nothing, and all that it served has gone.
func Unconfigured(name string, stored store.Source, retention time.Duration) *Content {
	empty := catalog.NewSnapshot(nil)
	source := guard.SourceEvidence{Name: name, MaxRemovalPercent: config.DefaultSource().MaxRemovalPercent, ListedAt: stored.AsOf(time.Now()).ListedAt}
	add := func(repository, release string, at time.Time) {
		source.Gone = append(source.Gone, guard.GoneRelease{Release: guard.Release{Repository: repository, Name: release}, At: ifPast(at)})
	}
	for _, record := range stored.Records {
		if record.Served != nil {
			add(record.Repository, record.Served.Name, record.Retired)
		}
	}
	for _, removed := range stored.Removed {
		add(removed.Repository, removed.Release, removed.Removed)
	}
	return &Content{
		Catalog:   &build.Catalog{Name: name, Snapshot: empty, Curation: &curate.Result{Snapshot: empty}},
		Evidence:  guard.Evidence{Sources: []guard.SourceEvidence{source}},
		Retention: retention,
	}
}

// AddAwaited is for a list of what to copy, which must have the images that bundles are waiting for.
func (c *Content) AddAwaited(b *build.Build, known copies.Known) {
	c.Copies = known
	for _, subject := range c.Curation.Requests.Copies {
		subject.Bundle, _ = b.AsHanded(c.Catalog, subject)
		c.Awaited = append(c.Awaited, subject)
	}
}

// Curated returns the catalog before `serveImages` and `rewriteImages`, so its bundles are inline wherever their sources have them so.
func (c *Content) Curated() *catalog.Snapshot { return c.Curation.Snapshot }

// ImageStages returns what decides a package's images in an output that has published its inline bundles as those.
func (c *Content) ImageStages(pkg string, published redirect.Bundles) []redirect.Stage {
	return c.Catalog.ImageStages(pkg, c.Routes[pkg], func(by *build.Catalog) redirect.Bundles {
		if by == c.Catalog {
			return published
		}
		return nil
	})
}

func outByPosition(curation *curate.Result) map[string][]string {
	bundles := map[string][]string{}
	for _, absence := range curation.Absences {
		if absence.Reason == catalog.OtherChannel || absence.Reason == curate.NotLatest {
			bundles[absence.Package] = append(bundles[absence.Package], absence.Bundle)
		}
	}
	return bundles
}
