package finding

import (
	"cmp"
	"fmt"
	"slices"

	"catalogsync/internal/redact"
)

// Without a bound, one hostile archive could fill the status with its findings.
const maxNotes = 100

// Note is a finding about some files. It becomes a catalog.Finding once it is known where the files came from.
type Note struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Subject
}

// Report collects distinct notes.
type Report struct {
	Notes []Note
	// scope is what is being checked.
	scope Subject
}

// Enter makes the notes that follow about a package, a bundle or a file, until exit is called.
func (r *Report) Enter(scope Subject) (exit func()) {
	outer := r.scope
	r.scope = r.inScope(scope)
	return func() { r.scope = outer }
}

func (r *Report) inScope(s Subject) Subject {
	s.Package, s.File = cmp.Or(s.Package, r.scope.Package), cmp.Or(s.File, r.scope.File)
	if s.Bundle == "" {
		s.Bundle, s.Version = r.scope.Bundle, r.scope.Version
	}
	return s
}

// Add adds a note about what is being checked.
func (r *Report) Add(code Code, format string, args ...any) {
	r.AddAbout(Subject{}, code, format, args...)
}

// AddAt adds a note about a file. The message starts with the file's path and a colon.
func (r *Report) AddAt(file string, code Code, format string, args ...any) {
	r.AddAbout(Subject{File: file}, code, "%s: %s", file, fmt.Sprintf(format, args...))
}

// AddOn adds a note whose sentence has a file as its subject, as in "is left out".
func (r *Report) AddOn(file string, code Code, format string, args ...any) {
	r.AddAbout(Subject{File: file}, code, "%s %s", file, fmt.Sprintf(format, args...))
}

// AddAbout adds a note whose message is one printable line. A full report still takes its first error.
func (r *Report) AddAbout(subject Subject, code Code, format string, args ...any) {
	note := Note{code, redact.Line(fmt.Sprintf(format, args...)), r.inScope(subject).Printable()}
	earlier := slices.IndexFunc(r.Notes, func(n Note) bool { return n.Code == code && n.Message == note.Message })
	isFirstError := code.IsError() && !r.Failed()
	switch {
	case earlier >= 0 && r.Notes[earlier].Bundle != note.Bundle:
		// Several bundles share the file, so the note is about none of them alone.
		r.Notes[earlier].Bundle, r.Notes[earlier].Version = "", ""
	case earlier < 0 && (len(r.Notes) < maxNotes || isFirstError):
		r.Notes = append(r.Notes, note)
	}
}

// Failed reports whether any of the notes is an error.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Notes, func(n Note) bool { return n.Code.IsError() })
}
