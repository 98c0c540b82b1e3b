// Package age says since when a source has shown each bundle, and how replicas agree on that. It is pure.
//
// The JSON of these types is stored, and what earlier releases stored must stay readable.
//
// An age belongs to a bundle's name and content, and not to its source, its channels or its package's other bundles.
// A bundle that returns within `retention` goes on from the age that it had. What came due while no daemon ran waits for
// the first poll, in case it has been withdrawn since.
//
// What a first sync listed counts as old, even if its download failed, for as long as the listing shows it unchanged.
// A list of tags cannot show that, so an unread tag stays old for one day. What that sync could not list or accept is new when it arrives.
//
// Replicas share the ages of young bundles through a Lease, and each takes the earliest time that any has seen.
// Only the replica whose first sync came first can make a bundle old.
//
// If the clock steps back by up to a day, ages stand still until it has caught up. A time that is further ahead
// was written under a wrong clock, so that bundle's wait counts from when this was noticed.
package age

import (
	"cmp"
	"slices"
	"time"

	"catalogsync/internal/lists"
)

// Time is a moment in Unix milliseconds. A store has one for each bundle, and this form is the quickest to load.
type Time int64

// At returns a moment as a Time.
func At(moment time.Time) Time { return Time(moment.UnixMilli()) }

// UTC returns the moment.
func (t Time) UTC() time.Time { return time.UnixMilli(int64(t)).UTC() }

// Stamp says when something was first seen.
type Stamp struct {
	Seen Time `json:"seen"`
	// Old is set if it was there at the first look, so that nobody knows for how long it had been.
	Old bool `json:"old,omitempty"`
	// Away is for how many milliseconds it has been withdrawn since. Nobody could try it meanwhile, so that time does not count.
	Away int64 `json:"away,omitempty"`
}

// Start returns the moment that the age counts from.
func (s Stamp) Start() time.Time { return (s.Seen + Time(s.Away)).UTC() }

// Returning returns the stamp of a bundle that is shown again at some time.
func (s Sighting) Returning(now Time) Stamp {
	if s.Gone != 0 && s.Gone < now {
		s.Away += int64(now - s.Gone)
	}
	return s.Stamp
}

// returningFrom is Returning for a bundle that was not away while another source showed it, such as the same one under another name.
func (s Sighting) returningFrom(elsewhere []Sighting, now Time) Stamp {
	var shown Time
	for _, other := range elsewhere {
		shown = max(shown, other.shownBetween(s.Gone, now))
	}
	return s.Returning(now - shown)
}

// shownBetween returns the least number of milliseconds for which the bundle was shown from one time until now.
func (s Sighting) shownBetween(from, now Time) Time {
	return max(0, min(cmp.Or(s.Gone, now), now)-max(s.Seen, from)-Time(s.Away))
}

// Earliest returns a source's stamp as the stamps of other sources for the same content correct it.
// The result is old only if no source saw the bundle arrive by then. That one source began with it says nothing of its age in another.
func (s Stamp) Earliest(others []Stamp) Stamp {
	earliest, isOld := s, s.Old
	for _, other := range others {
		if other.Start().Before(s.Start()) {
			isOld = isOld && other.Old
		}
		if other.Start().Before(earliest.Start()) {
			earliest = other
		}
	}
	earliest.Old = isOld
	return earliest
}

// compare puts the older stamp first.
func (s Stamp) compare(other Stamp) int {
	return cmp.Or(lists.TrueFirst(s.Old, other.Old), cmp.Compare(s.Seen, other.Seen))
}

// Identity is what an age belongs to, within one package of one source.
type Identity struct {
	Bundle  string `json:"bundle"`
	Content string `json:"content"`
}

func (i Identity) compare(other Identity) int {
	return cmp.Or(cmp.Compare(i.Bundle, other.Bundle), cmp.Compare(i.Content, other.Content))
}

// Sighting is the age of one bundle.
type Sighting struct {
	Identity
	Stamp
	// Gone is when the source stopped showing the bundle, or zero.
	Gone Time `json:"gone,omitempty"`
}

// Expired reports whether the bundle went before the cutoff.
func (s Sighting) Expired(cutoff Time) bool { return s.Gone != 0 && s.Gone < cutoff }

// Sightings are those of one package, sorted by identity. They are replaced and never changed.
type Sightings []Sighting

// Find returns the sighting of a bundle, if there is one.
func (s Sightings) Find(wanted Identity) (Sighting, bool) {
	i, found := slices.BinarySearchFunc(s, wanted, func(s Sighting, wanted Identity) int { return s.Identity.compare(wanted) })
	if !found {
		return Sighting{}, false
	}
	return s[i], true
}

// With returns the sightings with one more, which takes the place of any with its identity.
func (s Sightings) With(added Sighting) Sightings {
	next := append(slices.DeleteFunc(slices.Clone(s), func(known Sighting) bool { return known.Identity == added.Identity }), added)
	slices.SortFunc(next, func(a, b Sighting) int { return a.Identity.compare(b.Identity) })
	return next
}

// Shown is a bundle that a source shows now.
type Shown struct {
	Identity
	// Former is the identity under which an earlier release stored its age. It may be the same.
	Former Identity
	// IfNew is its stamp if it has no age yet.
	IfNew Stamp
	// SameOriginal is set if its files were served before. Its identity is then new only if the compiler has changed.
	SameOriginal bool
	// Elsewhere has its sightings in other sources. They matter only if it is returning to this one.
	Elsewhere []Sighting
}

// Look is all that a source shows of one package at one moment.
type Look struct {
	Shown []Shown
	Now   Time
	// Cutoff is where retention ends. A bundle that went earlier starts anew if it returns.
	Cutoff Time
	// Partial is set if damage may hide some bundles, which then have not gone.
	Partial bool
}

// After returns the sightings as a look leaves them.
func (s Sightings) After(look Look) Sightings {
	shown, former := make(map[Identity]Stamp, len(look.Shown)), map[Identity]bool{}
	for _, bundle := range look.Shown {
		if bundle.Former != bundle.Identity {
			former[bundle.Former] = true
		}
		stamp := s.stampOf(bundle, look)
		if other, twice := shown[bundle.Identity]; !twice || stamp.compare(other) < 0 {
			shown[bundle.Identity] = stamp
		}
	}
	next := make(Sightings, 0, max(len(s), len(shown)))
	for identity, stamp := range shown {
		next = append(next, Sighting{Identity: identity, Stamp: stamp})
	}
	for _, known := range s {
		if _, stays := shown[known.Identity]; stays || former[known.Identity] || known.Expired(look.Cutoff) {
			continue
		}
		if known.Gone == 0 && !look.Partial {
			known.Gone = look.Now
		}
		next = append(next, known)
	}
	slices.SortFunc(next, func(a, b Sighting) int { return a.Identity.compare(b.Identity) })
	return next
}

func (s Sightings) stampOf(bundle Shown, look Look) Stamp {
	for _, identity := range []Identity{bundle.Identity, bundle.Former} {
		if known, found := s.Find(identity); found && (bundle.SameOriginal || !known.Expired(look.Cutoff)) {
			return known.returningFrom(bundle.Elsewhere, look.Now)
		}
	}
	if !bundle.SameOriginal {
		return bundle.IfNew
	}
	// The bundle takes over from its earlier form. If the earlier compiler left it out, it takes over from the package's youngest.
	earlier := slices.DeleteFunc(slices.Clone(s), func(known Sighting) bool { return known.Bundle != bundle.Bundle })
	if present := slices.DeleteFunc(slices.Clone(earlier), func(known Sighting) bool { return known.Gone != 0 }); len(present) > 0 {
		earlier = present
	} else if len(earlier) == 0 {
		earlier = s
	}
	if len(earlier) == 0 {
		// The store is from before ages were kept.
		return Stamp{Seen: look.Now, Old: true}
	}
	return slices.MaxFunc(earlier, func(a, b Sighting) int { return a.Stamp.compare(b.Stamp) }).Stamp
}
