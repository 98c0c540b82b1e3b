package pages

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/cluster"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

func running(namespace, version string, state installs.State) installs.Verdict {
	install := cluster.Install{Namespace: namespace, Package: "db", Bundle: "db.v" + version, Version: version}
	return installs.Verdict{Install: install, Catalog: "prod", State: state, Reason: "It is " + string(state) + "."}
}

func textOf(t *testing.T, name string, view any) string {
	t.Helper()
	var page strings.Builder
	if err := templates().ExecuteTemplate(&page, name, view); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page.String(), "")), " ")
}

func TestAPackagesPageSaysWhoRunsEachVersion(t *testing.T) {
	live := installs.Live{Watched: true, Verdicts: []installs.Verdict{
		running("a", "2.0.0", installs.Current), running("b", "1.0.0", installs.Blocked), running("c", "1.0.0", installs.Blocked),
	}}
	for want, live := range map[string]installs.Live{
		"Installed in this cluster 1.0.0 blocked in b, c It is blocked. 2.0.0 current in a It is current.": live,
		"Installed in this cluster 1.0.0 blocked in 2 namespaces It is blocked. 2.0.0 current in 1 namespace It is current. " +
			"Namespaces are hidden from callers who come through a proxy.": live.WithoutNamespaces(),
		"Nothing in this cluster has installed it from this catalog.": {Watched: true},
		"Installs cannot be reported: forbidden":                      {Watched: true, Problem: "forbidden"},
		"":                                                            {},
	} {
		if got := textOf(t, "installs", installsOf(live, "prod", "db", "")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheFrontPageIsNotGreenOverAnInstallOrAMirror(t *testing.T) {
	one := func(state installs.State) installs.Live {
		return installs.Live{Watched: true, Verdicts: []installs.Verdict{running("team-a", "1.0.0", state)}}
	}
	for _, test := range []struct {
		live   installs.Live
		mirror *status.Mirror
		tone   tone
		says   string
	}{
		{one(installs.Blocked), nil, bad, "db 1.0.0 of catalog prod is blocked in team-a."},
		{one(installs.Removed), nil, bad, "An install of db is removed"},
		{one(installs.Stranded), nil, bad, "is stranded in team-a."},
		{one(installs.Behind), &status.Mirror{Images: 3, Copied: 3}, good, "Every catalog is fresh"},
		{installs.Live{Watched: true, Problem: "forbidden"}, nil, warning, "Installs cannot be reported: forbidden"},
		{installs.Live{}, &status.Mirror{To: "m.test", Images: 3, Copied: 1}, warning, "The mirror of catalog prod is behind: m.test has 1 of 3 images."},
	} {
		all := status.Status{
			Sources:  []status.Source{{Name: "up", Phase: status.Succeeded}},
			Catalogs: []status.Catalog{{Name: "up", Packages: 1}, {Name: "prod", Packages: 1, Mirror: test.mirror}},
		}
		v := judge(all, statesOf(all, time.Now()), test.live)
		if text := textOf(t, "overview.html", overviewView{Verdict: v}); v.Tone != test.tone || !strings.Contains(text, test.says) {
			t.Errorf("want %s and %q; got %s and %q", test.tone, test.says, v.Tone, text)
		}
	}
}

func TestACatalogsPageStartsWithTheTroubleOfItsOutputs(t *testing.T) {
	mirror := &status.Mirror{To: "m.test", Images: 5, Copied: 1, Lost: 2, Failing: 3}
	text := textOf(t, "catalog.html", catalogView{Catalog: status.Catalog{Name: "prod", Mirror: mirror, Publish: &status.Publish{Error: "denied"}}})
	for _, want := range []string{
		"Its mirror is behind. Publishing it has failed. Search", "m.test has 1 of 5 images. It has lost 2. 3 images cannot be copied.",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from %q", want, text)
		}
	}
}
