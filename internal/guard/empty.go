package guard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"catalogsync/internal/fbc"
	"catalogsync/internal/lists"
)

// emptyFile says which of the source's files may have lost the item before this store saw it, or returns "".
// That is only a guess, and the admin may be unable to change the source, so --allow-removals overrides it.
func (o *origin) emptyFile(item Item, written time.Time) string {
	isAbsent := len(o.byPackage[item.Package]) == 0
	if o.RemovalsAllowed.After(written) || (!isAbsent && !o.NeverWhole) {
		return ""
	}
	isPackage := func(name string) bool { return o.outputPackages[name] || len(o.byPackage[name]) > 0 }
	for _, file := range o.EmptyFiles {
		// Anything may have been in a file that is named after no package.
		if names := fbc.NamesIn(file); slices.Contains(names, item.Package) || !slices.ContainsFunc(names, isPackage) {
			return o.aboutEmpty(file)
		}
	}
	for _, file := range o.ForeignFiles {
		if slices.Contains(fbc.NamesIn(file), item.Package) {
			return o.aboutEmpty(file)
		}
	}
	return ""
}

// mayLoseParts says why a file that was whole must not be replaced, or returns "".
// A lost channel or deprecation does not show in the items, and may have been in any file of the source that is now empty.
func (j *judgement) mayLoseParts(file string, item Item) string {
	if item.MayLackParts || !slices.ContainsFunc(j.wanted[file], func(other Item) bool { return other.MayLackParts }) {
		return ""
	}
	o := lists.First(j.originsOf(item), func(o *origin) bool { return o.NeverWhole })
	if o == nil {
		return ""
	}
	if len(o.EmptyFiles) == 0 || o.RemovalsAllowed.After(j.before.Written[file]) {
		return o.unparsedFile()
	}
	return cmp.Or(o.unparsedFile(), o.aboutEmpty(o.EmptyFiles[0]))
}

func (o *origin) aboutEmpty(file string) string {
	return fmt.Sprintf("the file %s in source %s holds no blob; write it again, delete it, or list it in .indexignore; %s",
		file, o.Name, howToAllow(o.Name))
}
