package sync

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/catalog"
	"catalogsync/internal/store"
)

// replacements knows how much has arrived from a source's new origin, after the admin has pointed the source elsewhere.
type replacements struct {
	// arrived has the packages of which all that the new origin lists has arrived.
	arrived sets.Set[string]
	// unread is set if something could not be read. Nobody knows which package that is a part of.
	unread bool
	// rejected has the repositories of which the new origin has nothing but rejected releases.
	rejected map[string]bool
}

func findReplacements(origin string, next *revision, failedListings map[string]error) replacements {
	r := replacements{arrived: sets.New[string](), unread: len(failedListings) > 0, rejected: map[string]bool{}}
	packages, failing := map[string][]string{}, map[string]bool{}
	for _, record := range next.records() {
		switch artifact := next.ArtifactOf(record); {
		case record.Origin != origin:
		case artifact != nil:
			packages[record.Repository] = append(packages[record.Repository], artifact.PackageNames()...)
		case record.ReadFailed:
			r.unread, failing[record.Repository] = true, true
		case slices.ContainsFunc(record.Rejected, func(release store.Release) bool { return release.Findings != nil }):
			r.rejected[record.Repository] = true
		}
	}
	for repository, names := range packages {
		delete(r.rejected, repository)
		r.arrived.Insert(names...)
	}
	for repository := range failing {
		r.arrived.Delete(packages[repository]...)
	}
	return r
}

// awaitedFor reports whether an item of the old origin has to stay, because what replaces it may be among what has not arrived.
func (r replacements) awaitedFor(record store.Record, artifact *catalog.Artifact) bool {
	return artifact != nil && !r.arrived.HasAll(artifact.PackageNames()...) && (r.unread || r.rejected[record.Repository])
}

// withoutEarlyReplacements drops the parts that would mix into a package which is still served from the old origin.
func withoutEarlyReplacements(source string, parts []catalog.Part, awaiting map[*catalog.Artifact]bool) (kept []catalog.Part, absences []catalog.Absence) {
	if len(awaiting) == 0 {
		return parts, nil
	}
	held := sets.New[string]()
	for artifact := range awaiting {
		held.Insert(artifact.PackageNames()...)
	}
	for _, part := range parts {
		if awaiting[part.Artifact] || !held.HasAny(part.Artifact.PackageNames()...) {
			kept = append(kept, part)
			continue
		}
		early := catalog.Absence{Reason: catalog.OtherFinding, Source: source}
		early.Message = fmt.Sprintf("source %s has it in repository %s, and leaves it out of the package; see the source's findings", source, part.Repository)
		for _, each := range part.Artifact.Parts() {
			for _, bundle := range each.Bundles {
				absences = append(absences, early.Of(each.Package, bundle))
			}
		}
	}
	return kept, absences
}
