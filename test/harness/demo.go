package harness

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// CheckDemo runs `catalogsync demo` in an empty folder, and types in the commands that it prints.
func CheckDemo(t *testing.T, command *exec.Cmd) {
	t.Helper()
	Tool(t, "curl", "install it with your package manager")
	command.Dir = t.TempDir()
	command.Env = append(os.Environ(), "TMPDIR="+command.Dir)
	demo := Start(t, command)
	address := demo.Await(`grpcurl -plaintext (\S+)`)[1]
	client := Dial(t, address, "")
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

	prod := Dial(t, address, "prod")
	served := func() (names []string) {
		for _, bundle := range prod.Bundles() {
			names = append(names, bundle.CsvName)
		}
		return slices.Sorted(slices.Values(names))
	}
	Equal(t, "what prod serves at first", served(), []string{"backup.v1.0.0", "backup.v1.1.0"})
	Contains(t, follow(`What waits +(.*)`), "for a person", "backup 1.2.0")
	Contains(t, follow(`Review it +(.*)`), "new-rights", "secrets")
	Contains(t, Exec(t, "curl", "--fail", demo.Await(`Or in a browser +(\S+)\n`)[1]).Expect(t, 0).Stdout, "secrets")
	follow(`Approve it +(.*)`)
	Eventually(t, "the approved upgrade is served", func() bool { return slices.Contains(served(), "backup.v1.2.0") })
	Contains(t, follow(`See it served +(.*)`), "is served", "It is approved.")
	for _, bundle := range prod.Bundles() {
		repository, digest, _ := strings.Cut(bundle.BundlePath, "@")
		Contains(t, repository, demo.Await(`The mirror has +curl http://([^/]+)`)[1]+"/olm/")
		Exec(t, "curl", "--fail", "http://"+strings.Replace(repository, "/", "/v2/", 1)+"/manifests/"+digest).Expect(t, 0)
	}
	Contains(t, follow(`The mirror has +(.*)`), `vendor/backup"`, `vendor/backup-bundle"`)

	index := Dial(t, address, "index")
	Eventually(t, "the demo serves its index", func() bool { return len(index.Packages()) == 1 })
	Contains(t, fmt.Sprint(index.Bundles()), "It may deliver a message twice.")
	indexFile := demo.Await(`Index \(FBC\) +(\S+) `)[1]
	text, err := os.ReadFile(indexFile)
	Check(t, err)
	WriteFile(t, indexFile, strings.Replace(string(text), "a message twice", "a message late", 1))
	Eventually(t, "the demo follows an edit of its index", func() bool {
		return strings.Contains(fmt.Sprint(index.Bundles()), "It may deliver a message late.")
	})
	demo.Stop()
	if left, err := os.ReadDir(command.Dir); err != nil || len(left) > 0 {
		t.Fatalf("the demo left %v behind: %v", left, err)
	}
}
