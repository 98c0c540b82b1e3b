//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/report/lint"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func completePlan(t *testing.T, c *cluster.Cluster, namespace, csv string) *cluster.Object {
	t.Helper()
	plan := c.Await(t, cluster.InstallPlans, namespace, c.AwaitInstallPlan(t, namespace, csv).GetName(), "has ended", func(o *cluster.Object) bool {
		return slices.Contains([]string{"Complete", "Failed"}, o.Field("status", "phase"))
	})
	if plan.Field("status", "phase") != "Complete" {
		t.Fatalf("the InstallPlan of %s failed: %.2000s", csv, plan.Field("status", "conditions"))
	}
	stored, err := json.Marshal(plan.Object)
	harness.Check(t, err)
	t.Logf("the InstallPlan of %s takes %d bytes", csv, len(stored))
	return plan
}

func isTrimmed(findings []catalog.Finding, csv string) bool {
	return slices.ContainsFunc(findings, func(f catalog.Finding) bool {
		return f.Code == "large-bundle" && strings.Contains(f.Message, csv) && strings.Contains(f.Message, "without their descriptions")
	})
}

func TestTodaysLargeBundlesInstallFromAFolder(t *testing.T) {
	c := sharedCluster(t)
	dir := harness.Operators2026(t, "argocd-operator/0.18.0", "sailoperator/1.30.3")
	d := harness.StartDaemon(t, "sources:\n"+ocitest.Entry("large", "type: directory", "path: "+dir))
	settleCleanly(t, d, "large")
	for name, csv := range map[string]string{"argocd-operator": "argocd-operator.v0.18.0", "sailoperator": "sailoperator.v1.30.3"} {
		t.Run(name, func(t *testing.T) {
			if findings := d.Source("large").Findings; !isTrimmed(findings, csv) {
				t.Errorf("no finding says that %s lost its descriptions: %+v", csv, findings)
			}
			namespace := c.Namespace(t, name)
			c.CatalogSource(t, namespace, "large", d.GRPC)
			c.Subscribe(t, namespace, name, namespace, "large")
			completePlan(t, c, namespace, csv)
			c.Delete(t, cluster.CSVs, namespace, csv)
		})
	}
}

// The text is of the characters that grow most when they are escaped, so that this holds the estimate against OLM and etcd.
func TestTheLargestBundleThatKeepsItsDescriptionsInstalls(t *testing.T) {
	c, operator := sharedCluster(t), sample.New("brim", "1.0.0")
	bundle := func(repeats int) []archive.File {
		files := operator.Bundle(operator.Versions[0], "stable")
		description := fmt.Appendf(nil, "type: object\n          description: '%s'\n", strings.Repeat(`<"a"&\>`, repeats))
		files[1].Data = bytes.Replace(files[1].Data, []byte("type: object\n"), description, 1)
		return files
	}
	fits, past := 0, 1<<16
	for past-fits > 64 {
		middle := (fits + past) / 2
		if _, findings := lint.Compile(bundle(middle), lint.Options{}); len(findings) == 0 {
			fits = middle
		} else {
			past = middle
		}
	}
	d := harness.StartDaemon(t, "sources:\n"+ocitest.Entry("brim", "type: directory", "path: "+harness.WriteFiles(t, t.TempDir(), bundle(fits))))
	settleCleanly(t, d, "brim")
	namespace := c.Namespace(t, "brim")
	c.CatalogSource(t, namespace, "brim", d.GRPC)
	c.Subscribe(t, namespace, "brim", namespace, "brim")
	if stored, err := json.Marshal(completePlan(t, c, namespace, "brim.v1.0.0").Object); err != nil || len(stored) < 1400<<10 {
		t.Errorf("descriptions are dropped from a plan of %d bytes, which is far from etcd's limit (%v)", len(stored), err)
	}
}
