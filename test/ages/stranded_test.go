package ages

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/report/explain"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
)

func TestAStrandedVersionComesWithTheRuleThatMendsIt(t *testing.T) {
	t.Parallel()
	dir := harness.WriteFiles(t, t.TempDir(), fbctest.Files(fbctest.Inline("kettle", "1.3.3", "1.3.4"), fbctest.New("lamp", "1.0.0")))
	with := func(rules ...string) string {
		return "sources:\n" + fbctest.PathSource("up", dir) + "catalogs:\n  - {name: prod, sources: [up], rules: [" + strings.Join(rules, ", ") + "]}\n"
	}
	config := harness.WriteConfig(t, with("{package: '*', minAge: 1h}"))
	reportOnProd := func() string {
		_, report, _ := strings.Cut(harness.Run(t, 0, "sync", "--config", config).Stdout, "catalog prod:")
		return report
	}
	reportOnProd()
	harness.WriteFiles(t, dir, fbctest.Files(fbctest.Inline("kettle", "1.4.1", "1.4.2")))
	harness.Check(t, os.RemoveAll(filepath.Join(dir, "lamp")))
	harness.Contains(t, reportOnProd(), "! package lamp goes")

	// The wait ends, and what was retained goes.
	harness.WriteFile(t, config, with("{package: '*', minAge: 1ms}"))
	report := reportOnProd()
	harness.Contains(t, report, "a cluster that runs kettle.v1.3.3, kettle.v1.3.4 loses its way")
	rule := regexp.MustCompile(`\{package: .*\}`).FindString(report)
	harness.Equal(t, "the rule", rule, `{package: "kettle", inChannels: ["stable"], upgrades: [{from: "1.3.3", to: "1.4.1"}, {from: "1.3.4", to: "1.4.1"}]}`)

	d := start(t, "dataDir: "+filepath.Join(filepath.Dir(config), "data")+"\n"+with(rule))
	for _, upgrade := range d.Explain("prod/kettle@1.3.4").Channels[0].Upgrades {
		harness.Equal(t, "the way under OLM "+upgrade.OLM, upgrade.Steps, []explain.Step{
			{Bundle: "kettle.v1.4.1", Version: "1.4.1", Edge: "admin"}, {Bundle: "kettle.v1.4.2", Version: "1.4.2", Edge: explain.Declared},
		})
	}
	bundle, err := d.Dial("prod").GetBundle(t.Context(), &api.GetBundleRequest{PkgName: "kettle", ChannelName: "stable", CsvName: "kettle.v1.4.1"})
	harness.Check(t, err)
	harness.Contains(t, bundle.CsvJson, `"olm.skipRange":"1.3.3 || 1.3.4"`)
	harness.AgreeWithOpm(t, d.Dial("prod"), harness.ServeWithOpm(t, fbctest.Export(t, d, "prod")))
	harness.Contains(t, d.Get("/api/v1/history?catalog=prod&limit=1"), `"admin"`)
	harness.Contains(t, d.Get("/catalogs/prod/packages/kettle"), "1.3.3 || 1.3.4 is the admin's")
}
