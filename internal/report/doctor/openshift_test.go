package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"

	"catalogsync/internal/status"
)

func upTo(highest string) string { return fmt.Sprintf(" needs: {maxOpenShiftVersion: '%s'}", highest) }

func openShift(t *testing.T, text string) *semver.Version {
	t.Helper()
	version, err := ParseOpenShift(text)
	if err != nil {
		t.Fatal(err)
	}
	return version
}

// csvUpTo returns a CSV that has a property olm.maxOpenShiftVersion for each value, which is JSON.
func csvUpTo(name string, values ...string) string {
	var properties []string
	for _, value := range values {
		properties = append(properties, `{"type": "olm.maxOpenShiftVersion", "value": `+value+`}`)
	}
	return fmt.Sprintf("---\n{kind: ClusterServiceVersion, status: {phase: Succeeded}, metadata: {name: %s, namespace: ns, "+
		`annotations: {operatorframework.io/properties: '{"properties": [%s]}'}}}`+"\n", name, strings.Join(properties, ", "))
}

func running(pkg, version string) string {
	return subscribe(pkg, "channel: stable", fmt.Sprintf("installedCSV: %s.v%s", pkg, version))
}

func TestACSVBlocksOpenShiftAsOLMDecides(t *testing.T) {
	for _, test := range []struct {
		values, target string
		blocks         bool
	}{
		{``, "4.19", false}, {`"4.19"`, "4.19.7", false}, {`"4.18"`, "4.19", true}, {`4.20`, "4.19", false}, {`4.2`, "4.19", true}, {`"v4.19.0"`, "4.19", false},
		{`"4.19.1"`, "4.19", true}, {`""`, "4.19", true}, {`"soon"`, "4.19", true}, {`"4.20" "4.20"`, "4.19", true},
		{`"4.22"`, "5.0", true}, {`"4.23"`, "5.0", false}, {`"5.0"`, "4.23", false}, {`"4.23"`, "5.1", true}, {`"4.99"`, "5.0", false}, {`"4.99"`, "5.1", true},
	} {
		report := examine(t, Options{OpenShift: openShift(t, test.target)}, running("db", "1.0.0")+csvUpTo("db.v1.0.0", strings.Fields(test.values)...))
		if blocks := codesOf(report) == "blocks-openshift"; blocks != test.blocks {
			t.Errorf("%+v: got %+v", test, report)
		}
	}
	for _, text := range []string{"4", "4.x", "1.32", "4.019", "4.19.", "latest", "4.99999999999999999999"} {
		if _, err := ParseOpenShift(text); err == nil {
			t.Errorf("%q passes for a version of OpenShift", text)
		}
	}
}

func TestACeilingBelowTheCatalogsOpenShift(t *testing.T) {
	main := catalogOf("main", chain(t, "db", "2.0.0"))
	main.OpenShiftVersion = "4.18"
	options := Options{Catalogs: []status.Graphs{main}}
	expect(t, examine(t, options, running("db", "2.0.0")+csvUpTo("db.v2.0.0", `"4.17"`)), "blocks-openshift", "catalog main is for OpenShift 4.18")
	expect(t, examine(t, options, running("db", "2.0.0")+csvUpTo("db.v2.0.0", `"4.18"`)), "", "")
}

func TestTheWayAcrossAnUpgradeOfOpenShift(t *testing.T) {
	const on417 = "---\n{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {desired: {version: 4.17.9}}}\n"
	catalogs := []status.Graphs{
		catalogOf("main",
			chain(t, "db", "1.0.0"+upTo("4.17"), "1.1.0"+upTo("4.18"), "1.2.0"+upTo("4.19"), "1.3.0"),
			chain(t, "fast", "1.0.0"+upTo("4.18"), "fast/2.0.0"), chain(t, "end", "1.0.0"+upTo("4.18")), chain(t, "later", "1.0.0"+upTo("4.18")),
			chain(t, "stairs", "1.0.0"+upTo("4.17"), "2.0.0"+upTo("4.18"), "3.0.0 needs: {minKubeVersion: 1.31.0}"),
			chain(t, "ranged", "1.0.0"+upTo("4.17"), "2.0.0"+upTo("4.18"), "3.0.0 needs: {openshiftVersions: v4.18-v4.20}"),
			chain(t, "pruned", "1.0.0", "2.0.0"), chain(t, "renamed", "1.0.0"), chain(t, "dropped", "1.0.0")),
		catalogOf("next", chain(t, "db", "1.2.0", "1.3.0"), chain(t, "later", "1.0.0"+upTo("4.18"), "2.0.0"), chain(t, "pruned", "2.0.0")),
	}
	renamed := chain(t, "renamed", "1.0.0")
	renamed.Channels[0].Name, renamed.DefaultChannel = "v2", "v2"
	catalogs[1].Packages = append(catalogs[1].Packages, renamed)
	const to418, to419 = "Upgrade OpenShift to 4.18.", "Upgrade OpenShift to 4.19."
	for _, test := range []struct {
		name, documents, next, codes, says string
		order                              []string
	}{
		{"nothing blocks", running("db", "1.2.0"), "", "", "", []string{to419}},
		{"a later version", running("db", "1.0.0"), "", "blocks-openshift", "Upgrade it to db.v1.2.0, the first",
			[]string{"Upgrade Subscription ns/db to db.v1.2.0.", to419}},
		{"an extension", extension("db", "", "1.1.0"), "", "blocks-openshift", "", []string{"Upgrade ClusterExtension db to db.v1.2.0.", to419}},
		{"another channel", running("fast", "1.0.0"), "", "blocks-openshift", "Switch it to channel fast",
			[]string{"Switch Subscription ns/fast to channel fast, and upgrade it to fast.v2.0.0.", to419}},
		{"no version", running("end", "1.0.0"), "", "blocks-openshift", "No version",
			[]string{"Uninstall Subscription ns/end, or wait for a version that runs on OpenShift 4.18 and allows 4.19.", to419}},
		{"two minors, with a version that needs the first", on417 + running("stairs", "1.0.0"), "", "blocks-openshift", "past 4.17",
			[]string{"Upgrade Subscription ns/stairs to stairs.v2.0.0.", to418, "Upgrade Subscription ns/stairs to stairs.v3.0.0.", to419}},
		{"two minors, with a version that is meant for the first", on417 + running("ranged", "1.0.0"), "", "blocks-openshift", "",
			[]string{"Upgrade Subscription ns/ranged to ranged.v2.0.0.", to418, "Upgrade Subscription ns/ranged to ranged.v3.0.0.", to419}},
		{"one that cannot be installed", running("db", "1.2.0") + extension("end", "channels: [beta]", ""), "", "channel-gone", "", []string{to419}},
		{"two minors in one move", on417 + running("db", "1.0.0"), "", "blocks-openshift", "", []string{"Upgrade Subscription ns/db to db.v1.2.0.", to418, to419}},
		{"another's catalog", strings.Replace(running("x", "1.0.0"), "main", "theirs", 1) + csvUpTo("x.v1.0.0", "4.18"), "next", "blocks-openshift",
			"its own catalog, theirs",
			[]string{"Upgrade Subscription ns/x to a version that allows OpenShift 4.19, or uninstall it.", to419}},
		{"another's catalog, and no CSV", strings.Replace(running("x", "1.0.0"), "main", "theirs", 1), "", "", "whether Subscription ns/x",
			[]string{"Find out whether Subscription ns/x allows OpenShift 4.19.", to419}},
		{"it goes on in the next catalog", running("db", "1.2.0"), "next", "", "", []string{to419, "Switch Subscription ns/db to catalog next."}},
		{"only the next catalog has the version", running("later", "1.0.0"), "next", "blocks-openshift", "",
			[]string{"Switch Subscription ns/later to catalog next, and upgrade it to later.v2.0.0.", to419}},
		{"the next catalog starts later", running("pruned", "1.0.0"), "next", "not-in-next", "Upgrade it to pruned.v2.0.0 first",
			[]string{"Upgrade Subscription ns/pruned to pruned.v2.0.0.", to419, "Switch Subscription ns/pruned to catalog next."}},
		{"its channel has another name there", running("renamed", "1.0.0"), "next", "not-in-next", "channel v2",
			[]string{to419, "Switch Subscription ns/renamed to catalog next and channel v2."}},
		{"its package is not there", running("dropped", "1.0.0"), "next", "not-in-next", "no package dropped",
			[]string{to419, "Leave Subscription ns/dropped on catalog main, since next has no way on for it."}},
	} {
		t.Run(test.name, func(t *testing.T) {
			report := examine(t, Options{Catalogs: catalogs, OpenShift: openShift(t, "4.19"), Next: test.next}, test.documents)
			expect(t, report, test.codes, test.says)
			if len(report.Order) != 1 || !slices.Equal(report.Order[0].Steps, test.order) {
				t.Errorf("got the order %q, want %q", report.Order, test.order)
			}
		})
	}
}
