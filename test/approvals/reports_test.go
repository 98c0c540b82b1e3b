package approvals

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"catalogsync/internal/app"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/diff"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestSyncPlanAndDiffShowTheRisksOfNewBundles(t *testing.T) {
	t.Parallel()
	d := newDesk(t, prodUnder(`{package: db, versions: "<3.0.0"}`))
	export := func() string {
		dir := t.TempDir()
		d.run("export", "--catalog", "up", "--dir", dir)
		return dir
	}
	d.offer(chainOf("db", plain("0.1.0"), reading("1.0.0", "pods")))
	if said := d.run("sync"); strings.Contains(said, "!") || strings.Contains(said, "Not reviewed") {
		t.Errorf("a first sync says:\n%s", said)
	}
	before := export()

	// The version that a cluster upgrades from has left the source.
	d.offer(chainOf("db", reading("2.0.0", "pods", "secrets"), reading("3.0.0", "pods", "secrets", "nodes")))
	const second, third = "db.v2.0.0, against db.v1.0.0: ", "db.v3.0.0, against db.v2.0.0: "
	h.Contains(t, d.run("sync", "--dry-run", "-o", "markdown"), "### Risks", "`prod`: `"+second, "`up`: `"+third, "```text\nup: ")
	h.Contains(t, d.run("sync"), "! "+second, "! "+third, "[new-rights]")
	h.Contains(t, h.Run(t, 0, "diff", before, export()).Stdout, "! "+second, "! "+third)

	d.configure(prodUnder(""))
	plan := parsed[diff.Report](t, d.run("plan", "-o", "json"))
	if len(plan.Risks) != 1 || plan.Risks[0].Code != "new-rights" || plan.Risks[0].Bundle != "db.v3.0.0" || !strings.Contains(plan.Risks[0].Message, "nodes") {
		t.Errorf("the plan's risks are %+v", plan.Risks)
	}

	d.offer(chainOf("db", reading("2.0.0", "pods", "secrets"), reading("3.0.0", "pods")))
	h.Contains(t, d.run("sync"), "~ bundle db.v3.0.0 is rebuilt. ", "clusterPermissions")
}

func TestAReportSaysWhatItHasNotReviewed(t *testing.T) {
	t.Parallel()
	var versions []string
	for i := range 204 {
		versions = append(versions, fmt.Sprintf("1.%d.0", i))
	}
	dir := h.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.Inline("busy", versions[0]), fbctest.Inline("calm", "1.0.0"), fbctest.New("far", "1.0.0")))
	config := h.WriteConfig(t, "sources:\n"+fbctest.PathSource("up", dir))
	h.Run(t, 0, "sync", "--config", config)
	h.WriteFiles(t, dir, fbctest.Files(fbctest.Inline("busy", versions...), fbctest.Inline("calm", "1.0.0", "2.0.0"), fbctest.New("far", "1.0.0", "2.0.0")))
	h.Contains(t, h.Run(t, 0, "sync", "--dry-run", "--config", config).Stdout, "Not reviewed: 1 bundle for lack of manifests, and 4 bundles past the bound")

	var leftOut []string
	for _, pkg := range parsed[app.SyncReport](t, h.Run(t, 0, "sync", "-o", "json", "--config", config).Stdout).ChangesTo("up") {
		for _, bundle := range pkg.Bundles {
			if bundle.ReviewedAgainst == "" {
				leftOut = append(leftOut, bundle.Name+" "+string(bundle.NotReviewed))
			}
		}
	}
	want := []string{"busy.v1.1.0 tooMany", "busy.v1.2.0 tooMany", "busy.v1.3.0 tooMany", "busy.v1.4.0 tooMany", "far.v2.0.0 notAtHand"}
	h.Equal(t, "what is left out", leftOut, want)
}

var markdownCode = regexp.MustCompile("(?ms)^````+\\w*\n.*?^````+$|```` .*? ````|^```\\w*\n.*?^```$")

func TestAnAuthorsTextIsCodeInMarkdown(t *testing.T) {
	t.Parallel()
	const planted = "``` @everyone [x](y)"
	d := newDesk(t, prodUnder(`{package: db, versions: "<2.0.0"}`))
	d.offer(chainOf("db", plain("1.0.0")))
	d.run("sync")
	operator := chainOf("db", plain("1.0.0"), reading("2.0.0", planted))
	operator.Channels = append(operator.Channels, sample.Channel{Name: planted, Head: "2.0.0"})
	d.offer(operator)
	reports := []string{d.run("sync", "--all", "-o", "markdown"), d.run("review", "prod/db@2.0.0", "-o", "markdown")}
	d.configure(prodUnder(""))
	for _, report := range append(reports, d.run("plan", "-o", "markdown")) {
		h.Contains(t, report, "@everyone")
		if rest := markdownCode.ReplaceAllString(report, ""); strings.Contains(rest, "@everyone") {
			t.Errorf("outside of code:\n%s", rest)
		}
	}
}
