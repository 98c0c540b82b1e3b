package copier

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/copies"
	"catalogsync/internal/redact"
	"catalogsync/internal/transfer"
)

// answer works out whether each bundle is ready, and if not, why.
func (s *Service) answer() {
	if !s.hasNews {
		return
	}
	if s.hasNewNeeds {
		s.hasNewNeeds = false
		s.place()
	}
	for _, w := range s.catalogs {
		for _, each := range w.inOrder {
			each.answer()
		}
	}
}

// mustRead reports whether the manifests have yet to be read of the image that the mirror has.
func (b *bundle) mustRead() bool {
	return b.MustRead && b.own != nil && b.own.isWhole() && b.Read != b.own.record.Digest
}

func (b *bundle) answer() {
	wasReady, wasRefused := b.Ready, b.Refused
	var lacking []*image
	for _, each := range b.images {
		// A bundle that is ready stays so until the mirror itself says otherwise.
		if !each.isWhole() || (each.inDoubt && !wasReady) {
			lacking = append(lacking, each)
		}
	}
	// What lasts is what the admin must hear of.
	failed := slices.IndexFunc(lacking, func(each *image) bool { return isRefusal(each.err) })
	if failed < 0 {
		failed = slices.IndexFunc(lacking, func(each *image) bool { return each.err != nil })
	}
	b.Ready, b.Copy, b.Refused = false, "", false
	switch {
	case b.fault != nil:
		b.Why, b.Refused = redact.Line(b.fault.Error()), true
	case failed >= 0:
		b.Why, b.Refused = lacking[failed].describe(), isRefusal(lacking[failed].err)
	case b.mustRead() && b.err != nil:
		b.Why, b.Refused = b.describeReading(), isRefusal(b.err)
	case wasRefused && (len(lacking) > 0 || b.mustRead()):
		b.Refused = true // It has not been tried again yet.
	case len(lacking) > 0:
		b.Why = lacking[0].describe()
	case b.mustRead():
		b.Why = b.Own + " is being read, to learn which images its operator runs"
	default:
		b.Ready, b.Why = true, ""
		if b.own != nil {
			b.Copy = b.own.record.ByDigest()
		}
	}
}

func (b *bundle) describeReading() string {
	return redact.Line(b.Own + " cannot be read, so the images that its operator runs are not known: " + b.err.Error())
}

// isRefusal reports whether a failure is about this very image, so that an older bundle may fare better.
func isRefusal(err error) bool {
	if err == nil || transfer.AtDestination(err) || errors.Is(err, errAwaited) {
		return false
	}
	return errors.Is(err, errAbsent) || errors.Is(err, errUnreadable) || transfer.CauseOf(err) != transfer.Passing
}

// describe names an image that is lacking, and the cause.
func (i *image) describe() string {
	var text string
	switch {
	case errors.Is(i.err, errAwaited):
		text = "has not been copied by the leader yet"
	case errors.Is(i.err, errAbsent):
		text = "is not in its registry yet"
	case i.err != nil && len(i.origins) == 0:
		text = "cannot be looked for: " + i.err.Error()
	case len(i.origins) == 0:
		text = "is being looked for"
	case i.err == nil:
		text = "is being copied"
	case i.isWhole() && i.inDoubt:
		text = "cannot be verified: " + i.err.Error()
	case transfer.CauseOf(i.err) == transfer.Missing:
		text = "is missing at its source: " + i.err.Error()
	default:
		text = "cannot be copied: " + i.err.Error()
	}
	return redact.Line(i.label() + " " + text)
}

func (s *Service) answers() copies.Known {
	known := copies.Known{}
	for name, w := range s.catalogs {
		known[name] = &copies.Catalog{Places: copies.Places(w.config), Packages: map[string]copies.Bundles{}}
		for pkg, bundles := range w.packages {
			answers := make(copies.Bundles, len(bundles))
			for key, each := range bundles {
				answers[key] = each.Bundle
			}
			known[name].Packages[pkg] = answers
		}
	}
	return known
}

// markUnneeded starts the retention of what nothing needs any more. Nobody verifies that, so it no longer counts as whole.
func (s *Service) markUnneeded(now time.Time) {
	records := s.ledger.Records()
	isLeftBehind := s.leftBehind(records)
	for _, record := range records {
		each := s.images[record.Name()]
		isCurrent := each != nil && each.isWanted && (each.record == nil || each.record.Digest == record.Digest)
		isNeeded := isCurrent || isLeftBehind[record]
		next := *record
		switch {
		case isCurrent && !record.NamesAll(each.neededBy):
			next.NeededBy, next.Unneeded = each.neededBy, time.Time{}
			s.ledger.Put(next)
		case isNeeded && record.Unneeded.IsZero(), each != nil && each.isRunning:
		case isNeeded:
			next.Unneeded = time.Time{}
			s.ledger.Put(next)
		case !slices.ContainsFunc(record.Parts, func(part transfer.Part) bool { return part.Created }):
			s.ledger.Drop(record)
		case record.Unneeded.IsZero():
			next.Unneeded, next.Whole, next.Lost = now.UTC(), false, false
			s.ledger.Put(next)
		}
	}
}

// leftBehind returns the copies that are still in use although the config now gives them another place. A bundle is served
// from its earlier place until the new one has all of its images, and for as long as a later stage retains it.
func (s *Service) leftBehind(records []*copies.Record) map[*copies.Record]bool {
	unplaced := slices.DeleteFunc(slices.Clone(records), func(record *copies.Record) bool {
		each := s.images[record.Name()]
		return each != nil && each.isWanted
	})
	if len(unplaced) == 0 {
		return nil
	}
	isUnplaced := map[string]bool{}
	for _, record := range unplaced {
		isUnplaced[record.ByDigest()] = true
	}
	// inUse has names in a mirror, names at a source, and digests.
	inUse, hasStayed := map[string]bool{}, map[[2]string]bool{}
	for _, c := range s.followed.Catalogs {
		for pkg, each := range bundlesOf(c) {
			if isUnplaced[each.Image] {
				inUse[each.Image], hasStayed[[2]string{pkg, each.Name}] = true, true
			}
		}
	}
	for _, w := range s.catalogs {
		for _, each := range w.inOrder {
			// An inline bundle has no image that shows where it is served from.
			if !hasStayed[[2]string{each.subject.Package, each.Name}] && (each.Own != "" || each.Ready) {
				continue
			}
			for _, name := range each.Images {
				_, digest, _ := strings.Cut(name, "@")
				inUse[cmp.Or(digest, name)] = true
			}
		}
	}
	left := map[*copies.Record]bool{}
	for _, record := range unplaced {
		left[record] = inUse[record.ByDigest()] || inUse[record.Digest] || inUse[record.Source]
	}
	return left
}
