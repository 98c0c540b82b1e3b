// Package lint compiles a package with no store, so that its author can see the findings before it is pushed.
package lint

import (
	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/compile"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
)

// Options are the settings of a source that bear on findings.
type Options struct{ Strict, ConvertCRDs bool }

// Compile checks the files of one blob, folder or bundle under the default limits. If any finding is an error, there is no artifact.
func Compile(files []archive.File, options Options) (*catalog.Artifact, []catalog.Finding) {
	artifact, findings := compileInMemory(files, compile.Options{ConvertCRDs: options.ConvertCRDs, Limits: limit.Default()})
	if !options.Strict || len(findings) == 0 {
		return artifact, findings
	}
	for i := range findings {
		findings[i].Severity = catalog.Error
	}
	return nil, findings
}

func compileInMemory(files []archive.File, options compile.Options) (*catalog.Artifact, []catalog.Finding) {
	draft, notes := compile.Compile(files, options)
	if draft == nil {
		return nil, catalog.FindingsOf(notes)
	}
	artifact, err := catalog.Load(draft.Index, draft)
	if err != nil {
		return nil, append(catalog.FindingsOf(notes), catalog.Findingf(finding.InvalidPackage, "%v", err))
	}
	return artifact, artifact.Findings()
}
