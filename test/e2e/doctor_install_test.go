//go:build e2e && long

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/doctor"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

// edited returns an operator's files with a text replaced in those whose path has a part.
func edited(t *testing.T, operator sample.Operator, part, old, replacement string) []archive.File {
	t.Helper()
	files, found := operator.Files(), false
	for i, file := range files {
		if strings.Contains(file.Path, part) && bytes.Contains(file.Data, []byte(old)) {
			files[i].Data, found = bytes.ReplaceAll(file.Data, []byte(old), []byte(replacement)), true
		}
	}
	if !found {
		t.Fatalf("no file of %s has %q", operator.Name, old)
	}
	return files
}

// startForeseen serves the catalog foreseen.
func startForeseen(t *testing.T) *harness.Daemon {
	t.Helper()
	one := func(name string) sample.Operator { return sample.New(name, "1.0.0") }
	inSpec := func(name, lines string) []archive.File {
		return edited(t, one(name), "csv", "  provider:\n", lines+"\n  provider:\n")
	}
	needing := func(operator sample.Operator, part, provider string) []archive.File {
		return edited(t, operator, part, "    owned:\n", "    required: [{name: widgets."+provider+".example.com, kind: Widget, version: v1}]\n    owned:\n")
	}
	const webhook = "  webhookdefinitions: [{type: %s, generateName: a.example.com, deploymentName: %s, admissionReviewVersions: [v1], sideEffects: None, %s}]"
	plain := sample.New("plain", "1.0.0", "2.0.0")
	plain.Channels = append(plain.Channels, sample.Channel{Name: "old", Head: "1.0.0"})
	folder := t.TempDir()
	for name, files := range map[string][]archive.File{
		"plain":     plain.Files(),
		"faulty":    sample.New("faulty", "1.0.0", "2.0.0").Files(),
		"other":     one("other").Files(),
		"copycat":   edited(t, one("copycat"), "", "copycat.example.com", "other.example.com"),
		"single":    edited(t, one("single"), "csv", "OwnNamespace, supported: true", "OwnNamespace, supported: false"),
		"future":    inSpec("future", "  minKubeVersion: 1.99.0"),
		"present":   inSpec("present", "  minKubeVersion: 1.30.0"),
		"converter": inSpec("converter", fmt.Sprintf(webhook, "ConversionWebhook", "converter", "conversionCRDs: [widgets.converter.example.com]")),
		"validator": inSpec("validator", fmt.Sprintf(webhook, "ValidatingAdmissionWebhook", "validator",
			"rules: [{apiGroups: [validator.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]")),
		"needy":  needing(one("needy"), "csv", "other"),
		"fan":    needing(one("fan"), "csv", "plain"),
		"picky":  needing(one("picky"), "csv", "single"),
		"lonely": needing(one("lonely"), "csv", "nobody"),
		"greedy": needing(sample.New("greedy", "1.0.0", "2.0.0"), "2.0.0/csv", "nobody"),
	} {
		harness.WriteFiles(t, filepath.Join(folder, name), files)
	}
	d := harness.StartDaemon(t, fmt.Sprintf("sources: [{name: all, type: directory, path: %q}]\n", folder)+
		"catalogs: [{name: foreseen, sources: [all], rules: [{package: faulty, block: [1.0.0]}]}]\n")
	d.Settle("all")
	return d
}

// foresight is manifests in which NS stands for the case's namespace, and NS-b and NS-c for further ones.
type foresight struct {
	name, manifests string
	// code has doctor's risks, and refusal a part of what OLM then reports. Both are empty for a sound case.
	code, refusal string
	// installs counts the CSVs that succeed. Below zero it is the most that may, since of two that clash, one can be installed before OLM sees the other.
	installs int
}

func foresights() []foresight {
	const namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: NS, labels: {case: NS}}}\n"
	group := func(spec, annotations string) string {
		return namespace + fmt.Sprintf("---\n{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, "+
			"metadata: {name: g, namespace: NS, annotations: {%s}}, spec: {%s}}\n", annotations, spec)
	}
	named := func(name, pkg, spec string) string {
		return fmt.Sprintf("---\n{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: %s, namespace: NS}, "+
			"spec: {name: %s, source: foreseen, sourceNamespace: olm, %s}}\n", name, pkg, spec)
	}
	sub := func(pkg string) string { return named(pkg, pkg, "") }
	second := func(manifests string) string { return strings.ReplaceAll(manifests, "NS", "NS-b") }
	local := func(manifests, where string) string {
		return strings.Replace(manifests, "sourceNamespace: olm", "sourceNamespace: "+where, 1)
	}
	const (
		ownSpec = "targetNamespaces: [NS]"
		hidden  = "olm.operatorframework.io/exclude-global-namespace-resolution: 'true'"
		account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: installer, namespace: NS}}\n" +
			"---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NS}, " +
			"roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: installer, namespace: NS}]}\n"
	)
	own, scoped := group(ownSpec, ""), group(ownSpec+", serviceAccountName: installer", "")
	// Both groups watch a third namespace. If one watched the other's, its copy of a CSV could take the place of the other's own.
	watching := group("targetNamespaces: [NS-c]", "")
	watcher := func(pkg string) string {
		return strings.ReplaceAll(namespace, "NS", "NS-c") + strings.ReplaceAll(second(watching+sub(pkg)), "NS-b-c", "NS-c")
	}
	return []foresight{
		{"mode", own + sub("single"), "install-mode", "UnsupportedOperatorGroup", 0},
		{"mode-ok", second(namespace) + group("targetNamespaces: [NS-b]", "") + sub("single"), "", "", 1},
		{"selector", group("selector: {matchLabels: {case: none}}", "") + sub("other"), "operator-group", "no operator group found", 0},
		{"selector-ok", group("selector: {matchLabels: {case: NS}}", "") + sub("other"), "", "", 1},
		{"account", scoped + sub("other"), "group-account-missing", "no operator group found", 0},
		{"account-ok", scoped + account + sub("other"), "", "", 1},
		{"twice", own + named("a", "plain", "channel: stable") + named("b", "plain", "channel: old"), "duplicate-subscription", "ConstraintsNotSatisfiable", -1},
		{"owners", own + sub("other") + sub("copycat"), "api-conflict", "provide Widget (other.example.com/v1)", -1},
		{"owners-ok", own + sub("other") + sub("plain"), "", "", 2},
		{"overlap", watching + sub("other") + watcher("other"), "api-conflict", "InterOperatorGroupOwnerConflict", -1},
		{"overlap-ok", own + sub("other") + second(own+sub("other")), "", "", 2},
		{"static", group(ownSpec+", staticProvidedAPIs: true", "") + sub("other"), "static-apis", "CannotModifyStaticOperatorGroupProvidedAPIs", 0},
		{"static-ok", group(ownSpec+", staticProvidedAPIs: true", "olm.providedAPIs: Widget.v1.other.example.com") + sub("other"), "", "", 1},
		{"dependency", own + sub("lonely"), "dependency-unmet", "requires an operator providing an API", 0},
		{"dependency-head", own + sub("greedy"), "dependency-unmet", "installedCSV:greedy.v1.0.0", 1},
		{"dependency-mode", own + sub("picky"), "install-mode", "UnsupportedOperatorGroup", -1},
		{"dependency-overlap", watching + sub("fan") + watcher("plain"), "api-conflict", "InterOperatorGroupOwnerConflict", -2},
		{"dependency-ok", own + sub("needy"), "", "", 2},
		{"dependency-apart", own + sub("fan") + second(own+sub("plain")), "", "", 3},
		{"hidden", group(ownSpec, hidden) + sub("other"), "catalog-not-visible", "no operators found from catalog", 0},
		{"elsewhere", own + local(sub("other"), "HOME"), "catalog-not-visible", "no operators found from catalog", 0},
		{"home", group(ownSpec, hidden) + local(sub("other"), "NS"), "", "", 1},
		{"blocked", own + named("a", "faulty", "startingCSV: faulty.v1.0.0"), "blocked-version starting-csv-gone", "no operators found with name", 0},
		{"blocked-ok", own + named("a", "faulty", "startingCSV: faulty.v2.0.0"), "", "", 1},
		{"approval", own + named("a", "other", "installPlanApproval: manual"), "ignored-field", "", 1},
		{"approval-ok", own + named("a", "other", "installPlanApproval: Manual"), "", "RequiresApproval", 0},
		{"kube", own + sub("future"), "kubernetes-too-old", "minKubeVersion (1.99.0) > server version", 0},
		{"kube-ok", own + sub("present"), "", "", 1},
		{"webhook", own + sub("converter"), "not-installable", "must support only AllNamespaces", 0},
		{"webhook-ok", own + sub("validator"), "", "", 1},
	}
}

// It has a cluster of its own, since it needs a global catalog, and what fails keeps OLM busy.
func TestDoctorForeseesWhatOLMRefuses(t *testing.T) {
	t.Parallel()
	const prefix = "case"
	c, d := cluster.Start(t, cluster.Options{OLM: true}), startForeseen(t)
	cases, home := foresights(), prefix+"-home-x"
	namespaceOf := func(each foresight) string { return prefix + "-" + each.name + "-x" }
	var surroundings, subscriptions []string
	for _, each := range cases {
		for document := range strings.SplitSeq(strings.NewReplacer("NS", namespaceOf(each), "HOME", home).Replace(each.manifests), "---\n") {
			switch {
			case strings.Contains(document, "kind: Subscription"):
				subscriptions = append(subscriptions, document)
			case strings.Contains(document, "kind: Namespace"):
				surroundings = slices.Insert(surroundings, 0, document)
			case document != "":
				surroundings = append(surroundings, document)
			}
		}
	}
	write := func(documents []string) string {
		return harness.WriteFile(t, filepath.Join(t.TempDir(), "manifests.yaml"), strings.Join(documents, "---\n"))
	}
	foresees := func(when string, ignored []string, args ...string) {
		t.Helper()
		var report doctor.Report
		output := harness.Run(t, 1, slices.Concat([]string{"doctor", "-o", "json", "--server", d.URL, "--kubeconfig", c.Kubeconfig}, args)...)
		harness.Check(t, json.Unmarshal([]byte(output.Stdout), &report))
		for _, each := range cases {
			risks := lists.Filter(report.Risks, func(risk doctor.Risk) bool {
				return strings.Contains(risk.Object, namespaceOf(each)) && (each.code == "" || !slices.Contains(ignored, risk.Code))
			})
			if codes := slices.Compact(lists.Map(risks, func(risk doctor.Risk) string { return risk.Code })); !slices.Equal(codes, strings.Fields(each.code)) {
				t.Errorf("%s, %s: want the risk %q, got %+v", each.name, when, each.code, risks)
			}
		}
	}

	c.CatalogSource(t, cluster.GlobalNamespace, "foreseen", d.GRPC)
	source := fmt.Sprintf("{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: foreseen, namespace: %s}}\n", home)
	foresees("before anything is applied", nil, "-f", write(slices.Concat(surroundings, subscriptions, []string{source})))

	c.Kubectl(t, "create", "--validate=false", "-f", write(surroundings))
	c.CatalogSource(t, home, "foreseen", d.GRPC)
	c.Kubectl(t, "create", "--validate=false", "-f", write(subscriptions))

	var undecided []string
	defer func() {
		for _, line := range undecided {
			t.Log(line)
		}
	}()
	harness.Eventually(t, "OLM has refused each faulty case, and installed each sound one", func() bool {
		// The lists are long, and OLM needs the API server too.
		time.Sleep(time.Second)
		undecided = nil
		objects := slices.Concat(c.List(t, cluster.Subscriptions, ""), c.List(t, cluster.InstallPlans, ""), c.List(t, cluster.CSVs, ""))
		for _, each := range cases {
			said, installs := "", 0
			for _, o := range lists.Filter(objects, func(o *cluster.Object) bool { return strings.HasPrefix(o.GetNamespace(), namespaceOf(each)) }) {
				said += fmt.Sprintf("installedCSV:%s %s %s %s\n", o.Field("status", "installedCSV"), o.Field("status", "conditions"),
					o.Field("status", "message"), o.Field("status", "requirementStatus"))
				if o.Field("status", "phase") == "Succeeded" && o.Field("status", "reason") != "Copied" {
					installs++
				}
			}
			if !strings.Contains(said, each.refusal) || (installs != each.installs && (each.installs >= 0 || installs > -each.installs)) {
				undecided = append(undecided, fmt.Sprintf("%s has %d installs, and OLM says: %.4000s", each.name, installs, said))
			}
		}
		return len(undecided) == 0
	})
	foresees("once OLM has decided", []string{"resolution-failed", "csv-failed", "plan-stuck", "catalog-unhealthy"})
}
