package doctor

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

// This file tells the files that some tool has yet to render. To judge those would be to judge what no cluster ever gets.

// pattern is a regular expression that is compiled when it is first used.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	// action is the start of one in a Go or Jinja template, outside quotes and comments.
	action     = pattern(`(?m)^[^#"'\n]*\{[{%]`)
	yttComment = pattern(`(?m)(^|\s)#@ `)
	// placeholder is a value that a tool or a person is meant to replace.
	// Beside variables, those are the marks of Argo CD's Vault plugin and of SOPS, and words such as OVERRIDE_ME, which no name in Kubernetes can be.
	placeholder = pattern(`(?i:\{\{|\$[{(a-z]|<[a-z][\w -]*>|<path:|^(patch|change|replace)[-_]?me|^placeholder$)|^ENC\[|^[A-Z]*_[A-Z_]+$`)
)

// readSome returns the start of a file, in which UTF-16 reads as ASCII. It returns nothing for a file that cannot be read.
func readSome(path string) []byte {
	const most = 16 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, most))
	return bytes.ReplaceAll(bytes.TrimLeft(data, "\xff\xfe"), []byte{0}, nil)
}

// mayConcernOLM is true of a file that cannot be opened.
func mayConcernOLM(path string) bool {
	data := readSome(path)
	return data == nil || slices.ContainsFunc([]string{"operators.coreos.com", "olm.operatorframework.io", "sourceNamespace", "OperatorPolicy"},
		func(word string) bool { return bytes.Contains(data, []byte(word)) })
}

// anyMayConcernOLM is mayConcernOLM for the files of a chart. Those that are packed may hold anything.
func anyMayConcernOLM(folder string) (may bool) {
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		may = may || (err == nil && !entry.IsDir() && (filepath.Ext(path) == ".tgz" || mayConcernOLM(path)))
		return err
	})
	return may || err != nil
}

func readMapping(path string) (mapping manifest.Object) {
	_ = yaml.Unmarshal(readSome(path), &mapping) // The tool that owns the file reports its faults.
	return mapping
}

func (r *fileReader) hint(what, render string) {
	r.report.skipUnrendered("%s; run: %s | %s -f -", what, render, r.Command)
}

// passOverFolder reports whether a folder is a Helm chart, a reference of kube-compare, or the parts from which policies are generated.
func (r *fileReader) passOverFolder(folder string) bool {
	chart := readMapping(filepath.Join(folder, "Chart.yaml"))
	switch {
	case chart["type"] == "library":
		r.report.skip("the Helm library %s, which only another chart can render", folder)
	case chart != nil && chart["dependencies"] == nil && !anyMayConcernOLM(folder):
		r.report.skip("the Helm chart %s, which has nothing of OLM's", folder)
	case chart != nil:
		r.hint("the Helm chart "+folder+", which is not rendered", "helm template "+pathWord(folder))
	case readMapping(filepath.Join(folder, "metadata.yaml"))["parts"] != nil:
		r.report.skip("the kube-compare reference %s, which is compared with clusters, and never applied", folder)
	case filepath.Base(folder) == "source-crs":
		r.report.skip("%s, whose manifests are chosen and changed by a PolicyGenTemplate or a PolicyGenerator", folder)
	default:
		return false
	}
	return true
}

// isTemplate notes a file that is not yet YAML, or not yet whole. All of it is passed over, since a condition may span documents.
func (r *fileReader) isTemplate(f *file) bool {
	isMalformed := slices.ContainsFunc(f.Subscriptions, func(s *cluster.Subscription) bool { return s.Malformed != nil }) ||
		slices.ContainsFunc(f.Extensions, func(e *cluster.Extension) bool { return e.Malformed != nil })
	isTemplate := (len(f.Unreadable) > 0 && action().Match(readSome(f.Name))) || (isMalformed && yttComment().Match(readSome(f.Name)))
	if isTemplate && (!f.wasFound || mayConcernOLM(f.Name)) {
		r.report.skipUnrendered("the template %s; pipe what it renders to: %s -f -", f.Name, r.Command)
	}
	return isTemplate
}

func hasPlaceholder(value any) bool {
	return slices.ContainsFunc(textsIn(value), placeholder().MatchString)
}

// textsIn returns the strings of a parsed value, without its keys.
func textsIn(value any) []string {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		return lists.FlatMap(value, textsIn)
	case manifest.Object:
		return lists.FlatMap(slices.Sorted(maps.Keys(value)), func(key string) []string { return textsIn(value[key]) })
	}
	return nil
}

// isUnfinished notes one of OLM's objects that has a placeholder, or that is a patch which no kustomization uses at present.
func (r *fileReader) isUnfinished(o cluster.Object, f *file) bool {
	switch {
	case o.IsFromCluster():
		return false
	case f.wasFound && isNeverApplied(o):
		return true
	case !isRequest(o) && o.Kind != cluster.OperatorGroupKind:
		return false
	}
	// A Subscription's config may well hold such text for the operator.
	spec := maps.Clone(manifest.Field[manifest.Object](o.Manifest, "spec"))
	delete(spec, "config")
	if hasPlaceholder([]any{o.Namespace, o.Name, spec}) {
		r.report.skipUnrendered("%s, which has a placeholder; pipe the finished manifest to: %s -f -", o, r.Command)
		return true
	}
	isNearKustomize := f.wasFound && slices.ContainsFunc(r.kustomizations, func(folder string) bool { return isWithin(f.Name, folder) })
	if isNearKustomize && isPartial(o) {
		r.report.skip("%s, which seems to be a patch", o)
		return true
	}
	return false
}

// isNeverApplied is true of settings that happen to have a key kind, and of the state that a test or a policy waits for.
func isNeverApplied(o cluster.Object) bool {
	isSettings := o.APIVersion == "" && o.Manifest["metadata"] == nil
	isPart := isPartial(o) || (o.Kind == cluster.CSVKind && manifest.Field[manifest.Object](o.Manifest, "spec") == nil)
	return isSettings || (isPart && o.HasStatus())
}

func isPartial(o cluster.Object) bool {
	spec := manifest.Field[manifest.Object](o.Manifest, "spec")
	switch o.Kind {
	case cluster.SubscriptionKind:
		return spec["name"] == nil || spec["source"] == nil || spec["sourceNamespace"] == nil
	case cluster.ExtensionKind:
		return spec["namespace"] == nil || manifest.Field[string](spec, "source", "catalog", "packageName") == ""
	}
	return false
}

func isWithin(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// unwrap returns a set for each of a file's ACM Policies, since each has its own placement. It notes other objects that stand for a Subscription.
func (r *fileReader) unwrap(f *file) (sets []*cluster.Cluster) {
	for _, o := range f.Others {
		group, _, _ := strings.Cut(o.APIVersion, "/")
		switch {
		case group == "policy.open-cluster-management.io" && o.Kind != "PolicyGenerator":
			set := cluster.New(o.String(), cluster.Options{Namespace: r.Namespace})
			if !r.addDefinitions(set, o.Manifest, f) {
				r.report.skip("what %s says of operators, since only ACM can complete it", o)
			}
			sets = append(sets, set)
		case group == "argoproj.io" && strings.HasPrefix(o.Kind, "Application"):
			r.report.skip("what Argo CD's Applications deploy; for each, run: argocd app manifests NAME | %s -f -", r.Command)
		case o.Kind == "Template" && mayConcernOLM(f.Name):
			r.hint(o.String()+", which is not rendered", "oc process --local -f "+pathWord(f.Name))
		}
	}
	return sets
}

// addDefinitions adds the whole Subscriptions and ClusterExtensions that a policy demands, and reports whether that is all it says of operators.
func (r *fileReader) addDefinitions(set *cluster.Cluster, policy manifest.Object, f *file) (isAll bool) {
	raw := manifest.Field[string](policy, "spec", "object-templates-raw")
	isAll = policy["kind"] != "OperatorPolicy" && !strings.Contains(raw, "operators.coreos.com") && !strings.Contains(raw, "olm.operatorframework.io")
	for _, template := range slices.Concat(manifest.Objects(policy, "spec", "policy-templates"), manifest.Objects(policy, "spec", "object-templates")) {
		o := cluster.ObjectOf(manifest.Field[manifest.Object](template, "objectDefinition"))
		o.File = f.Name
		switch {
		case !isRequest(o):
			isAll = r.addDefinitions(set, o.Manifest, f) && isAll
		case strings.EqualFold(manifest.Field[string](template, "complianceType"), "mustnothave"):
		case isPartial(o) || hasPlaceholder(o.Manifest):
			isAll = false
		default:
			// A status here is what the policy waits for.
			delete(o.Manifest, "status")
			set.AddObject(o)
		}
	}
	return isAll
}
