package catalog

import (
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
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
	finding.Subject
}

// Findingf returns a finding whose message is one printable line, whatever the arguments hold. The code decides the severity.
func Findingf(code finding.Code, format string, args ...any) Finding {
	found := Finding{Severity: Warning, Code: code, Message: redact.Line(fmt.Sprintf(format, args...))}
	if code.IsError() {
		found.Severity = Error
	}
	return found
}

// About returns the finding with its subject set.
func (f Finding) About(subject finding.Subject) Finding {
	f.Subject = subject.Printable()
	return f
}

// In returns the finding with its origin set, in the message too, which is often read alone.
func (f Finding) In(repository, release string) Finding {
	f.Repository, f.Release = redact.Line(repository), redact.Line(release)
	// The error of a download may have named the release already.
	if release == "" || !strings.Contains(f.Message, " "+f.Origin()+": ") {
		f.Message = f.Origin() + ": " + f.Message
	}
	return f
}

// Origin returns the repository and the release, as the message starts with them.
func (f Finding) Origin() string {
	if f.Release == "" {
		return f.Repository
	}
	return f.Repository + ":" + f.Release
}

// WithoutOrigin returns the message for a place that shows the origin apart.
func (f Finding) WithoutOrigin() string { return strings.TrimPrefix(f.Message, f.Origin()+": ") }

// LeavesOut reports whether the finding may mean that a bundle is not served.
func (f Finding) LeavesOut() bool {
	switch f.Code {
	case finding.UnreachableCSV, finding.UnreadableFile, finding.NotJoined, finding.PackageClash, finding.ListedButMissing:
		return true
	}
	return f.Severity == Error
}

// Absence returns the finding as the reason why a source lacks something.
func (f Finding) Absence(source string) Absence {
	absence := Absence{Reason: OtherFinding, Source: source, Code: f.Code, Message: f.Message}
	switch {
	case f.Code == finding.PackageClash:
		absence.Reason = Clash
	case f.Code == finding.NotJoined:
		absence.Reason = NotJoined
	case f.Code == finding.PinNotFound:
		absence.Reason = Pinned
	case f.Severity == Error && f.Code != finding.FetchFailed && f.Code != finding.StoreDamaged:
		absence.Reason = Rejected
	}
	return absence
}

// HasError reports whether any of the findings is an error.
func HasError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}

// FindingsOf returns the findings for what a compiler has noted.
func FindingsOf(notes []finding.Note) []Finding {
	return lists.Map(notes, func(note finding.Note) Finding { return Findingf(note.Code, "%s", note.Message).About(note.Subject) })
}
