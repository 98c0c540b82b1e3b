package approvals

import (
	"net/http/httptest"
	"regexp"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var (
	anyDigest = regexp.MustCompile(`sha256:[0-9a-f]{64}`)
	firstSeen = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)
)

// The guide's commands run as they are written, and print what it shows, apart from digests and times.
func TestTheGuide(t *testing.T) {
	t.Parallel()
	r := ocitest.Start(t, httptest.NewTLSServer)
	publish := func(versions ...sample.Version) {
		r.Push("index:latest", fbctest.ImageOf(t, indexOf(t, r, "cache", versions...)))
	}
	publish(plain("1.0.0"))

	shell := h.NewShell(t)
	shell.Trust(r.Server)
	shell.Env = append(shell.Env, "INDEX="+r.Host+"/index:latest")
	masked := func(text string) string {
		return firstSeen.ReplaceAllString(anyDigest.ReplaceAllString(text, "sha256:…"), "TIME")
	}
	for _, step := range h.ReadGuide(t, "guides/approvals.md") {
		switch {
		case step.Heading == "When upgrades arrive":
			publish(plain("1.0.0"), plain("1.1.0"), reading("1.2.0", "secrets"))
		case step.Prints != "":
			if got := masked(shell.Run(step.Script)); got != masked(step.Prints) {
				t.Errorf("%s prints:\n%s", step.Script, got)
			}
		default:
			shell.Run(step.Script)
		}
	}
	h.Equal(t, "what still waits", shell.Run("catalogsync pending --config config.yaml"), "Nothing is waiting, and nothing is retained.\n")
}
