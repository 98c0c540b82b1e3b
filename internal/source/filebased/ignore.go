package filebased

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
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
// It fails if one of them cannot be read, since what that leaves out would then be served.
func ignoredBy(files []file) (func(name string) bool, error) {
	var patterns []gitignore.Pattern
	size := 0
	for _, f := range files {
		size += len(f.Content.Patterns)
		if size > maxPatterns {
			return nil, fmt.Errorf("the %s files together are larger than %s", fbc.IgnoreFile, limit.Bytes(maxPatterns))
		} else if isIgnoreFile(f.Path) && f.Content.Problem != "" {
			return nil, fmt.Errorf("%s: %s", f.Path, f.Content.Problem)
		}
		parts := strings.Split(f.Path, "/")
		for line := range strings.Lines(f.Content.Patterns) {
			if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
				patterns = append(patterns, gitignore.ParsePattern(line, parts[:len(parts)-1]))
			}
		}
	}
	matcher := gitignore.NewMatcher(patterns)
	return func(name string) bool { return !isIgnoreFile(name) && matcher.Match(strings.Split(name, "/"), false) }, nil
}
