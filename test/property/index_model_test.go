package property

import "maps"

// This file is the model's part for a file-based catalog. There a package is taken, kept and removed as a whole,
// and a repository that fails is a file that cannot be parsed, in which a part of any package may be.

func (s stamps) repositories() map[string]bool {
	names := map[string]bool{}
	for i := range s {
		names[i.repository] = true
	}
	return names
}

func (m *model) pollIndex(allowRemovals bool) {
	m.unreadable = m.outage.repository
	m.neverWhole = m.unreadable != "" && m.acceptedSize == 0
	for name := range m.listed.repositories() {
		offered, stored := m.listed.of(name), m.stored.of(name)
		invalid := len(offered.where(func(i item) bool { return offered[i] == 0 })) > 0
		shrinks := len(stored.where(offered.has)) < len(stored)
		if name == m.unreadable {
			continue
		}
		if !invalid && (!shrinks || m.unreadable == "") && !maps.Equal(stored, offered) {
			maps.DeleteFunc(m.stored, func(i item, _ int) bool { return i.repository == name })
			maps.DeleteFunc(m.proofs, func(i item, _ proof) bool { return i.repository == name })
			maps.Copy(m.stored, offered)
		}
		m.provePackage(name)
	}
	gone := m.stored.where(m.selects).where(func(i item) bool { return len(m.listed.of(i.repository)) == 0 })
	size := len(m.pushed.repositories())
	halfBuilt := size == 0 || m.acceptedSize-size > freeRemovals
	isAccident := func(unapproved stamps) bool { return halfBuilt || len(unapproved.repositories()) > freeRemovals }
	if m.unreadable == "" && !m.removeOrHold(gone, allowRemovals, isAccident) {
		m.acceptedSize = size
	}
}

// irreplaceable returns the packages that an output has whole, and must not take from a store that has never read the catalog whole.
func (m *model) irreplaceable(held output, given stamps) stamps {
	return held.where(func(i item) bool {
		return m.neverWhole && !held.mayLackParts[i.repository] && len(given.of(i.repository)) > 0
	})
}

// marked returns an output that holds next, in which all but the kept packages came from this store.
func (m *model) marked(held output, next, written stamps, kept map[string]bool) output {
	marks := map[string]bool{}
	for name := range next.repositories() {
		if marks[name] = m.neverWhole; kept[name] {
			marks[name] = held.mayLackParts[name]
		}
	}
	writtenAt := map[item]moment{}
	for i := range next {
		if writtenAt[i] = held.writtenAt[i]; written.has(i) {
			writtenAt[i] = m.tick()
		}
	}
	return output{next, marks, next.where(func(i item) bool { return written.has(i) || held.sinceLeave.has(i) }), writtenAt}
}

// protectedPackages is protected for a file-based catalog.
func (m *model) protectedPackages(held output, allowed bool) stamps {
	unexplained := held.where(func(i item) bool {
		stored := m.stored.of(i.repository)
		return m.selects(i) && len(stored.where(m.isDistrusted)) == 0 && (len(stored.where(m.inDoubt)) > 0 || !m.accountsFor(held, i))
	})
	hidden := unexplained.where(func(i item) bool {
		listed, stored := m.listed.of(i.repository), m.stored.of(i.repository)
		isRejected := len(listed.where(func(i item) bool { return listed[i] == 0 })) > 0
		// A store that had served the pinned version would have kept it, so the output does.
		isPinWithdrawn := i == m.pin && len(stored) > 0 && !stored.has(i)
		return !m.synced || m.failedPollHides(held, i) || m.unreadable != "" || isRejected || isPinWithdrawn || len(stored.where(m.inDoubt)) > 0
	})
	deleted := unexplained.where(func(i item) bool {
		return !hidden.has(i) && !m.onceHad(held, i) && len(m.stored.of(i.repository)) == 0
	})
	showsNothing := len(m.listed)+len(m.originals())+len(m.sawGo)+len(m.stored.where(m.isDistrusted)) == 0
	if !allowed && (len(deleted.repositories()) > freeRemovals || showsNothing) {
		maps.Copy(hidden, deleted)
	}
	return hidden
}

// behindServed returns the originals of what is served. A package's archive has the bundles past a pin as well.
func (m *model) behindServed() stamps {
	served := m.served()
	if !m.wholePackages {
		return served
	}
	return m.originals().where(func(i item) bool { return len(served.of(i.repository)) > 0 })
}
