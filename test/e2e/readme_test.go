//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/fbctest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// The README's steps run as they are written. The test gives the variables and the login in place of the user,
// and a process in place of the pod, whose image test/node builds and runs.
func TestTheReadmeLeadsToACatalogThatIsCuratedReviewedAndMirrored(t *testing.T) {
	// The README names its namespaces, so it gets a cluster of its own.
	c := cluster.Start(t, cluster.Options{CRDs: true})
	vendor, mirror := ocitest.Start(t, httptest.NewTLSServer), ocitest.Start(t, httptest.NewTLSServer)
	cache, programs := fbctest.New("cache", "1.0.0", "1.1.0"), map[string]string{}
	for i, version := range []string{"1.0.0", "1.1.0"} {
		programs[version] = vendor.Push("cache:v"+version, ocitest.Image(t, nil, ocitest.Layer(t, []archive.File{{Path: version}})))
		files := sample.Operator{Name: "cache"}.Bundle(sample.Version{Version: version, Image: programs[version]}, "stable")
		cache.Bundles[i].Image = vendor.Push("cache-bundle:v"+version, ocitest.Bundle(t, files))
	}
	vendor.Push("index:latest", fbctest.ImageOf(t, cache, fbctest.New("mailer", "1.0.0")))
	mirror.SetFault(needsLogin("admin", "secret"))

	shell, home := harness.NewShell(t), t.TempDir()
	shell.Trust(vendor.Server)
	harness.Check(t, os.Symlink(deployPath(), filepath.Join(shell.Dir, "deploy")))
	logins := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, mirror.Host, base64.StdEncoding.EncodeToString([]byte("admin:secret")))
	harness.WriteFile(t, filepath.Join(home, "auth.json"), logins)
	trust := shell.Env[len(shell.Env)-1]
	// Each block runs in a shell of its own, so what the README exports is given here too.
	shell.Env = append(shell.Env, "HOME="+home, "KUBECONFIG="+c.Kubeconfig, "LOGINS="+logins,
		"INDEX="+vendor.Host+"/index:latest", "PACKAGE=cache", "MIRROR="+mirror.Host+"/olm")

	expectServed := func(d *harness.Daemon) {
		t.Helper()
		harness.Eventually(t, "prod serves the approved version", func() bool { return d.Catalog("prod").Bundles > 0 })
		bundles := d.Dial("prod").Bundles()
		expectEqual(t, "the number of bundles", len(bundles), 1)
		expectEqual(t, "the bundle's image", bundles[0].BundlePath, mirror.Host+"/"+inMirror(cache.Bundles[1].Image))
	}
	for _, step := range harness.ReadGuide(t, "../README.md") {
		switch {
		case step.Script == "", strings.HasPrefix(step.Script, "make "):
		case step.StartsDaemon():
			d := shell.StartDaemon(step.Script, "config.yaml")
			expectServed(d)
			harness.Contains(t, d.Get("/catalogs/prod/packages/cache"), "kind: Subscription")
			d.Stop()
		default:
			shell.Run(step.Script)
		}
	}
	harness.Contains(t, shell.Run("cat nodes/idms.yaml nodes/itms.yaml"), "source: "+vendor.Host+"/cache\n")

	env := append(podEnv(t, c), trust, "KUBECONFIG="+c.Account(t, "catalogsync", "catalogsync").Kubeconfig)
	config := c.Kubectl(t, "-n", "catalogsync", "get", "configmap", "catalogsync", "-o", `jsonpath={.data.config\.yaml}`).Stdout
	expectServed(harness.StartDaemon(t, config, env...))
	c.Await(t, cluster.CatalogSources, "olm", "prod", "exists", (*cluster.Object).Exists)
	expectEqual(t, "the number of CatalogSources", len(c.List(t, cluster.CatalogSources, "olm")), 1)

	mirror.SetFault(nil)
	expectEqual(t, "the mirror has the bundle", mirror.Has(inMirror(cache.Bundles[1].Image)), true)
	expectEqual(t, "the mirror has the operator", mirror.Has(inMirror(programs["1.1.0"])), true)
}

func inMirror(image string) string { return "olm/" + strings.Replace(image, ":", "-", 1) }

func needsLogin(user, password string) harness.Fault {
	return func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if givenUser, given, _ := request.BasicAuth(); givenUser == user && given == password {
			registry.ServeHTTP(w, request)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// podEnv returns the variables that a kubelet would give the installed daemon, but for its volume and its ports.
func podEnv(t *testing.T, c *cluster.Cluster) (env []string) {
	field := func(kind, name, path string) string {
		return c.Kubectl(t, "-n", "catalogsync", "get", kind, name, "-o", "jsonpath={"+path+"}").Stdout
	}
	var variables []corev1.EnvVar
	harness.Check(t, json.Unmarshal([]byte(field("deployment", "catalogsync", ".spec.template.spec.containers[0].env")), &variables))
	for _, variable := range variables {
		if variable.ValueFrom != nil {
			secret := variable.ValueFrom.SecretKeyRef
			value, err := base64.StdEncoding.DecodeString(field("secret", secret.Name, ".data."+secret.Key))
			harness.Check(t, err)
			variable.Value = string(value)
		}
		if variable.Name != "CATALOGSYNC_DATADIR" && !strings.HasPrefix(variable.Name, "CATALOGSYNC_LISTEN_") {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	return env
}
