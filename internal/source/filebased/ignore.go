package filebased

import (
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
)

func isIgnoreFile(name string) bool { return path.Base(name) == fbc.IgnoreFile }

// isHidden is true of what version control, editors and the kubelet leave in a folder.
func isHidden(name string) bool {
	if isIgnoreFile(name) {
		name = strings.TrimSuffix(name, fbc.IgnoreFile)
	}
	return archive.Hidden(name)
}

// byPath is the order of a walk through the folders, in which a later ignore file overrules an earlier one.
func byPath(a, b file) int {
	return slices.Compare(strings.Split(a.Path, "/"), strings.Split(b.Path, "/"))
}

// ignoredBy returns whether the ignore files among these files, which are sorted by path, leave a file out. It matches as opm does.
func ignoredBy(files []file) func(name string) bool {
	var patterns []gitignore.Pattern
	for _, f := range files {
		parts := strings.Split(f.Path, "/")
		for line := range strings.Lines(f.Content.Patterns) {
			if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
				patterns = append(patterns, gitignore.ParsePattern(line, parts[:len(parts)-1]))
			}
		}
	}
	matcher := gitignore.NewMatcher(patterns)
	return func(name string) bool { return !isIgnoreFile(name) && matcher.Match(strings.Split(name, "/"), false) }
}
