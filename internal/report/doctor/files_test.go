package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/status"
)

func TestARepositoryAsPeopleKeepIt(t *testing.T) {
	whole := func(pkg, spec string) string {
		return strings.Replace(subscribe(pkg, spec, ""), "{kind:", "{apiVersion: operators.coreos.com/v1alpha1, kind:", 1)
	}
	policy := func(compliance, definition string) string {
		return fmt.Sprintf("{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {name: p}, spec: {policy-templates: [{objectDefinition: "+
			"{kind: ConfigurationPolicy, spec: {object-templates: [{complianceType: %s, objectDefinition: %s}]}}}]}}", compliance,
			strings.TrimPrefix(definition, "---\n"))
	}
	dump := func(pkg, spec string) string { return subscribe(pkg, spec, "installedCSV: "+pkg+".v2.0.0") }
	const (
		patch    = "{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: db, namespace: ns}, spec: {channel: fast}}"
		flux     = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: db}, spec: {path: ./apps/db, %s}}"
		template = "apiVersion: operators.coreos.com/v1alpha1\nkind: Subscription\nmetadata:\n  name: db\nspec:\n  name: db\n  source: main\n  sourceNamespace: ns\n"
	)
	manual, web, gone := whole("db", "installPlanApproval: Manual"), whole("web", ""), whole("db", "channel: beta")
	type files = map[string]string
	for _, test := range []struct {
		name    string
		files   files
		codes   string
		checked int
		// skipped has a part of each note.
		skipped []string
	}{
		{"bases and overlays", files{
			"base/kustomization.yaml": "resources: [db.yaml]", "base/db.yaml": gone,
			"overlays/my east/kustomization.yml": "{resources: [../../base], patches: [{path: patches/a.yaml}]}", "overlays/my east/patches/a.yaml": patch,
			"overlays/west/kustomization.yaml": "{resources: [../../base], helmCharts: [{name: a}]}",
			"app/kustomization.yaml":           "resources: [a.yaml]", "app/a.yaml": "{apiVersion: v1, kind: ConfigMap}",
		}, "", 0, []string{"run: kubectl kustomize 'overlays/my east' | doctor -f -", "run: kubectl kustomize --enable-helm overlays/west | doctor -f -"}},
		{"rendered files beside them", files{"kustomization.yaml": "resources: [db.yaml]", "db.yaml": gone, "unused.yaml": patch, "rendered/all.yaml": manual + web},
			"shared-approval", 2, []string{"kubectl kustomize . |", "seems to be a patch"}},
		{"a partial Subscription with no kustomization", files{"db.yaml": patch}, "malformed", 1, nil},
		{"a remote base", files{"kustomization.yaml": "resources: ['https://example.com/a']"}, "", 0, []string{"kubectl kustomize ."}},
		{"kustomizations in a circle", files{"a/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "resources: [../a]", "db.yaml": web}, "", 1, nil},
		{"a PolicyGenerator", files{
			"kustomization.yaml": "generators: [generator.yaml]", "crs/db.yaml": gone,
			"generator.yaml": "{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, policies: [{manifests: [{path: crs}]}]}",
		}, "", 0, []string{"--enable-alpha-plugins"}},
		{"a chart", files{"charts/db/Chart.yaml": "name: db", "charts/db/templates/db.yaml": gone}, "", 0, []string{"run: helm template charts/db | doctor -f -"}},
		{"another chart", files{"a/Chart.yaml": "name: a", "a/templates/a.yaml": "kind: Pod", "web.yaml": web}, "", 1, []string{"nothing of OLM's"}},
		{"kube-compare", files{"ref/metadata.yaml": "parts: []", "ref/a/db.yaml": patch}, "", 0, []string{"kube-compare"}},
		{"a condition", files{"db.yaml": "{{- if .a }}\n" + template + "{{- end }}\n" + gone}, "", 0, []string{"the template db.yaml"}},
		{"a value", files{"db.yaml": template + "  channel: {{ .channel }}\n"}, "", 0, []string{"the template db.yaml"}},
		{"ytt", files{"db.yaml": strings.Replace(template, "source: main", "source: #@ data.values.source", 1)}, "", 0, []string{"the template db.yaml"}},
		{"a variable", files{"db.yaml": template + "  channel: ${CHANNEL}\n"}, "", 0, []string{"placeholder"}},
		{"a variable in the config", files{"db.yaml": whole("db", "channel: beta, config: {resources: {limits: {cpu: '${CPU}'}}}")}, "channel-gone", 1, nil},
		{"other broken files", files{"tsconfig.json": "{ // a\n a: [", "ci.yaml": "a: {{ b }}: c", "db.yaml": web}, "", 1, nil},
		{"a broken Subscription", files{"db.yaml": template + "  channel: [\n"}, "unreadable", 0, nil},
		{"a Policy", files{"p.yaml": policy("musthave", gone)}, "channel-gone", 1, nil},
		{"a Policy that forbids", files{"p.yaml": policy("mustnothave", gone)}, "", 0, nil},
		{"a Policy with a part", files{"p.yaml": policy("musthave", patch)}, "", 0, []string{"only ACM"}},
		{"a Policy with a template", files{"p.yaml": policy("musthave", whole("db", "channel: '{{hub .a hub}}'"))}, "", 0, []string{"only ACM"}},
		{"Argo CD", files{"a.yaml": "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}}"}, "", 0, []string{"argocd app manifests"}},
		{"a secret from Vault", files{"db.yaml": template + "  channel: <path:secret/data/db#channel>\n"}, "", 0, []string{"placeholder"}},
		{"SOPS", files{"db.yaml": template + "  channel: ENC[AES256_GCM,data:a,type:str]\n"}, "", 0, []string{"placeholder"}},
		{"a word for sed", files{"db.yaml": template + "  channel: __CHANNEL__\n"}, "", 0, []string{"placeholder"}},
		{"settings with a kind", files{"values.yaml": "{kind: Subscription, sourceNamespace: olm}", "web.yaml": web}, "", 1, nil},
		{"a state that a test waits for", files{"web.yaml": web, "assert.yaml": object("Subscription", "db", "status: {state: AtLatestKnown}") +
			object("ClusterServiceVersion", "db.v1", "status: {phase: Succeeded}")}, "", 1, nil},
		{"the parts of ZTP's policies", files{"source-crs/a.yaml": gone}, "", 0, []string{"PolicyGenTemplate"}},
		{"Flux with a patch", files{"clusters/a/db.yaml": fmt.Sprintf(flux, "patches: [{}]"), "apps/db/in/db.yaml": gone}, "", 0,
			[]string{"run: flux build kustomization db"}},
		{"Flux with none", files{"clusters/a/db.yaml": fmt.Sprintf(flux, ""), "apps/db/in/db.yaml": gone}, "channel-gone", 1, nil},
		{"no namespace", files{"a.yaml": strings.ReplaceAll(manual+web, ", namespace: ns}", "}")}, "", 2, []string{"give theirs with -n"}},

		{"one folder", files{"db.yaml": manual, "web.yaml": web}, "shared-approval", 2, nil},
		{"a folder for each cluster", files{"east/db.yaml": manual, "west/web.yaml": web}, "", 2, []string{"doctor -f east -f west"}},
		{"a file for each cluster", files{"east.yaml": manual, "west.yaml": whole("db", "") + web}, "", 3, []string{"east.yaml, west.yaml"}},
		{"two dumps", files{"east.yaml": dump("db", "installPlanApproval: Manual"), "west.yaml": dump("web", "")}, "", 2, []string{"--cluster NAME=FOLDER"}},
		{"a must-gather", files{
			"m/cluster-scoped-resources/a.txt": "", "m/namespaces/ns/a/db.yaml": dump("db", "installPlanApproval: Manual"),
			"m/namespaces/ns/b/web.yaml": dump("web", ""),
		}, "shared-approval", 2, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			writeTree(t, test.files)
			report := examinePaths(t, Options{Catalogs: []status.Graphs{mainCatalog(t)}}, ".")
			expect(t, report, test.codes, "")
			if report.Subscriptions != test.checked || !slices.EqualFunc(report.Skipped, test.skipped, strings.Contains) {
				t.Errorf("checked %d and skipped %q, want %d and %q", report.Subscriptions, report.Skipped, test.checked, test.skipped)
			}
		})
	}
}

func TestFoldersThatAreNamedAreCheckedTogether(t *testing.T) {
	writeTree(t, map[string]string{"a/db.yaml": subscribe("db", "installPlanApproval: Manual", ""), "b/web.yaml": subscribe("web", "", "")})
	expect(t, examinePaths(t, Options{}, "a", "b"), "shared-approval", "")
}
