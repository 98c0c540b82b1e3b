package curate

import (
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
)

// Source is an entry of a catalog's `sources`: a source, or an earlier stage.
type Source struct {
	Name string
	*catalog.Snapshot
	// FirstSeen says since when the source has shown a bundle. If it is nil, all are old.
	FirstSeen func(member catalog.Member, bundle *catalog.Bundle) age.Stamp
	// Roots are the sources that the content comes from. A source is its own root.
	Roots []Root
	// Blocks are those of the catalogs that the content has passed through.
	Blocks []catalog.Block
	// Pinned has what the pins of its roots keep out, of the packages that it would otherwise offer.
	Pinned catalog.Absences
	// Stage is set if the source is another catalog.
	Stage *Result
}

// Root is a source that is polled, as far as it bears on what a catalog may keep of it.
type Root struct {
	Config config.Source
	// Unread is set until a poll has succeeded, and Unfilled until one has found content.
	Unread, Unfilled bool
	// Failing has the repositories of which content may be missing, through no wish of their owners.
	Failing []string
	// Withheld has the packages that the source would serve if they were signed.
	Withheld []string
	// Keys has the fingerprints of the trusted keys. It is nil if no signature is checked.
	Keys []string
	// RemovalsAllowed is when an admin last allowed removals under today's config, or zero.
	RemovalsAllowed time.Time
}

// offer is a package, and the source that a catalog takes it from.
type offer struct {
	catalog.Member
	from string
}

func (s *Source) isUnread() bool {
	return (s.Stage != nil && s.Stage.Memory.Blank) || slices.ContainsFunc(s.Roots, func(r Root) bool { return r.Unread })
}

func (s *Source) isUnfilled() bool {
	return s.isUnread() || slices.ContainsFunc(s.Roots, func(r Root) bool { return r.Unfilled })
}

func (s *Source) isFailing(repository string) bool {
	return slices.ContainsFunc(s.Roots, func(r Root) bool { return slices.Contains(r.Failing, repository) })
}

func (s *Source) withholds(pkg string) bool {
	return slices.ContainsFunc(s.Roots, func(r Root) bool { return slices.Contains(r.Withheld, pkg) })
}

// sourceNamed returns nil if the catalog has no such source.
func sourceNamed(sources []*Source, name string) *Source {
	if i := slices.IndexFunc(sources, func(s *Source) bool { return s.Name == name }); i >= 0 {
		return sources[i]
	}
	return nil
}

// rootsFor returns the root of that name. If the catalog no longer has it, any of its roots may be that one under a new name.
func (c *curation) rootsFor(name string) []Root {
	if i := slices.IndexFunc(c.roots, func(r Root) bool { return r.Config.Name == name }); i >= 0 {
		return c.roots[i : i+1]
	}
	return c.roots
}
