package fbctest

import (
	"fmt"
	"path"
	"regexp"
	"testing"

	"catalogsync/internal/archive"
)

// The corpus's catalogs are as opm writes them, with sorted keys, so these lines are enough to change them.
var (
	ownerLine       = regexp.MustCompile(`(?m)^package: (.+)$`)
	annotationsLine = regexp.MustCompile(`(?m)^- type: olm\.csv\.metadata\n  value:\n    annotations:\n`)
)

// PackageIn returns the package that a file of the corpus holds.
func PackageIn(file archive.File) string { return string(ownerLine.FindSubmatch(file.Data)[1]) }

// Marked returns a package's file in which every CSV differs from the original's, so that no copy is stored as another.
func Marked(t testing.TB, file archive.File, mark string) archive.File {
	if !annotationsLine.Match(file.Data) {
		t.Fatalf("%s has no CSV to mark", file.Path)
	}
	return archive.File{Path: file.Path, Data: annotationsLine.ReplaceAll(file.Data, []byte("${0}      mark: "+mark+"\n"))}
}

// TenTimes returns a catalog with ten copies of each package, under other names.
func TenTimes(t testing.TB, files []archive.File) (copies []archive.File) {
	for _, file := range files {
		name := PackageIn(file)
		nameLine := regexp.MustCompile(`(?m)^(name|package|defaultChannel| +packageName): ` + regexp.QuoteMeta(name) + `$`)
		for i := range 10 {
			suffix := fmt.Sprint("-", i)
			renamed := archive.File{Path: path.Join(name+suffix, path.Base(file.Path)), Data: nameLine.ReplaceAll(file.Data, []byte("${0}"+suffix))}
			copies = append(copies, Marked(t, renamed, "copy"+suffix))
		}
	}
	return copies
}
