package explain

import (
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/curate"
	"catalogsync/internal/graph"
)

// inquiry is one question, with what has been found out so far.
type inquiry struct {
	*build.Catalog
	// Sources are those of the catalog that exist, in its order.
	Sources   []witness
	FirstSeen func(source, pkg string, bundle *catalog.Bundle) time.Time
	pkg       string
	version   version
	absences  []curate.Absence
	// member has no package if none is served.
	member catalog.Member
	// chosen is the source that the catalog takes the package from, even if nothing of it is left.
	chosen string
	// bundle is the version's, if a source has it, and installed is the version as a cluster that runs it knows it.
	bundle    *catalog.Bundle
	installed graph.Node
}

// version is a version or a bundle's name, as a user typed it.
type version string

// is ignores a leading v. A tag has _ in place of +.
func (v version) is(text string) bool {
	plain := func(text string) string { return strings.ReplaceAll(strings.TrimPrefix(text, "v"), "_", "+") }
	return text != "" && plain(string(v)) == plain(text)
}

// fit is 2 if the bundle is the very one, 1 if it is a build of that version, and else 0.
func (v version) fit(bundle *catalog.Bundle) int {
	if string(v) == bundle.Name || v.is(bundle.Version) {
		return 2
	}
	wanted, err := semver.ParseTolerant(string(v))
	if has, hasErr := semver.ParseTolerant(bundle.Version); err == nil && hasErr == nil && len(wanted.Build) == 0 && has.EQ(wanted) {
		return 1
	}
	return 0
}

// best returns the bundle that fits best and, among builds, is the highest. It is nil if none fits.
func (v version) best(bundles []*catalog.Bundle) (best *catalog.Bundle) {
	for _, bundle := range bundles {
		if fit := v.fit(bundle); fit > 0 && (best == nil || fit > v.fit(best) || (fit == v.fit(best) && graph.Compare(nodeOf(bundle), nodeOf(best)) > 0)) {
			best = bundle
		}
	}
	return best
}

func nodeOf(bundle *catalog.Bundle) graph.Node {
	return graph.Node{Name: bundle.Name, Version: bundle.Version, Release: bundle.Release}
}

// bundles returns all that the source has of the package, served or not.
func (s witness) bundles() []*catalog.Bundle {
	var bundles []*catalog.Bundle
	for _, item := range s.Items {
		bundles = append(bundles, item.Bundles...)
	}
	return bundles
}

// findBundle looks among what is served, then in the chosen source, and then in the others.
func (in inquiry) findBundle() (bundle *catalog.Bundle, source string) {
	if in.member.Package != nil {
		if bundle = in.version.best(in.member.Bundles); bundle != nil {
			return bundle, in.chosen
		}
	}
	for _, each := range in.Sources {
		if found := in.version.best(each.bundles()); found != nil && (bundle == nil || each.Config.Name == in.chosen) {
			bundle, source = found, each.Config.Name
		}
	}
	return bundle, source
}

// asInstalled returns the version as OLM would know it. If no bundle or edge gives its name, it has none and only a skipRange leads on.
func (in inquiry) asInstalled() (node graph.Node, named bool) {
	if in.bundle != nil {
		return nodeOf(in.bundle), true
	}
	if in.member.Package != nil {
		for _, channel := range in.member.Channels {
			for _, entry := range channel.Entries {
				for _, name := range append([]string{entry.Replaces}, entry.Skips...) {
					if node := graph.NodeFromName(name); name == string(in.version) || in.version.is(node.Version) {
						return node, true
					}
				}
			}
		}
	}
	if _, err := semver.ParseTolerant(string(in.version)); err != nil {
		return graph.NodeFromName(string(in.version)), false
	}
	return graph.Node{Version: string(in.version)}, false
}

// repositoriesIn returns the repositories of a source that hold the package, or may.
func (in inquiry) repositoriesIn(source witness) []string {
	repositories := bundleformat.RepositoriesNamedAfter(in.pkg)
	for _, item := range source.Items {
		repositories = append(repositories, item.Repository)
	}
	return repositories
}

// isAboutVersion reports whether a finding names the version. That only chooses what to show, since a finding has no field for it.
func (in inquiry) isAboutVersion(finding catalog.Finding) bool {
	isSeparator := func(r rune) bool { return strings.ContainsRune(` ,;:/"()[]`, r) }
	return slices.ContainsFunc(strings.FieldsFunc(finding.Message, isSeparator), func(word string) bool {
		return in.isVersion(word) || word == in.installed.Name || in.isVersion(graph.NodeFromName(word).Version)
	})
}

// isVersion reports whether a tag, a folder's name or a word is the version in question.
func (in inquiry) isVersion(text string) bool {
	return in.version.is(text) || version(in.installed.Version).is(text)
}
