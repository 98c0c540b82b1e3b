package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const derived = minimal + "catalogs:\n  - name: b\n    sources: [a]\n"

func TestRangesKeepTheirSpacesAndCommas(t *testing.T) {
	got := mustLoad(t, t.TempDir(), derived+`    dependencies: include
    kubernetesVersion: v1.34.2-gke.1
    openshiftVersion: "4.20"
    rules:
      - {package: "etcd*", channels: "stable, 4.*", defaultChannel: stable, versions: ">= 1.2, < 2 || 3.x", latest: 3, minAge: 168h}
      - {package: etcd, block: [1.28.1, ">=1.1, <1.2", "1.0.0 - 1.0.5"]}
      - {package: etcd, block: ">=1.1, <1.2"}
`).Catalogs[0]
	want := Catalog{Name: "b", Sources: Names{"a"}, Dependencies: "include", KubernetesVersion: "v1.34.2-gke.1", OpenShiftVersion: "4.20", Rules: []Rule{
		{Package: "etcd*", Channels: Names{"stable", "4.*"}, DefaultChannel: "stable", Versions: ">= 1.2, < 2 || 3.x", Latest: new(3), MinAge: 168 * time.Hour},
		{Package: "etcd", Block: Ranges{"1.28.1", ">=1.1, <1.2", "1.0.0 - 1.0.5"}},
		{Package: "etcd", Block: Ranges{">=1.1, <1.2"}},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBadRulesNameTheirPlace(t *testing.T) {
	rule := func(setting string) string { return "rules: [{package: x}, {package: etcd, " + setting + "}]" }
	for _, c := range []struct{ text, want string }{
		{"kubernetesVersion: 1.30", "catalogs[0].kubernetesVersion: YAML reads this as 1.3, which is not text; put it in quotes"},
		{"openshiftVersion: 4.20", "catalogs[0].openshiftVersion: YAML reads this as 4.2"},
		{"openshiftVersion: '4'", `catalogs[0].openshiftVersion: "4" is not a version`},
		{"kubernetesVersion: latest", `catalogs[0].kubernetesVersion: "latest" is not a version`},
		{"dependencies: ignore", "catalogs[0].dependencies: \"ignore\" is unknown; use warn or include"},
		{"rules: {package: x}", `catalogs[0].rules: must be a list; start each entry with "- package:"`},
		{"rules: [{latest: 1}]", "catalogs[0].rules[0].package: is required"},
		{"rules: [{package: 'a['}]", "not a valid glob"},
		{"rules: [{package: 'a, b'}]", "write a rule for each"},
		{"rules: [{package: [a, b]}]", "catalogs[0].rules[0].package: "},
		{"rules: [{package: 'a:1.0.0'}]", "put that in versions or block"},
		{rule("versions: 1.10"), "catalogs[0].rules[1].versions: YAML reads this as 1.1"},
		{rule("versions: newest"), `catalogs[0].rules[1].versions: "newest" is not a version or a range`},
		{rule("versions: '1.0.0 1.1.0'"), "join them with ||"},
		{rule("block: [1.0.0, 1.10]"), "catalogs[0].rules[1].block[1]: YAML reads this as 1.1"},
		{rule("block: 2"), "catalogs[0].rules[1].block[0]: YAML reads this as 2"},
		{rule("block: [etcd.v1.0.0]"), `catalogs[0].rules[1].block[0]: "etcd.v1.0.0" is not a version or a range`},
		{rule("block: ['']"), "catalogs[0].rules[1].block[0]"},
		{rule("block: [null]"), "catalogs[0].rules[1].block[0]"},
		{rule("block: '1.0.0, 1.1.0'"), "make each an item of the list"},
		{rule("channels: [4.10]"), "catalogs[0].rules[1].channels: YAML reads this as 4.1"},
		{rule("channels: [stable], defaultChannel: fast"), "none of this rule's channels"},
		{rule("latest: 0"), "catalogs[0].rules[1].latest: must be at least 1"},
		{rule("latest: true"), "not a whole number"},
		{rule("minAge: 7days"), `catalogs[0].rules[1].minAge: "7days" is not a duration`},
		{rule("minAge: -1h"), "must not be negative"},
		{rule("inChannels: []"), "inChannels is empty"},
		{rule("inChannels: [stable], minAge: 7d"), "needs a rule with no inChannels"},
		{rule("upgrades: [{from: '1.3', to: 1.4.1}]"), `catalogs[0].rules[1].upgrades[0].from: "1.3" is not one whole version`},
		{rule("upgrades: [{from: 1.3.4}]"), `catalogs[0].rules[1].upgrades[0].to: "" is not one whole version`},
		{rule("upgrades: [{from: 1.4.1, to: 1.3.4}]"), "must lead to a higher version"},
		{rule("upgrades: [{form: 1.3.4, to: 1.4.1}]"), "use one of: from, to"},
		{"rules: [{package: '*', upgrades: [{from: 1.3.4, to: 1.4.1}]}]", "must be no glob"},
		{rule("blocks: []"), `did you mean "block"?`},
	} {
		if _, err := Load(write(t, t.TempDir(), derived+"    "+c.text+"\n")); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngives: %v\nwant: %s", c.text, err, c.want)
		}
	}
}
