package docs

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/internal/recall"
)

var (
	registeredRoute = regexp.MustCompile(`"((?:GET|POST|PUT|PATCH|DELETE) /[^"]*)"`)
	documentedRoute = regexp.MustCompile("`((?:GET|POST|PUT|PATCH|DELETE) /[^`?]*)")
	wildcard        = regexp.MustCompile(`\{\w+\}`)
)

// A ServeMux cannot list its routes, so this reads them from the source.
func TestTheDocumentedRoutesAreTheServers(t *testing.T) {
	served := map[string]bool{"GET " + wildcard.ReplaceAllString(recall.Route, "NAME"): true}
	for _, name := range projectFiles(t, ".go") {
		if !strings.HasPrefix(name, "internal/serve/httpserver/") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		for _, match := range registeredRoute.FindAllStringSubmatch(read(t, name), -1) {
			served[wildcard.ReplaceAllString(match[1], "NAME")] = true
		}
	}
	documented := map[string]bool{}
	for _, match := range documentedRoute.FindAllStringSubmatch(read(t, "docs/reference/api.md"), -1) {
		documented[match[1]] = true
	}
	if diff := cmp.Diff(documented, served); diff != "" {
		t.Errorf("the routes of docs/reference/api.md (-) and of the server (+) differ:\n%s", diff)
	}
}
