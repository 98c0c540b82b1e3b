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
	"catalogsync/internal/source"
	"catalogsync/internal/status"
)

// causes follows the way from the catalog back to each source, and names what stands in it.
func (in inquiry) causes(served bool) []Cause {
	absences := in.absences
	if in.version != "" {
		absences = slices.DeleteFunc(slices.Clone(absences), func(a curate.Absence) bool { return a.Bundle != in.installed.Name })
	}
	causes := CausesOf(absences)
	if in.version != "" && (served || len(causes) > 0) {
		return causes
	}
	for _, each := range in.Sources {
		if in.version == "" && in.chosen != "" {
			if each.Config.Name == in.chosen {
				causes = append(causes, in.leftOutOf(each, causes)...)
			}
			continue
		}
		causes = append(causes, in.causesIn(each)...)
	}
	if len(causes) > 0 || served {
		return causes
	}
	if in.version != "" && in.chosen != "" {
		return []Cause{{Reason: NotInSource, Source: in.chosen, Message: fmt.Sprintf("source %s has no version %s of package %s", in.chosen, in.version, in.pkg)}}
	}
	return []Cause{{Reason: NotInSource, Message: fmt.Sprintf("no source of catalog %s has a package %s", in.Config.Name, in.pkg)}}
}

// CausesOf makes one cause of the absences that differ only in their channel. The highest version comes first.
func CausesOf(absences []curate.Absence) []Cause {
	type sameCause struct{ bundle, rule, message string }
	var causes []Cause
	positions := map[sameCause]int{}
	for _, a := range absences {
		key := sameCause{a.Bundle, a.Rule, a.Message}
		if i, found := positions[key]; found {
			causes[i].Channels = append(causes[i].Channels, a.Channel)
			continue
		}
		positions[key], causes = len(causes), append(causes, Cause{
			Reason: a.Reason, Source: a.Source, Bundle: a.Bundle, Version: a.Version, Channels: []string{a.Channel},
			ServedElsewhere: a.ServedElsewhere, Rule: a.Rule, Message: a.Message, Until: a.Until,
		})
	}
	slices.SortStableFunc(causes, func(a, b Cause) int {
		return graph.Compare(graph.Node{Version: b.Version}, graph.Node{Version: a.Version})
	})
	return causes
}

// causesIn says why the catalog does not have the package, or the version, from one source.
func (in inquiry) causesIn(s witness) []Cause {
	name := s.Config.Name
	member, offered := s.Snapshot.Package(in.pkg)
	isChosen := func(repository string) bool {
		return in.Config.Packages.Match(in.pkg) || in.Config.Packages.Match(repository)
	}
	filters := len(in.Config.Packages) > 0 && name != in.chosen
	notChosen := Cause{Reason: Filtered, Source: name, Rule: "packages", Message: fmt.Sprintf("source %s has it, and `packages` of catalog %s does not choose %s", name, in.Config.Name, in.pkg)}
	switch hasIt := offered && (in.version == "" || in.version.best(member.Bundles) != nil); {
	case hasIt && filters && !isChosen(member.Repository):
		return []Cause{notChosen}
	case hasIt && name != in.chosen:
		return []Cause{{Reason: Clash, Source: name, Rule: "sources", Message: fmt.Sprintf("source %s has it, but catalog %s takes the whole package from source %s, which comes earlier", name, in.Config.Name, in.chosen)}}
	}
	if known := in.leftOutOf(s, nil); len(known) > 0 {
		return known
	}
	causes := slices.Concat(in.filters(s), in.pinnedRelease(s), in.faults(s))
	if len(causes) == 0 {
		causes = in.removals(s)
	} else if filters && len(s.Items) > 0 && !slices.ContainsFunc(s.Items, func(item Item) bool { return isChosen(item.Repository) }) {
		// To mend the rest would not get it served.
		causes = slices.Insert(causes, 0, notChosen)
	}
	for _, doubt := range s.Status.Doubts {
		if doubt.Reason == status.Unparsed && len(causes) == 0 {
			causes = append(causes, Cause{Reason: Finding, Source: name, Code: finding.InvalidFBC, Message: fmt.Sprintf("source %s may have it, but %s; see the source's findings", name, doubt)})
		}
	}
	switch {
	case s.Status.Loading() && s.Status.Polling:
		causes = append(causes, Cause{Reason: NotSynced, Source: name, Message: fmt.Sprintf("source %s is still loading: %s", name, s.Status.Progress)})
	case s.Status.Doubts.Has(status.NeverSynced, ""):
		causes = append(causes, Cause{Reason: NotSynced, Source: name, Message: fmt.Sprintf("source %s has never been synced: %s", name, cmp.Or(s.Status.Message, "no poll has ended"))})
	case s.Status.Phase == status.Failed && len(causes) == 0:
		causes = append(causes, Cause{Reason: NotSynced, Source: name, Message: fmt.Sprintf("source %s did not have it at its last success, and its last poll failed: %s", name, s.Status.Message)})
	}
	return causes
}

// leftOutOf has a cause for each bundle in question that a source has read and does not offer, unless it is among the known.
func (in inquiry) leftOutOf(s witness, known []Cause) []Cause {
	done := map[string]bool{}
	if member, offered := s.Snapshot.Package(in.pkg); offered {
		for _, bundle := range member.Bundles {
			done[bundle.Name] = true
		}
	}
	for _, cause := range known {
		done[cause.Bundle] = true
	}
	var causes []Cause
	for _, item := range s.Items {
		for _, bundle := range item.Bundles {
			if !done[bundle.Name] && (in.version == "" || in.version.fit(bundle) > 0) {
				done[bundle.Name], causes = true, append(causes, in.whyLeftOut(s, item, bundle))
			}
		}
	}
	return causes
}

func (in inquiry) whyLeftOut(s witness, item Item, bundle *catalog.Bundle) Cause {
	cause := Cause{Reason: Finding, Source: s.Config.Name, Bundle: bundle.Name, Version: bundle.Version}
	cause.Message = fmt.Sprintf("source %s has it in repository %s, and leaves it out of the package; see the source's findings", s.Config.Name, item.Repository)
	if pin := s.Config.Pin(item.Repository); pin != "" && (item.SingleBundle || s.Traits.IsCatalog) {
		// A pin also leaves out a lower version that follows the pinned one. All else that leaves a bundle out has a finding.
		cause.Reason, cause.Rule, cause.Message = curate.Pinned, "pins", fmt.Sprintf("source %s pins %s at %s", s.Config.Name, item.Repository, pin)
		if !graph.AtMost(nodeOf(bundle), pin) {
			return cause
		}
	}
	for _, found := range s.Status.Findings {
		// A finding about a whole channel names no release, and may be on another repository of the package.
		aboutItem := found.Repository == item.Repository && found.Release == item.Release
		if LeavesOut(found) && (aboutItem || (found.Code == finding.NotJoined && slices.Contains(in.repositoriesIn(s), found.Repository))) {
			cause.Reason, cause.Rule, cause.Code, cause.Message = reasonOf(found), "", found.Code, found.Message
			if aboutItem {
				break
			}
		}
	}
	return cause
}

// filters names the settings of a source that keep it from reading what may be the package or the version.
func (in inquiry) filters(s witness) []Cause {
	var causes []Cause
	add := func(rule, format string, args ...any) {
		cause := Cause{Reason: Filtered, Source: s.Config.Name, Rule: rule, Message: fmt.Sprintf("`%s` of source %s ", rule, s.Config.Name) + fmt.Sprintf(format, args...)}
		if !slices.ContainsFunc(causes, func(c Cause) bool { return c.Message == cause.Message }) {
			causes = append(causes, cause)
		}
	}
	for _, item := range s.Items {
		switch {
		case source.Selects(s.Config, item.Key, item.Repository):
		case !s.Config.Selects(item.Repository):
			add(filterOn(s, item.Repository), "leaves out %s", item.Repository)
		case in.version == "":
			add("tags", "leaves out tags of %s", item.Repository)
		case in.isVersion(item.Release):
			add("tags", "leaves out %s", item.Key)
		}
	}
	if len(s.Items) == 0 && !s.Config.Selects(in.pkg) {
		add(filterOn(s, in.pkg), "would leave out %s, which the source has not listed", in.pkg)
	}
	return causes
}

// filterOn returns the key that leaves out a repository.
func filterOn(s witness, repository string) string {
	switch {
	case s.Config.Exclude.Match(repository):
		return "exclude"
	case len(s.Config.Packages) > 0 && !s.Config.Packages.Match(repository):
		return "packages"
	}
	return "repositories"
}

// pinnedRelease is for a pin on a whole package, which keeps every other release from being read.
func (in inquiry) pinnedRelease(s witness) []Cause {
	for _, item := range s.Items {
		if pin := s.Config.Pin(item.Repository); in.version != "" && !item.SingleBundle && pin != "" && pin == item.Release {
			return []Cause{{Reason: curate.Pinned, Source: s.Config.Name, Rule: "pins",
				Message: fmt.Sprintf("source %s pins %s at release %s, which lacks this version, and reads no other", s.Config.Name, item.Repository, pin)}}
		}
	}
	return nil
}

// faults returns the findings that may be why a source lacks the package or the version.
func (in inquiry) faults(s witness) []Cause {
	repositories := in.repositoriesIn(s)
	var causes []Cause
	for _, found := range s.Status.Findings {
		if !LeavesOut(found) || !slices.Contains(repositories, found.Repository) {
			continue
		}
		// Nobody knows which versions are in a whole package that was rejected, or in what could not be read.
		ofOneBundle := found.Release != "" && slices.ContainsFunc(s.Items, func(item Item) bool { return item.Repository == found.Repository && item.SingleBundle })
		if in.version == "" || in.isAboutVersion(found) || (found.Severity == catalog.Error && !ofOneBundle) {
			causes = append(causes, Cause{Reason: reasonOf(found), Source: s.Config.Name, Code: found.Code, Message: found.Message})
		}
	}
	return causes
}

func (in inquiry) removals(s witness) []Cause {
	repositories := in.repositoriesIn(s)
	_, offered := s.Snapshot.Package(in.pkg)
	goneSince := func(moment time.Time) []Cause {
		return []Cause{{Reason: Removed, Source: s.Config.Name, Message: fmt.Sprintf("source %s has not had it since %s", s.Config.Name, moment.UTC().Format(time.RFC3339))}}
	}
	for _, removed := range slices.Backward(s.Stored.Removed) {
		if slices.Contains(repositories, removed.Repository) && (!offered || in.isVersion(removed.Release)) {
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

// LeavesOut reports whether a finding may mean that a bundle is not served.
func LeavesOut(found catalog.Finding) bool {
	return found.Severity == catalog.Error ||
		slices.Contains([]finding.Code{finding.UnreachableCSV, finding.UnreadableFile, finding.NotJoined, finding.PackageClash, finding.ListedButMissing}, found.Code)
}

func reasonOf(found catalog.Finding) curate.Reason {
	switch {
	case found.Code == finding.PackageClash:
		return Clash
	case found.Code == finding.NotJoined:
		return curate.NotJoined
	case found.Code == finding.PinNotFound:
		return curate.Pinned
	case found.Severity == catalog.Error && found.Code != finding.FetchFailed && found.Code != finding.StoreDamaged:
		return Rejected
	}
	return Finding
}
