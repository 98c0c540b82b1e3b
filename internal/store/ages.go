package store

import (
	"maps"
	"slices"

	"catalogsync/internal/age"
)

// CorrectAges gives each bundle of a source the stamp that correct returns, with no other commit in between.
func (s *Store) CorrectAges(source string, correct func(pkg string, sighting age.Sighting) age.Stamp) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	old, update := s.Source(source), Update{Ages: map[string]age.Sightings{}}
	for pkg, sightings := range old.Ages {
		for i, sighting := range sightings {
			if stamp := correct(pkg, sighting); stamp != sighting.Stamp {
				if update.Ages[pkg] == nil {
					update.Ages[pkg] = slices.Clone(sightings)
				}
				update.Ages[pkg][i].Stamp = stamp
			}
		}
	}
	if len(update.Ages) == 0 {
		return nil
	}
	old.Ages = old.agesAfter(update.Ages)
	return s.save(source, old, update)
}

// SightingsElsewhere returns those of one bundle in every stored source but one.
func (s *Store) SightingsElsewhere(except, pkg string, identity age.Identity) (all []age.Sighting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.sources {
		if sighting, found := s.sources[name].Ages[pkg].Find(identity); found && name != except {
			all = append(all, sighting)
		}
	}
	return all
}

func (s Source) agesAfter(changed map[string]age.Sightings) map[string]age.Sightings {
	if len(changed) == 0 {
		return s.Ages
	}
	ages := make(map[string]age.Sightings, len(s.Ages))
	maps.Copy(ages, s.Ages)
	for pkg, sightings := range changed {
		ages[pkg] = sightings
		if len(sightings) == 0 {
			delete(ages, pkg)
		}
	}
	return ages
}

// unexpiredAges returns the packages that have a bundle which went before the cutoff, without those bundles.
func (s Source) unexpiredAges(cutoff age.Time) map[string]age.Sightings {
	expired := func(sighting age.Sighting) bool { return sighting.Expired(cutoff) }
	changed := map[string]age.Sightings{}
	for pkg, sightings := range s.Ages {
		if slices.ContainsFunc(sightings, expired) {
			changed[pkg] = slices.DeleteFunc(slices.Clone(sightings), expired)
		}
	}
	return changed
}
