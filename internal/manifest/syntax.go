package manifest

import (
	"bytes"
	"fmt"
	"regexp"
)

var suspects = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t+ *\S`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{A0}`), "has a non-breaking space, as text copied from a web page does; type a plain one"},
	{regexp.MustCompile(`(?m)^/[/*]`), "is a comment of a kind that neither JSON nor YAML has; remove it"},
}

// ExplainSyntax adds to a syntax error its likely cause, if the file shows one.
// These causes are invisible in an editor, and the parser does not name them.
func ExplainSyntax(err error, data []byte) error {
	for _, suspect := range suspects {
		if at := suspect.pattern.FindIndex(data); at != nil {
			return fmt.Errorf("%w (line %d %s)", err, 1+bytes.Count(data[:at[0]], []byte("\n")), suspect.cause)
		}
	}
	return err
}
