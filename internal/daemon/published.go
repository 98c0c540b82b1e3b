package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/output"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/recall"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/gate"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/status"
	"catalogsync/internal/words"
	"catalogsync/sync"
)

// publishedNote, with a catalog's name, says which image a sync last published of it, and from which content.
const publishedNote = "sync/published/"

func publishedAs(image, content string) []byte { return []byte(image + " " + content) }

// changesToImages compares catalogs with their published images, unless the history is known to start from those.
// It does not in a new store, in one that was restored from an old copy, or after a sync that did not publish.
func (s *Sync) changesToImages(ctx context.Context, b *build.Build) (changes []diff.Catalog, unread []gate.Reason) {
	for _, c := range b.Catalogs {
		if c.Config.Publish.Repository == "" || !s.codes.NeedsChanges() {
			continue
		}
		if err := s.readImage(ctx, c); err != nil {
			message := fmt.Sprintf("what would change in %s is not known, since it cannot be read: %v", c.Config.Publish.Repository, redact.Error(err))
			unread = append(unread, gate.Reason{Code: gate.Unknown, Catalog: c.Name, Message: message})
		} else if published := s.published[c.Name]; published != nil {
			packages, doubts := s.setAsideDoubtful(changesFrom(published, c.Curation.Snapshot), b, c)
			changes, unread = append(changes, diff.Catalog{Name: c.Name, Kind: diff.Updated, Packages: packages}), append(unread, doubts...)
		}
	}
	s.review(ctx, changes, upgrade.Between(func(name, pkg string) *catalog.Package { return s.published[name][pkg] }, s.unpolled, b))
	return changes, unread
}

// setAsideDoubtful keeps a source that is down from passing for one that has removed its packages, which a person might accept.
// It may have done both, so a gate on removals still fails.
func (s *Sync) setAsideDoubtful(changes []diff.Package, b *build.Build, c *build.Catalog) ([]diff.Package, []gate.Reason) {
	partial, isPartial := lists.Find(b.RootsOf(c), func(root *sync.State) bool {
		return slices.ContainsFunc(root.Doubts(), func(doubt status.Doubt) bool { return doubt.Missing })
	})
	others := lists.Filter(changes, func(change diff.Package) bool { return change.Kind != diff.Removed })
	if !isPartial || len(others) == len(changes) {
		return changes, nil
	}
	if !s.codes.FailsOn(diff.PackageRemoved) {
		return others, nil
	}
	message := fmt.Sprintf("whether %s of %s would go is not known, since source %s has not been read whole",
		words.Count(len(changes)-len(others), "package"), c.Config.Publish.Repository, partial.Config.Name)
	return others, []gate.Reason{{Code: gate.Unknown, Catalog: c.Name, Message: message}}
}

// readImage reads nothing if a catalog has no image, or has the one that the history starts from.
func (s *Sync) readImage(ctx context.Context, c *build.Catalog) error {
	if s.published[c.Name] != nil {
		return nil
	}
	image, err := publish.OpenImage(ctx, c.Config.Publish, output.Env{Credentials: s.credentials}, s.dry)
	if image == nil {
		return err
	}
	defer image.Close()
	onRecord := publishedAs(c.Config.Publish.Repository+"@"+image.Digest(), s.history.Baseline().Digest(c.Name))
	if !slices.Equal(s.store.Note(publishedNote+c.Name), onRecord) {
		s.published[c.Name], err = recall.Published(ctx, s.Build(), c, image, s.store, s.writer)
	}
	return err
}

func changesFrom(published map[string]*catalog.Package, now *catalog.Snapshot) (changes []diff.Package) {
	served := lists.Map(now.Packages(), func(member catalog.Member) string { return member.Name })
	for _, name := range lists.Union(served, slices.Collect(maps.Keys(published))) {
		before := published[name]
		after, isServed := now.Package(name)
		switch {
		case before == nil:
			changes = append(changes, diff.Compare(nil, diff.OutlineOf(after.Package)))
		case !isServed:
			changes = append(changes, diff.Compare(diff.OutlineOf(before), nil))
		case before.Digest() != after.Digest():
			changes = append(changes, diff.Compare(diff.OutlineOf(before), diff.OutlineOf(after.Package)))
		}
	}
	return changes
}
