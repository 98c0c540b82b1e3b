package observe

import (
	"fmt"
	"testing"

	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

func TestPagesLeadToWhatWaitsAndWhatIsRetained(t *testing.T) {
	harness.Long(t)
	dir := t.TempDir()
	write := func(build, cacheVersion, channel string) {
		packages := []*fbctest.Package{fbctest.New("cache", cacheVersion)}
		for i := range 12 {
			pkg := fbctest.New(fmt.Sprintf("example-operator-%02d", i), "1.0.0", "1.1.0", "1.2.0")
			pkg.DefaultChannel, pkg.Channels[0].Name = channel, channel
			pkg.Bundles[2].Image += build
			packages = append(packages, pkg)
		}
		harness.WriteFiles(t, dir, fbctest.Files(packages...))
	}
	write("", "1.0.0", "stable")
	d := harness.StartDaemon(t, "sources:\n"+fbctest.PathSource("up", dir)+`
catalogs:
  - {name: prod, sources: [up], rules: [{package: "*", minAge: 1w}]}
  - {name: narrow, sources: [up], rules: [{package: "*", channels: [stable]}]}
`)
	d.Settle("up")
	write("-rebuilt", "2.0.0", "main")
	d.Sync("up")

	b := newBrowser(t)
	b.open(d.URL)
	b.expect(".catalog .note", "12 removals held")
	b.checkLayout("pending-front")
	b.click(`h2 a[href="/pending"]`)
	b.expect(".pending .pill", "minAge", "minAge", "replaced", "rebuilt", "removalHeld")
	b.checkLayout("pending")
	b.look(desktop, "dark")
	b.checkLayout("pending-dark")
	b.look(phone, "light")
	b.checkLayout("pending-phone")
	b.look(desktop, "light")

	b.open(d.URL + "/catalogs/prod")
	b.click(`.lead a[href^="/pending"]`)
	b.search("main input[name=q]", "cache")
	b.expect(".names li", "cache 2.0.0", "cache 1.0.0")
	b.click(".names a")
	b.expect(".versions .retained", "retained: replaced")
	b.checkLayout("pending-package")

	b.open(d.URL)
	b.click(`.verdict a[href$="#held"]`)
	release := b.texts("#release pre")
	b.open(d.URL + "/pending")
	b.click(`.pending a[href$="#held"]`)
	b.expect("#release pre", release...)
	runAsPrinted(t, release[0])
	harness.Eventually(t, "the catalog has let them go", func() bool { return d.Catalog("narrow").Packages == 1 })
}
