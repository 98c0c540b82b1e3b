package harness

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

// CheckDemo runs `catalogsync demo` in an empty folder, and types in the commands that it prints.
func CheckDemo(t *testing.T, command *exec.Cmd) {
	t.Helper()
	Tool(t, "curl", "install it with your package manager")
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), "TMPDIR="+command.Dir)
	demo := Start(t, command)
	client := Dial(t, demo.Await(`grpcurl -plaintext (\S+)`)[1], "")
	await := func(names ...string) {
		t.Helper()
		Eventually(t, "the demo serves what it should", func() bool { return slices.Equal(client.Packages(), names) })
	}
	follow := func(pattern string) string {
		return Exec(t, "sh", "-c", demo.Await(pattern + `\n`)[1]).Expect(t, 0).Stdout
	}
	await("cache", "ledger-db", "tracer")
	Contains(t, follow(`(curl http.*/all)`), `"name":"ledger-db.v2.0.0"`)
	follow(`(curl -d .*)`)
	await("cache", "ledger-db", "mailer", "tracer")
	follow(`(curl -X DELETE .*)`)
	await("ledger-db", "mailer", "tracer")
	demo.Stop()
	if left, err := os.ReadDir(command.Dir); err != nil || len(left) > 0 {
		t.Fatalf("the demo left %v behind: %v", left, err)
	}
}
