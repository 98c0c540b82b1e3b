package copier

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/guard"
	"catalogsync/internal/imageref"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/status"
)

// spared returns the names and the digests of the images that must stay although no mirror is filled with them.
// It fails while it cannot be known what a catalog that uses the mirror needs.
func (s *Service) spared(ctx context.Context, pruned *wanted) (map[string]bool, error) {
	var names []string
	host, _, _ := strings.Cut(pruned.config.Mirror.To, "/")
	for _, c := range s.followed.Catalogs {
		movesImages := slices.ContainsFunc(s.followed.Config.Stages(c.Name), func(stage *config.Catalog) bool {
			return stage.Mirror.To != "" || len(stage.RewriteImages) > 0
		})
		if movesImages {
			if err := s.checkSettled(c); err != nil {
				return nil, fmt.Errorf("catalog %s: %w", c.Name, err)
			}
		}
		if w := s.catalogs[c.Name]; w != nil && w.copiesImages() {
			continue
		}
		for pkg, each := range bundlesOf(c) {
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			// Whoever pulls a bundle from the mirror is taken to pull its operands from there too.
			if imageref.IsUnder(imageref.Repository(each.Image), host) || len(c.Config.RewriteImages) > 0 {
				needed, err := s.namesOf(pkg, each)
				if err != nil {
					return nil, fmt.Errorf("catalog %s: bundle %s: %w", c.Name, each.Name, err)
				}
				names = append(names, needed...)
			}
		}
	}
	return namesAndDigests(names), nil
}

// bundlesOf yields the bundles that a catalog serves or waits for, with their packages.
func bundlesOf(c *build.Catalog) iter.Seq2[string, *catalog.Bundle] {
	return func(yield func(string, *catalog.Bundle) bool) {
		for _, member := range c.Packages() {
			for _, each := range member.Bundles {
				if !yield(member.Name, each) {
					return
				}
			}
		}
		for _, subject := range c.Curation.Requests.Copies {
			if !yield(subject.Package, subject.Bundle) {
				return
			}
		}
	}
}

// namesOf returns a bundle's images, with those that any catalog has read from its image.
func (s *Service) namesOf(pkg string, of *catalog.Bundle) (names []string, err error) {
	needs, err := mirror.NeedsOf(of, nil)
	for _, each := range needs.Images {
		names = append(names, each.String())
	}
	if needs.LacksOperator {
		names = append(names, s.ledger.Known().ImagesOf(pkg, of)...)
	}
	return append(names, of.WrittenImage()), err
}

// checkSettled fails if a catalog may lack what it is about to need again, or if its published image has more than it serves.
func (s *Service) checkSettled(c *build.Catalog) error {
	if c.AwaitsMemory {
		return guard.ErrAwaitsMemory
	}
	polls := s.env.Polls()
	for _, name := range c.Roots {
		state := s.followed.Source(name)
		if state == nil {
			return fmt.Errorf("source %s has not been read", name)
		}
		if doubts := state.Doubts(); len(doubts) > 0 {
			return fmt.Errorf("source %s: %s", name, doubts[0])
		}
		isPolling := slices.ContainsFunc(polls, func(poll status.Source) bool { return poll.Name == name && poll.Polling && poll.Phase != status.Failed })
		if state.Stored.Unsettled && !isPolling {
			return fmt.Errorf("the last poll of source %s failed or did not end", name)
		}
	}
	if c.Config.Publish.Repository != "" && s.ledger.Published(c.Name) != c.Curation.Snapshot.Digest() {
		return fmt.Errorf("its image in %s is not up to date, and may name older images", c.Config.Publish.Repository)
	}
	if w := s.catalogs[c.Name]; w != nil && w.copiesImages() {
		for _, each := range w.inOrder {
			isUnread := !each.isListed || (each.MustRead && each.Read == "")
			if isUnread && each.subject.Bundle != nil && c.Curation.Memory.Image(each.subject.Package, each.subject.Bundle).CopiedBy == c.Name {
				return fmt.Errorf("it is not known yet which images bundle %s runs", each.Name)
			}
		}
	}
	return nil
}
