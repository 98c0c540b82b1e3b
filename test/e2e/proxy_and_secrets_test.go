//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/test/cluster"
	"catalogsync/test/cnrtest"
	"catalogsync/test/harness"
)

func TestTheChartMountsTrustedCAsAndOpensTheProxysPort(t *testing.T) {
	t.Parallel()
	rendered := func(values string) string {
		return helmTemplate(t, "own", "--set-json", chartSources, "--set", values).Expect(t, 0).Stdout
	}
	const mount = "mountPath: /etc/pki/tls/certs"
	harness.Contains(t, rendered("openshift=true"), mount, "name: catalogsync-trusted-ca", "key: ca-bundle.crt", `inject-trusted-cabundle: "true"`)
	own := rendered("trustedCAConfigMap=ours,env[0].name=HTTPS_PROXY,env[0].value=http://me:1@proxy.example.com:3128/")
	harness.Contains(t, own, mount, `configMap: {name: "ours"}`, "{port: 3128}", "{port: 443}")
	expectEqual(t, "a mount with no CAs", strings.Contains(rendered("replicas=1"), mount), false)
}

func TestAnOperatorSourceNamesOnlyASecretThatItsAuthorMayRead(t *testing.T) {
	t.Parallel()
	const namespace = "openshift-marketplace"
	c := cluster.Start(t, cluster.Options{})
	kubectl := func(command string) harness.Output {
		return c.Try(t, append(strings.Fields(command), "-n", namespace)...)
	}
	for _, name := range []string{"olm", namespace} {
		c.Kubectl(t, "create", "namespace", name)
	}
	c.Kubectl(t, "apply", "-k", deployPath("overlays", "legacy"))
	c.AwaitCRDs(t)
	kubectl("create role author --verb=get,create,patch --resource=operatorsources").Expect(t, 0)
	kubectl("create role reader --verb=get --resource=secrets --resource-name=mine").Expect(t, 0)
	for _, role := range []string{"author", "reader"} {
		kubectl("create rolebinding "+role+" --user=ann --role="+role).Expect(t, 0)
	}
	c.Kubectl(t, "apply", "-f", filepath.Join(harness.Root(), "examples", "legacy-operatorsource.yaml"))
	patch := func(spec string) string {
		return `patch operatorsource my-operators --type=merge -p {"spec":` + spec + "}"
	}
	const asAnn, refusal = " --as=ann --dry-run=server", "Only someone who may read a Secret"
	theirs := patch(`{"authorizationToken":{"secretName":"theirs"}}`)
	harness.Eventually(t, "the policy is in force", func() bool { return strings.Contains(kubectl(theirs+asAnn).Stderr, refusal) })
	kubectl(patch(`{"authorizationToken":{"secretName":"mine"}}`)+asAnn).Expect(t, 0)

	kubectl(theirs).Expect(t, 0)
	kubectl(patch(`{"publisher":"Ann"}`)+asAnn).Expect(t, 0)
	harness.Contains(t, kubectl(patch(`{"endpoint":"https://ann.example.com/cnr"}`)+asAnn).Expect(t, 1).Stderr, refusal)
	harness.Contains(t, kubectl(patch(`{"registryNamespace":"private"}`)+asAnn).Expect(t, 1).Stderr, refusal)
}

func TestAServiceAccountsTokenIsNeverSentToARegistry(t *testing.T) {
	p := deployApart(t, "overlays/legacy")
	p.registry.PushOperator("mine", "1.0.0", sample.New("a", "1.0.0"))
	p.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, stringData: {token: %q},
		metadata: {name: account, namespace: %s, annotations: {kubernetes.io/service-account.name: catalogsync}}}`,
		cnrtest.Token("robot", "password"), p.namespace))
	p.registry.SetPassword("robot", "password")
	p.start("")
	p.operatorSource("mine", "", "authorizationToken: {secretName: account}")
	p.awaitPhase(cluster.OperatorSources, "mine", "Configuring", "never sent to a registry")
}
