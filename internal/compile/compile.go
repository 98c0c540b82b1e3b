// Package compile checks the files of one release, and turns them into the form that is served.
package compile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"catalogsync/internal/archive"
	"catalogsync/internal/artifact"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

// compilerVersion must rise whenever the same files would compile to something else.
// Stored releases are then compiled again from their originals.
const compilerVersion = 7

// maxNameLength is the most that Kubernetes allows.
const maxNameLength = 253

// Options are all that an artifact depends on, beside the files themselves.
type Options struct {
	// ConvertCRDs serves v1beta1 CRDs and RBAC objects as v1.
	ConvertCRDs bool
	// Image is where a bundle was pulled from. OLM is sent there, unless the bundle had to be converted.
	Image  string
	Limits limit.Set
}

// Key changes when compiling the same files might give another result.
func (o Options) Key() string {
	// These bound downloads, which are over by the time that files are compiled.
	o.Limits.ListSize, o.Limits.BlobSize, o.Limits.CatalogSize, o.Limits.CatalogFiles, o.Limits.ImageSize = 0, 0, 0, 0, 0
	return fmt.Sprintf("%d %t %s %d", compilerVersion, o.ConvertCRDs, o.Image, o.Limits)
}

type compiler struct {
	finding.Report
	options Options
	contents
	// imageFiles has all the files of a bundle's image, the hidden ones too.
	imageFiles []archive.File
	// folders holds the objects other than CSVs, by the folder that they are in.
	folders map[string][]object
	// metadataIn holds the metadata files in the same way.
	metadataIn map[string][]metadataFile
	// owned has the CRDs that some CSV of their folder owns.
	owned map[crdInFolder]bool
	draft artifact.Draft
	// loosenedCRDs keeps a CRD that every version repeats from being reported for each.
	loosenedCRDs map[string]bool
	// Bundles share their folder's objects, and channels share CSVs, so a small archive
	// can make a huge package. These two count what it makes, to hold that against the limits.
	bundleBytes limit.Bytes
	entries     int
	// graphSize is held against graph.MaxSize.
	graphSize int

	// These are for a file-based catalog. The maps spare reading again what its versions repeat.
	fbcParser   manifest.Parser
	fbcObjects  map[[sha256.Size]byte]object
	validImages map[string]bool
}

// Compile checks the files of one blob, folder or bundle image, or of one package of a file-based catalog.
// If any note is an error, there is no draft.
func Compile(files []archive.File, options Options) (*artifact.Draft, []finding.Note) {
	return (*Memo)(nil).Compile(files, options)
}

// Compile gives the same result as the function of that name.
func (m *Memo) Compile(files []archive.File, options Options) (*artifact.Draft, []finding.Note) {
	names := lists.Map(files, func(file archive.File) string { return file.Path })
	if IsFBC(names) {
		return FBC(names, func(i int) []byte { return files[i].Data }, nil, options)
	}
	c := &compiler{options: options, folders: map[string][]object{}, loosenedCRDs: map[string]bool{}}
	if options.Image != "" {
		c.imageFiles = files
		files = slices.DeleteFunc(slices.Clone(files), func(file archive.File) bool { return archive.Hidden(file.Path) })
	}
	c.compileManifests(withoutTopFolder(files), m)
	return c.result()
}

func (c *compiler) result() (*artifact.Draft, []finding.Note) {
	if c.Failed() {
		return nil, c.Notes
	}
	c.draft.Warnings = c.Notes
	return new(c.draft), c.Notes
}

func (c *compiler) compileManifests(files []archive.File, memo *Memo) {
	c.contents = (&reader{&c.Report, manifest.Parser{Limits: c.options.Limits}, c.options.ConvertCRDs, memo}).readAll(files)
	c.owned = map[crdInFolder]bool{}
	for _, o := range c.objects {
		folder := path.Dir(o.file)
		if o.csv == nil {
			c.folders[folder] = append(c.folders[folder], o)
			continue
		}
		for _, crd := range o.csv.ownedCRDs {
			c.owned[crdInFolder{folder, crd.Name}] = true
		}
	}
	c.metadataIn = lists.Group(c.metadata, func(m metadataFile) string { return path.Dir(m.file) })
	namedPackageFile := slices.IndexFunc(files, func(f archive.File) bool { return path.Dir(f.Path) == "." && NamesPackageFile(f.Path) })
	switch {
	case c.Failed():
	case len(c.packages) > 0:
		c.compilePackageFiles()
	case namedPackageFile >= 0:
		// Its folder's bundles would otherwise be served without the channels, pins and filters that were meant for them.
		c.reportNamelessPackage(files[namedPackageFile].Path, "is named like a package file and has no `packageName`, so mend or delete it")
	case slices.ContainsFunc(c.metadata, func(m metadataFile) bool { return m.annotations != nil }):
		c.compileSingleBundles(files)
	default:
		c.reportNoPackage(files)
	}
}

// NamesPackageFile reports whether a file is a package file by its name, whatever it holds.
func NamesPackageFile(file string) bool {
	return path.Base(file) == "package.yaml" || strings.HasSuffix(file, ".package.yaml")
}

// withoutTopFolder drops the folder that operator-courier names at random, so that findings name stable paths.
func withoutTopFolder(files []archive.File) []archive.File {
	if len(files) == 0 {
		return nil
	}
	top, _, _ := strings.Cut(files[0].Path, "/")
	trimmed := make([]archive.File, len(files))
	for i, file := range files {
		rest, inside := strings.CutPrefix(file.Path, top+"/")
		if !inside {
			return files
		}
		trimmed[i] = archive.File{Path: rest, Data: file.Data}
	}
	return trimmed
}

var fbcSchema = regexp.MustCompile(`schema"?: *"?olm\.package\b`)

func (c *compiler) reportNoPackage(files []archive.File) {
	var names []string
	for _, file := range files {
		if path.Base(file.Path) == "Chart.yaml" {
			c.Notes = nil // Its templates are not YAML, which is beside the point.
			c.AddOn(file.Path, finding.NoPackageFile, "makes this a Helm chart, not an operator package; list the repository under `exclude`")
			return
		}
		if fbcSchema.Match(file.Data) {
			c.Notes = nil // That its blobs are no manifests is beside the point.
			c.AddOn(file.Path, finding.NoPackageFile,
				"is part of a file-based catalog; follow that with type: fbc, and check it with `catalogsync sync --dry-run`")
			return
		}
		names = append(names, file.Path)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix("/"+name, "/metadata/annotations.yaml") }); i >= 0 {
		c.reportNamelessPackage(names[i], "names no package in annotations."+bundleformat.Package)
		return
	}
	cause := c.likelyCause(holds("packageName"))
	c.AddAbout(finding.Subject{CausedBy: cause.file}, finding.NoPackageFile,
		"no package file: no readable file has `packageName`%s", cmp.Or(cause.text, " among ["+redact.FirstFew(names)+"]"))
}

// reportNamelessPackage is for a file that should have named the package.
func (c *compiler) reportNamelessPackage(file, problem string) {
	cause := c.likelyCause(isAt(file))
	c.AddAbout(finding.Subject{File: file, CausedBy: cause.file}, finding.NoPackageFile, "%s %s%s", file, problem, cause.text)
}

// countEntries reports whether there is room for that many more channel entries.
func (c *compiler) countEntries(file string, more int) bool {
	c.entries += more
	if c.entries > c.options.Limits.Files {
		c.AddAt(file, finding.LimitExceeded, "the number of channel entries %v", limit.Exceeded("files", c.options.Limits.Files))
	}
	return c.entries <= c.options.Limits.Files
}

// countEdges reports whether there is room in the upgrade graph for one more entry with its edges.
func (c *compiler) countEdges(file string, entry graph.Entry) bool {
	if c.graphSize > graph.MaxSize {
		return false
	}
	c.graphSize += entry.Size()
	if c.graphSize > graph.MaxSize {
		c.AddAt(file, finding.LimitExceeded, "the upgrade graph %v", graph.ErrTooLarge)
	}
	return c.graphSize <= graph.MaxSize
}

// checkName refuses what would break the identifiers in OLM's resolver.
func (c *compiler) checkName(file, what, name string) {
	if name == "" || len(name) > maxNameLength || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
		c.AddAt(file, finding.InvalidName, "%s %q must be 1 to 253 printable characters, with no slash", what, name)
	}
}
