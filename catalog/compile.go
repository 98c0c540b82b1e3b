package catalog

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"catalogsync/internal/archive"
	"catalogsync/internal/compile/manifest"
	"catalogsync/internal/limit"
)

// compilerVersion must rise whenever the same files would compile to something else.
// Stored packages are then compiled again from their archives.
const compilerVersion = 1

// File is a file of a package, by its path inside the archive.
type File = archive.File

// Options are all that a compiled file depends on, beside the files themselves.
type Options struct {
	// Strict makes errors of warnings.
	Strict bool
	// ConvertCRDs serves v1beta1 CRDs and RBAC objects as v1.
	ConvertCRDs bool
	// Image is where a bundle was pulled from. OLM is sent there, unless the bundle had to be converted.
	Image string
	// Limits are the defaults if left zero.
	Limits limit.Set
}

// Key changes when compiling the same files might give another result.
func (o Options) Key() string {
	return fmt.Sprintf("%d %t %t %s %d", compilerVersion, o.Strict, o.ConvertCRDs, o.Image, o.Limits)
}

type compiler struct {
	report
	options Options
	contents
	// folders holds the objects other than CSVs.
	folders map[string][]object
	out     artifactWriter
	// loosenedCRDs keeps a CRD that every version repeats from being reported for each.
	loosenedCRDs map[string]bool
	// Bundles share their folder's objects and channels share CSVs, so a small archive can make a huge package.
	bundleBytes limit.Bytes
	entries     int
}

// Compile checks the files of one blob, folder or bundle image, and returns a compiled file for Open.
// If any finding is an error, there is no file.
func Compile(files []File, options Options) ([]byte, []Finding) {
	if options.Limits == (limit.Set{}) {
		options.Limits = limit.Default()
	}
	c := compiler{options: options, folders: map[string][]object{}, loosenedCRDs: map[string]bool{}}
	files = withoutTopFolder(files)
	c.contents = (&reader{&c.report, manifest.Parser{Limits: options.Limits}, options.ConvertCRDs}).readAll(files)
	for _, o := range c.objects {
		if o.csv == nil {
			c.folders[path.Dir(o.file)] = append(c.folders[path.Dir(o.file)], o)
		}
	}
	switch {
	case c.failed():
	case len(c.packages) > 0:
		c.packageManifests()
	case slices.ContainsFunc(c.metadata, func(m metadataFile) bool { return m.annotations != nil }):
		c.bundleFolders()
	default:
		c.noPackage(files)
	}
	if options.Strict {
		for i := range c.findings {
			c.findings[i].Severity = Error
		}
	}
	if c.failed() {
		return nil, c.findings
	}
	c.out.Findings = c.findings
	compiled, err := c.out.bytes()
	if err != nil {
		c.fail("invalid-package", "%v", err)
	}
	return compiled, c.findings
}

// withoutTopFolder drops the folder that operator-courier names at random, so that findings name stable paths.
func withoutTopFolder(files []File) []File {
	if len(files) == 0 {
		return nil
	}
	top, _, _ := strings.Cut(files[0].Path, "/")
	trimmed := make([]File, len(files))
	for i, file := range files {
		rest, inside := strings.CutPrefix(file.Path, top+"/")
		if !inside {
			return files
		}
		trimmed[i] = File{Path: rest, Data: file.Data}
	}
	return trimmed
}

func (c *compiler) noPackage(files []File) {
	var names []string
	for _, file := range files {
		if path.Base(file.Path) == "Chart.yaml" {
			c.findings = nil // Its templates are not YAML, which is beside the point.
			c.fail("no-package-file", "%s makes this a Helm chart, not an operator package; list the repository under `exclude`", file.Path)
			return
		}
		names = append(names, file.Path)
	}
	c.fail("no-package-file", "no package file: no readable file has `packageName`%s", cmp.Or(c.likelyCause(), " among ["+some(names)+"]"))
}

// likelyCause adds a file that did not parse to an error about something missing, since the error is often read alone.
func (c *compiler) likelyCause() string {
	if i := slices.IndexFunc(c.findings, func(f Finding) bool { return f.Code == "unreadable-file" }); i >= 0 {
		return "; " + c.findings[i].Message
	}
	return ""
}

// countEntries reports whether there is room for that many more channel entries.
func (c *compiler) countEntries(file string, more int) bool {
	if c.entries += more; c.entries > c.options.Limits.Files {
		c.fail("limit-exceeded", "%s: the number of channel entries %v", file, limit.Exceeded("files", c.options.Limits.Files))
	}
	return c.entries <= c.options.Limits.Files
}

// checkName refuses what would break the identifiers in OLM's resolver.
func (c *compiler) checkName(file, what, name string) {
	if name == "" || len(name) > 253 || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
		c.fail("invalid-name", "%s: %s %q must be 1 to 253 printable characters, with no slash", file, what, name)
	}
}

// some joins the first few items, and counts the rest.
func some(items []string) string {
	const shown = 5
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
