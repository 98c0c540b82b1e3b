package pages

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/report/advice"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

func TestVerdictFollowsEachSourcesSchedule(t *testing.T) {
	now := time.Now()
	nightly := status.Source{Phase: status.Succeeded, LastSuccess: now.Add(-23 * time.Hour), RefreshDue: now.Add(time.Hour)}
	paused := status.Source{Phase: status.Succeeded, Paused: true, LastSuccess: now.Add(-1000 * time.Hour)}
	held := []status.HeldRemoval{{Item: "db"}}
	for want, sources := range map[string][]status.Source{
		"Every catalog is fresh":                         {nightly, {Phase: status.Succeeded, RefreshDue: now.Add(-time.Minute)}},
		"Catalogs are fresh, with 1 source paused":       {nightly, paused},
		"Every source is paused":                         {paused},
		"Source late is stale":                           {nightly, {Name: "late", Phase: status.Succeeded, RefreshDue: now.Add(-time.Hour)}},
		"Serving what is stored, while polling 1 source": {nightly, {Phase: status.Pending}},
		"Source restarted has 1 removal held":            {{Name: "restarted", Phase: status.Pending, Held: held}},
		"1 problem to look at":                           {{Phase: status.Succeeded, Publish: &status.Publish{Error: "denied"}}},
		"No sources yet":                                 nil,
	} {
		var states []sourceState
		for _, source := range sources {
			states = append(states, stateOf(source, status.Catalog{Packages: 1}, now))
		}
		if got := judge(status.Status{Sources: sources}, states, installs.Live{}).Headline; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACatalogThatAwaitsItsMemoryIsNotGreen(t *testing.T) {
	source := status.Source{Name: "up", Phase: status.Succeeded}
	all := status.Status{Sources: []status.Source{source}, Catalogs: []status.Catalog{{Name: "up", Packages: 2}, {Name: "prod", Packages: 1, AwaitsMemory: true}}}
	if v := judge(all, statesOf(all, time.Now()), installs.Live{}); v.Tone != warning {
		t.Errorf("the verdict is %+v", v)
	}
}

// versionsOf lists a channel whose entries are named p.vVERSION.
func versionsOf(t *testing.T, entries ...catalog.Entry) versionList {
	draft := catalog.Package{Name: "p", DefaultChannel: "stable", Channels: []catalog.Channel{{Name: "stable", Entries: entries}}}
	for _, entry := range entries {
		draft.Bundles = append(draft.Bundles, &catalog.Bundle{Name: entry.Name, Version: strings.TrimPrefix(entry.Name, "p.v"), SkipRange: "<0.0.1"})
	}
	pkg, err := catalog.NewPackage(draft)
	if err != nil {
		t.Fatal(err)
	}
	return listVersions(pkg, &pkg.Channels[0], explain.Answer{})
}

func TestVersionsComeInTheirNaturalOrder(t *testing.T) {
	var got []string
	for _, row := range versionsOf(t,
		catalog.Entry{Name: "p.v3.17.0", Replaces: "p.v3.6.0", Skips: []string{"never-pushed", "p.v3.9.0"}, SkipRange: "<2.0.0"},
		catalog.Entry{Name: "p.v3.6.0", Replaces: "p.v1.0.0"},
		catalog.Entry{Name: "p.v3.9.0", Replaces: "p.v2.0.0"},
	).Rows {
		got = append(got, strings.TrimSpace(row.Kind()+" "+row.Name+" "+row.SkipRange))
	}
	want := []string{"head p.v3.17.0 <2.0.0", "bundle p.v3.9.0", "bundle p.v3.6.0", "stuck p.v2.0.0", "absent p.v1.0.0", "absent never-pushed"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAHundredUpgradesToOneVersionTakeOneLane(t *testing.T) {
	var entries []catalog.Entry
	for i := range 100 {
		entries = append(entries, catalog.Entry{Name: fmt.Sprintf("p.v1.%d.0", i+1), Replaces: fmt.Sprintf("p.v1.%d.0", i), SkipRange: fmt.Sprintf("<1.%d.0", i+1)})
	}
	list := versionsOf(t, entries...)
	if last := list.Rows[100]; list.Lanes != 1 || len(last.Strokes) != 2 || last.Upgrades[0].Summary() != "upgrades to 1.100.0, the head" {
		t.Errorf("there are %d lanes, and the last row is %+v", list.Lanes, last)
	}
}

func TestVersionsAreBounded(t *testing.T) {
	head := catalog.Entry{Name: "p.v1.0.0"}
	for i := range 10_000 {
		head.Skips = append(head.Skips, fmt.Sprint("old-", i))
	}
	if list := versionsOf(t, head); len(list.Rows) != maxVersions || list.More != 10_001-maxVersions {
		t.Errorf("%d rows, and %d more", len(list.Rows), list.More)
	}
}

func TestADescriptionIsRenderedAndStaysHarmless(t *testing.T) {
	const rel = ` rel="nofollow noreferrer"`
	for markdown, want := range map[string]string{
		"# Use\n- **one**\n- `two`": "<h3>Use</h3><ul><li><strong>one</strong></li><li><code>two</code></li></ul>",
		"a|b\n-|-:\n1|2": `<table><thead><tr><th>a</th><th align="right">b</th></tr></thead>` +
			`<tbody><tr><td>1</td><td align="right">2</td></tr></tbody></table>`,
		"[docs](https://example.com/a)":              `<p><a href="https://example.com/a"` + rel + `>docs</a></p>`,
		"<team@example.com>":                         `<p><a href="mailto:team@example.com"` + rel + `>team@example.com</a></p>`,
		"![chart](https://example.com/a.png)":        `<p><a href="https://example.com/a.png"` + rel + `>chart</a></p>`,
		"[![ci](https://a.test)](http://b.test)":     `<p><a href="http://b.test"` + rel + `>ci</a></p>`,
		"[*![ci](https://a.test)*](http://b.test)":   `<p><a href="http://b.test"` + rel + `><em>ci</em></a></p>`,
		"```sh\tcopy\nls\n```":                       "<pre><code>ls</code></pre>",
		"[a](http:/metrics) <https://a.test/\"&gt;>": `<p>a <a href="https://a.test/%22%3E"` + rel + `>https://a.test/&quot;&gt;</a></p>`,
		"![](data:image/png;base64,AAAA)":            "<p></p>",
		"[a](JavaScript:x) [b](/metrics) [c](//example.com) [d](java&#115;cript:x) <vbscript:x>": "<p>a b c d vbscript:x</p>",
		"<script>x</script>\n\nin <namespace>":                                                   "<p>&lt;script&gt;x&lt;/script&gt;</p><p>in &lt;namespace&gt;</p>",
	} {
		if got := strings.ReplaceAll(string(renderDescription(markdown)), "\n", ""); got != want {
			t.Errorf("%q gives %s", markdown, got)
		}
	}
}

// costlyDescriptions ask a parser for work that grows faster than their length.
func costlyDescriptions() map[string]string {
	repeat := strings.Repeat
	return map[string]string{
		"quotes": repeat(">", 10_000) + repeat("\na", 5000), "lists": repeat("- ", 5000) + "a" + repeat("\n", 9000),
		"table":      repeat("a|", 2000) + "\n" + repeat("-|", 2000) + repeat("\na", 5000),
		"references": "[a]: https://example.com/" + repeat("x", 15_000) + "\n\n" + repeat("[a] ", 900),
		"brackets":   repeat("[a](", 5000), "open links": repeat("[a](<", 990) + repeat("a", 15_000),
		"emphasis": repeat("*a_ ", 5000), "runs": repeat("*", 10_000) + "a" + repeat("*", 9000), "ticks": repeat("`a``", 5000),
		"lines": repeat("a\n", 1<<20), "modest lists": repeat("- ", 40) + "a" + repeat("\n", 19_000),
	}
}

func TestACostlyDescriptionGivesASmallPage(t *testing.T) {
	for name, markdown := range costlyDescriptions() {
		if size := len(renderDescription(markdown)); size == 0 || size > 10*maxDescription {
			t.Errorf("%s: %d bytes", name, size)
		}
	}
}

func BenchmarkACostlyDescription(b *testing.B) {
	for name, markdown := range costlyDescriptions() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				renderDescription(markdown)
			}
		})
	}
}

type listening struct {
	Daemon
	listen, tokenFile string
}

func (l listening) Access() (string, string) { return l.listen, l.tokenFile }

func TestACommandNamesAServerThatWillTakeIt(t *testing.T) {
	for _, test := range []struct {
		daemon                   listening
		host, arrivedAt, through string
		flags, caveat            string
	}{
		{listening{listen: ":8080"}, "localhost:9999", "127.0.0.1", "", "--server http://localhost:9999", ""},
		{listening{listen: ":8080"}, "catalogs.example.com", "10.0.0.1", "", "--server http://localhost:8080", "Run it where the daemon runs"},
		{listening{listen: "10.0.0.1:8080"}, "10.0.0.1:8080", "10.0.0.1", "", "--server http://10.0.0.1:8080", "The daemon refuses"},
		{listening{tokenFile: "/my token"}, "example.com", "10.0.0.1", "https", "--server https://example.com --token-file '/my token'", "The file is"},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(test.arrivedAt), Port: 8080})
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://"+test.host, nil)
		request.Header.Set("X-Forwarded-Proto", test.through)
		got := site{daemon: test.daemon}.reachFor(request).release("up")
		hasCaveat := strings.HasPrefix(got.Caveat, test.caveat) && (test.caveat == "") == (got.Caveat == "")
		if got.Text != "catalogsync trigger up --allow-removals "+test.flags || !hasCaveat {
			t.Errorf("asked for %s: %+v", test.host, got)
		}
	}
}

func TestOnlyOurOwnAdviceGetsTheDaemonsAddress(t *testing.T) {
	const advised = "`catalogsync trigger up --allow-removals`"
	r := reach{admin: advice.Daemon{Server: "http://here", TokenFile: "token"}}
	if got := r.complete(string(withCode(advised))); got != "<kbd>catalogsync trigger up --allow-removals --server http://here --token-file token</kbd>" {
		t.Errorf("our message is %s", got)
	}
	if theirs := string(renderDescription(advised + " <kbd>catalogsync trigger up</kbd>\n\n    " + advised)); r.complete(theirs) != theirs {
		t.Errorf("an author's description is %s", r.complete(theirs))
	}
}

func TestAShortListOfChangesKeepsItsRisks(t *testing.T) {
	risky := diff.Package{Name: "zoo", Kind: diff.Updated, Risks: []diff.Risk{{Message: "channel beta goes"}, {Message: "the default changes"}}}
	stored := history.Revision{Catalog: "prod", Packages: []diff.Package{{Name: "ant", Kind: diff.Updated}, risky}}
	revisions := []revision{revisionOf(stored, nil, 1)}
	addBriefDetails(revisions)
	if got, want := textOf(t, "revisions", revisions), "updated zoo channel beta goes and 1 more risk and 1 more"; !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want it to end in %q", got, want)
	}
}

func TestEdgesDoNotPushADeprecationOutOfTheHistory(t *testing.T) {
	pkg := diff.Package{Name: "db", Kind: diff.Updated, Edges: make([]diff.Edge, 20), Deprecations: []diff.Deprecation{{Kind: diff.Added}}}
	for ofOnePackage, want := range map[bool][2]int{false: {1, 20}, true: {21, 0}} {
		revisions := []revision{revisionOf(history.Revision{Packages: []diff.Package{pkg}}, nil, 1)}
		addDetails(revisions, ofOnePackage)
		details := revisions[0].Changes.Items[0].Details
		if [2]int{len(details.Items), details.More} != want || !strings.HasPrefix(details.Items[want[0]-1].Text, "deprecation") {
			t.Errorf("for one package, %t: %+v", ofOnePackage, details)
		}
	}
}
