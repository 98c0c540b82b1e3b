package explain

import (
	"slices"
	"strings"
	"unicode"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/graph"
)

// inquiry is one question, with what has been found out so far.
type inquiry struct {
	*build.Catalog
	build *build.Build
	// sources are those of the catalog that exist, in its order.
	sources []sourceView
	pkg     string
	version version
	// member has no package if none is served.
	member catalog.Member
	// chosen is the source that the catalog takes the package from, even if nothing of it is left.
	chosen string
	// installed is the version as a cluster that runs it knows it.
	installed graph.Node
}

// version is a version or a bundle's name, as a user typed it.
type version string

// versionOf takes a capital V before a number for the small one.
func versionOf(typed string) version {
	if len(typed) > 1 && typed[0] == 'V' && unicode.IsDigit(rune(typed[1])) {
		return version("v" + typed[1:])
	}
	return version(typed)
}

// is ignores a leading v. A tag has _ in place of +.
func (v version) is(text string) bool {
	plain := func(text string) string { return strings.ReplaceAll(strings.TrimPrefix(text, "v"), "_", "+") }
	return text != "" && plain(string(v)) == plain(text)
}

// fit says how well a bundle answers to a version.
type fit int

const (
	noFit fit = iota
	// sameCore is for a build of the version, such as 1.0.0+2 for 1.0.0, and for its name in other letter case.
	sameCore
	exactFit
)

func (v version) fit(name, bundleVersion string) fit {
	if string(v) == name || v.is(bundleVersion) {
		return exactFit
	}
	if strings.EqualFold(string(v), name) {
		return sameCore
	}
	wanted, wantedErr := semver.ParseTolerant(string(v))
	has, err := semver.ParseTolerant(bundleVersion)
	if wantedErr == nil && err == nil && len(wanted.Build) == 0 && has.EQ(wanted) {
		return sameCore
	}
	return noFit
}

// best returns the bundle that fits best and, among builds, is the highest. It is nil if none fits.
func (v version) best(bundles []*catalog.Bundle) (best *catalog.Bundle) {
	bestFit := noFit
	for _, bundle := range bundles {
		fit := v.fit(bundle.Name, bundle.Version)
		if fit > bestFit || (fit == bestFit && best != nil && graph.Compare(bundle.Node(), best.Node()) > 0) {
			best, bestFit = bundle, fit
		}
	}
	return best
}

// FindBundle returns the bundle that a user means by a version or a name, or nil.
func FindBundle(bundles []*catalog.Bundle, text string) *catalog.Bundle {
	return versionOf(text).best(bundles)
}

// findBundle looks among what is served, then in the chosen source, and then in the others.
func (in inquiry) findBundle() (bundle *catalog.Bundle, source string) {
	if in.member.Package != nil {
		if bundle = in.version.best(in.member.Bundles); bundle != nil {
			return bundle, in.chosen
		}
	}
	for _, each := range in.sources {
		if found := in.version.best(each.bundles); found != nil && (bundle == nil || each.Config.Name == in.chosen) {
			bundle, source = found, each.Config.Name
		}
	}
	return bundle, source
}

// asInstalled returns the version as OLM would know it. If no bundle or edge gives its name, it has none and only a skipRange leads on.
func (in inquiry) asInstalled(bundle *catalog.Bundle) (node graph.Node, named bool) {
	if bundle != nil {
		return bundle.Node(), true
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

// isAboutVersion reports whether a finding's release or bundles are the version, or a path of it is named after the version.
func (in inquiry) isAboutVersion(found catalog.Finding) bool {
	names := append(found.Related.List(), found.Release, found.Bundle, found.Version)
	for _, path := range []string{found.Repository, found.Item, found.File, found.CausedBy} {
		names = append(names, strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == ':' })...)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name != "" && (name == in.installed.Name || in.isVersion(name) || in.isVersion(graph.NodeFromName(name).Version))
	})
}

// isVersion reports whether a tag, a folder's name or a word is the version in question.
func (in inquiry) isVersion(text string) bool {
	return in.version.is(text) || version(in.installed.Version).is(text)
}
