package ages

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var moment = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)

// The guide's commands run as they are written, and print what it shows, apart from times.
func TestTheGuide(t *testing.T) {
	t.Parallel()
	r := ocitest.Start(t, httptest.NewTLSServer)
	publish := func(versions ...string) {
		r.Push("index:latest", fbctest.ImageOf(t, fbctest.New("cache", versions...), fbctest.New("mailer", "1.0.0")))
	}
	publish("1.0.0", "1.1.0", "1.2.0", "1.3.0")

	shell := harness.NewShell(t)
	shell.Trust(r.Server)
	shell.Env = append(shell.Env, "INDEX="+r.Host+"/index:latest")
	var d *harness.Daemon
	for _, step := range harness.ReadGuide(t, "guides/first-catalog.md") {
		switch {
		case step.Heading == "When a release arrives":
			publish("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0")
		case step.Prints != "":
			harness.Equal(t, step.Script, moment.ReplaceAllString(shell.Run(step.Script), "TIME"), moment.ReplaceAllString(step.Prints, "TIME"))
		case step.StartsDaemon():
			d = shell.StartDaemon(step.Script, "config.yaml")
		default:
			shell.Run(step.Script)
		}
	}
	if d == nil {
		t.Fatal("the guide starts no daemon")
	}
	d.Settle("upstream")
	expectServed(t, d, "cache.v1.0.0", "cache.v1.1.0", "cache.v1.3.0")
	harness.Contains(t, d.Get("/catalogs/prod"), "2 bundles kept out")
	exported, err := os.ReadFile(filepath.Join(shell.Dir, "prod", "cache", "catalogsync.json"))
	harness.Check(t, err)
	if diff := cmp.Diff(ocitest.ServedGraph(t, d, "prod"), ocitest.Graph(t, string(exported))); diff != "" {
		t.Error(diff)
	}
}
