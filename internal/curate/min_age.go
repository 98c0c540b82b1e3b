package curate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/finding"
	"catalogsync/internal/memory"
	"catalogsync/internal/words"
)

// longestMinAge returns nil if none of the rules has one.
func longestMinAge(rules []*rule) *rule {
	if len(rules) > 0 {
		if longest := slices.MaxFunc(rules, func(a, b *rule) int { return cmp.Compare(a.MinAge, b.MinAge) }); longest.MinAge > 0 {
			return longest
		}
	}
	return nil
}

// minAge returns the hold of the rules' longest minAge, or nil.
func (c *curation) minAge(offered offer, rules []*rule) hold {
	longest := longestMinAge(rules)
	if longest == nil {
		return nil
	}
	source := sourceNamed(c.Sources, offered.from)
	return func(bundle *catalog.Bundle) cause {
		stamp := firstSeen(source, c.Memory, offered.Member, bundle)
		until := stamp.Start().Add(longest.MinAge)
		isPostponed := !c.Postponed.IsZero() && !until.Before(c.Postponed) && !stamp.Old
		if !c.Now.Before(until) && !isPostponed {
			return cause{}
		}
		if stamp.Old {
			c.assumeOld(offered.Name, until)
			c.result.AssumedAt = max(c.result.AssumedAt, stamp.Seen)
			return cause{}
		}
		why := longest.cause(TooYoung, "is %s, which holds it back until %s", config.FormatDuration(longest.MinAge), until.Format(time.RFC3339))
		why.until = until
		return why
	}
}

func identityOf(bundle *catalog.Bundle) age.Identity {
	return age.Identity{Bundle: bundle.Name, Content: bundle.ContentID()}
}

// firstSeen returns the stamp that a catalog goes by. It is Old only if the bundle counts as old there.
func firstSeen(source *Source, remembered *memory.Catalog, member catalog.Member, bundle *catalog.Bundle) age.Stamp {
	if source == nil || source.FirstSeen == nil {
		return age.Stamp{Old: true}
	}
	stamp := source.FirstSeen(member, bundle)
	stamp.Old = remembered.CountsAsOld(stamp)
	recalled, found := remembered.Seen[member.Name].Find(identityOf(bundle))
	// What a stage began to serve only after this store began has been away from it, for nobody knows how long.
	hasReturned := source.Stage != nil && !remembered.Founded.IsZero() && stamp.Seen > age.At(remembered.Founded)
	switch {
	case !found || stamp.Old:
	case recalled.Gone != 0:
		// The catalog has served it, so the time for which it was away since does not matter.
		if recalled.Start().Before(stamp.Start()) {
			return recalled.Stamp
		}
	case recalled.Old || (recalled.Seen <= stamp.Seen && !hasReturned):
		return age.Stamp{Seen: recalled.Seen, Old: recalled.Old, Away: recalled.Away + stamp.Away}
	}
	return stamp
}

func (c *curation) assumeOld(pkg string, until time.Time) {
	if c.result.AssumedOld == nil {
		c.result.AssumedOld = map[string]time.Time{}
	}
	if until.After(c.result.AssumedOld[pkg]) {
		c.result.AssumedOld[pkg] = until
	}
}

// reportAssumedAges says that minAge has not been applied to what the catalog began with, for as long as that makes a difference.
func (c *curation) reportAssumedAges() {
	if len(c.result.AssumedOld) == 0 {
		return
	}
	last := slices.MaxFunc(slices.Collect(maps.Values(c.result.AssumedOld)), time.Time.Compare)
	c.result.changesAt(last)
	c.report(finding.AgesAssumed, "catalog %s had no record of what it served before, so minAge counts all that its first sync found in %s as old",
		c.Config.Name, words.Count(len(c.result.AssumedOld), "package"))
}

// FirstSeen returns since when a source of the catalog has shown a bundle. It is Old if no minAge of the catalog holds the bundle back.
func (r *Result) FirstSeen(member catalog.Member, bundle *catalog.Bundle) age.Stamp {
	return firstSeen(sourceNamed(r.sources, cmp.Or(r.TakenFrom(member.Name), member.Source)), r.Memory, member, bundle)
}

// ServedSince returns since when the catalog has served a bundle, which is what a later stage counts its age from.
// For what the catalog began with, that is when it would first have served it.
func (r *Result) ServedSince(member catalog.Member, bundle *catalog.Bundle) age.Stamp {
	if last := r.Memory.Packages[member.Name]; last != nil && last.Since[bundle.Name] != 0 {
		return age.Stamp{Seen: last.Since[bundle.Name]}
	}
	stamp := r.FirstSeen(member, bundle)
	if longest := longestMinAge(rulesFor(r.rules, member.Name)); longest != nil && !stamp.Old {
		stamp = age.Stamp{Seen: age.At(stamp.Start().Add(longest.MinAge))}
	}
	if founded := r.Memory.Founded; !founded.IsZero() && !r.Memory.Recalled {
		stamp.Seen = min(stamp.Seen, age.At(founded))
	}
	return stamp
}
