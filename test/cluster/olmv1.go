package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/test/harness"
)

// The resources of OLM v1.
var (
	Extensions      = Resource{Group: "olm.operatorframework.io", Version: "v1", Resource: "clusterextensions"}
	ClusterCatalogs = Resource{Group: "olm.operatorframework.io", Version: "v1", Resource: "clustercatalogs"}
)

// Installer is the ServiceAccount for a ClusterExtension to name. It need not exist, and may do anything.
const Installer = "olm.synthetic-user"

// Both programs read a token from where a pod has it, so each gets a /var/run of its own.
const withToken = `#!/bin/sh
exec unshare --map-root-user --mount sh -ec '
	files=/var/run/secrets/kubernetes.io/serviceaccount
	mount -t tmpfs tmpfs /var/run
	mkdir -p $files
	cp "$HOME/token" $files
	exec "$@"' sh %q "$@"
`

// StartOLMv1 starts catalogd and operator-controller, of the release in test/tools/olmv1. They pull from the registry over plain HTTP.
// catalogd's webhook is not registered, so a ClusterCatalog must bring the label with its name.
//
// Two feature gates bring that release closer to v1.11, which takes webhooks and installs with its own rights.
func (c *Cluster) StartOLMv1(t testing.TB, registry string) {
	t.Helper()
	const namespace = "olmv1-system"
	module := harness.Exec(t, "go", "list", "-C", filepath.Join(harness.Root(), "test", "tools", "olmv1"), "-m", "-f", "{{.Dir}}",
		"github.com/operator-framework/operator-controller").Expect(t, 0)
	for _, program := range []string{"catalogd", "operator-controller"} {
		c.Kubectl(t, "create", "-k", filepath.Join(strings.TrimSpace(module.Stdout), "config", "base", program, "crd", "standard"))
	}
	c.AwaitCRDs(t)
	c.Kubectl(t, "create", "namespace", namespace)
	c.Kubectl(t, "create", "serviceaccount", "olmv1", "-n", namespace)
	c.Kubectl(t, "create", "clusterrolebinding", "olmv1", "--clusterrole=cluster-admin", "--group=olm:clusterextensions")

	home, authorities := c.path("olmv1"), t.TempDir()
	harness.WriteFile(t, filepath.Join(home, "token"), strings.TrimSpace(c.Kubectl(t, "create", "token", "olmv1", "-n", namespace).Stdout))
	settings := filepath.Join(home, ".config", "containers")
	harness.WriteFile(t, filepath.Join(settings, "policy.json"), `{"default": [{"type": "insecureAcceptAnything"}]}`)
	harness.WriteFile(t, filepath.Join(settings, "registries.conf"), fmt.Sprintf("[[registry]]\nlocation = %q\ninsecure = true\n", registry))
	harness.Check(t, os.Symlink(c.Certificate(), filepath.Join(authorities, "catalogd.crt")))
	start := func(program string, args ...string) {
		// The prefix keeps this catalogd apart from the node's, which is of another release.
		tool := harness.Tool(t, "olmv1-"+program, "run `make doctor-parity`")
		script := harness.WriteFile(t, filepath.Join(home, program), fmt.Sprintf(withToken, tool))
		harness.Check(t, os.Chmod(script, 0o755))
		c.run(t, []string{"HOME=" + home, "TMPDIR=" + home, "KUBECONFIG=" + c.Kubeconfig}, script,
			append(args, "--system-namespace", namespace, "--health-probe-bind-address", "0")...)
	}
	address := freeAddress(t)
	start("catalogd", "--cache-dir", c.path("catalogd-cache"), "--catalogs-server-addr", address, "--external-address", address,
		"--tls-cert", c.Certificate(), "--tls-key", c.privateKey(), "--metrics-bind-address", "0", "--webhook-server-port", harness.FreePort(t))
	start("operator-controller", "--cache-path", c.path("operator-controller-cache"), "--catalogd-cas-dir", authorities,
		"--feature-gates", "WebhookProviderOpenshiftServiceCA=true,SyntheticPermissions=true")
}
