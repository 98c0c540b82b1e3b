package rules

import (
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestARuleThatIsEmptyOrCanMatchNothingIsRefused(t *testing.T) {
	t.Parallel()
	for rule, want := range map[string]string{
		`{package: op, versions: ""}`:          "versions is empty",
		`{package: op, versions: }`:            "versions is empty",
		`{package: op, minAge: }`:              "minAge is empty",
		`{package: op, channels: }`:            "channels is empty",
		`{package: op, versions: [1.x, 2.x]}`:  "versions is a list",
		`{package: op, channels: [""]}`:        "channels is empty",
		`{package: op, block: ["1.x, 2.0.0"]}`: "several versions at once",
		`{package: "op,", latest: 1}`:          "is a list",
	} {
		config := h.WriteConfig(t, configOf(folderSource(t.TempDir()), "rules: ["+rule+"]"))
		h.Contains(t, h.Run(t, 2, "check", "--config", config).Stderr, "catalogs[0].rules[0]", want)
	}
}

func TestARuleWithLittleEffectGetsOneFinding(t *testing.T) {
	t.Parallel()
	s := serve(t, fbcSource(t, fbctest.New("a", "1.0.0"), fbctest.New("b", "1.0.0-rc1")), "rules: [{package: a}]")
	s.expectFindings("rule-unmet | sets nothing else")
	s.set(`rules: [{package: "*", defaultChannel: fast}]`)
	s.expectFindings("rule-unmet | no package of * is served with such a channel")
	s.set(`rules: [{package: b, versions: ">=0.5.0"}]`)
	s.expectFindings("emptied-package | prereleases")
}

func TestOneReleaseOfAVersionCanBeBlocked(t *testing.T) {
	t.Parallel()
	pkg := fbctest.New("op", "1.0.0", "2.0.0")
	entries := pkg.Channels[0].Entries
	for i, release := range []string{"1", "2"} {
		entries[i].Name, pkg.Bundles[i].Name = "op-v1.0.0-"+release, "op-v1.0.0-"+release
		pkg.Bundles[i].Properties = []property.Property{property.MustBuildPackageRelease("op", "1.0.0", release)}
	}
	entries[1].Replaces = entries[0].Name
	s := serve(t, fbcSource(t, pkg), `rules: [{package: op, block: ["1.0.0+2"]}]`)
	s.expectEntries("op/stable op-v1.0.0-1")
	s.expectFindings()
}

func TestASourceThatIsNotAnnouncedOffersNoSubscription(t *testing.T) {
	t.Parallel()
	source := fbcSource(t, fbctest.New("op", "1.0.0"))
	s := serve(t, source, "packages: [op]")
	s.source = source + "    announce: false\n"
	plan := h.Run(t, 1, "plan", "--config", h.WriteConfig(t, configOf(s.source, "packages: [op]")), "--server", s.URL, "--exit-code")
	h.Contains(t, plan.Stdout, "the CatalogSource of source up goes")
	s.set("packages: [op]")
	h.Equal(t, "the source's page has a Subscription", strings.Contains(s.Get("/catalogs/up/packages/op"), "kind: Subscription"), false)
	h.Contains(t, s.Get("/catalogs/prod/packages/op"), "kind: Subscription")

	plan = h.Run(t, 1, "plan", "--config", h.WriteConfig(t, configOf(source, "packages: [op]", "targetNamespace: team")), "--server", s.URL, "--exit-code")
	h.Contains(t, plan.Stdout, "source up gets a CatalogSource", "the CatalogSource of catalog prod moves")
}
