package property

import (
	"maps"
	"slices"
)

// This file is the model's part for an output that may be newer than the store.

// moment orders the events of a run.
type moment int

// form is an item with one content.
type form struct {
	item
	stamp int
}

// timeMemory is the part of memory that says when the store learnt what it knows.
type timeMemory struct {
	listedAt moment
	// shown is what the store last had, and wentAt says when it stopped having each earlier form.
	shown  stamps
	wentAt map[form]moment
	// unnoted has the forms that have gone, and that the store does not know that of yet.
	unnoted []form
	// removedAt says when it saw each item, or each package of a file-based catalog, removed.
	removedAt map[item]moment
}

func (m *model) tick() moment {
	m.now++
	return m.now
}

func (m *model) noteWhatWent() {
	shown := m.originals()
	for i, stamp := range m.shown {
		if shown[i] != stamp {
			m.unnoted = append(m.unnoted, form{i, stamp})
		}
	}
	// While any signatures are due, the store cannot tell that a bundle has gone. It finds that out when the package next changes.
	isWhole := len(m.stored.where(m.selects).where(m.inDoubt)) == 0
	m.unnoted = slices.DeleteFunc(m.unnoted, func(went form) bool {
		isNoted := isWhole && !maps.Equal(m.shown.of(went.repository), shown.of(went.repository))
		if isNoted {
			m.wentAt[went] = m.tick()
		}
		return isNoted
	})
	for i, stamp := range shown {
		delete(m.wentAt, form{i, stamp})
	}
	m.shown = shown
}

// removal returns when the store saw the release of an item removed, or 0 if it did not or the release has returned.
func (m *model) removal(i item) moment {
	if m.stored.units(m.wholePackages)[i.unit(m.wholePackages)] {
		return 0
	}
	return m.removedAt[i.unit(m.wholePackages)]
}

// accountsFor reports whether the store has an output's item, or saw it go after the output was written.
func (m *model) accountsFor(held output, i item) bool {
	wentAt := m.wentAt[form{i, held.stamps[i]}]
	// A release whose signatures are due may hold any bundle of its repository.
	if len(m.stored.of(i.repository).where(m.inDoubt)) > 0 {
		wentAt = 0
	}
	return m.stored[i] == held.stamps[i] || max(wentAt, m.removal(i)) > held.writtenAt[i]
}

func (m *model) onceHad(held output, i item) bool { return m.wentAt[form{i, held.stamps[i]}] != 0 }

func (m *model) failedPollHides(held output, i item) bool {
	return m.pollFailed && (!m.onceHad(held, i) || held.writtenAt[i] > m.listedAt)
}

// mayBeNewer reports whether some of an output was written after the last listing of a source that now fails.
func (m *model) mayBeNewer(held output) bool {
	return m.pollFailed && len(held.where(func(i item) bool { return held.writtenAt[i] > m.listedAt })) > 0
}

// mayBeOlder returns what a store that cannot poll must not add to such an output. A new file may take the place of one that goes.
// byPackage is set if a file holds a package, and not one item.
func (m *model) mayBeOlder(held output, given, protected stamps, byPackage bool) stamps {
	if !m.mayBeNewer(held) {
		return nil
	}
	losing := held.where(func(i item) bool { return given[i] != held.stamps[i] && !protected.has(i) }).repositories()
	return given.where(func(i item) bool {
		file := held
		file.stamps = held.where(func(other item) bool { return other.unit(byPackage) == i.unit(byPackage) })
		makesWay := losing[i.repository] && (len(file.stamps) == 0 || len(m.distrustedIn(file.stamps)) > 0 || m.standsIn(held, given, i))
		return !held.has(i) && !makesWay && (len(file.stamps) == 0 || m.mayBeNewer(file))
	})
}

// asOf returns a published catalog as a process sees it that started at that moment, and cannot tell when it was pushed.
func (held output) asOf(started moment) output {
	held.writtenAt = maps.Clone(held.writtenAt)
	for i := range held.stamps {
		held.writtenAt[i] = started
	}
	return held
}

// isUnconfirmed reports whether the last poll may have left what is stored of a repository in doubt.
func (m *model) isUnconfirmed(repository string) bool {
	isRejected := len(m.listed.of(repository).where(func(i item) bool { return m.listed[i] == 0 })) > 0
	return isRejected || m.unreadable == repository || (m.wholePackages && m.unreadable != "") || len(m.heldRemovals.of(repository)) > 0
}

// awaiting returns the output that is wanted if the additions to one repository wait. The model does not know when each package
// last changed, which decides that. So it takes each of those items as it was found, provided that it stands as it did before.
func awaiting(want output, repository string, held output, got stamps) output {
	want.stamps, want.writtenAt = maps.Clone(want.stamps), maps.Clone(want.writtenAt)
	want.mayLackParts, want.sinceLeave = maps.Clone(want.mayLackParts), maps.Clone(want.sinceLeave)
	want.mayLackParts[repository] = held.mayLackParts[repository]
	for _, version := range versions {
		i := item{repository, version}
		if got[i] != held.stamps[i] {
			continue
		}
		delete(want.stamps, i)
		delete(want.sinceLeave, i)
		if held.has(i) {
			want.stamps[i], want.writtenAt[i] = held.stamps[i], held.writtenAt[i]
		}
		if held.sinceLeave.has(i) {
			want.sinceLeave[i] = held.stamps[i]
		}
	}
	return want
}
