package pipelines

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/plan"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAPlanWithNoStoreReadsOnceAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.offer(fbctest.Inline("db", "1.0.0", "2.0.0"), fbctest.Inline("web", "1.0.0"))
	served := strings.Replace(s.text("packages: [db]", `rules: [{package: db, minAge: 7d}]`), "insecure: true, }", "insecure: true, serveImages: true}", 1)
	h.WriteFile(t, s.config, strings.Replace(served, "type: fbc", "type: fbc, displayName: Upstream", 1))
	temporary := t.TempDir()
	output := h.Exec(t, "env", "TMPDIR="+temporary, h.Binary(), "plan", "--config", s.config, "--base", s.base(), "--fail-on", "package-removed").Expect(t, 1)
	h.Contains(t, output.Stdout, "Failed on:\n  ! prod: package web goes", "[images-moved]", "/prod shows no image")

	requests := s.TakeRequests()
	h.Equal(t, "the looks at the index's tag", len(ocitest.Matching(requests, "/index/manifests/latest")), 1)
	h.Equal(t, "the requests that only read", len(ocitest.Matching(requests, "GET "))+len(ocitest.Matching(requests, "HEAD ")), len(requests))
	for folder, want := range map[string]int{temporary: 0, filepath.Dir(s.config): 1} {
		entries, err := os.ReadDir(folder)
		h.Check(t, err)
		h.Equal(t, "the entries in "+folder, len(entries), want)
	}
}

func TestAPlanWithNoStoreRecallsWhatIsHeldBack(t *testing.T) {
	t.Parallel()
	const coolingOff = `rules: [{package: "*", minAge: 7d}]`
	s := newSite(t, coolingOff)
	s.offer(fbctest.New("db", "1.0.0"))
	s.run(0, "sync")
	s.loseStore()
	s.offer(fbctest.New("db", "1.0.0", "2.0.0"))

	s.configure()
	said := s.run(0, "plan", "--base", s.base(coolingOff))
	h.Contains(t, said, "+ bundle db.v2.0.0")
	// The runner lacks the token that production publishes with.
	withToken := strings.Replace(s.text(coolingOff), "insecure: true, }", "insecure: true, authorizationToken: {file: absent.json}}", 1)
	h.Equal(t, "the plan with no token", s.run(0, "plan", "--base", h.WriteConfig(t, withToken)), said)

	s.configure(`rules: [{package: "*", minAge: 7d, block: 1.0.0}]`)
	s.Break("/prod/", h.Reply(http.StatusBadRequest, "broken"))
	h.Contains(t, s.run(0, "plan", "--base", s.base(coolingOff)), "- bundle db.v1.0.0", "/prod cannot be read")
}

func TestAPlanFollowsAChangedSource(t *testing.T) {
	t.Parallel()
	const coolingOff = `rules: [{package: "*", minAge: 7d}]`
	s := newSite(t)
	s.offer(several("a", "b", "c")...)
	s.Push("index:next", fbctest.ImageOf(t, fbctest.New("a", "1.0.0", "2.0.0"), fbctest.New("b", "1.0.0")))
	h.WriteFile(t, s.config, strings.Replace(s.text(coolingOff), "index:latest", "index:next", 1))
	h.Contains(t, s.run(0, "plan", "--base", s.base(coolingOff)), "prod: package c goes", "in catalog prod, 1 more bundle would wait: a.v2.0.0 (minAge)")

	h.WriteFile(t, s.config, strings.Replace(s.text(), "index:latest", "index:typo", 1))
	h.Contains(t, s.run(1, "plan", "--base", s.base()), "? source up at", "index:typo cannot be read", "the plan is incomplete")
	s.run(2, "plan", "--base", s.base(), "--exit-code")
}

func TestTheBasesRelativePaths(t *testing.T) {
	t.Parallel()
	checkout := func(path string, packages ...*fbctest.Package) (config, text string) {
		text = "sources: [{name: up, type: fbc, path: " + path + "}]\n"
		config = h.WriteConfig(t, text)
		h.WriteFiles(t, filepath.Join(filepath.Dir(config), "catalog"), fbctest.Files(packages...))
		return config, text
	}
	config, text := checkout("catalog", several("a", "b")...)
	h.Contains(t, h.Run(t, 0, "plan", "--config", config, "--base", h.WriteConfig(t, text), "--exit-code").Stdout, "read the same files", "No changes.")
	earlier, _ := checkout("catalog", several("a", "c")...)
	h.Contains(t, h.Run(t, 0, "plan", "--config", config, "--base", earlier).Stdout, "+ package b", "- package c")

	// Any file has a "." beside it.
	config = h.WriteFile(t, filepath.Join(filepath.Dir(config), "catalog", "sync.conf"), "sources: [{name: up, type: fbc, path: .}]\n")
	h.WriteFile(t, filepath.Join(filepath.Dir(config), ".indexignore"), "sync.conf\n")
	h.Run(t, 0, "plan", "--config", config, "--base", h.WriteConfig(t, "sources: [{name: up, type: fbc, path: .}]\n"), "--exit-code")
}

func TestABaseThatIsEmptyOrInvalid(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.offer(several("a")...)
	for _, text := range []string{"", "\xef\xbb\xbf# nothing yet\r\n---\n"} {
		h.Contains(t, s.run(0, "plan", "--base", h.WriteConfig(t, text), "--fail-on", "risk"), "the base config is empty", "+ catalog prod\n    + package a")
	}
	h.Contains(t, s.run(2, "plan", "--base", h.WriteConfig(t, "sorces: []\n")), "the base config cannot be used", `did you mean "sources"`)
	h.Contains(t, s.run(2, "plan", "--base", "absent.yaml"), "absent.yaml")
}

func TestAPlanThatCannotKnowFailsAnyGate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run(0, "plan")
	h.Equal(t, "what it fails on", s.failsOn("plan", "--fail-on", "stranded"), []string{"unknown"})
}

func TestAPlanFailsOnWhatASourceWouldReject(t *testing.T) {
	t.Parallel()
	operator := sample.New("db", "1.0.0")
	operator.Versions[0].Replaces = "0.9.0"
	source := "sources:\n  - {name: up, type: directory, path: " + h.WriteFiles(t, t.TempDir(), operator.Files())
	config := h.WriteConfig(t, source+"}\n")
	h.Run(t, 0, "sync", "--config", config)
	h.WriteFile(t, config, source+", strict: true}\n")
	for _, against := range [][]string{nil, {"--base", h.WriteConfig(t, source+"}\n")}} {
		report := h.Run(t, 1, append([]string{"plan", "--config", config, "--fail-on", "error", "-o", "json"}, against...)...).Stdout
		h.Contains(t, strings.Join(failedOn(t, report), " "), "dangling-replaces")
	}
}

func TestALargerLossFailsAGateOnPackages(t *testing.T) {
	t.Parallel()
	s := newSite(t, `rules: [{package: "*", channels: [stabel]}]`)
	s.offer(several(strings.Split("abcdefghijkl", "")...)...)
	gated := []string{"plan", "--base", s.base(), "--fail-on"}
	h.Equal(t, "what a typo fails on", s.failsOn(append(gated, "package-removed")...), []string{"removals-held"})
	east := "east=" + h.WriteFile(t, filepath.Join(t.TempDir(), "east.yaml"), installed("shop", "a", "1.0.0"))
	h.Equal(t, "what it does to a cluster", s.failsOn(append(gated, "install-removed", "--cluster", east)...), []string{"install-removed"})

	// Here it is the source that holds the removals.
	s.Push("index:next", fbctest.ImageOf(t, several("b")...))
	h.WriteFile(t, s.config, strings.Replace(s.text(), "index:latest", "index:next", 1))
	h.Equal(t, "what another index does to it", s.failsOn(append(gated, "install-removed", "--cluster", east)...), []string{"install-removed"})

	h.WriteFile(t, s.config, strings.Replace(s.text(), "name: prod", "name: renamed", 1))
	h.Equal(t, "what a new name fails on", s.failsOn(append(gated, "package-removed")...), []string{"catalog-removed"})
}

func TestAPlanPassesOverWhatIsApprovedOrWasWrongBefore(t *testing.T) {
	t.Parallel()
	const rules = `rules: [{package: db, approval: risky}, {package: db, block: 0.1.0}]`
	s := newSite(t, rules, "approved:")
	s.offer(s.operator("db", "1.0.0"))
	s.run(0, "sync")
	base := s.text(rules, "approved:") + s.run(0, "pending", "--approvals")
	h.WriteFile(t, s.config, base)
	s.offer(s.operator("db", "1.0.0", "2.0.0!"))
	s.run(0, "sync")

	h.WriteFile(t, s.config, base+s.run(0, "pending", "--approvals"))
	h.Contains(t, s.run(0, "plan", "--base", h.WriteConfig(t, base), "--fail-on", "risk,rule-unmet"), "[new-rights]", "+ bundle db.v2.0.0")
	h.Contains(t, s.run(0, "plan", "--fail-on", "risk"), "[new-rights]")
	h.Contains(t, s.run(0, "sync", "--fail-on", "risk"), "+ bundle db.v2.0.0")
}

func TestMarkdownFitsACommentWithTheGravestFirst(t *testing.T) {
	t.Parallel()
	var packages []*fbctest.Package
	for i := range 400 {
		pkg := fbctest.New(fmt.Sprint("a-package-with-a-long-name-", i), "1.0.0", "2.0.0")
		packages = append(packages, pkg.Deprecate(fbctest.SchemaBundle, pkg.CSV("2.0.0"), "``` @everyone <img src=x> [a](b)"))
	}
	s := newSite(t, `rules: [{package: "*", block: 2.0.0}, {package: "*-399", block: 1.0.0}]`)
	s.offer(packages...)
	comment := s.run(0, "plan", "--base", s.base(), "-o", "markdown")
	if size := utf8.RuneCountInString(comment); size > 65536 || !strings.HasPrefix(comment, "### Risks\n\n- ! `prod`: `package a-package-with-a-long-name-399 goes") {
		t.Fatalf("the comment has %d characters:\n%.500s", size, comment)
	}
	h.Contains(t, comment, "more, which -o json lists", "````text\n", "@everyone", "\n````\n\nTo fit a comment", "\nPlan: packages 399 updated, 1 removed")
}

func TestAPlanNamesTheInstallsThatItHarms(t *testing.T) {
	t.Parallel()
	const earlier = `rules: [{package: old, block: 1.0.0}]`
	s := newSite(t, earlier)
	moved := fbctest.New("moved", "1.0.0")
	moved.Channels = append(moved.Channels, fbctest.Channel{Name: "fast", Entries: moved.Channels[0].Entries})
	s.offer(fbctest.New("db", "1.0.0", "2.0.0", "3.0.0"), fbctest.New("old", "1.0.0", "2.0.0"), fbctest.New("web", "1.0.0"), moved)
	s.run(0, "sync", "--no-publish")
	d := h.StartDaemon(t, strings.Replace(s.text(earlier), s.Publish("prod"), "", 1))
	d.Settle("up")

	s.configure("packages: [db, old, moved]", `rules: [{package: old, block: 1.0.0}, {package: db, block: 2.0.0}, {package: moved, channels: [fast]}]`)
	east := "east=" + h.WriteFile(t, filepath.Join(t.TempDir(), "east.yaml"), installed("shop", "db", "2.0.0")+installed("lab", "db", "1.0.0")+installed("x", "old", "1.0.0"))
	west := "west=" + h.WriteFile(t, filepath.Join(t.TempDir(), "west.yaml"), installed("front", "web", "1.0.0")+installed("zoo", "moved", "1.0.0"))
	clusters := []string{"plan", "--cluster", east, "--cluster", west}
	for _, against := range [][]string{{"--base", s.base(earlier)}, {"--server", d.URL}, nil} {
		report := h.Run(t, 1, slices.Concat(clusters, against, []string{"--config", s.config, "-o", "json", "--fail-on", "install-removed"})...).Stdout
		impact := decode[plan.Impact](t, report)
		var harms []string
		for _, harm := range impact.Installs {
			harms = append(harms, fmt.Sprint(harm.Place(), harm.Codes))
		}
		h.Equal(t, fmt.Sprint("the harms against ", against), harms, []string{"east/shop[install-blocked]", "west/front[install-removed]", "west/zoo[install-stranded]"})
		h.Equal(t, "the installs that were in trouble before", impact.Already, 1)
		h.Equal(t, "what it fails on", failedOn(t, report), []string{"install-removed"})
		lacks(t, report, `"graphs"`)
	}
	h.Contains(t, s.run(0, append(clusters, "-o", "markdown")...), "- ! `prod`: `db 2.0.0 would be blocked` in `east/shop`.", "[`install-blocked`]")
	h.Contains(t, s.run(1, append(clusters, "--cluster", "north=absent.yaml")...),
		"Clusters that cannot be read:\n  north: ", "web 1.0.0 would be removed in west/front", "cannot read cluster north")

	awaitsApproval := strings.Replace(installed("lab", "db", "1.0.0"),
		"currentCSV: db.v1.0.0, state: AtLatestKnown", "currentCSV: db.v2.0.0, state: UpgradePending", 1)
	south := "south=" + h.WriteFile(t, filepath.Join(t.TempDir(), "south.yaml"), awaitsApproval)
	h.Contains(t, s.run(1, "plan", "--cluster", south, "--fail-on", "install-blocked"),
		"db 2.0.0 would be blocked, and is about to be installed in south/lab", "Delete its InstallPlan")

	h.WriteFile(t, s.config, strings.Replace(s.text(earlier), "name: prod", "name: renamed", 1))
	h.Contains(t, s.run(0, clusters...), "db 1.0.0 would be removed in east/lab. Catalog prod is no longer there for it.")
}
