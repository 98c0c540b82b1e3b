package catalog

import (
	"fmt"
	"maps"
	"slices"

	"catalogsync/internal/artifact"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// joinResult is what some candidates make. The member has no package if all of them were left out.
type joinResult struct {
	candidates []candidate
	member     Member
	findings   []Finding
	absences   []Absence
}

// joiner builds one package from single bundles. A bundle that would break the package is left out with a finding, so that a bad push harms only itself.
type joiner struct {
	source, name string
	owner        candidate
	// kept has the bundles that are still in, from the oldest to the newest.
	kept     []candidate
	findings []Finding
	// dropped has the finding for which each of the other bundles was left out, by name.
	dropped map[string]Finding
	budget  graph.Budget
}

func join(source, name string, candidates []candidate) joinResult {
	result := joinResult{candidates: candidates}
	j := joiner{source: source, name: name, dropped: map[string]Finding{}}
	fitting, tooLarge := splitBySize(name, candidates)
	if allowed := withinPins(fitting); len(allowed) > 0 {
		j.owner = ownerOf(name, allowed)
		j.kept, j.findings = distinctBundles(allowed, j.owner)
	}
	for _, c := range tooLarge {
		j.dropped[c.Name] = c.findingf(finding.LimitExceeded, "%s is left out: with it, package %s %v", c.Name, name, graph.ErrTooLarge)
		j.findings = append(j.findings, j.dropped[c.Name])
	}
	// Each try that fails leaves out at least one bundle.
	for result.member.Package == nil && len(j.kept) > 0 {
		result.member = j.try()
		if result.member.Package == nil && !j.budget.Retry(entriesOf(j.kept...)) {
			j.giveUp()
		}
	}
	result.findings, result.absences = j.findings, j.absences(candidates, result.member.Package)
	return result
}

// absences has one item for each name among the candidates that the package lacks. pkg is nil if it lacks them all.
func (j *joiner) absences(candidates []candidate, pkg *Package) []Absence {
	var absences []Absence
	for _, c := range lists.Distinct(candidates, func(c candidate) string { return c.Name }) {
		if pkg != nil && pkg.Bundle(c.Name) != nil {
			continue
		}
		if found, dropped := j.dropped[c.Name]; dropped {
			absences = append(absences, found.Absence(j.source).Of(j.name, c.Bundle))
		} else if c.ceiling != "" {
			absences = append(absences, PinAbsence(j.source, c.repository, c.ceiling).Of(j.name, c.Bundle))
		}
	}
	return absences
}

func (j *joiner) try() Member {
	sequence := graph.NewSequence(entriesOf(j.kept...))
	slices.SortFunc(j.kept, func(a, b candidate) int { return sequence.Compare(a.Node(), b.Node()) })
	if loose := unconnected(j.kept, j.owner); len(loose) > 0 {
		for _, c := range loose {
			j.leaveOutUnconnected(c)
		}
		return Member{}
	}
	draft := Package{Name: j.name, declaredEdgesOnly: j.newestOfOwner().inference == graph.InferNothing}
	heads := map[string]graph.Node{}
	var warnings []Finding
	declared := j.declaredChannels()
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		entries, leftOut, ok := j.joinChannel(name, declared[name])
		if !ok {
			return Member{}
		}
		channel := Channel{Name: name}
		for _, e := range entries {
			channel.Entries = append(channel.Entries, Entry{Name: e.Name, Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange, Inferred: e.Inferred})
		}
		draft.Channels = append(draft.Channels, channel)
		heads[name] = entries[0].Node
		warnings = append(warnings, j.reportInference(channel, leftOut)...)
	}
	served := j.inSomeChannel(draft.Channels)
	draft.Bundles = lists.Map(served, func(c candidate) *Bundle { return c.Bundle })
	defaultChannel, aboutDefault := chooseDefault(draft, served, func(a, b Channel) int { return sequence.Compare(heads[a.Name], heads[b.Name]) })
	draft.DefaultChannel = defaultChannel
	pkg, err := NewPackage(draft)
	if err != nil {
		j.leaveOut(served[len(served)-1], finding.InvalidPackage, "%v", err)
		return Member{}
	}
	j.findings = slices.Concat(j.findings, aboutDefault, warnings, j.check(pkg))
	origin := j.newestOfOwner()
	return Member{pkg, j.source, origin.repository, origin.release}
}

func (j *joiner) declaredChannels() map[string][]graph.Entry {
	channels, forUnplaced := map[string][]graph.Entry{}, []string{channelForTheUnplaced(j.kept)}
	for _, c := range j.kept {
		names := c.placement.Channels
		if len(names) == 0 {
			names = forUnplaced
		}
		for _, name := range names {
			channels[name] = append(channels[name], c.edgesIn(name))
		}
	}
	return channels
}

// joinChannel gives a channel one head. If a bundle stands in the way, it leaves that out of the package and is not ok.
func (j *joiner) joinChannel(name string, declared []graph.Entry) (entries []graph.Entry, leftOut []string, ok bool) {
	if cycle := graph.New(declared).Cycle(); cycle != nil {
		j.leaveOut(j.culpritOf(cycle), finding.Cycle, "the upgrade graph has a cycle: %s", cycle)
		return nil, nil, false
	}
	switch j.newestOfOwner().inference {
	case graph.InferNothing:
		var err error
		if entries, leftOut, err = graph.JoinDeclared(declared, &j.budget); err != nil {
			j.giveUp()
			return nil, nil, false
		}
	case graph.InferAsAsked:
		entries = graph.JoinInOrder(declared)
	default:
		entries = graph.Join(declared)
	}
	// Another repository's bundle must not take an inferred edge, cost the owner a bundle, or offer a downgrade.
	involved := append(lists.Map(graph.New(entries).Downgrades(), func(edge graph.Downgrade) string { return edge.To }), leftOut...)
	if len(leftOut) > 0 {
		involved = append(involved, entries[0].Name)
	}
	for _, entry := range entries {
		if len(entry.Inferred) > 0 {
			involved = append(append(involved, entry.Name), entry.Inferred...)
		}
	}
	for _, c := range slices.Backward(j.kept) {
		if !c.isBeside(j.owner) && slices.Contains(involved, c.Name) {
			j.leaveOutUnconnected(c)
			return nil, nil, false
		}
	}
	return entries, leftOut, j.fitInMessages(name, entries)
}

// fitInMessages reports whether OLM can read each entry with the edges that it now has. If not, it leaves one out.
func (j *joiner) fitInMessages(channel string, entries []graph.Entry) bool {
	for _, entry := range entries {
		// The compiler has left room for a channel's name and a few edges.
		if len(entry.Skips) == 0 {
			continue
		}
		c := j.find(entry.Name)
		edges := bundleformat.Edges{Replaces: entry.Replaces, Skips: entry.Skips}
		if size := c.message.SentSize(j.name, channel, edges, c.Image == ""); size > artifact.MaxMessage {
			j.leaveOut(c, finding.BundleTooLarge, "with the edges that join it to channel %q, bundle %s takes %s, and OLM reads no gRPC message past 4 MiB",
				channel, c.Name, limit.Bytes(size))
			return false
		}
	}
	return true
}

// culpritOf returns another repository's bundle, if one is on the cycle, and else one whose edge points up, as one of them must.
func (j *joiner) culpritOf(cycle graph.Cycle) candidate {
	var culprit candidate
	for i, name := range cycle[:len(cycle)-1] {
		c := j.find(name)
		if !c.isBeside(j.owner) {
			return c
		}
		if culprit.singleBundle == nil && graph.Compare(c.Node(), j.find(cycle[i+1]).Node()) <= 0 {
			culprit = c
		}
	}
	return culprit
}

func (j *joiner) find(name string) candidate {
	return j.kept[slices.IndexFunc(j.kept, func(c candidate) bool { return c.Name == name })]
}

func (j *joiner) newestOfOwner() candidate {
	for _, c := range slices.Backward(j.kept) {
		if c.isBeside(j.owner) {
			return c
		}
	}
	return j.owner
}

func (j *joiner) inSomeChannel(channels []Channel) []candidate {
	entries := lists.FlatMap(channels, func(channel Channel) []Entry { return channel.Entries })
	listed := lists.Set(entries, func(entry Entry) string { return entry.Name })
	return lists.Filter(j.kept, func(c candidate) bool { return listed[c.Name] })
}

// giveUp leaves out every bundle that is still in, with one finding for them all.
func (j *joiner) giveUp() {
	if len(j.kept) == 0 {
		return
	}
	found := Findingf(finding.LimitExceeded, "package %s is left out: %v; mend or delete the bundles that do not fit in it", j.name, graph.ErrTooCostly)
	found = found.About(finding.Subject{Package: j.name}).In(j.owner.repository, "")
	for _, c := range j.kept {
		j.dropped[c.Name] = found
	}
	j.findings, j.kept = append(j.findings, found), nil
}

func (j *joiner) leaveOut(c candidate, code finding.Code, format string, args ...any) {
	j.dropped[c.Name] = c.findingf(code, format, args...)
	j.findings = append(j.findings, j.dropped[c.Name])
	j.kept = slices.DeleteFunc(j.kept, func(other candidate) bool { return other.Name == c.Name })
}

func (j *joiner) leaveOutUnconnected(c candidate) {
	j.leaveOut(c, finding.PackageClash,
		"%s is left out: package %s belongs to repository %s, and a bundle from elsewhere joins it only by upgrades that it declares",
		c.Name, j.name, j.owner.repository)
}

// reportInference has one finding for a channel's inferred edges, or for the bundles that were left out for want of one.
func (j *joiner) reportInference(channel Channel, leftOut []string) []Finding {
	origin := j.newestOfOwner()
	if len(leftOut) > 0 {
		found := Findingf(finding.NotJoined, "channel %q leaves out %s: no declared edge leads from there to its head, %s, and inferEdges is false",
			channel.Name, redact.FirstFew(leftOut), channel.Head().Name)
		involved := slices.Concat(leftOut[:1], []string{channel.Head().Name}, leftOut[1:])
		found = found.About(finding.Bundles(j.name, involved...)).In(origin.repository, "")
		for _, name := range leftOut {
			j.dropped[name] = found
		}
		return []Finding{found}
	}
	var edges, ends []string
	for _, entry := range channel.Entries {
		for _, older := range entry.Inferred {
			edges = append(edges, fmt.Sprintf("%s to %s", older, entry.Name))
			ends = append(ends, entry.Name, older)
		}
	}
	if len(edges) == 0 || origin.inference == graph.InferAsAsked {
		return nil
	}
	advice := "declare them in replaces, skips or olm.skipRange, or set inferEdges: false"
	if origin.inference == graph.InferForLackOfFBC {
		advice = "ci.yaml says that the real graph is in a file-based catalog, so follow that with type: fbc"
	}
	found := Findingf(finding.InferredEdge, "channel %q offers upgrades that no bundle declares: %s; %s", channel.Name, redact.FirstFew(edges), advice)
	return []Finding{found.About(finding.Bundles(j.name, ends...)).In(origin.repository, "")}
}

// check returns the warnings about a finished package.
func (j *joiner) check(pkg *Package) []Finding {
	var report finding.Report
	pkg.fbcSubset(&report)
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			if entry.Replaces != "" && pkg.Bundle(entry.Replaces) == nil {
				report.AddAbout(finding.Bundles(j.name, entry.Name, entry.Replaces), finding.DanglingReplaces,
					"%s replaces %s, which the source does not hold; the upgrade chain ends there", entry.Name, entry.Replaces)
			}
		}
	}
	findings := lists.Map(FindingsOf(report.Notes), func(warning Finding) Finding { return warning.In(j.newestOfOwner().repository, "") })
	for _, problem := range pkg.checkWayForward() {
		// A finding has the name in its printable form.
		c := j.kept[slices.IndexFunc(j.kept, func(c candidate) bool { return redact.Line(c.Name) == problem.Bundle })]
		findings = append(findings, problem.In(c.repository, c.release))
	}
	return findings
}
