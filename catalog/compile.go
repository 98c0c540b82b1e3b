package catalog

import (
	"bytes"
	"fmt"
	"io"

	"catalogsync/internal/archive"
	"catalogsync/internal/artifact"
	"catalogsync/internal/compile"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
)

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
func (o Options) Key() string { return fmt.Sprintf("%s %t", o.forCompiler().Key(), o.Strict) }

func (o Options) forCompiler() compile.Options {
	if o.Limits == (limit.Set{}) {
		o.Limits = limit.Default()
	}
	return compile.Options{ConvertCRDs: o.ConvertCRDs, Image: o.Image, Limits: o.Limits}
}

// Compile checks the files of one blob, folder or bundle image, and returns a compiled file for Open.
// If any finding is an error, there is no file. It is for use without a store, as in `catalogsync lint`.
func Compile(files []File, options Options) ([]byte, []Finding) {
	file, findings := compileToFile(files, options.forCompiler())
	if options.Strict && len(findings) > 0 {
		for i := range findings {
			findings[i].Severity = Error
		}
		return nil, findings
	}
	return file, findings
}

func compileToFile(files []File, options compile.Options) ([]byte, []Finding) {
	draft, notes := compile.Compile(files, options)
	if draft == nil {
		return nil, findingsOf(notes)
	}
	var opened *Artifact
	file, err := draft.File()
	if err == nil {
		opened, err = Open(bytes.NewReader(file), int64(len(file)))
	}
	if err != nil {
		return nil, append(findingsOf(notes), Findingf(finding.InvalidPackage, "%v", err))
	}
	return file, opened.findings
}

// Open checks a whole compiled file and reads its index. The artifact keeps reading from file.
func Open(file io.ReaderAt, size int64) (*Artifact, error) {
	index, pieces, err := artifact.OpenFile(file, size)
	if err != nil {
		return nil, err
	}
	return Load(index, pieces)
}
