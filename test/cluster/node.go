package cluster

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"catalogsync/test/harness"
)

// test/node/isolate gives the node's network these addresses.
const (
	// NodeAddress is where pods reach a server of the test's own.
	NodeAddress      = "10.244.0.1"
	podRange         = "10.244.0.0/24"
	serviceRange     = "10.96.0.0/16"
	apiServerService = "10.96.0.1"
	nodeName         = "node"
)

// RegistryHost is the node's registry. The sample operators name their images there.
const RegistryHost = "registry.example.com"

const (
	nodeHint    = "see docs/development.md for the parts of a node"
	volumeCount = 40
)

// Certificate is the path of the one certificate that all the node's servers have, with its authority.
func (c *Cluster) Certificate() string { return c.path("apiserver.crt") }

// ContainerdHosts is the folder of containerd's settings for each registry, which it reads at every pull.
func (c *Cluster) ContainerdHosts() string { return c.path("certs.d") }

func (c *Cluster) privateKey() string { return c.path("apiserver.key") }

func (c *Cluster) prepareNode(t testing.TB) {
	t.Helper()
	if os.Getenv("CATALOGSYNC_ISOLATED") == "" {
		t.Fatal("a kubelet changes the machine that it runs on, so run this through `make e2e-node`")
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(nodeName, []net.IP{net.ParseIP(NodeAddress), net.ParseIP(apiServerService)}, []string{RegistryHost})
	harness.Check(t, err)
	harness.WriteFile(t, c.Certificate(), string(certificate))
	harness.WriteFile(t, c.privateKey(), string(key))
	harness.Check(t, os.Setenv("SSL_CERT_FILE", c.Certificate())) // The cluster outlives the test that starts it.
}

// settings writes a config file, in which $NAME stands for a path or an address of this node.
func (c *Cluster) settings(t testing.TB, name, text string) string {
	t.Helper()
	values := map[string]string{
		"DIR": c.dir, "NODE": NodeAddress, "PODS": podRange, "REGISTRY": RegistryHost, "IDLE": IdleImage, "CERTIFICATE": c.Certificate(), "KEY": c.privateKey(),
		"KUBECONFIG": c.Kubeconfig, "PLUGINS": filepath.Dir(harness.Tool(t, "host-local", nodeHint)),
	}
	return harness.WriteFile(t, c.path(name), os.Expand(text, func(key string) string { return values[key] }))
}

func (c *Cluster) startNode(t testing.TB) {
	t.Helper()
	run := func(program string, args ...string) { c.run(t, nil, harness.Tool(t, program, nodeHint), args...) }
	kubeconfig := "--kubeconfig=" + c.Kubeconfig
	run("coredns", "-conf", c.settings(t, "Corefile", corefile))
	run("docker-registry", "serve", c.settings(t, "registry.yaml", registrySettings))
	c.settings(t, "cni/bridge.conflist", networkSettings)
	run("containerd", "--config", c.settings(t, "containerd.toml", containerdSettings))
	run("kube-controller-manager", kubeconfig, "--leader-elect=false", "--secure-port=0", "--flex-volume-plugin-dir", c.path("plugins"),
		"--service-account-private-key-file", c.path("accounts.key"), "--root-ca-file", c.Certificate(), "--pvclaimbinder-sync-period=1s")
	run("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0")
	c.await(t, "the registry and containerd listen", func() bool {
		_, err := os.Stat("/run/containerd/containerd.sock")
		return err == nil && Accepts(t, RegistryHost+":443")
	})
	c.PushIdleImage(t, IdleImage)
	run("kubelet", kubeconfig, "--config", c.settings(t, "kubelet.yaml", kubeletSettings), "--node-ip", NodeAddress)
	c.Await(t, Resource{Version: "v1", Resource: "nodes"}, "", nodeName, "is ready", func(o *Object) bool {
		return strings.Contains(o.Field("status", "conditions"), "status:True type:Ready")
	})
	// The zeros keep it from writing conntrack's settings, which are the whole machine's.
	run("kube-proxy", kubeconfig, "--cluster-cidr", podRange, "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	c.await(t, "Services are routed", func() bool { return Accepts(t, apiServerService+":443") })
	// kube-router writes the whole filter table back as it read it, which would undo the chains that kube-proxy is still making.
	if c.options.NetworkPolicies {
		run("kube-router", kubeconfig, "--run-firewall", "--run-router=false", "--run-service-proxy=false", "--enable-cni=false", "--service-cluster-ip-range", serviceRange)
	}
	c.addVolumes(t)
}

// Accepts reports whether something listens at an address.
func Accepts(t testing.TB, address string) bool {
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(t.Context(), "tcp", address)
	return err == nil && conn.Close() == nil
}

// addVolumes stands in for a provisioner. The volumes are `local` ones, which honour fsGroup, and only root may write to them at first.
func (c *Cluster) addVolumes(t testing.TB) {
	t.Helper()
	c.Apply(t, storageClass)
	for i := range volumeCount {
		name := fmt.Sprint("volume-", i)
		harness.Check(t, os.Mkdir(c.path(name), 0o755))
		c.Create(t, Resource{Version: "v1", Resource: "persistentvolumes"}, fmt.Sprintf(volume, name, c.path(name), nodeName))
	}
}

// VolumeOf returns the folder that a claim is bound to.
func (c *Cluster) VolumeOf(t testing.TB, namespace, claim string) string {
	t.Helper()
	bound := c.Await(t, Claims, namespace, claim, "is bound", func(o *Object) bool { return o.Field("spec", "volumeName") != "" })
	return c.path(bound.Field("spec", "volumeName"))
}
