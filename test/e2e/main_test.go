//go:build e2e

// Package e2e tests the binary against a real API server and a real OLM.
package e2e

import (
	"os"
	"sync"
	"testing"

	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

var shared struct {
	once    sync.Once
	cluster cluster.Cluster
	started bool
}

func TestMain(m *testing.M) {
	code := harness.Main(m)
	shared.cluster.Stop()
	os.Exit(code)
}

// sharedCluster returns the cluster with OLM that all the tests use, and starts it for the first.
func sharedCluster(t testing.TB) *cluster.Cluster {
	t.Helper()
	shared.once.Do(func() {
		shared.cluster.Start(t, cluster.Options{OLM: true})
		shared.started = true
	})
	if !shared.started {
		harness.Missing(t, "the cluster did not start; the first test that needed it says why")
	}
	return &shared.cluster
}
