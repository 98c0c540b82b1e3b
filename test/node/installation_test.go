//go:build node

package node

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/cluster"
	"catalogsync/test/cnrtest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

const (
	namespace = "catalogsync"
	olm       = cluster.GlobalNamespace
	pollOften = "registryPoll: {interval: 2s}"
)

// installation is the daemon in the cluster, with the registries that it reads.
type installation struct {
	*cluster.Cluster
	t      *testing.T
	apps   *h.Registry
	images *ocitest.Registry
}

// newInstallation has installed nothing yet. All that the test installs is removed when it ends.
func newInstallation(t *testing.T) *installation {
	c := sharedNode(t)
	in := &installation{Cluster: c, t: t, images: ocitest.At(t, cluster.RegistryHost)}
	in.apps = h.StartRegistry(t, cnrtest.New(), func(handler http.Handler) *httptest.Server {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", cluster.NodeAddress+":80")
		h.Check(t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
		server.Start()
		return server
	})
	t.Cleanup(in.remove)
	return in
}

func (in *installation) remove() {
	if in.t.Failed() {
		in.t.Log(in.Try(in.t, "get", "pods,jobs,catalogsources,subscriptions,csv", "--all-namespaces").Stdout,
			in.Try(in.t, "get", "events", "--all-namespaces", "--field-selector", "type=Warning").Stdout,
			in.Try(in.t, "-n", namespace, "logs", "-l", "app.kubernetes.io/name=catalogsync", "--tail=30").Stdout, in.Log("catalog"))
	}
	in.Kubectl(in.t, "delete", "namespace", namespace, "--ignore-not-found")
	in.Kubectl(in.t, "delete", "catalogsources", "--all", "--all-namespaces")
	in.Kubectl(in.t, "delete", "rolebindings", "--all-namespaces", "--field-selector", "metadata.name=catalogsync-catalogs")
	in.Kubectl(in.t, "delete", "clusterrole", "catalogsync-catalogs", "--ignore-not-found")
	in.Kubectl(in.t, "delete", "clusterrole,clusterrolebinding", "catalogsync-installs", "--ignore-not-found")
}

// push pushes an operator to the app registry's namespace `main`, and the images that its versions run.
func (in *installation) push(name string, versions ...string) sample.Operator {
	operator := sample.New(name, versions...)
	in.pushPrograms(operator)
	in.apps.PushOperator("main", versions[len(versions)-1], operator)
	return operator
}

// pushBundles pushes an operator as bundle images, and returns the entry of `sources` that reads them as `images`.
func (in *installation) pushBundles(name string, versions ...string) string {
	operator := sample.New(name, versions...)
	in.pushPrograms(operator)
	for _, version := range operator.Versions {
		in.images.Push("bundles/"+name+":"+version.Version, ocitest.Bundle(in.t, operator.Bundle(version, "stable")))
	}
	return ocitest.Entry("images", "type: oci", "endpoint: "+cluster.RegistryHost, "registryNamespace: bundles", "repositories: "+name, pollOften)
}

func (in *installation) pushPrograms(operator sample.Operator) {
	for _, version := range operator.Versions {
		in.PushIdleImage(in.t, cluster.RegistryHost+"/samples/"+operator.Name+":v"+version.Version)
	}
}

// apply follows docs/guides/install.md in a copy of a checkout's deploy/: it names the image and the sources, and applies a kustomization.
func (in *installation) apply(checkout, tag, kustomization, sources string) {
	in.t.Helper()
	dir := in.t.TempDir()
	h.Exec(in.t, "cp", "-R", filepath.Join(checkout, "deploy")+"/.", dir).Expect(in.t, 0)
	edit := func(name, pattern, replacement string) {
		text, err := os.ReadFile(filepath.Join(dir, "base", name))
		h.Check(in.t, err)
		h.WriteFile(in.t, filepath.Join(dir, "base", name), regexp.MustCompile(pattern).ReplaceAllLiteralString(string(text), replacement))
	}
	edit("kustomization.yaml", `(?s)newName: .*`, "newName: "+repository+"\n    newTag: "+tag+"\n")
	edit("config.yaml", `(?s)sources:.*`, strings.ReplaceAll("sources:\n"+sources, "\n", "\n    "))
	h.Equal(in.t, "kubectl's warnings", in.Kubectl(in.t, "apply", "-k", filepath.Join(dir, kustomization)).Stderr, "")
}

// install applies today's base, and waits for its pod.
func (in *installation) install(sources string) {
	in.t.Helper()
	in.apply(h.Root(), todaysTag, ".", sources)
	in.awaitRollout("deployment")
}

func (in *installation) awaitRollout(kind string) {
	in.t.Helper()
	in.Kubectl(in.t, "-n", namespace, "rollout", "status", kind+"/catalogsync", "--timeout", h.Patience.String())
}

func (in *installation) pods() (pods []corev1.Pod) {
	for _, object := range in.List(in.t, cluster.Pods, namespace) {
		var pod corev1.Pod
		if h.Check(in.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod)); pod.Labels["app.kubernetes.io/name"] == "catalogsync" {
			pods = append(pods, pod)
		}
	}
	return pods
}

// onlyPod returns the daemon's one pod, and fails the test if its container has ever restarted.
func (in *installation) onlyPod() corev1.Pod {
	in.t.Helper()
	pods := in.pods()
	h.Equal(in.t, "the number of pods", len(pods), 1)
	h.Equal(in.t, "the restarts", pods[0].Status.ContainerStatuses[0].RestartCount, 0)
	return pods[0]
}

// get asks the daemon through its Service, and returns "" if that fails.
func (in *installation) get(path string) string {
	return in.Fetch(in.t, "http://catalogsync."+namespace+".svc:8080"+path)
}

// awaitStatus waits until the daemon's status meets a condition, and returns it.
func (in *installation) awaitStatus(what string, condition func(status.Status) bool) (state status.Status) {
	in.t.Helper()
	h.Eventually(in.t, what, func() bool {
		state = status.Status{}
		return json.Unmarshal([]byte(in.get("/api/v1/status")), &state) == nil && condition(state)
	})
	return state
}

// awaitServed waits until OLM is connected to a catalog, and its Service lists just those packages.
func (in *installation) awaitServed(catalog string, packages ...string) {
	in.t.Helper()
	address := in.AwaitConnected(in.t, olm, catalog).Field("spec", "address")
	h.Eventually(in.t, catalog+" serves "+strings.Join(packages, ", "), func() bool {
		served, err := listOnce(in.t.Context(), address)
		return err == nil && slices.Equal(served, packages)
	})
}

// subscribe installs a package in a namespace of its own, and returns that namespace.
func (in *installation) subscribe(catalog, pkg string, settings ...string) string {
	in.t.Helper()
	in.AwaitConnected(in.t, olm, catalog)
	team := in.Namespace(in.t, "team")
	in.t.Cleanup(func() { in.Kubectl(in.t, "delete", "namespace", team, "--wait=false") })
	in.Subscribe(in.t, team, pkg, olm, catalog, settings...)
	return team
}
