//go:build node

// Package node tests the image and the manifests as pods on a real node, beside OLM. The tests take turns in the namespace that deploy/ names.
package node

import (
	"os"
	"path/filepath"
	"testing"

	"catalogsync/test/cluster"
	h "catalogsync/test/harness"
)

const (
	repository = cluster.RegistryHost + "/catalogsync"
	todaysTag  = "today"
)

var (
	// long is set by the build tag of that name, which adds tests, more rollouts, and an enforcer of NetworkPolicies.
	long    bool
	shared  cluster.Cluster
	started bool
)

func TestMain(m *testing.M) {
	code := h.Main(m)
	shared.Stop()
	os.Exit(code)
}

// sharedNode returns the cluster, and starts it for the first test.
func sharedNode(t *testing.T) *cluster.Cluster {
	t.Helper()
	if !started {
		if shared.Kubeconfig != "" {
			t.Fatal("the node did not start; the first test says why")
		}
		shared.Start(t, cluster.Options{OLM: true, Node: true, NetworkPolicies: long})
		buildImage(t, h.Root(), h.Binary(), todaysTag)
		started = true
	}
	return &shared
}

// buildImage runs a checkout's Dockerfile, and pushes the result. Its first stage would download Go,
// so a folder takes that stage's place, with the binary, and with the node's certificate as the only one to trust.
func buildImage(t *testing.T, checkout, binary, tag string) {
	t.Helper()
	stage, storage := t.TempDir(), t.TempDir()
	h.Exec(t, "install", binary, filepath.Join(stage, "catalogsync")).Expect(t, 0)
	h.Exec(t, "install", "-D", "-m", "644", shared.Certificate(), filepath.Join(stage, "etc", "ssl", "certs", "ca-certificates.crt")).Expect(t, 0)
	buildah := func(args ...string) {
		h.Exec(t, h.Tool(t, "buildah", "install the package buildah"), append([]string{"--root", storage, "--storage-driver", "vfs"}, args...)...).Expect(t, 0)
	}
	buildah("build", "--file", filepath.Join(checkout, "Dockerfile"), "--build-context", "build="+stage, "--tag", repository+":"+tag, t.TempDir())
	buildah("push", repository+":"+tag)
}
