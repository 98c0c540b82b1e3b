//go:build node && long

package node

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"catalogsync/test/cluster"
	h "catalogsync/test/harness"
)

const firstRelease = "7cdcbbf"

func TestTheFirstReleaseUpgradesOnItsVolumes(t *testing.T) {
	sharedNode(t)
	binary := h.Tool(t, "catalogsync-"+firstRelease, "run `make node-tools`")
	checkout := t.TempDir()
	h.Exec(t, "sh", "-ec", `git -C "$0" archive "$1" deploy Dockerfile | tar -x -C "$2"`, h.Root(), firstRelease, checkout).Expect(t, 0)
	buildImage(t, checkout, binary, firstRelease)
	for kustomization, kind := range map[string]string{".": "deployment", "overlays/ha": "statefulset"} {
		t.Run(kind, func(t *testing.T) {
			in := newInstallation(t)
			in.push("kept", "1.0.0")
			in.apply(checkout, firstRelease, kustomization, in.apps.Source("main"))
			in.awaitRollout(kind)
			in.awaitServed("main", "kept")

			// With the registry down, only the volume can have what today's pods serve.
			in.apps.Break("", h.Reply(http.StatusBadRequest, ""))
			in.apply(h.Root(), todaysTag, kustomization, in.apps.Source("main"))
			in.awaitRollout(kind)
			for _, pod := range in.pods() {
				h.Equal(t, "the image", pod.Spec.Containers[0].Image, repository+":"+todaysTag)
				served, err := listOnce(t.Context(), pod.Status.PodIP+":50051")
				h.Check(t, err)
				h.Equal(t, "what "+pod.Name+" serves", served, []string{"kept"})
			}
			in.AwaitCSV(t, in.subscribe("main", "kept"), "kept.v1.0.0")
		})
	}
}

func (in *installation) helm(args ...string) {
	in.t.Helper()
	h.Exec(in.t, h.Tool(in.t, "helm", "install Helm"), append(args, "--kubeconfig", in.Kubeconfig, "--namespace", namespace, "--wait", "--timeout", h.Patience.String())...).Expect(in.t, 0)
}

// release runs `helm install` or `helm upgrade`. The sources are those of the value `config`.
func (in *installation) release(command, sources string, flags ...string) {
	in.t.Helper()
	values := h.WriteFile(in.t, filepath.Join(in.t.TempDir(), "values.yaml"), "config:\n  sources:\n  "+strings.ReplaceAll(sources, "\n", "\n  "))
	in.helm(append([]string{command, "catalogsync", filepath.Join(h.Root(), "deploy", "chart"), "--create-namespace", "--values", values,
		"--set", "image.repository=" + repository + ",image.tag=" + todaysTag}, flags...)...)
}

func TestHelm(t *testing.T) {
	in := newInstallation(t)
	in.push("charted", "1.0.0")
	in.push("mailer", "1.0.0")
	in.release("install", in.apps.Source("main"))
	in.awaitServed("main", "charted", "mailer")
	first := in.onlyPod()

	team := in.Namespace(t, "team")
	in.release("upgrade", in.apps.Source("main")+"catalogs:\n  - {name: theirs, sources: [main], targetNamespace: "+team+"}\n")
	in.AwaitConnected(t, team, "theirs")

	sources := in.apps.Source("main", "exclude: mailer")
	in.release("upgrade", sources)
	in.awaitServed("main", "charted")
	h.Eventually(t, "the dropped catalog's CatalogSource is gone", func() bool { return len(in.List(t, cluster.CatalogSources, team)) == 0 })
	h.Equal(t, "the pod after a change of config", in.onlyPod().UID, first.UID)

	in.helm("uninstall", "catalogsync")
	h.Eventually(t, "the pod is gone", func() bool { return len(in.pods()) == 0 })
	in.apps.Break("", h.Reply(http.StatusBadRequest, ""))
	in.release("install", sources)
	in.awaitServed("main", "charted")

	in.apps.SetFault(nil)
	in.Kubectl(t, "-n", namespace, "create", "secret", "generic", "quay", "--from-literal=token=basic dTpw")
	in.release("upgrade", in.apps.Source("main", "authorizationToken: {file: /etc/secrets/quay/token}"), "--set", "replicas=2,existingSecrets={quay}")
	in.awaitReplicas()
	in.awaitServed("main", "charted", "mailer")
	in.AwaitCSV(t, in.subscribe("main", "charted"), "charted.v1.0.0")
}

// Go is told that it has 32 processors, as on a large node, where it would compile that many bundles at once.
func TestTheDaemonStaysWithinItsMemoryLimit(t *testing.T) {
	in := newInstallation(t)
	in.release("install", folderSource("large", "announce: false"), "--set", "resources.limits.memory=256Mi", "--set-json", `env=[{"name": "GOMAXPROCS", "value": "32"}]`)
	in.fillFolder(h.Operators2026(t, "argocd-operator", "sailoperator"))
	h.Eventually(t, "the bundles are served", func() bool {
		in.onlyPod()
		return strings.Contains(in.get("/api/v1/graphs"), "sailoperator.v1.30.3")
	})
	h.Contains(t, in.get("/metrics"), "go_gc_gomemlimit_bytes 2.01326592e+08")
}
