//go:build e2e

package e2e

import (
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/harness"
)

func TestOLMInstallsFromADaemonWithNoClusterAccess(t *testing.T) {
	c, registry := sharedCluster(t), harness.NewRegistry(t)
	registry.PushOperator("plain", "1.0.0", sample.New("standalone", "1.0.0"))
	d := harness.StartDaemon(t, "sources:\n"+registry.Source("plain"))
	d.Settle("plain")
	namespace := c.Namespace(t, "standalone")
	c.CatalogSource(t, namespace, "plain", d.GRPC)
	c.Subscribe(t, namespace, "standalone", namespace, "plain")
	c.AwaitCSV(t, namespace, "standalone.v1.0.0")
}
