package config

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Names is a list of names or globs, written as a YAML list or as one comma string.
type Names []string

// ParseNames splits comma lists. Empty items, white space and repeats are dropped.
func ParseNames(lists ...string) Names {
	var names Names
	seen := map[string]bool{}
	for _, list := range lists {
		for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			if !seen[name] {
				seen[name] = true
				names = append(names, name)
			}
		}
	}
	return names
}

// Match reports whether any of the names or globs matches name.
func (n Names) Match(name string) bool {
	return slices.ContainsFunc(n, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // A bad pattern is refused at load.
		return matched || pattern == name
	})
}

// Selects reports whether `repositories`, `packages` and `exclude` let a repository through.
func (s Source) Selects(repository string) bool {
	allows := func(names Names) bool { return len(names) == 0 || names.Match(repository) }
	return allows(s.Repositories) && allows(s.Packages) && !s.Exclude.Match(repository)
}

// Pin returns the release that a repository is held at, or "".
func (s Source) Pin(repository string) string {
	for _, pin := range s.Pins {
		if name, release, _ := strings.Cut(pin, ":"); name == repository {
			return release
		}
	}
	return ""
}

// Unmatched returns those of the entries that match none of the names. It is never nil.
func (n Names) Unmatched(names []string) []string {
	return slices.DeleteFunc(append([]string{}, n...), func(pattern string) bool { return slices.ContainsFunc(names, Names{pattern}.Match) })
}
