package observe

import (
	"testing"

	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

func TestPagesShowWhatRulesKeepOut(t *testing.T) {
	const markup = `<img src=x>`
	dir := t.TempDir()
	write := func(cacheVersions ...string) {
		cache, fan := fbctest.New("cache", cacheVersions...), fbctest.New("fan", "1.0.0", "1.0.1", "1.0.2")
		cache.Bundles[0].Properties = append(cache.Bundles[0].Properties, fbctest.Property("olm.package.required", `{"packageName":"lib","versionRange":">=1.0.0"}`))
		cache.Channels = append(cache.Channels, fbctest.Channel{Name: markup, Entries: []fbctest.Entry{{Name: "cache.v1.0.0"}}})
		// Only the head joins the two below it.
		fan.Channels[0].Entries = []fbctest.Entry{{Name: "fan.v1.0.0"}, {Name: "fan.v1.0.1"}, {Name: "fan.v1.0.2", Skips: []string{"fan.v1.0.0", "fan.v1.0.1"}}}
		harness.WriteFiles(t, dir, fbctest.Files(cache, fan, fbctest.New("lib", "1.0.0"), fbctest.New("legacy", "0.1.0", "0.2.0"), fbctest.New("other", "1.0.0")))
	}
	write("1.0.0", "1.1.0", "1.2.0", "1.3.0")
	d := harness.StartDaemon(t, "sources:\n"+fbctest.PathSource("up", dir)+`
catalogs:
  - name: prod
    sources: [up]
    packages: [cache, fan, legacy]
    dependencies: include
    rules:
      - {package: cache, channels: [stable], block: [1.2.0], minAge: 168h}
      - {package: fan, block: [1.0.2]}
      - {package: legacy, versions: ">=1.0.0"}
`)
	d.Settle("up")
	write("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0")
	d.Sync("up")

	b := newBrowser(t)
	b.open(d.URL + "/catalogs/prod")
	b.expect(".kept-out a", "legacy", "cache", "fan")
	b.expect(".kept-out .tag", "versions: 2 bundles", "block: 1 bundle", "minAge: 1 bundle", "block: 1 bundle")
	harness.Contains(t, b.text(), "5 bundles kept out", "the next comes of age in 7 days")
	b.checkLayout("kept-out-catalog")

	b.click(".kept-out a")
	b.expect("h1 .pill", "not served")
	b.expect(".causes .tag", "0.2.0", "0.1.0")
	b.expect(".causes .message", `rules[2].versions keeps only ">=1.0.0"`)
	b.checkLayout("kept-out-wholly")

	b.open(d.URL + "/catalogs/prod/packages/cache")
	b.expect(".causes .tag", "1.4.0", "1.2.0", "1.0.0")
	b.expect(".causes .pill", "minAge", "block", "channels")
	b.expect("li:has(.edge.bridged:not(.arrow)) .outlook", "upgrades to 1.3.0 (bridged), the head")
	b.expect(".lacking", "kept out: block")
	harness.Contains(t, b.text(), "comes of age in 7 days", "from "+markup, "served in another channel")
	b.checkLayout("kept-out-package")
	b.look(phone, "dark")
	b.checkLayout("kept-out-package-phone")
	b.look(desktop, "light")

	b.open(d.URL + "/catalogs/prod/packages/fan")
	b.expect("li:has(.edge.inferred:not(.arrow)) .outlook", "upgrades to 1.0.1 (inferred), the head")
	b.open(d.URL + "/catalogs/prod/packages/lib")
	b.expect(".included a", "cache")
	b.open(d.URL + "/catalogs/prod/packages/other")
	harness.Contains(t, b.text(), "packages of catalog prod does not choose other")
	b.expect(".causes .message code", "packages")
	b.open(d.URL + "/catalogs/prod?q=legacy")
	b.expect(".kept-out a", "legacy")
}
