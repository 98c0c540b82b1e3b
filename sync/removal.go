package sync

import (
	"context"
	"errors"
	"maps"
	"slices"
	stdsync "sync"

	"github.com/maruel/natural"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/finding"
	"catalogsync/internal/ingest"
	"catalogsync/internal/limit"
	"catalogsync/internal/redact"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// holdReason is why a removal waits for an admin, in the words of its finding.
type holdReason string

const (
	tooMany      holdReason = "more than maxRemovalPercent allows"
	unverifiable holdReason = "the registry forbids reading them, and the token cannot be checked"
	nothingThere holdReason = "the source points elsewhere, and nothing is there"
	halfBuilt    holdReason = "the source is empty, or has lost more of its packages than maxRemovalPercent allows"
	notReplaced  holdReason = "the source points elsewhere, and what replaces them has not all arrived"
	// The store keeps that a removal is held, and not why.
	heldEarlier holdReason = "an earlier poll held them, and only a poll can let them through"
)

// heldRemovals has the keys of the items that are gone from the source and are still served.
type heldRemovals map[string]holdReason

// heldOnRecord returns what is held before any poll of this process has ended.
func heldOnRecord(cfg config.Source, served *Content) heldRemovals {
	held := heldRemovals{}
	for key, record := range served.Records {
		if record.HeldAmong > 0 && source.Selects(cfg, key, record.Repository) {
			held[key] = heldEarlier
		}
	}
	return held
}

func (h heldRemovals) finding(source string) catalog.Finding {
	keys := slices.Sorted(maps.Keys(h))
	return catalog.Findingf(finding.RemovalsHeld, "%d removals are held (%s): %s; if they are meant, run `catalogsync trigger %s --allow-removals`, or give that flag to `sync`",
		len(keys), h[keys[0]], redact.FirstFew(keys), source)
}

func (h heldRemovals) list(served *Content) []status.HeldRemoval {
	var list []status.HeldRemoval
	for _, key := range slices.SortedFunc(maps.Keys(h), natural.Compare) {
		removal := status.HeldRemoval{Item: redact.Line(key), Reason: string(h[key])}
		if artifact := served.ArtifactOf(served.Records[key]); artifact != nil {
			removal.Packages = artifact.PackageNames()
		}
		list = append(list, removal)
	}
	return list
}

// removalRule decides, for one poll, which of the items that a direct read found gone are removed:
// the credentials must still work, and the removals must not be so many that they look like an accident.
type removalRule struct {
	view       source.View
	origin     string
	maxPercent int
	allowed    permission
	// listingEmpty is set if the listing has no item that the config selects.
	listingEmpty bool
	// looksHalfBuilt is set if a folder is empty, or if a source that is built as one has lost too much, however little the config selects.
	looksHalfBuilt bool

	held heldRemovals
	// denied is why the credentials cannot be trusted, and so why nothing is removed.
	denied error
	// accessUnverifiable is set if there is no way to tell whether they can be.
	accessUnverifiable bool
}

// newRemovalRule takes the size of the last listing that was accepted.
func newRemovalRule(settings ingest.Settings, view source.View, listedBefore int, allowed permission) *removalRule {
	cfg, listing := settings.Config, view.Listing()
	// A folder is empty when its volume is not mounted, and unlike a registry it cannot confirm that anything was deleted.
	isEmpty := (listing.BuiltAsOne || listing.OnDisk) && len(listing.Items)+len(listing.Failed) == 0
	hasShrunk := listing.BuiltAsOne && limit.TooManyRemovals(listedBefore-len(listing.Items)-len(allowed.blocked), listedBefore, cfg.MaxRemovalPercent)
	return &removalRule{
		view: view, origin: settings.Origin, maxPercent: cfg.MaxRemovalPercent, allowed: allowed, held: heldRemovals{},
		listingEmpty:   !slices.ContainsFunc(listing.Items, func(item source.Item) bool { return source.Selects(cfg, item.Key, item.Repository) }),
		looksHalfBuilt: cfg.MaxRemovalPercent < 100 && (isEmpty || hasShrunk),
	}
}

func (r *removalRule) checkAccess(ctx context.Context) {
	if r.denied != nil || r.accessUnverifiable {
		return
	}
	if err := r.view.CheckAccess(ctx); errors.Is(err, source.ErrUnverifiable) {
		r.accessUnverifiable = true
	} else {
		r.denied = err
	}
}

// apply adds the removals to a revision, or holds them. It reports whether the listing showed any of the items that it removed.
func (r *removalRule) apply(ctx context.Context, gone []ingest.Outcome, served *Content, next *revision) (listedButGone bool) {
	if len(gone) == 0 {
		return false
	}
	var approved, unapproved []string
	for _, o := range gone {
		switch {
		case !r.couldBeAccident(served.Records[o.Key]):
		case r.allowed.covers(o.Key):
			approved = append(approved, o.Key)
		default:
			unapproved = append(unapproved, o.Key)
		}
	}
	// This comes after the reads, since a token that was revoked halfway would make all the rest look deleted.
	if len(approved)+len(unapproved) > 0 {
		r.checkAccess(ctx)
	}
	if r.denied != nil {
		return false
	}
	removed := removalsOf(slices.AppendSeq(unapproved, maps.Keys(r.held)), approved, served, next)
	pastBound := removed.tooMany(r.maxPercent)
	replacements := stdsync.OnceValue(func() replacements {
		return findReplacements(r.origin, next, r.view.Listing().Failed)
	})
	for _, o := range gone {
		record, wasStored := served.Records[o.Key]
		var reason holdReason
		if r.couldBeAccident(record) {
			reason = r.reasonToHold(o, pastBound)
		} else if record.Served != nil && !r.allowed.covers(o.Key) && replacements().awaitedFor(record, served.ArtifactOf(record)) {
			reason = notReplaced
		}
		if reason != "" {
			// With no fingerprint, the next poll looks at the item again whether or not it is listed.
			record.Fingerprint, record.ReadFailed, record.AwaitsReplacement = "", false, reason == notReplaced
			record.HeldAmong, record.HeldAmongPackages = removed.amongItems, removed.amongPackages
			r.held[o.Key] = reason
			next.putRecord(o.Key, record)
			continue
		}
		if wasStored && (record.LastGood() != nil || !o.Listed) {
			next.update.Delete = append(next.update.Delete, o.Key)
		}
		if o.Listed {
			listedButGone, next.update.Put[o.Key] = true, listedButMissing(o, record)
		}
	}
	return listedButGone
}

func (r *removalRule) reasonToHold(gone ingest.Outcome, pastBound bool) holdReason {
	switch {
	case r.allowed.covers(gone.Key):
	case r.accessUnverifiable && errors.Is(gone.Gone, source.ErrForbidden):
		return unverifiable
	case pastBound:
		return tooMany
	case gone.Record.Origin != r.origin:
		return nothingThere
	case r.looksHalfBuilt:
		return halfBuilt
	}
	return ""
}

// couldBeAccident reports whether losing a record is something to guard against. It is not if the admin
// has pointed the source elsewhere, unless nothing is there, as after a slip in typing the new place.
func (r *removalRule) couldBeAccident(record store.Record) bool {
	return record.LastGood() != nil && (record.Origin == r.origin || r.listingEmpty)
}

// carryOver keeps the last poll's held removals held without reading each of them again, for as long as they are too many
// to let through anyway. It returns the unlisted keys that still need a read.
func (r *removalRule) carryOver(earlier heldRemovals, unlisted []string, served *Content) []string {
	stillUnlisted := slices.DeleteFunc(slices.Clone(unlisted), func(key string) bool { return earlier[key] == "" })
	if r.allowed.given || len(r.allowed.blocked) > 0 || len(stillUnlisted) == 0 || !r.couldBeAccident(served.Records[stillUnlisted[0]]) {
		return unlisted
	}
	if !removalsOf(stillUnlisted, nil, served, newRevision(served.Records, served.artifacts)).tooMany(r.maxPercent) {
		return unlisted
	}
	for _, key := range stillUnlisted {
		r.held[key] = earlier[key]
	}
	return slices.DeleteFunc(unlisted, func(key string) bool { return r.held[key] != "" })
}

func listedButMissing(gone ingest.Outcome, old store.Record) store.Record {
	warning := catalog.Findingf(finding.ListedButMissing, "the registry lists it, but it cannot be read: %v", gone.Gone).About(finding.Subject{Item: gone.Key})
	record := store.Record{Repository: gone.Record.Repository, SingleBundle: gone.Record.SingleBundle}
	record.Findings = []catalog.Finding{warning.In(record.Repository, "")}
	// An item that was served a moment ago gets a second look at the next poll. After that it waits for a re-check.
	if old.LastGood() == nil {
		record.Fingerprint = gone.Record.Fingerprint
	}
	return record
}
