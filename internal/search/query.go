package search

import (
	"slices"
	"strings"
)

// Query is what a user has typed, in lower case. The empty one matches everything.
type Query struct {
	whole string
	words []string
}

// Parse returns the query of some text.
func Parse(text string) Query {
	var words []string
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		// `explain` writes a version as CATALOG/PACKAGE@VERSION.
		if subject, version, hasVersion := strings.Cut(word, "@"); hasVersion {
			word = subject[strings.LastIndex(subject, "/")+1:] + " " + version
		}
		words = append(words, strings.Fields(word)...)
	}
	return Query{strings.Join(words, " "), words}
}

// Empty reports whether the query has no word.
func (q Query) Empty() bool { return len(q.words) == 0 }

// VersionOf returns the version if the query is a package's name and a version, and else "".
func (q Query) VersionOf(pkg string) string {
	if len(q.words) == 2 && strings.EqualFold(q.words[0], pkg) && isVersion(q.words[1]) {
		return q.words[1]
	}
	return ""
}

// In reports whether the texts together hold every word.
func (q Query) In(texts ...string) bool {
	text := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(q.words, func(word string) bool { return !holds(text, word) })
}

// holds takes the numbers of a version whole, so that 7.0.1 is neither in 17.0.1 nor in 7.0.12. In other words, it ignores hyphens.
func holds(text, word string) bool {
	if isVersion(word) {
		word = strings.TrimPrefix(word, "v")
	} else if !strings.Contains(word, ".") {
		return strings.Contains(text, word) || (without(word, "-_") != "" && strings.Contains(without(text, "-_"), without(word, "-_")))
	}
	for from := 0; ; {
		at := strings.Index(text[from:], word)
		if at < 0 {
			return false
		}
		before, after := text[:from+at], text[from+at+len(word):]
		startsWithin := startsWithDigit(word) && endsWithDigit(strings.TrimSuffix(before, "."))
		endsWithin := endsWithDigit(word) && startsWithDigit(after)
		if !startsWithin && !endsWithin {
			return true
		}
		from += at + 1
	}
}

func isVersion(word string) bool {
	return startsWithDigit(strings.TrimPrefix(word, "v")) && strings.Contains(word, ".")
}

func startsWithDigit(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }
func endsWithDigit(text string) bool   { return text != "" && startsWithDigit(text[len(text)-1:]) }

func without(text, characters string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(characters, r) {
			return -1
		}
		return r
	}, text)
}

func (q Query) is(text string) bool { return strings.EqualFold(q.whole, text) }

// isNearly is `is`, however the words are joined.
func (q Query) isNearly(text string) bool {
	return strings.EqualFold(without(q.whole, "-_ "), without(text, "-_ ")) && text != ""
}
