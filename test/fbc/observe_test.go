package fbc

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/report/doctor"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

// subscription returns a document. The settings are further entries of its spec.
func subscription(name, settings, installed string) string {
	return fmt.Sprintf("---\n{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: %s, namespace: team}, status: {installedCSV: %q},"+
		" spec: {name: %[1]s, source: ops, sourceNamespace: olm, %[3]s}}\n", name, installed, settings)
}

func examine(t *testing.T, d *h.Daemon, manifests string) (report doctor.Report) {
	t.Helper()
	output := h.Exec(t, h.Binary(), "doctor", "-o", "json", "--server", d.URL, "-f", h.WriteFile(t, filepath.Join(t.TempDir(), "subscriptions.yaml"), manifests))
	h.Check(t, json.Unmarshal([]byte(output.Stdout), &report))
	output.Expect(t, min(len(report.Risks), 1))
	return report
}

func codesOf(report doctor.Report) (codes []string) {
	for _, risk := range report.Risks {
		codes = append(codes, risk.Code)
	}
	return codes
}

func TestDoctorReportsDeprecations(t *testing.T) {
	t.Parallel()
	db := fbctest.New("db", "1.0.0", "2.0.0")
	db.Channels = append(db.Channels, fbctest.Channel{Name: "old", Entries: db.Channels[0].Entries[:1]})
	db.Deprecate(fbctest.SchemaChannel, "old", "It has\nended.").Deprecate(fbctest.SchemaBundle, "db.v1.0.0", "It loses data.")
	gone := fbctest.New("gone", "1.0.0").Deprecate(fbctest.SchemaPackage, "", "Use \x1b[31mdb.")
	d := start(t, fbctest.PathSource(ops, h.WriteFiles(t, t.TempDir(), fbctest.Files(db, gone))))
	for _, c := range []struct{ manifests, codes, says string }{
		{subscription("db", "channel: stable", ""), "", ""},
		{subscription("db", "startingCSV: db.v1.0.0", "db.v2.0.0"), "", ""},
		{subscription("db", "channel: stable", "db.v1.0.0"), "deprecated-bundle", "The installed version, db.v1.0.0, is deprecated: It loses data."},
		{subscription("db", "startingCSV: db.v1.0.0", ""), "deprecated-bundle", "would install"},
		{subscription("db", "channel: old", ""), "deprecated-bundle deprecated-channel", "It has ended."},
		{subscription("db", "channel: old", ""), "deprecated-bundle deprecated-channel", "not deprecated: stable."},
		{subscription("gone", "", ""), "deprecated-package", "Package gone is deprecated: Use "},
		{subscription("gone", "channel: absent", ""), "channel-gone deprecated-package", ""},
	} {
		report := examine(t, d, c.manifests)
		h.Equal(t, c.manifests, strings.Join(slices.Sorted(slices.Values(codesOf(report))), " "), c.codes)
		if h.Contains(t, fmt.Sprint(report.Risks), c.says); strings.Contains(fmt.Sprint(report), "\x1b") {
			t.Errorf("an author's escape sequence reaches the terminal: %q", report.Risks)
		}
	}
}

func TestDoctorSaysWhichAccountsItCannotSee(t *testing.T) {
	t.Parallel()
	d := start(t, fbctest.PathSource(ops, h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.New("bare", "1.0.0"), fbctest.Inline("inline", "1.0.0")))))
	report := examine(t, d, subscription("bare", "", "")+subscription("inline", "", ""))
	h.Equal(t, "the number of notes", len(report.Skipped), 1)
	h.Contains(t, report.Skipped[0], "ServiceAccounts of package bare")
	h.Equal(t, "the notes for a Subscription that is alone", examine(t, d, subscription("bare", "", "")).Skipped, []string{})
}

func TestThePagesShowAnIndexsPackages(t *testing.T) {
	t.Parallel()
	image, bare := newTag(t), fbctest.New("bare", "1.0.0")
	bare.Description = "It has no manifests at all."
	image.put(append(fbctest.Files(ledger(), bare), flawed("two-heads"))...)
	d := start(t, image.source())
	h.Contains(t, d.Get("/"), image.Host+"/"+latest)
	h.Contains(t, d.Get("/sources/ops"), "two-heads/catalog.json")

	const page = "/catalogs/ops/packages/"
	h.Contains(t, d.Get(page+"ledger"), "Ledger", "Example Ltd", "Keeps &lt;books&gt;", "registry.example.com/bundles/ledger:v1.2.0",
		"This package is deprecated.", "Use &lt;b&gt;journal&lt;/b&gt; instead.", "This channel leads down.", "It loses data.", `class="pill warning deprecated"`)
	h.Equal(t, "the icon", d.Get(page+"ledger/icon"), icon)
	h.Contains(t, d.Get(page+"bare"), "bare.v1.0.0", bare.Description, "kind: Subscription")
	h.Contains(t, d.Get(page+"bare/icon"), "<svg")
	for path, want := range map[string]int{"/catalogs/ops": 1, "/search?q=ledger": 1, "/search?q=bare": 0, page + "bare": 0} {
		h.Equal(t, "the marks of deprecation on "+path, strings.Count(d.Get(path), ">deprecated<"), want)
	}
	if strings.Contains(d.Log(), "a page lacks") || strings.Contains(d.Log(), "cannot read") {
		t.Errorf("a bundle with no manifests is taken for a fault:\n%s", d.Log())
	}
}
