//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestAPullSecretMayBeADockercfg(t *testing.T) {
	p := deployApart(t, ".")
	images, operator := ocitest.New(t), sample.New("imaged", "1.0.0")
	images.Push("bundles/imaged:v1.0.0", ocitest.Bundle(t, operator.Bundle(operator.Versions[0], "stable")))
	images.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if _, password, _ := request.BasicAuth(); password != "a-secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
			registry = harness.Reply(http.StatusUnauthorized, "")
		}
		registry.ServeHTTP(w, request)
	})
	login := fmt.Sprintf(`{%q: {"username": "robot", "password": "a-secret"}}`, images.Host)
	p.Kubectl(t, "create", "secret", "generic", "pull", "-n", p.namespace, "--type=kubernetes.io/dockercfg", "--from-literal=.dockercfg="+login)
	d := p.start("sources:\n" + images.Source("images", "bundles", "authorizationToken: {secretName: pull}"))
	expectEqual(t, "phase", d.Settle("images").Phase, status.Succeeded)
	expectEqual(t, "head", d.Head("images", "imaged"), "imaged.v1.0.0")
}

func TestAServiceAccountsTokenIsNotALogin(t *testing.T) {
	p := deployApart(t, ".")
	p.Kubectl(t, "create", "serviceaccount", "builder", "-n", p.namespace)
	secret := harness.WriteFile(t, filepath.Join(t.TempDir(), "secret.yaml"), `
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {name: builder, annotations: {kubernetes.io/service-account.name: builder}}
stringData: {token: made-up}
`)
	p.Kubectl(t, "create", "-n", p.namespace, "-f", secret)
	d := p.start("sources:\n" + p.registry.Source("main", "authorizationToken: {secretName: builder}"))
	harness.Contains(t, d.Settle("main").Message, "never sent to a registry")
	expectEqual(t, "requests", len(p.registry.TakeRequests()), 0)
}
