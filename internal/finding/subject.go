package finding

import (
	"encoding/json"
	"strings"

	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// Subject is what a finding is about. A field is empty if it does not apply, or is not known.
type Subject struct {
	Package string `json:"package,omitempty"`
	Bundle  string `json:"bundle,omitempty"`
	Version string `json:"version,omitempty"`
	// Related has the first few of the other bundles that are involved, such as the one that Bundle replaces.
	Related Names  `json:"related,omitempty"`
	File    string `json:"file,omitempty"`
	// Item is the key of what could not be read from a source, such as a repository with its tag.
	Item string `json:"item,omitempty"`
	// CausedBy is the unreadable file that an error blames. That file also has a warning of its own.
	CausedBy string `json:"causedBy,omitempty"`
}

// Bundles returns the subject of a finding about the first of some bundles, which involves the others.
func Bundles(pkg string, names ...string) Subject {
	if len(names) == 0 {
		return Subject{Package: pkg}
	}
	return Subject{Package: pkg, Bundle: names[0]}.With(names[1:]...)
}

// With returns the subject with its related bundles set.
func (s Subject) With(related ...string) Subject {
	const maxRelated = 10
	distinct := lists.Distinct(related, func(name string) string { return name })
	s.Related = joinNames(distinct[:min(len(distinct), maxRelated)])
	return s
}

// Printable returns the subject with each field as one printable line.
func (s Subject) Printable() Subject {
	for _, field := range []*string{&s.Package, &s.Bundle, &s.Version, &s.File, &s.Item, &s.CausedBy} {
		*field = redact.Line(*field)
	}
	return s
}

// Names is a list, and an array in JSON. It is held as lines of text, so that findings can be compared and kept in sets.
type Names string

func joinNames(names []string) Names { return Names(strings.Join(lists.Map(names, redact.Line), "\n")) }

// List returns the names in their order.
func (n Names) List() []string {
	return strings.FieldsFunc(string(n), func(r rune) bool { return r == '\n' })
}

// MarshalJSON implements json.Marshaler.
func (n Names) MarshalJSON() ([]byte, error) { return json.Marshal(n.List()) }

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(data []byte) error {
	var names []string
	err := json.Unmarshal(data, &names)
	*n = joinNames(names)
	return err
}
