package finding

import (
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
}

// Report collects distinct notes.
type Report struct{ Notes []Note }

// Add adds a note whose message is one printable line. A full report still takes its first error.
func (r *Report) Add(code Code, format string, args ...any) {
	note := Note{code, redact.Line(fmt.Sprintf(format, args...))}
	firstError := code.IsError() && !r.Failed()
	if (len(r.Notes) < maxNotes || firstError) && !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// Failed reports whether any of the notes is an error.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Notes, func(n Note) bool { return n.Code.IsError() })
}
