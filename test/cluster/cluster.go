// Package cluster runs etcd, kube-apiserver and OLM's two operators as processes, and with Options.Node all that runs pods too.
// Without that there is no controller manager: nothing is garbage-collected, and no namespace finishes deleting.
package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"catalogsync/test/harness"
)

const assetsHint = "set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver and kubectl; `setup-envtest use -p path` prints one"

// Options says what a cluster has beside the API server.
type Options struct {
	// CRDs installs OLM's CRDs.
	CRDs bool
	// OLM also runs its operators, with the proxy and the stand-in for the kubelet.
	OLM bool
	// OpenShift, if set, is a release. OLM's openshift controller then runs as it does there, on stand-ins for the CRDs that it needs. Nothing is installed.
	OpenShift string
	// Node adds a real node, and OLM then needs neither stand-in. It works only under test/node/isolate.
	Node bool
	// NetworkPolicies makes the node enforce them.
	NetworkPolicies bool
}

// Cluster is a control plane with RBAC and Pod Security admission.
type Cluster struct {
	// Kubeconfig is the path of an admin's kubeconfig, and Client is that admin's client.
	Kubeconfig string
	Client     *dynamic.DynamicClient

	options                      Options
	dir, address, kubectl, token string
	ctx                          context.Context
	cancel                       context.CancelFunc
	processes                    []*exec.Cmd
	routes                       routes
}

// Start starts a cluster that stops with the test.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{}
	t.Cleanup(c.Stop)
	c.Start(t, options)
	return c
}

// Start starts a cluster that outlives the test. Call Stop, even if this fails.
func (c *Cluster) Start(t testing.TB, options Options) {
	t.Helper()
	c.options = options
	etcd, apiServer := harness.Tool(t, "etcd", assetsHint), harness.Tool(t, "kube-apiserver", assetsHint)
	c.kubectl = harness.Tool(t, "kubectl", assetsHint)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	var err error
	c.dir, err = os.MkdirTemp("", "catalogsync-cluster-")
	harness.Check(t, err)

	etcdURL, peerURL := "http://"+freeAddress(t), "http://"+freeAddress(t)
	c.run(t, nil, etcd, "--data-dir", c.path("etcd-data"), "--unsafe-no-fsync", "--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL)

	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	harness.Check(t, err)
	keyFile, reconciler := harness.WriteFile(t, c.path("accounts.key"), string(key)), "none"
	c.address, c.token = freeAddress(t), rand.Text()
	if options.Node {
		c.address, reconciler = NodeAddress+":6443", "lease"
		c.prepareNode(t)
	}
	host, port, _ := net.SplitHostPort(c.address)
	c.run(t, nil, apiServer, "--etcd-servers", etcdURL, "--cert-dir", c.dir, "--secure-port", port,
		"--bind-address", host, "--advertise-address", host, "--endpoint-reconciler-type", reconciler,
		"--service-cluster-ip-range", serviceRange, "--authorization-mode", "RBAC",
		"--token-auth-file", harness.WriteFile(t, c.path("tokens.csv"), c.token+",admin,admin,system:masters\n"),
		"--service-account-issuer", "https://"+c.address, "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--audit-policy-file", harness.WriteFile(t, c.path("audit.yaml"), auditPolicy), "--audit-log-path", c.path(auditLog))
	c.Kubeconfig = c.writeKubeconfig(t, c.path("kubeconfig"), c.address, c.token, "default")
	c.await(t, "the API server is ready", func() bool {
		if _, err := os.Stat(c.path("apiserver.key")); err != nil {
			return false
		}
		return c.Try(t, "get", "--raw", "/readyz").Code == 0
	})
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	harness.Check(t, err)
	config.QPS = -1
	c.Client, err = dynamic.NewForConfig(config)
	harness.Check(t, err)

	if options.Node {
		c.startNode(t)
	}
	if options.CRDs || options.OLM || options.OpenShift != "" {
		c.installCRDs(t)
	}
	if options.OLM {
		c.startOLM(t)
	} else if options.OpenShift != "" {
		c.startOpenShiftController(t)
	}
}

// Stop ends the processes and deletes their files.
func (c *Cluster) Stop() {
	if c.cancel == nil {
		return
	}
	c.cancel()
	for _, process := range c.processes {
		_ = process.Wait()
	}
	os.RemoveAll(c.dir)
}

// Log returns the end of what one of the cluster's programs has printed, such as kube-apiserver, catalog or olm.
func (c *Cluster) Log(program string) string {
	log := c.WholeLog(program)
	return log[max(0, len(log)-3000):]
}

// WholeLog is Log from the start.
func (c *Cluster) WholeLog(program string) string {
	log, _ := os.ReadFile(c.path(program + ".log"))
	return string(log)
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) run(t testing.TB, env []string, program string, args ...string) {
	t.Helper()
	log, err := os.Create(c.path(filepath.Base(program) + ".log"))
	harness.Check(t, err)
	defer log.Close()
	command := exec.CommandContext(c.ctx, program, args...)
	command.Env, command.Stdout, command.Stderr = slices.Concat(os.Environ(), env), log, log
	command.SysProcAttr = dieWithParent()
	harness.Check(t, command.Start())
	c.processes = append(c.processes, command)
}

// await is harness.Eventually, with the processes' logs if it gives up.
func (c *Cluster) await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	met := false
	defer func() {
		for _, process := range c.processes {
			if name := filepath.Base(process.Path); !met && name != "etcd" {
				t.Logf("the output of %s ends:\n%s", name, c.Log(name))
			}
		}
	}()
	harness.Eventually(t, what, condition)
	met = true
}

func (c *Cluster) writeKubeconfig(t testing.TB, path, address, token, namespace string) string {
	t.Helper()
	harness.Check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: fmt.Sprint("https://", address), CertificateAuthority: c.path("apiserver.crt")}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: namespace}},
		CurrentContext: "test",
	}, path))
	return path
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Check(t, err)
	return listener
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener := listen(t)
	defer listener.Close()
	return listener.Addr().String()
}
