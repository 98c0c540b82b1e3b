package pages

import (
	"html/template"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/words"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"count":      words.Count,
		"number":     func(n int) string { return humanize.Comma(int64(n)) },
		"relative":   func(at time.Time) string { return words.Relative(at, time.Now()) },
		"clock":      func(at time.Time) string { return at.UTC().Format(time.DateTime) + " UTC" },
		"minute":     func(at time.Time) string { return at.UTC().Format("2006-01-02 15:04 UTC") },
		"brief":      func(text string) string { return shorten(text, 200) },
		"firstFew":   redact.FirstFew,
		"origin":     catalog.Finding.Origin,
		"message":    catalog.Finding.WithoutOrigin,
		"distinct":   explain.Distinct,
		"exact":      func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
		"digest":     func(digest string) string { return shorten(strings.TrimPrefix(digest, "sha256:"), 13) },
		"digests":    func(text string) string { return digestInText.ReplaceAllString(text, "$1…") },
		"join":       strings.Join,
		"sourceURL":  func(name string) string { return "/sources/" + url.PathEscape(name) },
		"catalogURL": catalogURL,
		"packageURL": packageURL,
		"versionURL": versionURL,
		"linksTo":    linksTo,
		"line":       redact.Line,
		"ticks":      withCode,
		"pendingURL": pendingURL,
		"historyURL": historyURL,
		"explainURL": explainURL,
	}
}

func shorten(text string, length int) string {
	if runes := []rune(text); len(runes) > length {
		return string(runes[:length-1]) + "…"
	}
	return text
}

func catalogURL(name string) string { return "/catalogs/" + url.PathEscape(name) }

func packageURL(catalog, name string) string {
	return catalogURL(catalog) + "/packages/" + segment(name)
}

// versionURL takes the bundle's name, since several bundles may have one version.
func versionURL(catalog, pkg, bundle string) string {
	return packageURL(catalog, pkg) + "/versions/" + segment(bundle)
}

// explainURL is the whole of `explain`'s answer, as JSON.
func explainURL(catalog, pkg string) string {
	return "/api/v1/explain?" + url.Values{"catalog": {catalog}, "package": {pkg}}.Encode()
}

func segment(name string) string {
	// A browser would resolve these two as folders, however they were escaped. No name has a slash of its own.
	if name == "." || name == ".." {
		name += "/"
	}
	return url.PathEscape(name)
}

// nameIn undoes segment.
func nameIn(request *http.Request, wildcard string) string {
	return strings.TrimSuffix(request.PathValue(wildcard), "/")
}

// withCode escapes a message, and sets what it has between backticks as code or, if that is one of our commands, as something to type.
func withCode(message string) template.HTML {
	return template.HTML(ticked.ReplaceAllStringFunc(template.HTMLEscapeString(message), func(quoted string) string {
		text := strings.Trim(quoted, "`")
		if strings.HasPrefix(text, "catalogsync ") {
			return "<kbd>" + text + "</kbd>"
		}
		return "<code>" + text + "</code>"
	}))
}

var (
	ticked       = regexp.MustCompile("`[^`]+`")
	typed        = regexp.MustCompile(`<kbd>[^<]*</kbd>`)
	digestInText = regexp.MustCompile(`(@sha256:[0-9a-f]{12})[0-9a-f]{52}`)
)

// capped is the start of a list that may be too long to show.
type capped[T any] struct {
	Items []T
	More  int
}

func first[T any](n int, items []T) capped[T] {
	n = min(n, len(items))
	return capped[T]{items[:n], len(items) - n}
}

// firstAs is first, with a view of each item that is shown.
func firstAs[T, View any](n int, items []T, viewOf func(T) View) capped[View] {
	shown := first(n, items)
	views := capped[View]{More: shown.More}
	for _, item := range shown.Items {
		views.Items = append(views.Items, viewOf(item))
	}
	return views
}

// folded is a list whose end is hidden until the reader asks for it.
type folded[T any] struct{ Shown, Rest []T }

// fold shows n items, or a few more rather than hide only those few.
func fold[T any](n int, items []T) folded[T] {
	if len(items) <= n+n/3 {
		return folded[T]{Shown: items}
	}
	return folded[T]{items[:n], items[n:]}
}
