package guard

import (
	"fmt"
	"slices"
	"time"

	"catalogsync/internal/fbc"
)

// emptyFile says which of the source's files may have lost the item before this store saw it, or returns "".
// That is only a guess, and the admin may be unable to change the source, so --allow-removals overrides it.
func (w *witness) emptyFile(item Item, written time.Time) string {
	isAbsent := len(w.byPackage[item.Package]) == 0
	if w.RemovalsAllowed.After(written) || (!isAbsent && !w.NeverWhole) {
		return ""
	}
	isPackage := func(name string) bool { return w.outputPackages[name] || len(w.byPackage[name]) > 0 }
	for _, file := range w.EmptyFiles {
		// Anything may have been in a file that is named after no package.
		if names := fbc.NamesIn(file); slices.Contains(names, item.Package) || !slices.ContainsFunc(names, isPackage) {
			return w.aboutEmpty(file)
		}
	}
	for _, file := range w.ForeignFiles {
		if slices.Contains(fbc.NamesIn(file), item.Package) {
			return w.aboutEmpty(file)
		}
	}
	return ""
}

// anyEmptyFile is emptyFile for a part that does not show in an item, such as a deprecation. That may have been in any of them.
func (w *witness) anyEmptyFile(written time.Time) string {
	if len(w.EmptyFiles) == 0 || w.RemovalsAllowed.After(written) {
		return ""
	}
	return w.aboutEmpty(w.EmptyFiles[0])
}

func (w *witness) aboutEmpty(file string) string {
	return fmt.Sprintf("the file %s in source %s holds no blob; write it again, delete it, or list it in .indexignore; %s", file, w.Name, howToAllow(w.Name))
}
