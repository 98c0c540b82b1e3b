package catalog

import (
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/finding"
	"catalogsync/internal/redact"
)

// Severity says whether the content that a finding is about is served.
type Severity string

// A warning is served. An error rejects a release.
const (
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Finding is something that a package's author or a catalog's admin should know.
type Finding struct {
	Repository string       `json:"repository"`
	Release    string       `json:"release,omitempty"`
	Severity   Severity     `json:"severity"`
	Code       finding.Code `json:"code"`
	Message    string       `json:"message"`
}

// Findingf returns a finding whose message is one printable line, whatever the arguments hold. The code decides the severity.
func Findingf(code finding.Code, format string, args ...any) Finding {
	found := Finding{Severity: Warning, Code: code, Message: redact.Line(fmt.Sprintf(format, args...))}
	if code.IsError() {
		found.Severity = Error
	}
	return found
}

// In returns the finding with its origin set, in the message too, which is often read alone.
func (f Finding) In(repository, release string) Finding {
	f.Repository, f.Release = redact.Line(repository), redact.Line(release)
	origin := f.Repository
	if release != "" {
		origin += ":" + f.Release
	}
	if release == "" || !strings.Contains(f.Message, " "+origin+": ") {
		f.Message = origin + ": " + f.Message
	}
	return f
}

// HasError reports whether any of the findings is an error.
func HasError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}

// FindingsOf returns the findings for what a compiler has noted.
func FindingsOf(notes []finding.Note) []Finding {
	var findings []Finding
	for _, note := range notes {
		findings = append(findings, Findingf(note.Code, "%s", note.Message))
	}
	return findings
}
