package explain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/age"
	"catalogsync/internal/build"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/memory"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// chain returns a package in which each version replaces the one before.
func chain(t *testing.T, name string, versions ...string) *catalog.Package {
	t.Helper()
	draft, channel := catalog.Package{Name: name, DefaultChannel: "stable"}, catalog.Channel{Name: "stable"}
	previous := ""
	for _, version := range versions {
		bundle := &catalog.Bundle{Name: name + ".v" + version, Version: version}
		draft.Bundles = append(draft.Bundles, bundle)
		channel.Entries = append(channel.Entries, catalog.Entry{Name: bundle.Name, Replaces: previous})
		previous = bundle.Name
	}
	draft.Channels = []catalog.Channel{channel}
	pkg, err := catalog.NewPackage(draft)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

func stateOf(name string, packages ...*catalog.Package) *sync.State {
	var members []catalog.Member
	for _, pkg := range packages {
		members = append(members, catalog.Member{Package: pkg, Source: name, Repository: pkg.Name})
	}
	return &sync.State{
		Settings: sync.Settings{Config: config.Source{Name: name}},
		Content:  &sync.Content{Snapshot: catalog.NewSnapshot(members), Records: map[string]store.Record{}},
	}
}

// world has the sources first and second, and the catalog prod, which is made from both.
type world struct {
	first, second *sync.State
	prod          config.Catalog
	// status is that of first.
	status status.Source
}

func newWorld(t *testing.T) *world {
	return &world{
		first:  stateOf("first", chain(t, "app", "1.0.0", "2.0.0", "3.0.0")),
		second: stateOf("second"),
		prod:   config.Catalog{Name: "prod", Sources: config.Names{"first", "second"}},
		status: status.Source{Name: "first", Phase: status.Succeeded},
	}
}

func (w *world) explain(t *testing.T, subject string) Answer {
	t.Helper()
	sources := sync.Sources{Config: &config.Config{Catalogs: []config.Catalog{w.prod}}, States: []*sync.State{w.first, w.second}}
	facts := build.Facts{
		FirstSeen: func(string, string, *catalog.Bundle) age.Stamp { return age.Stamp{Old: true} },
		Memory:    func(string) *memory.Catalog { return memory.New() },
	}
	b, err := build.Run(t.Context(), sources, facts, new(build.Build))
	if err != nil {
		t.Fatal(err)
	}
	question, err := ParseQuestion(subject)
	if err != nil {
		t.Fatal(err)
	}
	answer, err := Explain(b, []status.Source{w.status, {Name: "second", Phase: status.Succeeded}}, question)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestWhatKeepsAPackageOrAVersionOut(t *testing.T) {
	block := func(w *world) { w.prod.Rules = []config.Rule{{Package: "app", Block: config.Ranges{"2.0.0"}}} }
	pin := func(w *world) {
		w.first.Absences = catalog.Absences{catalog.PinAbsence("first", "app", "3.0.0").Of("app", &catalog.Bundle{Name: "app.v4.0.0", Version: "4.0.0"})}
	}
	reject := func(repository, release string, single bool) func(*world) {
		return func(w *world) {
			w.first.Records[repository+":"+release] = store.Record{Repository: repository, SingleBundle: single}
			w.status.Findings = []catalog.Finding{catalog.Findingf(finding.BadArchive, "no gzip").In(repository, release)}
		}
	}
	inSecond := func(w *world) { w.second = stateOf("second", chain(t, "app", "9.0.0")) }
	for _, test := range []struct {
		name    string
		change  func(*world)
		subject string
		want    string
	}{
		{"a version that is served", block, "prod/app@v1.0.0", "served"},
		{"a rule", block, "prod/app@2.0.0", "block rules[0].block"},
		{"a rule, beside what is served", block, "prod/app", "served; block rules[0].block"},
		{"a rule of another catalog", block, "first/app@2.0.0", "served"},
		{"what the source dropped", pin, "prod/app@4.0.0", "pin pins"},
		{"what the source dropped, beside what is served", pin, "prod/app", "served; pin pins"},
		{"a version that was not dropped", pin, "prod/app@5.0.0", "notInSource"},
		{"a later source", inSecond, "prod/app@9.0.0", "clash sources"},
		{"a later source that lacks the version too", inSecond, "prod/app@8.0.0", "notInSource"},
		{"the catalog's filter", func(w *world) { w.prod.Packages = config.Names{"other"} }, "prod/app", "filter packages"},
		{"the source's filter", func(w *world) { w.first.Config.Exclude = config.Names{"db"} }, "prod/db", "filter exclude"},
		{"a rejected package, whose versions are unknown", reject("app", "7", false), "prod/app@5.0.0", "rejected bad-archive"},
		{"a rejected bundle", reject("app", "v5.0.0", true), "prod/app@5.0.0", "rejected bad-archive"},
		{"another rejected bundle", reject("app", "v6.0.0", true), "prod/app@5.0.0", "notInSource"},
		{"a rejected package that would not be chosen", func(w *world) {
			reject("db", "1", false)(w)
			w.prod.Packages = config.Names{"app"}
		}, "prod/db", "filter packages; rejected bad-archive"},
		{"a removal", func(w *world) { w.first.Stored.Removed = []store.RemovedRelease{{Repository: "db"}} }, "prod/db", "removed"},
		{"a failing source", func(w *world) { w.status.Phase = status.Failed }, "prod/db", "notSynced"},
		{"no source", func(*world) {}, "prod/db", "notInSource"},
	} {
		w := newWorld(t)
		test.change(w)
		answer := w.explain(t, test.subject)
		var got []string
		if answer.Served {
			got = append(got, "served")
		}
		for _, cause := range answer.KeptOut {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s%s", cause.Reason, cause.Rule, cause.Code)))
		}
		if strings.Join(got, "; ") != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestAFindingBearsOnAVersionByItsFieldsAlone(t *testing.T) {
	for _, test := range []struct {
		subject finding.Subject
		want    bool
	}{
		{finding.Subject{}, false},
		{finding.Subject{Bundle: "app.v2.0.0"}, true},
		{finding.Subject{Bundle: "oddly-named", Version: "2.0.0"}, true},
		{finding.Subject{Bundle: "app.v3.0.0"}, false},
		{finding.Bundles("app", "app.v3.0.0", "app.v1.0.0", "app.v2.0.0"), true},
		{finding.Subject{File: "2.0.0/crd.yaml"}, true},
		{finding.Subject{File: "12.0.0/crd.yaml"}, false},
		{finding.Subject{CausedBy: "v2.0.0/csv.yaml"}, true},
		{finding.Subject{Item: "app:v2.0.0"}, true},
	} {
		w := newWorld(t)
		w.status.Findings = []catalog.Finding{catalog.Findingf(finding.NotInstallable, "app.v2.0.0 is in the text").About(test.subject).In("app", "")}
		if got := len(w.explain(t, "prod/app@2.0.0").Findings) > 0; got != test.want {
			t.Errorf("%+v: shown is %t", test.subject, got)
		}
	}
}

func TestAFindingAboutTheGraphDoesNotHoldOnceRulesChangeIt(t *testing.T) {
	w := newWorld(t)
	w.status.Findings = []catalog.Finding{catalog.Findingf(finding.StuckVersion, "stuck").In("app", ""), catalog.Findingf(finding.MissingCRD, "no CRD").In("app", "")}
	before := len(w.explain(t, "prod/app").Findings)
	w.prod.Rules = []config.Rule{{Package: "app", Block: config.Ranges{"2.0.0"}}}
	if diff := cmp.Diff(w.status.Findings[1:], w.explain(t, "prod/app").Findings); diff != "" || before != 2 {
		t.Errorf("%d findings without the rule; with it: %s", before, diff)
	}
}

func TestWhichBundleAVersionMeans(t *testing.T) {
	bundles := chain(t, "app", "1.0.0", "1.0.0+2", "2.0.0+1", "2.0.0+2").Bundles
	for asked, want := range map[string]string{
		"1.0.0": "1.0.0", "v1.0.0": "1.0.0", "app.v1.0.0+2": "1.0.0+2", "1.0.0_2": "1.0.0+2", "2.0": "2.0.0+2", "2.0.0+3": "", "app": "",
		"V1.0.0": "1.0.0", "App.V1.0.0": "1.0.0",
	} {
		got := ""
		if bundle := FindBundle(bundles, asked); bundle != nil {
			got = bundle.Version
		}
		if got != want {
			t.Errorf("%s means %q, want %q", asked, got, want)
		}
	}
}

func TestAnUnreadableFileIsToldOnceIfAnErrorBlamesIt(t *testing.T) {
	unreadable := func(file, release string) catalog.Finding {
		return catalog.Findingf(finding.UnreadableFile, "left out").About(finding.Subject{File: file}).In("app", release)
	}
	harmless := catalog.Findingf(finding.MissingCRD, "no CRD").In("app", "1")
	missing := catalog.Findingf(finding.MissingHead, "no head").About(finding.Subject{CausedBy: "a.yaml"}).In("app", "2")
	got := GroupAlike([]catalog.Finding{harmless, unreadable("a.yaml", "2"), unreadable("b.yaml", "2"), unreadable("a.yaml", "1"), missing})
	want := [][]catalog.Finding{{missing}, {unreadable("b.yaml", "2"), unreadable("a.yaml", "1")}, {harmless}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhoMadeAnEdge(t *testing.T) {
	from := graph.Node{Name: "app.v1.0.0", Version: "1.0.0"}
	names := []string{from.Name}
	for _, test := range []struct {
		to   graph.Entry
		want EdgeKind
	}{
		{graph.Entry{Replaces: from.Name}, Declared},
		{graph.Entry{Replaces: from.Name, BridgedRange: "<2.0.0"}, Declared},
		{graph.Entry{Skips: names, Bridged: names}, Bridged},
		{graph.Entry{Skips: names, Inferred: names}, Inferred},
		{graph.Entry{SkipRange: "<2.0.0", BridgedRange: ">1.5.0 <2.0.0"}, Declared},
		{graph.Entry{SkipRange: "<2.0.0", BridgedRange: "<2.0.0"}, Bridged},
		{graph.Entry{SkipRange: "<2.0.0", InferredRange: "<2.0.0"}, Inferred},
	} {
		if got := kindOfEdge(from, test.to); got != test.want {
			t.Errorf("%+v: got %s, want %s", test.to, got, test.want)
		}
	}
}
