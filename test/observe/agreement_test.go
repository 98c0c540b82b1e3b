package observe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/doctor"
	"catalogsync/internal/report/explain"
	"catalogsync/test/harness"
)

var (
	listedVersion = regexp.MustCompile(`(?s)<strong class="version">(.*?)<span class="name">(.*?)</span>`)
	listedOutlook = regexp.MustCompile(`<span class="outlook[^>]*>(.*?)</span>`)
)

// pageRow is what a package's page says of one version in one channel.
type pageRow struct {
	pkg, channel, name string
	outlooks           []string
}

func rowsOnPage(d *harness.Daemon, catalog, pkg, channel string) (rows []pageRow) {
	page := d.Get("/catalogs/" + catalog + "/packages/" + pkg + "?channel=" + url.QueryEscape(channel))
	for _, match := range listedVersion.FindAllStringSubmatch(page, -1) {
		row := pageRow{pkg: pkg, channel: channel, name: html.UnescapeString(match[2])}
		for _, outlook := range listedOutlook.FindAllStringSubmatch(match[1], -1) {
			row.outlooks = append(row.outlooks, html.UnescapeString(outlook[1]))
		}
		rows = append(rows, row)
	}
	return rows
}

// stuckForDoctor subscribes from each row's version, and returns doctor's problem with each that is stuck, by the row's position.
func stuckForDoctor(t *testing.T, d *harness.Daemon, catalog string, rows []pageRow) map[int]string {
	var subscriptions strings.Builder
	for i, row := range rows {
		subscriptions.WriteString(strings.Replace(subscribe(fmt.Sprint("row-", i), row.pkg, fmt.Sprintf("  channel: %q", row.channel), installed(fmt.Sprintf("%q", row.name))),
			"source: main", "source: "+catalog, 1))
	}
	var report doctor.Report
	output := harness.Exec(t, harness.Binary(), "doctor", "-o", "json", "--server", d.URL, "-f", writeManifest(t, subscriptions.String()))
	harness.Check(t, json.Unmarshal([]byte(output.Stdout), &report))
	problems := map[int]string{}
	for _, risk := range report.Risks {
		var i int
		if _, err := fmt.Sscanf(risk.Object, "Subscription row-%d/", &i); err == nil && risk.Code == "no-upgrade-path" {
			problems[i] = risk.Problem
		}
	}
	return problems
}

// checkAgreement holds every row of every page against explain and doctor. It returns the versions that are stuck under OLM v0.
func checkAgreement(t *testing.T, d *harness.Daemon) (stuck []string) {
	checked := 0
	for _, served := range getGraphs(t, d) {
		var all []pageRow
		for _, pkg := range served.Packages {
			for _, channel := range pkg.Channels {
				rows := rowsOnPage(d, served.Name, pkg.Name, channel.Name)
				for _, entry := range channel.Entries {
					if !slices.ContainsFunc(rows, func(row pageRow) bool { return row.name == entry.Name }) {
						t.Errorf("the page of %s/%s lacks %s in channel %s", served.Name, pkg.Name, entry.Name, channel.Name)
					}
				}
				all = append(all, rows...)
			}
		}
		answers := map[string]explain.Answer{}
		for rows := range slices.Chunk(all, 2000) {
			problems := stuckForDoctor(t, d, served.Name, rows)
			for i, row := range rows {
				subject := served.Name + "/" + row.pkg + "@" + row.name
				if _, asked := answers[subject]; !asked {
					answers[subject] = explainVersion(t, d, served.Name, row)
				}
				channels := answers[subject].Channels
				upgrades := channels[slices.IndexFunc(channels, func(c explain.Channel) bool { return c.Name == row.channel })].Upgrades
				var want []string
				for _, upgrade := range explain.Distinct(upgrades) {
					want = append(want, strings.TrimPrefix("under OLM "+upgrade.OLM+", it ", "under OLM , it ")+upgrade.Summary())
				}
				v0 := upgrades[0]
				if !slices.Equal(row.outlooks, want) || v0.ReachesHead != (problems[i] == "") || !strings.Contains(problems[i], v0.Stuck) {
					t.Errorf("%s in channel %s: the page says %q, explain %q, and doctor %q", subject, row.channel, row.outlooks, want, problems[i])
				}
				if checked++; !v0.ReachesHead {
					stuck = append(stuck, row.name)
				}
			}
		}
	}
	if t.Logf("%d rows, of which %d are stuck under OLM v0", checked, len(stuck)); len(stuck) == 0 || len(stuck) == checked {
		t.Error("that tells nothing apart")
	}
	return stuck
}

// explainVersion asks over HTTP, since a name in an edge may hold characters that the command's argument cannot.
func explainVersion(t *testing.T, d *harness.Daemon, catalog string, row pageRow) (answer explain.Answer) {
	query := url.Values{"catalog": {catalog}, "package": {row.pkg}, "version": {row.name}}
	harness.Check(t, json.Unmarshal([]byte(d.Get("/api/v1/explain?"+query.Encode())), &answer))
	return answer
}

func TestPageExplainAndDoctorAgreeOnWhatIsStuck(t *testing.T) {
	// Each package is the chain 1.0.0, 2.0.0, 3.0.0, 4.0.0 with one change.
	tests := map[string]struct {
		change func(v []sample.Version)
		stuck  []string
	}{
		"plain":          {func([]sample.Version) {}, nil},
		"behind-skipped": {func(v []sample.Version) { v[3].Skips = []string{"3.0.0"} }, []string{"1.0.0", "2.0.0"}},
		"saved-by-range": {func(v []sample.Version) { v[3].Skips, v[3].SkipRange = []string{"3.0.0"}, ">=2.0.0 <4.0.0" }, nil},
		"absent": {func(v []sample.Version) {
			v[0].Replaces, v[0].Skips, v[1].Skips, v[3].SkipRange = "0.9.0", []string{"0.1.0"}, []string{"1.0.0"}, "<0.5.0"
		}, []string{"0.9.0"}},
		"range-leads-down": {func(v []sample.Version) { v[0].SkipRange, v[3].Skips = "2.0.0", []string{"3.0.0"} }, []string{"1.0.0", "2.0.0"}},
	}
	registry := harness.NewRegistry(t)
	for name, test := range tests {
		operator := sample.New(name, "1.0.0", "2.0.0", "3.0.0", "4.0.0")
		test.change(operator.Versions)
		registry.PushOperator("main", "1.0.0", operator)
	}
	// An author wrote a version where a CSV's name belongs, so that edge leads nowhere.
	bare := sample.New("bare", "1.0.0", "2.0.0", "3.0.0")
	bare.Versions[2].Skips = []string{"1.0.0"}
	files := bare.Files()
	for i, file := range files {
		files[i].Data = bytes.ReplaceAll(file.Data, []byte(`replaces: "bare.v1.0.0"`), []byte("replaces: 1.0.0"))
	}
	registry.Push("main/bare", "1.0.0", sample.Pack("top", files))
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main"))
	d.Settle("main")
	harness.Contains(t, d.Get("/catalogs/main/packages/bare"), "replaces 1.0.0")

	var want []string
	for name, test := range tests {
		for _, version := range test.stuck {
			want = append(want, name+".v"+version)
		}
	}
	harness.Equal(t, "what is stuck", slices.Sorted(slices.Values(checkAgreement(t, d))), slices.Sorted(slices.Values(want)))
	for subject, why := range map[string]string{
		"behind-skipped@1.0.0":   "behind-skipped.v2.0.0 leads on to behind-skipped.v3.0.0, which OLM v0 never installs, since behind-skipped.v4.0.0 skips it",
		"absent@0.7.0":           "nothing in the channel replaces 0.7.0, skips it, or has it in its skipRange",
		"range-leads-down@1.0.0": "range-leads-down.v2.0.0 leads back to range-leads-down.v1.0.0, so the upgrades go round in a circle",
	} {
		harness.Contains(t, harness.Run(t, 0, "explain", "--server", d.URL, "main/"+subject).Stdout, "It is stuck: "+why+".")
	}
}
