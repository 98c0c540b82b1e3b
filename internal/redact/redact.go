// Package redact makes text from other systems fit for logs, status and terminals.
package redact

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const maxLength = 1000

var (
	urlQuery    = regexp.MustCompile(`(https?://[^\s"?]*)\?[^\s"]*`)
	urlUserinfo = regexp.MustCompile(`(https?://)[^\s"/@]*@`)
)

// Line returns text as one bounded line with no control characters.
func Line(text string) string {
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return !unicode.IsGraphic(r) || r == ' '
	}), " ")
	if len(text) > maxLength {
		return strings.ToValidUTF8(text[:maxLength], "") + "…"
	}
	return text
}

// Error hides the secrets in err's message, and the queries of URLs, which hold the
// signatures of storage redirects. The chain stays intact for errors.Is and errors.As.
func Error(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	text := urlUserinfo.ReplaceAllString(urlQuery.ReplaceAllString(err.Error(), "$1"), "$1")
	for _, secret := range secrets {
		// Masking a very short string would spell it out by the holes it leaves.
		if len(secret) > 3 {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return &redacted{Line(text), err}
}

type redacted struct {
	text  string
	cause error
}

func (e *redacted) Error() string { return e.text }
func (e *redacted) Unwrap() error { return e.cause }

var plainWord = regexp.MustCompile(`^[\w@%+:,./][\w@%+=:,./-]*$`)

// ShellWord returns text as one printable argument of a command.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(Line(text), "'", `'\''`) + "'"
}

// FirstFew joins the first few items, and counts the rest.
func FirstFew(items []string) string {
	const shown = 5
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
