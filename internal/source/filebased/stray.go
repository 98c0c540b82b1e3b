package filebased

import (
	"path"
	"slices"
	"strings"

	"catalogsync/internal/fbc"
)

// role is what a file is to its catalog.
type role int

const (
	// sound is an ignore file, or a file of blobs that was read whole.
	sound role = iota
	// unparsed could not be read whole, so any blob may be in it.
	unparsed
	// empty was read whole and holds no blob, although it might. A command that fails while it writes a file leaves it so.
	empty
	// foreign holds only documents of another kind. It may be a tool's settings, or a server's error in place of a download.
	foreign
	// stray holds no blob, and has the name of something else, such as a README.
	stray
	// template holds only catalog templates.
	template
)

func (f file) role() role {
	read := f.Content
	switch {
	case read.IsIgnoreFile:
		return sound
	case len(read.Blobs) == 0 && isWellKnown(f.Path):
		return stray
	case len(read.Blobs) == 0 && read.Problem == "":
		return empty
	case len(read.Blobs) == 0 && read.IsForeign:
		return foreign
	// What cannot be opened may be a folder or a link to one, and a folder's name may end in anything.
	case len(read.Blobs) == 0 && read.IsRead && !suitsCatalog(f.Path):
		return stray
	case read.Problem != "":
		return unparsed
	case !slices.ContainsFunc(read.Blobs, func(b blob) bool { return b.TemplateType == "" }):
		return template
	}
	return sound
}

var (
	catalogExtensions = []string{".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".gz"}
	// These are what a repository commonly has under a name with no extension.
	otherNames = []string{
		"authors", "changelog", "codeowners", "containerfile", "copying", "dockerfile", "license", "maintainers", "makefile", "notice",
		"owners", "owners_aliases", "readme", "version",
	}
)

// isWellKnown reports whether a name is that of a repository's documents or build files.
func isWellKnown(name string) bool {
	base := strings.ToLower(path.Base(name))
	return path.Ext(base) == ".md" || slices.Contains(otherNames, base)
}

// suitsCatalog judges a file that does not parse by its name. opm reads any name, so one with no extension may well be a catalog's.
func suitsCatalog(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	// The end of a version, as in index-v4.21, is no extension.
	return slices.Contains(catalogExtensions, extension) || strings.Trim(extension, ".0123456789") == ""
}

// cureFor ends a message about a file that holds things up.
func cureFor(f file) string { return "mend " + f.Path + ", delete it, or list it in " + fbc.IgnoreFile }
