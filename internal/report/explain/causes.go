package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/curate"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
)

// causes gathers the absences that bear on the question, from the catalog back to each source.
func (in inquiry) causes(served bool) []catalog.Absence {
	causes := slices.Clone(in.Curation.Absences.Of(in.pkg))
	slices.SortStableFunc(causes, func(a, b catalog.Absence) int {
		return graph.Compare(graph.Node{Version: b.Version}, graph.Node{Version: a.Version})
	})
	if in.version != "" {
		causes = slices.DeleteFunc(causes, func(a catalog.Absence) bool { return a.Bundle != in.installed.Name })
		if served || len(causes) > 0 {
			return causes
		}
	}
	for _, s := range in.sources {
		if in.version != "" || in.chosen == "" {
			causes = append(causes, in.causesIn(s)...)
		} else if s.Config.Name == in.chosen {
			causes = in.withDropped(causes, s)
		}
	}
	switch {
	case served || len(causes) > 0:
		return causes
	case in.version != "" && in.chosen != "":
		return []catalog.Absence{absencef(catalog.NotInSource, in.chosen, "source %s has no version %s of package %s", in.chosen, in.version, in.pkg)}
	}
	return []catalog.Absence{absencef(catalog.NotInSource, "", "no source of catalog %s has a package %s", in.Config.Name, in.pkg)}
}

func absencef(reason catalog.Reason, source, format string, args ...any) catalog.Absence {
	return catalog.Absence{Reason: reason, Source: source, Message: fmt.Sprintf(format, args...)}
}

// causesIn says why the catalog does not have the package, or the version, from one source.
func (in inquiry) causesIn(s sourceView) []catalog.Absence {
	name := s.Config.Name
	if member, offered := s.Snapshot.Package(in.pkg); offered && (in.version == "" || in.version.best(member.Bundles) != nil) {
		if refused := in.notChosen(name, member.Repository); refused != nil {
			return refused
		}
		return in.notTaken(name)
	}
	if dropped := in.withDropped(nil, s); len(dropped) > 0 {
		return dropped
	}
	causes := slices.Concat(in.blockUpstream(s), in.filters(s), in.pinnedRelease(s), in.faults(s))
	if len(causes) == 0 {
		causes = in.withBlock(in.removal(s), name)
	} else if len(s.items) > 0 && !slices.ContainsFunc(s.items, func(it item) bool { return in.notChosen(name, it.repository) == nil }) {
		// The catalog would not serve it even if the rest were mended.
		causes = slices.Concat(in.notChosen(name, s.items[0].repository), causes)
	}
	return withDoubts(causes, name, s.status)
}

// withDropped adds the bundles in question that a source has compiled and does not offer, unless they have a cause already.
func (in inquiry) withDropped(causes []catalog.Absence, s sourceView) []catalog.Absence {
	member, offered := s.Snapshot.Package(in.pkg)
	for _, absence := range s.Absences.Of(in.pkg) {
		// Two repositories may hold one bundle, so the source may offer a name that it has also dropped.
		isOffered := offered && member.Bundle(absence.Bundle) != nil
		hasCause := slices.ContainsFunc(causes, func(a catalog.Absence) bool { return a.Bundle == absence.Bundle })
		if !isOffered && !hasCause && (in.version == "" || in.version.fit(absence.Bundle, absence.Version) != noFit) {
			causes = append(causes, absence)
		}
	}
	return causes
}

// blockUpstream names the block that keeps the version out of the published image which a source follows.
func (in inquiry) blockUpstream(s sourceView) []catalog.Absence {
	block := curate.BlockOf(curate.BlocksOn(s.Stored.Blocks, s.Config.Name, in.pkg), in.installed.Version)
	if block == nil {
		return nil
	}
	rule := fmt.Sprintf("rules[%d].block of catalog %s", block.Rule, block.Catalog)
	cause := absencef(curate.Blocked, s.Config.Name, "the image that source %s follows leaves it out, since %s has %q", s.Config.Name, rule, block.Versions)
	cause.Catalog, cause.Rule = block.Catalog, rule
	return []catalog.Absence{cause}
}

// filters names the settings of a source that keep it from reading what may be the package or the version.
func (in inquiry) filters(s sourceView) []catalog.Absence {
	var causes []catalog.Absence
	add := func(rule, effect string) {
		cause := absencef(catalog.Filtered, s.Config.Name, "`%s` of source %s %s", rule, s.Config.Name, effect)
		cause.Rule = rule
		causes = append(causes, cause)
	}
	for _, it := range s.items {
		switch rule := source.FilterOn(s.Config, it.key, it.repository); {
		case rule == "":
		case rule != "tags":
			add(rule, "leaves out "+it.repository)
		case in.version == "":
			add(rule, "leaves out tags of "+it.repository)
		case in.isVersion(it.release):
			add(rule, "leaves out "+it.key)
		}
	}
	if rule := source.FilterOn(s.Config, in.pkg, in.pkg); rule != "" && len(s.items) == 0 {
		add(rule, "would leave out "+in.pkg+", which the source has not listed")
	}
	return lists.Distinct(causes, func(cause catalog.Absence) string { return cause.Message })
}

// pinnedRelease is for a pin on a whole package, which keeps every other release from being read.
func (in inquiry) pinnedRelease(s sourceView) []catalog.Absence {
	pinned := s.pinOfWholePackage()
	if pinned == nil || in.version == "" {
		return nil
	}
	pinned.Message += ", which lacks this version, and reads no other"
	return []catalog.Absence{*pinned}
}

// faults returns the findings that may be why a source lacks the package or the version.
func (in inquiry) faults(s sourceView) []catalog.Absence {
	var causes []catalog.Absence
	for _, found := range s.status.Findings {
		if !found.LeavesOut() || !s.repositories[found.Repository] {
			continue
		}
		// Nobody knows which versions are in a whole package that was rejected, or in what could not be read.
		ofOneBundle := found.Release != "" && slices.ContainsFunc(s.items, func(it item) bool { return it.repository == found.Repository && it.singleBundle })
		if in.version == "" || in.isAboutVersion(found) || (found.Severity == catalog.Error && !ofOneBundle) {
			causes = append(causes, found.Absence(s.Config.Name))
		}
	}
	return causes
}

// removal says since when the source has lacked what it once had.
func (in inquiry) removal(s sourceView) []catalog.Absence {
	_, offered := s.Snapshot.Package(in.pkg)
	goneSince := func(moment time.Time) []catalog.Absence {
		name := s.Config.Name
		return []catalog.Absence{absencef(catalog.Removed, name, "source %s has not had it since %s", name, moment.UTC().Format(time.RFC3339))}
	}
	for _, removed := range slices.Backward(s.Stored.Removed) {
		if s.repositories[removed.Repository] && (!offered || in.isVersion(removed.Release)) {
			return goneSince(removed.Removed)
		}
	}
	// A version that has left a package which stays was no item of its own, so only its age remembers it.
	for _, seen := range s.Stored.Ages[in.pkg] {
		if seen.Gone != 0 && (seen.Bundle == string(in.version) || in.isVersion(graph.NodeFromName(seen.Bundle).Version)) {
			return goneSince(seen.Gone.UTC())
		}
	}
	return nil
}

// withDoubts adds the reasons for which the source may hold more than we know of.
func withDoubts(causes []catalog.Absence, name string, s status.Source) []catalog.Absence {
	for _, doubt := range s.Doubts {
		if doubt.Reason == status.Unparsed && len(causes) == 0 {
			unparsed := absencef(catalog.OtherFinding, name, "source %s may have it, but %s; see the source's findings", name, doubt)
			unparsed.Code = finding.InvalidFBC
			causes = append(causes, unparsed)
		}
	}
	var problem string
	switch {
	case s.Loading() && s.Polling:
		problem = fmt.Sprintf("is still loading: %s", s.Progress)
	case s.Doubts.Has(status.NeverSynced, ""):
		problem = "has never been synced: " + cmp.Or(s.Message, "no poll has ended")
	case s.Phase == status.Failed && len(causes) == 0:
		problem = "did not have it at its last success, and its last poll failed: " + s.Message
	default:
		return causes
	}
	return append(causes, absencef(catalog.NotSynced, name, "source %s %s", name, problem))
}
