package installs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	d "catalogsync/test/dumptest"
	h "catalogsync/test/harness"
)

func dumpFlag(t *testing.T, name, text string) string {
	return "--cluster=" + name + "=" + h.WriteFile(t, filepath.Join(t.TempDir(), "dump"), text)
}

func document(t *testing.T, object d.Object) string {
	data, err := yaml.Marshal(object)
	h.Check(t, err)
	return string(data)
}

func typedList(kind string, items ...d.Object) d.Object {
	return d.Object{"apiVersion": "operators.coreos.com/v1alpha1", "kind": kind + "List", "items": items}
}

func TestADumpGivesOneResultHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	objects := []d.Object{d.Subscription("tea", "prod", "kettle", "hot"), d.CSV("tea", "hot", "1.1.0")}
	asPowerShell := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		h.Check(t, err)
		return encoded
	}
	gathered := t.TempDir()
	for name, text := range map[string]string{
		"namespaces/tea/operators.coreos.com/subscriptions/kettle.yaml":       "---\n" + document(t, objects[0]),
		"namespaces/tea/operators.coreos.com/subscriptions.yaml":              document(t, typedList("Subscription", objects[0])),
		"namespaces/tea/operators.coreos.com/clusterserviceversions/hot.yaml": document(t, objects[1]),
		"cluster-scoped-resources/core/nodes/a.yaml":                          "{apiVersion: v1, kind: Node, metadata: {name: a}}",
		"monitoring/prometheus/rules.json":                                    `{"status": "succ`,
	} {
		h.WriteFile(t, filepath.Join(gathered, "quay-io-sha256-1", name), text)
	}
	knative := d.Parse("{apiVersion: messaging.knative.dev/v1, kind: Subscription, metadata: {name: events}}")
	args := []string{
		"--cluster=must-gather=" + gathered,
		dumpFlag(t, "YAML", d.YAML(objects...)),
		dumpFlag(t, "JSON", d.JSON(objects...)),
		dumpFlag(t, "YAML from PowerShell", asPowerShell(d.YAML(objects...))),
		dumpFlag(t, "JSON from PowerShell", asPowerShell(d.JSON(objects...))),
		dumpFlag(t, "JSON with a byte order mark", "\uFEFF"+d.JSON(objects...)),
		dumpFlag(t, "documents", document(t, objects[0])+"---\n"+document(t, objects[1])),
		dumpFlag(t, "joined JSON", d.JSON(objects[0])+d.JSON(objects[1])),
		dumpFlag(t, "joined YAML", d.YAML(objects[0])+d.YAML(objects[1])),
		dumpFlag(t, "no OLM v1", d.YAML(objects...)+"error: the server doesn't have a resource type \"clusterextensions\"\n"),
		dumpFlag(t, "another project's kind", d.YAML(append(objects, knative)...)),
	}
	got := judge(t, 0, append(args, "--config", kettleConfig(t))...)
	h.Equal(t, "the installs", len(got.Installs)+len(got.NotJudged), len(args))
	for _, each := range got.Installs {
		h.Equal(t, each.Cluster, []string{each.Namespace, each.Package, each.Version, each.State}, []string{"tea", "kettle", "1.1.0", "blocked"})
	}
}

func TestABadDumpIsNamedAndTheOthersAreReported(t *testing.T) {
	t.Parallel()
	objects := append(d.Installed("prod", "kettle", "1.2.0"), d.Installed("prod", "lamp", "1.0.0")...)
	asYAML, asJSON := d.YAML(objects...), d.JSON(objects...)
	twice := func(uid string) d.Object {
		return d.Subscription("a", "prod", "kettle", "kettle.v1.2.0").With("metadata.uid", uid)
	}
	manifest := d.Subscription("a", "prod", "kettle", "")
	delete(manifest, "status")
	bad := []struct{ text, says string }{
		{"", "no Kubernetes object"},
		{"error: You must be logged in to the server (Unauthorized)\n", "no Kubernetes object"},
		{"NAME     PACKAGE   SOURCE   CHANNEL\nkettle   kettle    prod     stable\n", "no Kubernetes object"},
		{d.YAML(), "no Subscription and no ClusterExtension"},
		{d.YAML(objects[1]), "no Subscription and no ClusterExtension"},
		{d.YAML(d.Parse("{apiVersion: v1, kind: Pod, metadata: {name: a}}")), "no Subscription and no ClusterExtension"},
		{asYAML[:strings.LastIndex(asYAML, "- apiVersion")], "cut short"},
		{asYAML[:strings.LastIndex(asYAML, "ist\n")], "cut short"},
		{asYAML[:strings.LastIndex(asYAML, "kind: List")] + asYAML, "cut short"},
		{asJSON[:len(asJSON)/2], "cut short"},
		{document(t, typedList("Subscription", objects[0]).With("metadata.continue", "abc")), "one page"},
		{asYAML + "---\n{broken\n", "document 2"},
		{asYAML + "Error from server (Forbidden): clusterextensions.olm.operatorframework.io is forbidden\n", "kubectl failed"},
		{asYAML + "error: You must be logged in to the server (Unauthorized)\n", "kubectl failed"},
		{document(t, objects[0]) + document(t, objects[2]), "--- between them"},
		{"\x1f\x8b\x08\x00", "unpack it"},
		{d.YAML(manifest), "no dump"},
		{d.YAML(twice("1"), twice("2")), "two clusters"},
		{d.YAML(d.Subscription("a", "prod", "kettle", "kettle.v1.2.0").With("spec.channel", 4.1)), "spec.channel is a number"},
	}
	args := []string{"--config", kettleConfig(t)}
	for i, each := range bad {
		args = append(args, dumpFlag(t, fmt.Sprint("bad-", i), each.text))
	}
	args = append(args, "--cluster=missing="+filepath.Join(t.TempDir(), "missing"), "--cluster=empty="+t.TempDir(),
		d.Flag(t, "good", d.Installed("prod", "kettle", "1.1.0")...),
		d.Flag(t, "bare", d.CSV("olm", "packageserver", "0.46.0")), dumpFlag(t, "typed", document(t, typedList("Subscription"))))
	got := judge(t, 1, args...)
	h.Equal(t, "the clusters that were read", got.Clusters, []string{"good", "bare", "typed"})
	h.Equal(t, "the last install", got.Installs[len(got.Installs)-1].State, "blocked")
	for i, each := range bad {
		h.Equal(t, "the name", got.Unreadable[i].Cluster, fmt.Sprint("bad-", i))
		h.Contains(t, got.Unreadable[i].Error, each.says)
	}
	text := h.Run(t, 1, append([]string{"installs"}, args...)...)
	h.Contains(t, text.Stderr, "cannot read cluster missing: ", "cannot read cluster empty: ")
	h.Contains(t, text.Stdout, "good/kettle", "could not be read, and may run more")
	h.Contains(t, h.Run(t, 2, "installs", "--cluster=a=x", "--cluster=a=y").Stderr, "twice")
}

func TestAFolderIsNotReadInPart(t *testing.T) {
	t.Parallel()
	folder := func(name, text string) string {
		dir := t.TempDir()
		h.WriteFile(t, filepath.Join(dir, "first.yaml"), d.YAML(d.Installed("prod", "kettle", "1.2.0")...))
		h.WriteFile(t, filepath.Join(dir, name), text)
		return "--cluster=" + name + "=" + dir
	}
	got := judge(t, 1, "--config", kettleConfig(t), folder("notes.txt", "Saved on Monday.\n"),
		folder("more.txt", d.YAML(d.Extension("kettle", "1.1.0"))), folder("more.yaml.gz", "\x1f\x8b\x08\x00"))
	h.Equal(t, "the clusters that were read", got.Clusters, []string{"notes.txt"})
	for _, each := range got.Unreadable {
		h.Contains(t, each.Error, each.Cluster+" may be part of the dump")
	}
}

func TestAContextThatHangsOrRefusesIsNamed(t *testing.T) {
	t.Parallel()
	config := kettleConfig(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch path := request.URL.Path; {
		case strings.HasPrefix(path, "/hanging/"):
			<-request.Context().Done()
		case strings.HasPrefix(path, "/refusing/"), strings.HasPrefix(path, "/no-sources/") && strings.HasSuffix(path, "/catalogsources"):
			w.WriteHeader(http.StatusForbidden)
		case strings.Contains(path, "olm.operatorframework.io"), strings.HasSuffix(path, "kettle.v1.1.0"), strings.HasPrefix(path, "/bare/"):
			w.WriteHeader(http.StatusNotFound)
		case strings.HasSuffix(path, "/subscriptions"):
			_, _ = io.WriteString(w, d.JSON(d.Subscription("tea", "prod", "kettle", "kettle.v1.1.0")))
		default:
			_, _ = io.WriteString(w, d.JSON())
		}
	}))
	t.Cleanup(server.Close)
	clusters, contexts, args := "clusters:\n", "contexts:\n", []string{"--cluster=unknown", "--cluster-timeout=3s"}
	for _, name := range []string{"hanging", "refusing", "bare", "good", "no-sources"} {
		clusters += fmt.Sprintf("- {name: %s, cluster: {server: %s/%[1]s}}\n", name, server.URL)
		contexts += fmt.Sprintf("- {name: %s, context: {cluster: %[1]s}}\n", name)
		args = append(args, "--cluster="+name)
	}
	kubeconfig := h.WriteFile(t, filepath.Join(t.TempDir(), "kubeconfig"), "current-context: good\n"+clusters+contexts)

	got := judge(t, 1, append(args, "--config", config, "--kubeconfig", kubeconfig)...)
	for i, says := range []string{"unknown: the kubeconfig has no such context", "hanging: it was not read within 3s", "refusing: list Subscriptions", "is OLM installed?"} {
		h.Contains(t, got.Unreadable[i].Cluster+": "+got.Unreadable[i].Error, says)
	}
	h.Contains(t, h.Run(t, 1, "prune", "--catalog=prod", "--config", config, "--kubeconfig", kubeconfig, "--cluster=no-sources").Stderr,
		"nothing is pruned", "list CatalogSources")
	h.Equal(t, "the good one", []string{got.Installs[0].Cluster, got.Installs[0].State}, []string{"good", "blocked"})
	h.Equal(t, "the one whose CatalogSources may not be read", got.Clusters, []string{"good", "no-sources"})
	h.Equal(t, "the current context's", judge(t, 0, "--config", config, "--kubeconfig", kubeconfig).Installs, got.Installs[:1])
}

func TestADaemonThatDoesNotSayWhatItBlocksIsRefused(t *testing.T) {
	t.Parallel()
	earlier := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"name": "prod", "synced": true, "packages": []}]`)
	}))
	t.Cleanup(earlier.Close)
	h.Contains(t, h.Run(t, 1, "installs", "--server", earlier.URL, d.Flag(t, "a", d.Installed("prod", "kettle", "1.1.0")...)).Stderr, "earlier release")
}

func TestAClustersTextStaysText(t *testing.T) {
	t.Parallel()
	const escape = "\x1b[2J"
	objects := []d.Object{d.Subscription("a"+escape, "prod", "b"+escape, "c"+escape), d.Subscription("a", escape, "kettle", escape)}
	printed := h.Run(t, 0, "installs", "--config", kettleConfig(t), d.Flag(t, "d"+escape, objects...)).Stdout
	h.Contains(t, printed, "removed", "not judged")
	h.Equal(t, "it has an escape", strings.Contains(printed, "\x1b"), false)
}
