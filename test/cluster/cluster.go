// Package cluster runs etcd, kube-apiserver and OLM's two operators as processes on loopback.
// There are no nodes and no controller manager: nothing is garbage-collected, and no namespace finishes deleting.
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
}

// Cluster is a control plane with RBAC and Pod Security admission.
type Cluster struct {
	// Kubeconfig is the path of an admin's kubeconfig, and Client is that admin's client.
	Kubeconfig string
	Client     *dynamic.DynamicClient

	dir, address, kubectl string
	ctx                   context.Context
	cancel                context.CancelFunc
	processes             []*exec.Cmd
	routes                routes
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
	keyFile, token := harness.WriteFile(t, c.path("accounts.key"), string(key)), rand.Text()
	c.address = freeAddress(t)
	_, port, _ := net.SplitHostPort(c.address)
	c.run(t, nil, apiServer, "--etcd-servers", etcdURL, "--cert-dir", c.dir, "--secure-port", port,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none",
		"--service-cluster-ip-range", "10.96.0.0/16", "--authorization-mode", "RBAC",
		"--token-auth-file", harness.WriteFile(t, c.path("tokens.csv"), token+",admin,admin,system:masters\n"),
		"--service-account-issuer", "https://"+c.address, "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--audit-policy-file", harness.WriteFile(t, c.path("audit.yaml"), auditPolicy), "--audit-log-path", c.path(auditLog))
	c.Kubeconfig = c.writeKubeconfig(t, c.path("kubeconfig"), c.address, token, "default")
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

	if options.CRDs || options.OLM {
		c.installCRDs(t)
	}
	if options.OLM {
		c.startOLM(t)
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

// Log returns the end of what etcd, kube-apiserver, catalog or olm has printed.
func (c *Cluster) Log(program string) string {
	log, _ := os.ReadFile(c.path(program + ".log"))
	return string(log[max(0, len(log)-3000):])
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
