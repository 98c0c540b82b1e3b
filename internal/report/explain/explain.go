// Package explain says why a package or a version is or is not served, and where a version upgrades to. It is pure.
package explain

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/redact"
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
	in := inquiry{Catalog: c, FirstSeen: b.Facts.FirstSeen, pkg: q.Package, version: version(q.Version), absences: c.Curation.AbsencesOf(q.Package)}
	for _, state := range b.SourcesOf(c) {
		in.Sources = append(in.Sources, witness{state, statusOf(state, statuses), itemsOf(state, q.Package)})
	}
	return in.answer(q), nil
}

func (in inquiry) answer(q Question) Answer {
	answer := Answer{Catalog: q.Catalog, Package: q.Package, Version: q.Version, KeptOut: []Cause{}, Channels: []Channel{}}
	member, packageServed := in.Curation.Snapshot.Package(q.Package)
	if in.member = member; packageServed {
		in.chosen = member.Source
	} else if len(in.absences) > 0 {
		in.chosen = in.absences[0].Source
	}
	answer.Source, answer.Served = in.chosen, packageServed
	if i := slices.IndexFunc(in.Curation.Inclusions, func(added curate.Inclusion) bool { return added.Package == q.Package }); i >= 0 {
		answer.Included = &in.Curation.Inclusions[i]
	}
	if q.Version != "" {
		bundle, source := in.findBundle()
		if answer.Served = packageServed && slices.Contains(member.Bundles, bundle); bundle != nil {
			in.bundle, answer.FirstSeen = bundle, in.FirstSeen(source, q.Package, bundle)
		}
		var known bool
		if in.installed, known = in.asInstalled(); known {
			answer.Bundle = in.installed.Name
		}
	}
	answer.KeptOut, answer.Findings = append(answer.KeptOut, in.causes(answer.Served)...), in.findings()
	for i, cause := range answer.KeptOut {
		answer.KeptOut[i].Message = redact.Line(cause.Message)
	}
	if packageServed {
		answer.Channels = in.channels()
	}
	return answer
}

// findings returns those of the catalog and its sources that bear on the question, errors first.
func (in inquiry) findings() []catalog.Finding {
	found := []catalog.Finding{}
	for _, source := range in.Sources {
		repositories := in.repositoriesIn(source)
		inherited := slices.DeleteFunc(slices.Clone(source.Status.Findings), func(finding catalog.Finding) bool {
			return source.Config.Name != in.Config.Name && !holdsInDerived(in.Curation, source.Config.Name, in.pkg, finding)
		})
		for _, finding := range slices.Concat(inherited, in.Curation.Findings) {
			if slices.Contains(repositories, finding.Repository) && (in.version == "" || in.isAboutVersion(finding)) && !slices.Contains(found, finding) {
				found = append(found, finding)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b catalog.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return found
}
