package ages

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

var (
	guideStep = regexp.MustCompile("(?ms)^## ([^\n]*)$|^```(sh|console)\n(.*?)^```$")
	moment    = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)
)

// The guide's commands run as they are written, and print what it shows, apart from times.
func TestTheGuide(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "guide.md"))
	harness.Check(t, err)
	r := ocitest.Start(t, httptest.NewTLSServer)
	publish := func(versions ...string) {
		r.Push("index:latest", fbctest.ImageOf(t, fbctest.New("cache", versions...), fbctest.New("mailer", "1.0.0")))
	}
	publish("1.0.0", "1.1.0", "1.2.0", "1.3.0")

	dir, tools := t.TempDir(), t.TempDir()
	harness.Check(t, os.Symlink(harness.Binary(), filepath.Join(tools, "catalogsync")))
	authority := harness.WriteFile(t, filepath.Join(tools, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Server.Certificate().Raw})))
	env := []string{"INDEX=" + r.Host + "/index:latest", "SSL_CERT_FILE=" + authority, "PATH=" + tools + string(os.PathListSeparator) + os.Getenv("PATH")}
	shell := func(script string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "sh", "-ec", script)
		command.Dir, command.Env = dir, append(os.Environ(), env...)
		return command
	}
	run := func(script string) string {
		output, err := shell(script).CombinedOutput()
		if err != nil {
			t.Fatalf("%s\n%v\n%s", script, err, output)
		}
		return moment.ReplaceAllString(string(output), "TIME")
	}

	var d *harness.Daemon
	for _, step := range guideStep.FindAllStringSubmatch(string(guide), -1) {
		switch heading, kind, text := step[1], step[2], step[3]; {
		case heading == "When a release arrives":
			publish("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0")
		case kind == "console":
			command, want, _ := strings.Cut(strings.TrimPrefix(text, "$ "), "\n")
			if diff := cmp.Diff(moment.ReplaceAllString(want, "TIME"), run(command)); diff != "" {
				t.Errorf("%s:\n%s", command, diff)
			}
		case strings.HasPrefix(text, "catalogsync run "):
			d = harness.StartDaemonWith(t, shell("exec "+text), filepath.Join(dir, "config.yaml"), env...)
		case kind == "sh":
			run(text)
		}
	}
	if d == nil {
		t.Fatal("the guide starts no daemon")
	}
	d.Settle("upstream")
	expectServed(t, d, "cache.v1.0.0", "cache.v1.1.0", "cache.v1.3.0")
	harness.Contains(t, d.Get("/catalogs/prod"), "2 bundles kept out")
	exported, err := os.ReadFile(filepath.Join(dir, "prod", "cache", "catalogsync.json"))
	harness.Check(t, err)
	if diff := cmp.Diff(ocitest.ServedGraph(t, d, "prod"), ocitest.Graph(t, string(exported))); diff != "" {
		t.Error(diff)
	}
}
