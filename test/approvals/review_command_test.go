package approvals

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/history"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/upgrade"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAReviewComparesWithWhatAClusterWouldRun(t *testing.T) {
	t.Parallel()
	d := newDesk(t, prodUnder(`{package: db, block: [2.0.0]}, {package: "*", minAge: 1h}`))
	d.offer(chainOf("db", plain("1.0.0"), reading("2.0.0", "secrets"), reading("3.0.0", "secrets")))
	d.offer(chainOf("mail", plain("1.0.0")))
	d.run("sync")
	d.offer(chainOf("db", reading("1.0.0", "nodes"), reading("2.0.0", "secrets"), reading("3.0.0", "secrets"), reading("4.0.0", "secrets")))
	d.offer(chainOf("mail", plain("2.0.0")))
	d.run("sync")

	for question, want := range map[string]string{
		"up/db@3.0.0":                  "served, versionBefore 2.0.0",
		"prod/db@3.0.0":                "served, versionBefore 1.0.0, new-rights",
		"prod/db@db.v2.0.0":            "keptOut, versionBefore 1.0.0, new-rights",
		"prod/db@v4.0.0":               "waiting, versionBefore 3.0.0",
		"prod/db@4.0.0 --from 1.0.0":   "waiting, chosen 1.0.0, new-rights",
		"prod/db@4.0.0 --from none":    "waiting, new-rights, new-registry",
		"prod/db@1.0.0":                "waiting, servedForm 1.0.0, new-rights",
		"prod/mail@2.0.0":              "waiting, versionBefore 1.0.0",
		"prod/mail@1.0.0 --from 2.0.0": "retained, chosen 2.0.0",
	} {
		if got := gist(d.review(strings.Fields(question)...)); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
	for _, args := range [][]string{{"prod/db"}, {"prod/db@9.0.0"}, {"prod/db@3.0.0", "--from", "9.0.0"}, {"prod/other@1.0.0"}, {"other/db@1.0.0"}} {
		h.Run(t, 2, slices.Concat([]string{"review", "--config", d.config}, args)...)
	}

	// The entry of a rebuilt bundle is that of its new form, and lets that past minAge.
	d.paste(lastLine(d.run("review", "prod/db@1.0.0")))
	h.Contains(t, d.run("sync"), "~ bundle db.v1.0.0 is rebuilt. ", "clusterPermissions", "db.v1.0.0, against its earlier form: ")
	approved := d.review("prod/db@1.0.0")
	h.Equal(t, "served, approved and rebuilt", []bool{approved.State == upgrade.Served, approved.Approved, approved.Rebuilt}, []bool{true, true, false})
}

// withGadgets gives a version a second CRD.
func withGadgets(operator sample.Operator, version string) sample.Operator {
	for _, file := range operator.Files() {
		if file.Path == version+"/crd.yaml" {
			file.Path = version + "/gadgets.yaml"
			file.Data = []byte(strings.NewReplacer("widget", "gadget", "Widget", "Gadget").Replace(string(file.Data)))
			operator.Extra = append(operator.Extra, file)
		}
	}
	return operator
}

func TestAReviewHasTheLossForWhichABundleWaits(t *testing.T) {
	t.Parallel()
	d := newDesk(t, prodUnder(whenRisky))
	d.offer(chainOf("db", plain("1.0.0")))
	d.approveAll()
	d.offer(withGadgets(chainOf("db", plain("1.0.0"), plain("2.0.0"), plain("3.0.0")), "2.0.0"))
	d.run("sync")
	h.Equal(t, "the harmless step", gist(d.review("prod/db@2.0.0")), "served, approved 1.0.0")
	h.Equal(t, "the step that undoes it", gist(d.review("prod/db@3.0.0")), "waiting, approved 1.0.0, lastPassed 2.0.0, api-removed")
	h.Contains(t, d.run("review", "prod/db@3.0.0"), "is waiting for a person", "[api-removed, against db.v2.0.0]", "gadgets.db.example.com")
}

func TestALossStillCountsAfterTheVersionBeforeIsWithdrawn(t *testing.T) {
	t.Parallel()
	d := newDesk(t, prodUnder(whenRisky))
	d.offer(chainOf("db", plain("1.0.0")))
	d.approveAll()
	d.offer(withGadgets(chainOf("db", plain("1.0.0"), plain("2.0.0")), "2.0.0"))
	d.run("sync")
	d.offer(chainOf("db", plain("1.0.0")))
	d.run("sync")
	d.offer(chainOf("db", plain("1.0.0"), plain("3.0.0")))
	for range 2 {
		d.run("sync")
		h.Equal(t, "the review", gist(d.review("prod/db@3.0.0")), "waiting, approved 1.0.0, lastPassed 2.0.0, api-removed")
	}
}

func TestTheEntryGoesToTheStageThatHoldsTheBundle(t *testing.T) {
	t.Parallel()
	d := newDesk(t, strings.Replace(prodUnder(whenRisky), "  - name: prod", "  - {name: late, sources: [prod]}\n  - name: prod", 1))
	d.offer(chainOf("db", plain("1.0.0")))
	d.approveAll()
	d.offer(chainOf("db", plain("1.0.0"), reading("2.0.0", "secrets")))
	d.run("sync")
	h.Equal(t, "the review", gist(d.review("late/db@2.0.0")), "waiting, approved 1.0.0, new-rights")
	h.Contains(t, d.run("review", "late/db@2.0.0"), "under `approved` of catalog prod:")
	h.Contains(t, d.run("explain", "late/db"), "catalogsync review prod/db@db.v2.0.0 --config ")
}

func TestOnePasteApprovesAllThatNeedsAPerson(t *testing.T) {
	t.Parallel()
	d := newDesk(t, prodUnder(""))
	d.offer(chainOf("db", plain("1.0.0")))
	d.offer(chainOf("mail", plain("1.0.0")))
	d.run("sync")
	d.configure(prodUnder(whenRisky))
	d.paste(lastLine(d.run("review", "prod/mail@1.0.0")))
	d.offer(chainOf("db", plain("1.0.0"), plain("2.0.0")))
	// YAML would take this name apart, were it not quoted.
	d.offer(chainOf("odd", sample.Version{Version: `no, #{"é": [x]}`}))
	d.run("sync")

	var needed []string
	for _, each := range parsed[pending.Report](t, d.run("pending", "-o", "json")).Approvals {
		needed = append(needed, each.Bundle+map[bool]string{true: " (served)"}[each.Served])
	}
	h.Equal(t, "what needs a person", needed, []string{"db.v1.0.0 (served)", "db.v2.0.0", `no, #{"é": [x]}`})
	h.Contains(t, d.run("review", "prod/db@2.0.0"), "is waiting for a person", "That version is not approved either")
	entries := d.run("pending", "--approvals")
	h.Equal(t, "the entries that are marked", strings.Count(entries, "# served only because it was before"), 1)
	d.paste(entries)
	if said := d.run("sync", "--all"); strings.Contains(said, "unapproved]") || strings.Contains(said, "approval-unmet") || strings.Contains(said, "waiting") {
		t.Errorf("after the paste:\n%s", said)
	}
	h.Contains(t, d.run("pending", "--approvals"), "# Nothing needs an approval")
}

func TestADaemonTellsOfAWaitForAPersonUntilItIsApproved(t *testing.T) {
	t.Parallel()
	r, key := ocitest.New(t), ocitest.NewKey(t)
	push := func(version sample.Version) {
		r.Sign(key, ocitest.SigTag, r.Push("ops/db:"+version.Version, ocitest.Bundle(t, sample.Operator{Name: "db"}.Bundle(version, "stable"))))
	}
	push(plain("1.0.0"))
	config := "sources:\n" + r.Source("up", "ops", ocitest.Verify(key.File)) + prodUnder(whenRisky)
	d := h.StartDaemon(t, config)
	d.Settle("up")
	ask := func(args ...string) string { return h.Run(t, 0, append(args, "--server", d.URL)...).Stdout }
	config += ask("pending", "--approvals")
	d.Reload(config)
	const since, needed = `catalogsync_catalog_approval_needed_since_timestamp_seconds{catalog="prod"}`, `catalogsync_catalog_approvals_needed{catalog="prod"}`
	h.Equal(t, "the time while nothing waits", d.Metric(since), 0)

	arrived := time.Now().Unix()
	push(sample.Version{Version: "1.1.0", Replaces: "1.0.0"})
	push(sample.Version{Version: "2.0.0", Replaces: "1.1.0", Reads: []string{"secrets"}})
	d.Sync("up")
	h.Eventually(t, "one bundle waits for a person", func() bool { return d.Metric(needed) == 1 && d.Head("prod", "db") == "db.v1.1.0" })
	began := d.Metric(since)
	if began < float64(arrived) || began > float64(time.Now().Unix()) {
		t.Errorf("the wait began at %.0f, and the bundle came at %d", began, arrived)
	}
	d = d.Restart()
	h.Eventually(t, "the wait goes on from where it began", func() bool { return d.Metric(since) == began })

	h.Contains(t, ask("status"), "Waiting for a person in catalog prod: 1 bundle.")
	h.Contains(t, ask("pending"), "for a person [approval]", "catalogsync review prod/db@db.v2.0.0 --server "+d.URL)
	review := ask("review", "prod/db@2.0.0")
	h.Contains(t, review, "Signed by key cosign.pub", "[new-rights, grave", "secrets")
	d.Reload(config + strings.Replace(lastLine(review), "}", ", note: ticket 123}", 1))
	h.Equal(t, "the head", d.Head("prod", "db"), "db.v2.0.0")
	h.Equal(t, "the metrics", []float64{d.Metric(needed), d.Metric(since)}, []float64{0, 0})
	for _, text := range []string{ask("explain", "prod/db@2.0.0"), ask("review", "prod/db@2.0.0"), d.Get("/catalogs/prod/packages/db/versions/2.0.0")} {
		h.Contains(t, text, "ticket 123")
	}
	var causes []string
	for _, revision := range parsed[struct{ Revisions []history.Revision }](t, d.Get("/api/v1/history?catalog=prod")).Revisions {
		causes = append(causes, revision.Cause.Message)
	}
	const reviewed = "a bundle was reviewed, or the tag of its image was read"
	h.Equal(t, "the causes", causes, []string{"the config approved db.v2.0.0 (ticket 123)", reviewed, "the config approved db.v1.0.0"})
}

func TestOnlyACallerWithTheTokenHasABundleFetched(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	pkg := indexOf(t, r, "db", plain("1.0.0"), reading("2.0.0", "secrets"), plain("3.0.0"))
	digest := strings.TrimPrefix(pkg.Bundles[1].Image, r.Host+"/bundles/db@")
	pkg.Bundles[1].Image = r.Host + "/bundles/db:v2.0.0"
	r.Delete(pkg.Bundles[2].Image)
	r.Push("index:latest", fbctest.ImageOf(t, pkg))
	token := h.WriteFile(t, filepath.Join(t.TempDir(), "token"), "the-token")
	d := h.StartDaemon(t, "webhookTokenFile: "+token+"\nsources:\n"+fbctest.ImageSource("up", r.Host+"/index:latest"))
	d.Settle("up")

	r.TakeRequests()
	const page, route = "/catalogs/up/packages/db/versions/", "/api/v1/review?catalog=up&package=db&version=2.0.0"
	h.Contains(t, d.Get(page+"2.0.0"), "not reviewed", "catalogsync review up/db@db.v2.0.0 --server "+d.URL)
	for method, want := range map[string]int{http.MethodGet: http.StatusConflict, http.MethodPost: http.StatusUnauthorized} {
		code, _, _ := d.Do(method, route)
		h.Equal(t, method, code, want)
	}
	h.Contains(t, h.Run(t, 1, "review", "up/db@2.0.0", "--server", d.URL).Stderr, "--token-file")
	h.Equal(t, "the requests to the registry", len(r.TakeRequests()), 0)

	review := parsed[upgrade.Review](t, h.Run(t, 0, "review", "up/db@2.0.0", "-o", "json", "--server", d.URL, "--token-file", token).Stdout)
	h.Equal(t, "the review", gist(review), "served, versionBefore 1.0.0, new-rights")
	h.Equal(t, "the content of a bundle that is named by tag", review.Approval.Content, digest)
	h.Contains(t, d.Get(page+"1.0.0"), "ServiceAccount db")

	failed := h.Run(t, 1, "review", "up/db@3.0.0", "--server", d.URL, "--token-file", token)
	h.Contains(t, failed.Stderr, "db.v3.0.0 cannot be reviewed")
	h.Equal(t, "what a failed review prints", failed.Stdout, "")
}
