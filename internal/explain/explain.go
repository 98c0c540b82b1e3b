// Package explain says why a package or a version is or is not served, and where a version upgrades to. It is pure.
package explain

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/curate"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// ErrUnknownCatalog means that the question names no catalog of the config.
var ErrUnknownCatalog = errors.New("no such catalog")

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

// Facts are what is known of one catalog, as far as it bears on one package.
type Facts struct {
	Config   config.Catalog
	Curation *curate.Result
	// Sources are those of the catalog that exist, in its order.
	Sources   []Source
	FirstSeen func(source, pkg string, bundle *catalog.Bundle) time.Time
}

// Source is what is known of one source.
type Source struct {
	Config   config.Source
	State    status.Source
	Snapshot *catalog.Snapshot
	// Items are those that hold the package, or are in a repository that may.
	Items   []Item
	Removed []store.RemovedRelease
	// Sightings are those of the package.
	Sightings age.Sightings
}

// Item is something that a source has listed.
type Item struct {
	Key, Repository string
	// Release is the name of the one that is served, or would be.
	Release      string
	SingleBundle bool
	// Bundles are the package's, before any pin or join. There are none unless the config selects the item and it has been read.
	Bundles []*catalog.Bundle
}

// Explain answers a question.
func Explain(facts Facts, q Question) Answer {
	answer := Answer{Catalog: q.Catalog, Package: q.Package, Version: q.Version, KeptOut: []Cause{}, Channels: []Channel{}}
	in := inquiry{Facts: facts, pkg: q.Package, version: version(q.Version), absences: facts.Curation.AbsencesOf(q.Package)}
	member, packageServed := facts.Curation.Snapshot.Package(q.Package)
	if in.member = member; packageServed {
		in.chosen = member.Source
	} else if len(in.absences) > 0 {
		in.chosen = in.absences[0].Source
	}
	answer.Source, answer.Served = in.chosen, packageServed
	if i := slices.IndexFunc(facts.Curation.Inclusions, func(added curate.Inclusion) bool { return added.Package == q.Package }); i >= 0 {
		answer.Included = &facts.Curation.Inclusions[i]
	}
	if q.Version != "" {
		bundle, source := in.findBundle()
		if answer.Served = packageServed && slices.Contains(member.Bundles, bundle); bundle != nil {
			in.bundle, answer.FirstSeen = bundle, facts.FirstSeen(source, q.Package, bundle)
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
		inherited := slices.DeleteFunc(slices.Clone(source.State.Findings), func(finding catalog.Finding) bool {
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
