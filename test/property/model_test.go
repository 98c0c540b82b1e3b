package property

import (
	"maps"
	"slices"
	"strings"
)

// This file is the model of a source and its outputs. It imports nothing of the product, and
// works from what the test did to the source, never from what the product reports.

// The model has at most 9 items beside the bulk ones, so more than 10 removals are always more than half as well.
const (
	bulkPrefix   = "bulk-"
	bulkCount    = 12
	freeRemovals = 10
)

// item is a release of a repository, which holds the package of that name and the one bundle of that version.
type item struct{ repository, version string }

// stamps has the number of the push that made each item's content. A bad push has 0.
type stamps map[item]int

func (s stamps) of(repository string) stamps {
	return s.where(func(i item) bool { return i.repository == repository })
}

func (s stamps) where(wanted func(item) bool) stamps {
	subset := stamps{}
	for i, stamp := range s {
		if wanted(i) {
			subset[i] = stamp
		}
	}
	return subset
}

// unit is what a source removes at once: the item, or its whole repository.
func (i item) unit(wholeRepository bool) item {
	if wholeRepository {
		return item{repository: i.repository}
	}
	return i
}

func (s stamps) units(wholeRepositories bool) map[item]bool {
	units := map[item]bool{}
	for i := range s {
		units[i.unit(wholeRepositories)] = true
	}
	return units
}

func (s stamps) has(i item) bool {
	_, found := s[i]
	return found
}

// descending may compare versions as text, since each has one digit in each place.
func (s stamps) descending() []item {
	return slices.SortedFunc(maps.Keys(s), func(a, b item) int { return strings.Compare(b.version, a.version) })
}

// settings is the source's config. Each field's zero value leaves nothing out.
type settings struct {
	excluded     string
	withoutBulk  bool
	pin          item
	hiddenTag    string
	declaredOnly bool
	trusted      keySet
}

func (s settings) selectsRepository(repository string) bool {
	return repository != s.excluded && (!s.withoutBulk || !strings.HasPrefix(repository, bulkPrefix))
}

func (s settings) selects(i item) bool {
	return s.selectsRepository(i.repository) && i.version != s.hiddenTag
}

// outage is what fails at the source.
type outage struct {
	everything bool
	repository string
	// inListing is set if the repository fails even when it has nothing to download.
	inListing bool
}

// memory is what a store has seen. It is lost with the store.
type memory struct {
	// seen has all that a listing has shown, until a poll confirms that it is gone.
	stored, seen    stamps
	sawGo, rejected map[item]bool
	// unreadable is the repository that the last poll could not read.
	unreadable                                string
	synced, pollFailed, allowed, listingEmpty bool
	// acceptedSize is how many packages, selected or not, a file-based catalog had when it was last taken whole.
	acceptedSize int
	// neverWhole is set if a file cannot be parsed, and there is no such catalog to compare with.
	neverWhole bool
	signatureMemory
	timeMemory
	// heldRemovals has what is gone from the source, and waits for the admin.
	heldRemovals stamps
	// allowedUnder is the config under which the admin last allowed removals.
	allowedUnder selection
	// imaged has the bundles whose images were pushed for the catalog imagedFor.
	imaged    stamps
	imagedFor string
}

// output is what an export or the published catalog holds.
type output struct {
	stamps
	// mayLackParts has the packages that came from a store that was neverWhole.
	mayLackParts map[string]bool
	// sinceLeave has what an export has written since the last leave to remove, which does not cover it.
	sinceLeave stamps
	// writtenAt has the latest moment at which each item's file may have been written.
	writtenAt map[item]moment
}

func newMemory() memory {
	return memory{
		stored: stamps{}, seen: stamps{}, heldRemovals: stamps{}, sawGo: map[item]bool{}, rejected: map[item]bool{},
		signatureMemory: newSignatureMemory(), timeMemory: timeMemory{wentAt: map[form]moment{}, removedAt: map[item]moment{}},
	}
}

type model struct {
	// singleBundles is set if a repository serves all its releases together, and not only the best.
	singleBundles bool
	// wholePackages is set if a repository is one package of a file-based catalog, with a bundle for each item.
	wholePackages bool
	// inFolder is set if the source is a folder of archives or of bundles.
	inFolder bool
	now      moment
	pushed   stamps
	// listed is what was pushed as of the last poll that could list.
	listed stamps
	// imageOf has the image that each tag holds, and index is the image of a file-based catalog.
	imageOf  map[item]string
	index    string
	signedBy map[string]keySet
	outage   outage
	settings
	promotion
	memory
}

func (m *model) poll(allowRemovals bool) {
	defer m.noteWhatWent()
	if allowRemovals && !m.outage.everything {
		m.allowed, m.allowedUnder = true, m.selection()
	}
	if m.pollFailed = m.outage.everything || (m.wholePackages && !m.readIndex()); m.pollFailed {
		return
	}
	m.synced, m.unreadable, m.listed, m.listedAt = true, "", m.pushed.where(m.selects), m.tick()
	if m.wholePackages {
		m.pollIndex(allowRemovals)
		return
	}
	if r := m.outage.repository; m.selectsRepository(r) && (m.outage.inListing || len(m.listed.of(r))+len(m.seen.of(r).where(m.selects)) > 0) {
		m.unreadable = r
	}
	shown := m.listed.where(func(i item) bool { return i.repository != m.unreadable || !m.outage.inListing })
	m.seen = m.seen.where(func(i item) bool { return !m.selects(i) || i.repository == m.unreadable || m.stored.has(i) })
	maps.Copy(m.seen, shown)
	m.listingEmpty = len(m.pushed) == 0 && !m.outage.inListing
	clear(m.rejected)
	readable := m.listed.where(func(i item) bool { return i.repository != m.unreadable })
	if m.singleBundles {
		maps.DeleteFunc(m.awaiting, func(i item, _ signedContent) bool {
			return m.selects(i) && i.repository != m.unreadable && !m.listed.has(i)
		})
		m.takeEach(readable)
	} else {
		m.takeBest(readable)
	}
	gone := m.stored.where(func(i item) bool {
		return m.selects(i) && i.repository != m.unreadable && !m.listed.has(i) && (m.singleBundles || len(m.listed.of(i.repository)) == 0)
	})
	m.removeOrHold(gone, allowRemovals, func(unapproved stamps) bool {
		return len(unapproved) > freeRemovals || (m.inFolder && m.listingEmpty)
	})
}

// removeOrHold drops what the admin allows, which is what was held or else all, and drops the rest unless it looks like an accident.
func (m *model) removeOrHold(gone stamps, allowRemovals bool, isAccident func(unapproved stamps) bool) (anyHeld bool) {
	shown := m.heldRemovals.where(m.selects).units(!m.singleBundles)
	unapproved := gone.where(func(i item) bool { return !allowRemovals || (len(shown) > 0 && !shown[i.unit(!m.singleBundles)]) })
	m.heldRemovals = m.heldRemovals.where(func(i item) bool { return !m.selects(i) || i.repository == m.unreadable })
	if len(unapproved) == 0 || !isAccident(unapproved) {
		m.drop(gone)
		return false
	}
	m.drop(gone.where(func(i item) bool { return !unapproved.has(i) }))
	maps.Copy(m.heldRemovals, unapproved)
	return true
}

// selection is the part of the config that can make an output hold a removal.
type selection struct {
	settings
	blocked item
}

func (m *model) selection() selection {
	current := selection{m.settings, m.blocked}
	current.declaredOnly = false
	return current
}

func (m *model) isAllowed() bool { return m.allowed && m.allowedUnder == m.selection() }

func (m *model) drop(gone stamps) {
	for i := range gone {
		delete(m.stored, i)
		delete(m.proofs, i)
		m.sawGo[i] = true
		// The store keeps no time for a release that another has replaced.
		if m.singleBundles || len(m.listed.of(i.repository)) == 0 {
			m.removedAt[i.unit(m.wholePackages)] = m.tick()
		}
		if !m.listed.has(i) {
			delete(m.seen, i)
		}
	}
}

func (m *model) takeEach(offered stamps) {
	for i, stamp := range offered {
		m.rejected[i] = !m.takeIfSigned(i, stamp)
	}
}

func (m *model) takeBest(offered stamps) {
	settled := map[string]bool{}
	for _, i := range offered.descending() {
		if settled[i.repository] || (m.pin.repository == i.repository && m.pin != i) {
			continue
		}
		if m.rejected[i] = offered[i] == 0; offered[i] != 0 {
			m.drop(m.stored.of(i.repository).where(func(old item) bool { return old != i }))
			m.stored[i], settled[i.repository] = offered[i], true
		}
	}
}

func (m *model) pastPin(i item) bool {
	if i.repository != m.pin.repository {
		return false
	}
	if m.singleBundles || m.wholePackages {
		return i.version > m.pin.version
	}
	return i != m.pin && m.stored.has(m.pin)
}

// originals is what an export of the source's archives is given.
func (m *model) originals() stamps { return m.stored.where(m.selects).where(m.isVerified) }

func (m *model) served() stamps {
	allowed := m.originals().where(func(i item) bool { return !m.pastPin(i) })
	// No bundle declares an edge, so none is joined to the highest unless edges may be inferred.
	return allowed.where(func(i item) bool { return !m.declaredOnly || allowed.of(i.repository).descending()[0] == i })
}

// protected returns what an output must keep of what it held, although it is no longer given it.
func (m *model) protected(held output, given stamps, allowed bool) stamps {
	kept := m.protectedPackages(held, allowed)
	if !m.wholePackages {
		kept = m.protectedItems(held, given, allowed)
	}
	maps.Copy(kept, m.lostToAWrongKey(held.stamps).where(func(i item) bool { return !allowed || held.sinceLeave.has(i) }))
	return kept
}

func (m *model) protectedItems(held output, given stamps, allowed bool) stamps {
	distrusted := m.distrustedIn(held.stamps)
	unexplained := held.where(func(i item) bool {
		return m.selects(i) && !m.pastPin(i) && (m.inDoubt(i) || (!m.accountsFor(held, i) && !distrusted.has(i)))
	})
	hidden := unexplained.where(func(i item) bool {
		nothingUsable := !m.singleBundles && len(m.stored.of(i.repository)) == 0 && len(m.listed.of(i.repository)) > 0
		return !m.synced || m.failedPollHides(held, i) || i.repository == m.unreadable || m.rejected[i] || nothingUsable ||
			len(m.stored.of(i.repository).where(m.inDoubt)) > 0
	})
	deleted := unexplained.where(func(i item) bool {
		return !hidden.has(i) && !m.stored.has(i) && !m.onceHad(held, i) && (m.singleBundles || len(m.stored.of(i.repository)) == 0)
	})
	showsNothing := len(m.listed)+len(m.originals())+len(m.sawGo)+len(m.stored.where(m.isDistrusted)) == 0 && (m.unreadable == "" || m.listingEmpty)
	if !allowed && (len(deleted) > freeRemovals || showsNothing) {
		maps.Copy(hidden, deleted)
	}
	if mayBeTypo := m.hiddenTag != "" && len(given) == 0; mayBeTypo {
		maps.Copy(hidden, held.where(func(i item) bool {
			return (!allowed || held.sinceLeave.has(i)) && m.selectsRepository(i.repository) && (!m.selects(i) || m.pastPin(i) || m.isVerified(i))
		}))
	}
	return hidden
}

// nextArchives returns what a folder of archives must hold after an export, and whether the user must be told of a problem.
func (m *model) nextArchives(held output, given stamps) (_ output, told bool) {
	if !m.synced {
		return held, true
	}
	next := m.protected(held, given, m.isAllowed())
	maps.Copy(next, m.irreplaceable(held, given))
	notAdded := m.mayBeOlder(held, given, next, m.wholePackages)
	kept := next.repositories()
	maps.Copy(kept, notAdded.repositories())
	if m.wholePackages {
		next, given = held.where(func(i item) bool { return kept[i.repository] }), given.where(func(i item) bool { return !kept[i.repository] })
	}
	given = given.where(func(i item) bool { return !next.has(i) && !notAdded.has(i) })
	maps.Copy(next, given)
	return m.marked(held, next, given, kept), len(kept) > 0
}

// nextCatalog is the same for an FBC, in which a package is either as it is served or as it was. refused cannot be written.
func (m *model) nextCatalog(held output, allowed bool, refused string) (_ output, told bool) {
	return m.nextFBC(held, held.stamps, m.served(), allowed, refused)
}

// nextFBC is told which of the held bundles the rules would keep.
func (m *model) nextFBC(held output, wanted, served stamps, allowed bool, refused string) (_ output, told bool) {
	if !m.synced {
		return held, true
	}
	ofWanted := held
	ofWanted.stamps = wanted
	protected := m.protected(ofWanted, served, allowed)
	frozen := protected.repositories()
	maps.Copy(frozen, m.irreplaceable(ofWanted, served).repositories())
	maps.Copy(frozen, m.mayBeOlder(held, served, protected, true).repositories())
	if len(served.of(refused)) > 0 {
		frozen[refused] = true
	}
	next := served.where(func(i item) bool { return !frozen[i.repository] })
	written := maps.Clone(next)
	maps.Copy(next, held.where(func(i item) bool { return frozen[i.repository] }))
	return m.marked(held, next, written, frozen), len(frozen) > 0
}
