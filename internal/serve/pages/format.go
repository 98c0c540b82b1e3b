package pages

import (
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"count":      count,
		"number":     func(n int) string { return humanize.Comma(int64(n)) },
		"relative":   relative,
		"exact":      func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
		"digest":     func(digest string) string { return shorten(strings.TrimPrefix(digest, "sha256:"), 13) },
		"join":       strings.Join,
		"sourceURL":  func(name string) string { return "/sources/" + url.PathEscape(name) },
		"catalogURL": catalogURL,
		"packageURL": packageURL,
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}

func relative(at time.Time) string {
	span := strings.TrimSpace(humanize.RelTime(at, time.Now(), "", ""))
	switch {
	case span == "now":
		return "just now"
	case at.After(time.Now()):
		return "in " + span
	}
	return span + " ago"
}

func shorten(text string, length int) string {
	if runes := []rune(text); len(runes) > length {
		return string(runes[:length-1]) + "…"
	}
	return text
}

func catalogURL(name string) string { return "/catalogs/" + url.PathEscape(name) }

func packageURL(catalog, name string) string {
	// A browser would resolve these two as folders, however they were escaped. No name has a slash of its own.
	if name == "." || name == ".." {
		name += "/"
	}
	return catalogURL(catalog) + "/packages/" + url.PathEscape(name)
}

// capped is the start of a list that may be too long to show.
type capped[T any] struct {
	Items []T
	More  int
}

func first[T any](n int, items []T) capped[T] {
	n = min(n, len(items))
	return capped[T]{items[:n], len(items) - n}
}
