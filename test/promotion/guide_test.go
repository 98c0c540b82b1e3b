package promotion

import (
	"maps"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var anyDigest = regexp.MustCompile(`@sha256:[0-9a-f]{64}`)

// The guide's commands run as they are written, and print what it shows.
func TestTheGuide(t *testing.T) {
	t.Parallel()
	r := ocitest.Start(t, httptest.NewTLSServer)
	release := func(versions ...string) {
		r.Push("index:latest", fbctest.ImageOf(t, fbctest.New("cache", versions...), fbctest.New("mailer", "1.0.0")))
	}
	release("1.0.0", "1.1.0", "1.2.0")
	shell := h.NewShell(t)
	shell.Trust(r.Server)
	shell.Env = append(shell.Env, "INDEX="+r.Host+"/index:latest", "REPOSITORY="+r.Host+"/catalogs/curated")

	var prod *h.Daemon
	first, second := []string{"cache.v1.0.0", "cache.v1.2.0"}, []string{"cache.v1.0.0", "cache.v1.2.0", "cache.v1.3.0"}
	servedAtHeading := map[string][]string{"When a release arrives": first, "Promote": first, "Roll back": second, "What stays pullable": first}
	for _, step := range h.ReadGuide(t, "guides/promotion.md") {
		if want, isDue := servedAtHeading[step.Heading]; isDue {
			h.Eventually(t, "before "+step.Heading+", prod serves "+strings.Join(want, ", "), func() bool {
				return prod.Settle("prod").Phase == status.Succeeded && slices.Equal(slices.Sorted(maps.Keys(servedImages(t, prod, "prod"))), want)
			})
			delete(servedAtHeading, step.Heading)
		}
		switch {
		case step.Heading == "When a release arrives":
			release("1.0.0", "1.1.0", "1.2.0", "1.3.0")
		case step.Prints != "":
			printed := strings.ReplaceAll(shell.Run(step.Script), r.Host, "registry.example.com")
			h.Equal(t, step.Script, anyDigest.ReplaceAllString(printed, "@sha256:…"), step.Prints)
		case step.StartsDaemon():
			prod = shell.StartDaemon(step.Script, "prod/config.yaml")
		default:
			shell.Run(step.Script)
		}
	}
	h.Equal(t, "the headings that the guide lacks", len(servedAtHeading), 0)
}
