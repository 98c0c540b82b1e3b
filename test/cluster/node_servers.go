package cluster

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/test/harness"
)

// This file starts the servers that read catalogs for users. Each expects to be in a pod.

// startAsInAPod starts a program that lasts for the test, with a ServiceAccount's files where a pod has them.
func (c *Cluster) startAsInAPod(t testing.TB, env []string, program string, args ...string) {
	t.Helper()
	const files = "/var/run/secrets/kubernetes.io/serviceaccount"
	c.Kubectl(t, "-n", GlobalNamespace, "create", "serviceaccount", program)
	c.Kubectl(t, "create", "clusterrolebinding", program, "--clusterrole=cluster-admin", "--serviceaccount="+GlobalNamespace+":"+program)
	authority, err := os.ReadFile(c.Certificate())
	harness.Check(t, err)
	harness.WriteFile(t, filepath.Join(files, "ca.crt"), string(authority))
	harness.WriteFile(t, filepath.Join(files, "token"), strings.TrimSpace(c.Kubectl(t, "-n", GlobalNamespace, "create", "token", program).Stdout))
	host, port, _ := net.SplitHostPort(c.address)
	command := exec.CommandContext(t.Context(), harness.Tool(t, program, nodeHint), args...)
	command.Env = slices.Concat(os.Environ(), env, []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port})
	harness.Start(t, command)
}

// StartPackageServer starts OLM's packageserver, and returns the URL of the PackageManifests that a namespace sees.
func (c *Cluster) StartPackageServer(t testing.TB, namespace string) string {
	t.Helper()
	c.startAsInAPod(t, nil, "package-server", "--global-namespace", GlobalNamespace, "--secure-port=5443", "--authentication-skip-lookup",
		"--tls-cert-file", c.Certificate(), "--tls-private-key-file", c.privateKey())
	return "https://" + NodeAddress + ":5443/apis/packages.operators.coreos.com/v1/namespaces/" + namespace + "/packagemanifests"
}

// StartCatalogd starts OLM v1's catalog server, and returns the URL under which it serves each ClusterCatalog.
func (c *Cluster) StartCatalogd(t testing.TB) string {
	t.Helper()
	module := harness.Exec(t, "go", "list", "-C", filepath.Join(harness.Root(), "test", "tools", "catalogd"), "-m", "-f", "{{.Dir}}",
		"github.com/operator-framework/operator-controller").Expect(t, 0)
	c.Kubectl(t, "create", "-f", filepath.Join(strings.TrimSpace(module.Stdout), "helm", "olmv1", "base", "catalogd", "crd", "standard"))
	c.AwaitCRDs(t)
	home, authorities := t.TempDir(), t.TempDir()
	harness.WriteFile(t, filepath.Join(home, ".config", "containers", "policy.json"), `{"default": [{"type": "insecureAcceptAnything"}]}`)
	harness.Check(t, os.Symlink(c.Certificate(), filepath.Join(authorities, "node.crt")))
	c.startAsInAPod(t, []string{"HOME=" + home}, "catalogd", "--system-namespace", GlobalNamespace, "--cache-dir", t.TempDir(), "--pull-cas-dir", authorities,
		"--tls-cert", c.Certificate(), "--tls-key", c.privateKey())
	return "https://" + NodeAddress + ":8443/catalogs"
}

// Fetch returns the body of a 200 reply, or "" for any other outcome. It asks as the cluster's admin.
func (c *Cluster) Fetch(t testing.TB, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	harness.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	// A connection that was kept would go on to a pod that has left the Service.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}
