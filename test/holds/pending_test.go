package holds

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestEveryReportSaysWhatWaitsAndWhatIsRetained(t *testing.T) {
	t.Parallel()
	up := newIndexFolder(t, fbctest.New("grown", "1.0.0"), fbctest.New("moved", "1.0.0"), fbctest.New("rebuilt", "1.0.0"), fbctest.New("replaced", "1.0.0"))
	d := up.serve(prodAfterAWeek)
	h.Contains(t, h.Run(t, 0, "pending", "--server", d.URL).Stdout, "[ages-assumed]", "Nothing is waiting, and nothing is retained.")
	h.Contains(t, d.Get("/api/v1/pending?catalog=up"), `{"waiting":[],"retained":[],"approvals":[],"findings":[]}`)

	moved := fbctest.New("moved", "1.0.0", "2.0.0")
	moved.DefaultChannel = "v2"
	moved.Channels = []fbctest.Channel{{Name: "stable", Entries: []fbctest.Entry{{Name: "moved.v1.0.0"}}}, {Name: "v2", Entries: []fbctest.Entry{{Name: "moved.v2.0.0"}}}}
	up.put(fbctest.New("grown", "1.0.0", "1.1.0"), moved, withOtherImages(fbctest.New("rebuilt", "1.0.0"))[0], fbctest.New("replaced", "2.0.0"))
	d.Sync("up")

	report := askPending(t, "prod", "--server", d.URL)
	h.Equal(t, "what waits", briefly(report.Waiting),
		[]string{"prod grown 1.1.0 minAge", "prod moved 2.0.0 minAge", "prod rebuilt 1.0.0 minAge", "prod replaced 2.0.0 minAge"})
	h.Equal(t, "what is retained", briefly(report.Retained), []string{"prod moved defaultMoved", "prod rebuilt 1.0.0 rebuilt", "prod replaced 1.0.0 replaced"})
	h.Equal(t, "the end of a wait", report.Waiting[3].Until, d.FirstSeen("prod/replaced@2.0.0").Add(7*24*time.Hour))
	h.Equal(t, "the end of a retention", report.Retained[2].Until, report.Waiting[3].Until)
	text := h.Run(t, 0, "pending", "--server", d.URL).Stdout
	t.Log(text)
	h.Contains(t, text, "Waiting in prod:", "1 rebuilt bundle of 1 package, due in 7 days [minAge]",
		"    grown 1.1.0\n", "Retained in prod:", "    replaced 1.0.0\n")
	h.Contains(t, h.Run(t, 2, "pending", "nope", "--server", d.URL).Stderr, "there are: up, prod")

	for series, want := range map[string]float64{
		`catalogsync_catalog_waiting{catalog="prod",reason="minAge"}`: 4, `catalogsync_catalog_waiting{catalog="up",reason="minAge"}`: 0,
		`catalogsync_catalog_retained{catalog="prod",reason="rebuilt"}`: 1, `catalogsync_catalog_retained{catalog="prod",reason="replaced"}`: 1,
		`catalogsync_catalog_retained{catalog="prod",reason="defaultMoved"}`: 1, `catalogsync_removals_held{source="prod"}`: 0,
	} {
		h.Equal(t, series, d.Metric(series), want)
	}
	if table := h.Run(t, 0, "status", "--server", d.URL).Stdout; !regexp.MustCompile(`\nprod +4 +4 +sha256:\w+ +4 +3\n`).MatchString(table) {
		t.Errorf("status shows:\n%s", table)
	}
	h.Contains(t, d.Get("/"), "Every catalog is fresh", `<a href="/pending">4 waiting, 3 retained</a>`)
	h.Contains(t, d.Get("/catalogs/prod"), `<a href="/pending?catalog=prod">4 waiting, 3 retained</a>`)
	h.Contains(t, d.Get("/catalogs/prod/packages/replaced"), "retained: replaced")

	rebuilt := d.Explain("prod/rebuilt@1.0.0")
	h.Equal(t, "the new form", rebuilt.Waiting, report.Waiting[2:3])
	h.Equal(t, "the earlier form", rebuilt.Retained, report.Retained[1:2])
	h.Contains(t, h.Run(t, 0, "explain", "prod/rebuilt@1.0.0", "--server", d.URL).Stdout, "is served", "Retained:\n  1.0.0: rebuilt", "due in 7 days")
	h.Contains(t, h.Run(t, 0, "explain", "prod/replaced", "--server", d.URL).Stdout, "Retained:\n  1.0.0: replaced", "2.0.0, from stable: minAge")
	h.Equal(t, "what is retained of a version that waits", len(d.Explain("prod/replaced@2.0.0").Retained), 0)

	d.Stop()
	h.Equal(t, "the store's answer", askPending(t, "prod", "--config", d.Config), report)
	h.Contains(t, h.Run(t, 0, "sync", "--config", d.Config).Stdout,
		"4 waiting, 3 retained; see `catalogsync pending prod --config "+d.Config+"`", "[ages-assumed]")
}

func TestARebuiltIndexIsAFewLines(t *testing.T) {
	t.Parallel()
	versions := []string{"1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0", "1.5.0", "1.9.0", "1.10.0"}
	up := newIndexFolder(t, numberedPackages(40, versions...)...)
	d := up.serve(prodAfterAWeek)
	up.put(withOtherImages(numberedPackages(40, versions...)...)...)
	d.Sync("up")

	text := h.Run(t, 0, "pending", "--server", d.URL).Stdout
	h.Contains(t, text, "320 rebuilt bundles of 40 packages", "p00 1.10.0, 1.9.0, 1.5.0, 1.4.0, 1.3.0 and 3 more", "and 30 more packages", "Add --all")
	if strings.Count(text, "\n") > 40 {
		t.Errorf("the report is long:\n%s", text)
	}
	h.Contains(t, h.Run(t, 0, "pending", "--all", "--server", d.URL).Stdout, "p39 1.10.0, 1.9.0, 1.5.0, 1.4.0, 1.3.0, 1.2.0, 1.1.0, 1.0.0\n")
	h.Equal(t, "the items in JSON", len(askPending(t, "--server", d.URL).Retained), 320)
	h.Contains(t, d.Get("/pending"), "320 rebuilt bundles of 40 packages", "32 more packages")
	h.Contains(t, d.Get("/pending?catalog=prod&q=p39"), "8 rebuilt bundles of 1 package")
}

func TestOthersTextStaysTextInMarkdownAndOnThePage(t *testing.T) {
	t.Parallel()
	const channel = "x`` <img src=x> [a](b) @all # y"
	up := newIndexFolder(t, fbctest.New("a", "1.0.0"))
	d := up.serve(prodAfterAWeek)
	moved := fbctest.New("a", "1.0.0", "2.0.0")
	moved.DefaultChannel = channel
	moved.Channels = []fbctest.Channel{{Name: "stable", Entries: []fbctest.Entry{{Name: "a.v1.0.0"}}}, {Name: channel, Entries: []fbctest.Entry{{Name: "a.v2.0.0"}}}}
	up.put(moved)
	d.Sync("up")

	h.Contains(t, h.Run(t, 0, "pending", "-o", "markdown", "--server", d.URL).Stdout, "### Waiting in `prod`\n\n- 1 bundle", "\n  - `a` `2.0.0`\n",
		"[`defaultMoved`]: ``` channel \"stable\" stays the default until a.v2.0.0 is served in \"x`` <img src=x> [a](b) @all # y\", "+
			"which its source has made the default ```\n")
	h.Contains(t, d.Get("/pending"), "&lt;img src=x&gt;")
}
