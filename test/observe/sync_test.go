package observe

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
)

func TestSyncPrintsErrorsAndCountsTheRest(t *testing.T) {
	registry := harness.NewRegistry(t)
	for i := range 30 {
		operator := sample.New(fmt.Sprint("p", i), "1.0.0")
		operator.Versions[0].Replaces = "0.9.0"
		registry.PushOperator("main", "1.0.0", operator)
	}
	registry.Push("main/zebra", "1.0.0", []byte("not a gzip"))
	config := harness.WriteConfig(t, "sources:\n"+registry.Source("main"))
	harness.Contains(t, harness.Run(t, 0, "sync", "--config", config).Stdout, "30 added", "\n  and 10 more added\n  error: download zebra:1.0.0")
	harness.Equal(t, "the second sync", harness.Run(t, 0, "sync", "--config", config).Stdout, `main: Degraded; 0 added, 0 updated, 0 removed; serving 30 packages
  error: download zebra:1.0.0: the pushed blob is damaged: not a gzip archive: gzip: invalid header [bad-archive]
  30 warnings not listed: 30 dangling-replaces
Add --all to list what is only counted here.
`)
	all := harness.Run(t, 0, "sync", "--all", "--config", config).Stdout
	if strings.Count(all, "[dangling-replaces]") != 30 || strings.Index(all, "error:") > strings.Index(all, "warning:") || strings.Contains(all, "--all") {
		t.Errorf("--all prints:\n%s", all)
	}
	var report status.Status
	harness.Check(t, json.Unmarshal([]byte(harness.Run(t, 0, "sync", "-o", "json", "--config", config).Stdout), &report))
	harness.Equal(t, "the findings in the JSON", len(report.Sources[0].Findings), 31)
}

func TestASecondSyncOfRealPackagesIsShort(t *testing.T) {
	if !wholeSet {
		t.Skip("`make soak` runs this; its short form is TestSyncPrintsErrorsAndCountsTheRest")
	}
	config := harness.WriteConfig(t, "sources:\n  - {name: main, type: directory, path: "+harness.Operators2026(t)+"}\n")
	for _, most := range []int{40, 15} {
		output := harness.Run(t, 0, "sync", "--config", config).Stdout
		if t.Log(output); strings.Count(output, "\n") > most {
			t.Errorf("that is more than %d lines", most)
		}
	}
}

func TestTheLogTellsEachFindingOnce(t *testing.T) {
	registry := harness.NewRegistry(t)
	operator := sample.New("db", "1.0.0")
	operator.Versions[0].Replaces = "0.9.0"
	registry.PushOperator("main", "1.0.0", operator)
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("main", "packages: [db, typo]"))
	d.Settle("main")
	d.Sync("main")
	registry.Break("main", harness.Reply(http.StatusOK, "<html>Down for maintenance</html>"))
	d.Sync("main")
	registry.SetFault(nil)
	d.Sync("main")
	d.Reload("sources:\n" + registry.Source("main", "packages: [db, typo]", "displayName: Main"))
	d.Settle("main")
	for _, code := range []string{"dangling-replaces", "filter-unmet"} {
		harness.Equal(t, "how often the log has "+code, strings.Count(d.Log(), "code="+code), 1)
	}
	d = d.Restart()
	d.Settle("main")
	harness.Equal(t, "how often the next start's log has what is stored", strings.Count(d.Log(), "code=dangling-replaces"), 0)
}
