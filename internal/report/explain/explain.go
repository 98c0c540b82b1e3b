// Package explain says why a package or a version is or is not served, and where a version upgrades to. It is pure.
package explain

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/maruel/natural"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/status"
)

// Question is about a package or, with Version, one of its bundles. Version may also be a bundle's name.
type Question struct{ Catalog, Package, Version string }

// ParseQuestion reads CATALOG/PACKAGE[@VERSION].
func ParseQuestion(text string) (Question, error) {
	var q Question
	var hasVersion bool
	q.Catalog, text, _ = strings.Cut(text, "/")
	q.Package, q.Version, hasVersion = strings.Cut(text, "@")
	if q.Catalog == "" || q.Package == "" || strings.Contains(text, "/") || (hasVersion && q.Version == "") {
		return Question{}, errors.New("write it as CATALOG/PACKAGE or CATALOG/PACKAGE@VERSION")
	}
	return q, nil
}

// Explain answers a question about a build. statuses say how the polling of its sources stands. It fails only with status.ErrUnknownCatalog.
func Explain(b *build.Build, statuses []status.Source, q Question) (Answer, error) {
	c := b.Catalog(q.Catalog)
	if c == nil {
		return Answer{}, status.ErrUnknownCatalog
	}
	in := inquiry{Catalog: c, build: b, pkg: q.Package, version: versionOf(q.Version)}
	for _, state := range b.RootsOf(c) {
		in.sources = append(in.sources, viewOf(state, statuses, q.Package))
	}
	answer := Answer{Catalog: q.Catalog, Package: q.Package, Version: q.Version, KeptOut: []catalog.Absence{}, Channels: []Channel{}}
	in.member, answer.Served = c.Curation.Snapshot.Package(q.Package)
	in.chosen = c.Curation.SourceOf(q.Package)
	answer.Source = in.chosen
	if from := c.Curation.TakenFrom(q.Package); b.Config.Catalog(from) != nil {
		answer.Stage = from
	}
	answer.Included = lists.Ref(c.Curation.Inclusions, func(added curate.Inclusion) bool { return added.Package == q.Package })
	if q.Version != "" {
		bundle, source := in.findBundle()
		answer.Served = answer.Served && slices.Contains(in.member.Bundles, bundle)
		if bundle != nil {
			answer.FirstSeen = b.FirstSeen(in.lastStageWith(bundle), source, q.Package, bundle)
			if decision := c.Curation.Decision(q.Package, bundle.Name); decision != nil {
				answer.Approval = c.Config.ApprovalOf(bundle.Name, decision.ContentDigest())
			}
		}
		var named bool
		if in.installed, named = in.asInstalled(bundle); named {
			answer.Bundle, answer.BundleVersion = in.installed.Name, strings.TrimPrefix(in.installed.Version, "v")
		}
	}
	for _, cause := range in.causes(answer.Served) {
		cause.Message = redact.Line(cause.Message)
		answer.KeptOut = append(answer.KeptOut, cause)
	}
	holds := pending.In(statuses, c).Only(func(item pending.Item) bool {
		return item.Package == q.Package && (q.Version == "" || item.Bundle == "" || item.Bundle == answer.Bundle)
	})
	answer.Waiting = append(answer.Waiting, holds.Waiting...)
	if answer.Served {
		answer.Retained = append(answer.Retained, holds.Retained...)
	}
	answer.Findings = in.findings()
	keptOutOf := in.channelsThatKeepOut(answer.KeptOut)
	answer.LostChannels = lists.Filter(keptOutOf, func(name string) bool { return in.member.Package == nil || in.member.Channel(name) == nil })
	if in.member.Package != nil {
		answer.Channels = in.channels(keptOutOf)
		answer.Deprecations = in.deprecations(answer.Channels)
	}
	return answer, nil
}

// channelsThatKeepOut returns those that the version in question was taken out of.
func (in inquiry) channelsThatKeepOut(causes []catalog.Absence) []string {
	if in.version == "" {
		return nil
	}
	names := lists.FlatMap(causes, func(cause catalog.Absence) []string { return cause.Channels })
	slices.SortFunc(names, natural.Compare)
	return slices.Compact(names)
}

func (in inquiry) deprecations(channels []Channel) (bearing []catalog.Deprecation) {
	concerned := lists.Set(lists.Filter(channels, Channel.Concerns), func(c Channel) string { return c.Name })
	for _, d := range in.member.Deprecations {
		isOfOther := (d.Channel != "" && !concerned[d.Channel]) || (d.Bundle != "" && d.Bundle != in.installed.Name)
		if in.version == "" || !isOfOther {
			d.Message = redact.Line(d.Message)
			bearing = append(bearing, d)
		}
	}
	return bearing
}

// findings returns those of the catalog and its sources that bear on the question, errors first.
func (in inquiry) findings() []catalog.Finding {
	all := []catalog.Finding{}
	for _, s := range in.sources {
		holding := slices.DeleteFunc(slices.Clone(s.status.Findings), func(f catalog.Finding) bool { return !holdsIn(in.Catalog, s.Config.Name, in.pkg, f) })
		for _, found := range append(holding, in.Curation.Findings...) {
			if s.repositories[found.Repository] && (in.version == "" || in.isAboutVersion(found)) && !slices.Contains(all, found) {
				all = append(all, found)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b catalog.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return all
}
