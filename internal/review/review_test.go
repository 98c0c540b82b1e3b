package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/property"
	"sigs.k8s.io/yaml"

	"catalogsync/internal/artifact"
)

// bundle is written in YAML's flow style. Each part that is left out has a harmless default.
type bundle struct {
	// install and spec are keys of spec.install.spec and of spec, and pod those of the one deployment's pod.
	install, spec, pod        string
	account, container, image string
	deployment                string
	modes                     []string
	objects                   []string
	needs                     artifact.Needs
}

func (b bundle) manifests(t *testing.T) [][]byte {
	t.Helper()
	if b.modes == nil {
		b.modes = []string{"OwnNamespace", "AllNamespaces"}
	}
	var modes string
	for _, mode := range b.modes {
		modes += "{type: " + mode + ", supported: true}, "
	}
	account := cmp.Or(b.account, "op")
	image := cmp.Or(b.image, "quay.io/acme/op:1")
	pod := fmt.Sprintf("{serviceAccountName: %s, containers: [{name: c, image: '%s', %s}], %s}", account, image, b.container, b.pod)
	deployment := fmt.Sprintf("{name: %s, spec: {template: {spec: %s}}}", cmp.Or(b.deployment, "op"), pod)
	csv := fmt.Sprintf("{kind: ClusterServiceVersion, metadata: {name: op}, spec: {installModes: [%s], install: {spec: {deployments: [%s], %s}}, %s}}",
		modes, deployment, cmp.Or(b.install, grant("permissions", account, "")), b.spec)
	var manifests [][]byte
	for _, text := range append([]string{csv}, b.objects...) {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err, text)
		}
		manifests = append(manifests, data)
	}
	return manifests
}

func (b bundle) read(t *testing.T) *Profile {
	t.Helper()
	profile, err := Read(b.manifests(t), b.needs)
	if err != nil {
		t.Fatal(err)
	}
	return profile
}

// upgrade expects only risks of its test's code, of which the first says want. With no want, it expects none.
type upgrade struct {
	from, to bundle
	want     string
}

func check(t *testing.T, code Code, upgrades map[string]upgrade) {
	for name, u := range upgrades {
		t.Run(name, func(t *testing.T) {
			report := Compare(u.from.read(t), u.to.read(t))
			risks := report.Risks
			hasOther := slices.ContainsFunc(risks, func(risk Risk) bool { return risk.Code != code })
			if hasOther || (u.want == "") != (len(risks) == 0) || u.want != "" && !strings.Contains(risks[0].Message, u.want) {
				t.Errorf("want %q, got %+v", u.want, risks)
			}
			if again := Compare(u.from.read(t), u.to.read(t)); !reflect.DeepEqual(report, again) {
				t.Errorf("one review says %v, and the next %v", report, again)
			}
		})
	}
}

func rule(group, resources, verbs string) string {
	return fmt.Sprintf("{apiGroups: ['%s'], resources: [%s], verbs: [%s]}", group, resources, verbs)
}

func grant(key, account, rules string) string {
	return fmt.Sprintf("%s: [{serviceAccountName: %s, rules: [%s]}]", key, account, rules)
}

func everywhere(rules string, objects ...string) bundle {
	return bundle{install: grant("clusterPermissions", "op", rules), objects: objects}
}

func shipping(objects ...string) bundle { return bundle{objects: objects} }

func clusterRole(metadata, rules string) string {
	return fmt.Sprintf("{kind: ClusterRole, metadata: {name: %s}, rules: [%s]}", metadata, rules)
}

func binding(kind, role, subject string) string {
	return fmt.Sprintf("{kind: %s, metadata: {name: b}, roleRef: {kind: ClusterRole, name: '%s'}, subjects: [{%s}]}", kind, role, subject)
}

func crdOf(name, spec string) string {
	return fmt.Sprintf("{kind: CustomResourceDefinition, metadata: {name: %s}, spec: {names: {kind: K}, %s}}", name, spec)
}

func (b bundle) owning(names ...string) bundle {
	var owned string
	for _, name := range names {
		owned += "{name: " + name + "}, "
		b.objects = append(b.objects, crdOf(name, "version: v1"))
	}
	b.spec = "customresourcedefinitions: {owned: [" + owned + "]}, " + b.spec
	return b
}

func TestRights(t *testing.T) {
	const operator = "kind: ServiceAccount, name: op, namespace: system"
	pods, secrets := rule("", "pods", "get"), rule("", "secrets", "get")
	named := "{apiGroups: [''], resources: [secrets], verbs: [get], resourceNames: [tls]}"
	watched := func(modes ...string) bundle { return bundle{install: grant("permissions", "op", pods), modes: modes} }
	two := func(first, name, second string) bundle {
		const format = "clusterPermissions: [{serviceAccountName: op, rules: [%s]}, {serviceAccountName: %s, rules: [%s]}]"
		return bundle{install: fmt.Sprintf(format, first, name, second)}
	}
	mixed := pods + "," + secrets + "," + rule("", "users", "impersonate")
	podReader := clusterRole("r", pods)
	const aggregator = "{kind: ClusterRole, metadata: {name: r}, aggregationRule: {clusterRoleSelectors: [{}]}}"
	onlyAll := everywhere(pods)
	onlyAll.modes = []string{"AllNamespaces"}
	aggregated := func(to, rules string) bundle {
		return shipping(clusterRole("r, labels: {"+aggregateTo+to+": 'true'}", rules)).owning("pots.acme.io")
	}
	owner := bundle{}.owning("pots.acme.io", "jugs.config.openshift.io")
	claiming := func(plural, group string) bundle {
		return everywhere(rule(group, plural, "'*'")).owning("pots.acme.io", "jugs.config.openshift.io", plural+"."+group)
	}
	token := "{kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: s, annotations: {kubernetes.io/service-account.name: builder}}}"
	scc := "{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], verbs: [use], resourceNames: [anyuid]}"
	bound := func(name string) bundle { return shipping(binding("ClusterRoleBinding", name, operator)) }
	check(t, NewRights, map[string]upgrade{
		"a new verb":            {everywhere(pods), everywhere(rule("", "pods", "get, delete")), "ServiceAccount op gains, cluster-wide: delete on pods"},
		"the gravest first":     {bundle{}, everywhere(mixed), "impersonate on users; get on secrets; get on pods"},
		"split and reordered":   {everywhere(rule("", "pods, secrets", "get")), everywhere(secrets + "," + pods), ""},
		"under a wildcard":      {everywhere(rule("*", "'*'", "get")), everywhere(secrets), ""},
		"to a wildcard":         {everywhere(pods), everywhere(rule("", "pods", "'*'")), "every verb (*) on pods"},
		"narrowed to a name":    {everywhere(secrets), everywhere(named), ""},
		"widened from a name":   {everywhere(named), everywhere(secrets), "get on secrets"},
		"a URL":                 {bundle{}, everywhere("{nonResourceURLs: [/logs], verbs: [get]}"), "get on the URL /logs"},
		"made cluster-wide":     {watched(), everywhere(pods), "cluster-wide: get on pods"},
		"cluster-wide already":  {watched("AllNamespaces"), onlyAll, ""},
		"made namespaced":       {everywhere(pods), watched(), ""},
		"moved to a role":       {everywhere(pods), shipping(clusterRole("r", pods), binding("ClusterRoleBinding", "r", operator)), ""},
		"out of a RoleBinding":  {shipping(clusterRole("r", pods), binding("RoleBinding", "r", operator)), watched(), "cluster-wide in the mode"},
		"given to a group":      {everywhere(pods), shipping(podReader, binding("RoleBinding", "r", "kind: Group, name: all")), "Group all"},
		"a renamed account":     {everywhere(pods), bundle{account: "new", install: grant("clusterPermissions", "new", pods)}, ""},
		"renamed to default":    {everywhere(pods), bundle{account: "default", install: grant("clusterPermissions", "default", pods)}, "default gains"},
		"moved to a workload":   {two(secrets, "job", pods), two(pods, "job", secrets), "ServiceAccount job gains, cluster-wide: get on secrets"},
		"a new workload":        {everywhere(secrets), two(secrets, "job", secrets), "ServiceAccount job gains"},
		"a renamed workload":    {two(secrets, "job", pods), two(secrets, "task", pods), ""},
		"another's account":     {everywhere(pods), bundle{account: "other", install: grant("clusterPermissions", "op", pods)}, "runs as other"},
		"another's token":       {bundle{}, shipping(token), "a token of builder"},
		"cluster-admin":         {everywhere(pods), bound("cluster-admin"), "the rights of ClusterRole cluster-admin"},
		"less than admin":       {bound("cluster-admin"), everywhere(secrets), ""},
		"a role of the cluster": {bound("view"), bound("edit"), "the rights of ClusterRole edit"},
		"the same SCC":          {everywhere(scc), bound("system:openshift:scc:anyuid"), ""},
		"another SCC":           {everywhere(scc), bound("system:openshift:scc:privileged"), "scc:privileged"},
		"a role for metrics":    {bundle{}, shipping(clusterRole("r", "{nonResourceURLs: [/metrics], verbs: [get]}")), ""},
		"an unbound role":       {bundle{}, shipping(clusterRole("r", secrets)), "ClusterRole r: get on secrets"},
		"an overwritten role":   {everywhere(secrets), everywhere(secrets, clusterRole("'system:discovery'", secrets)), "system:discovery gains"},
		"an aggregating role": {
			bundle{}, shipping(aggregator, binding("ClusterRoleBinding", "r", operator)),
			"every ClusterRole that matches anything",
		},
		"aggregated":             {everywhere(secrets).owning("pots.acme.io"), aggregated("view", secrets), "Everyone with the role view gains"},
		"aggregated to fewer":    {aggregated("view", secrets), aggregated("admin", secrets), ""},
		"editors of its own API": {aggregated("edit", ""), aggregated("edit", rule("acme.io", "pots", "create")), ""},
		"viewers that write":     {aggregated("view", ""), aggregated("view", rule("acme.io", "pots", "create")), "create on pots.acme.io"},
		"its own new API":        {owner, claiming("pans", "acme.io"), ""},
		"a claim to a new group": {owner, claiming("issuers", "cert-manager.io"), "issuers.cert-manager.io"},
		"a claim in OpenShift's": {owner, claiming("oauths", "config.openshift.io"), "oauths.config.openshift.io"},
		"a key in other letters": {bundle{}, bundle{install: grant("CLUSTERPERMISSIONS", "op", secrets)}, "get on secrets"},
	})
}

func TestPrivileges(t *testing.T) {
	with := func(context string) bundle { return bundle{container: "securityContext: {" + context + "}"} }
	mounting := func(isReadOnly bool) bundle {
		return bundle{container: fmt.Sprintf("volumeMounts: [{name: v, readOnly: %t}]", isReadOnly), pod: "volumes: [{name: v, hostPath: {path: /etc}}]"}
	}
	check(t, NewPrivilege, map[string]upgrade{
		"privileged":        {bundle{}, with("privileged: true"), "deployment op runs privileged"},
		"an init container": {bundle{}, bundle{pod: "initContainers: [{name: i, securityContext: {privileged: true}}]"}, "runs privileged"},
		"root from the pod": {bundle{}, bundle{pod: "securityContext: {runAsUser: 0}"}, "runs as root"},
		"root overridden":   {bundle{}, bundle{pod: "securityContext: {runAsUser: 0}", container: "securityContext: {runAsUser: 5}"}, ""},
		"perhaps root":      {with("runAsNonRoot: true"), bundle{}, "may run as root"},
		"a capability":      {bundle{}, with("capabilities: {add: [NET_ADMIN]}"), "NET_ADMIN"},
		"less than before":  {with("privileged: true"), with("capabilities: {add: [NET_ADMIN]}"), ""},
		"the node's PIDs":   {bundle{}, bundle{pod: "hostPID: true"}, "the node's processes"},
		"now writable":      {mounting(true), mounting(false), "mounts the node's /etc"},
		"now read-only":     {mounting(false), mounting(true), ""},
		"renamed":           {bundle{pod: "hostNetwork: true"}, bundle{pod: "hostNetwork: true", deployment: "new"}, ""},
	})
}

func TestWebhooks(t *testing.T) {
	hook := func(name, resources, more string) bundle {
		rules := "[{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [" + resources + "]}]"
		return bundle{spec: fmt.Sprintf("webhookdefinitions: [{generateName: %s, type: MutatingAdmissionWebhook, rules: %s, %s}]", name, rules, more)}
	}
	converted := func(config string) bundle {
		return shipping(crdOf("pots.acme.io", "version: v1, conversion: {strategy: Webhook, webhook: {clientConfig: {"+config+"}}}"))
	}
	pods := hook("a", "pods", "")
	check(t, NewWebhook, map[string]upgrade{
		"new":                 {bundle{}, pods, "not its own: mutating webhook a gets CREATE of pods (failure policy Fail)"},
		"renamed":             {pods, hook("b", "pods", ""), ""},
		"another resource":    {pods, hook("a", "pods, secrets", ""), "pods, secrets"},
		"narrowed":            {hook("a", "'*'", ""), pods, ""},
		"a subresource":       {hook("a", "'*'", ""), hook("a", "pods/exec", ""), "pods/exec"},
		"now fails closed":    {hook("a", "pods", "failurePolicy: Ignore"), pods, "(Ignore)"},
		"now fails open":      {pods, hook("a", "pods", "failurePolicy: Ignore"), ""},
		"without a selector":  {hook("a", "pods", "objectSelector: {matchLabels: {a: b}}"), pods, "with the labels a=b"},
		"a conversion":        {shipping(crdOf("pots.acme.io", "version: v1")), converted(""), "conversion webhooks"},
		"converted elsewhere": {converted(""), converted("url: 'https://example.com'"), "at https://example.com"},
	})
}

func TestWhereItInstalls(t *testing.T) {
	needing := func(versions string) bundle {
		return bundle{needs: artifact.Needs{Requirements: []property.Property{property.MustBuildPackageRequired("db", versions)}}}
	}
	check(t, NewDependency, map[string]upgrade{
		"a package":        {bundle{}, needing(">=1.0.0"), "package db >=1.0.0"},
		"a narrower range": {needing(">=1.0.0"), needing(">=1.2.0"), "where >=1.0.0 was enough"},
		"a new ceiling":    {needing(">=1.0.0"), needing(">=1.0.0 <=2.0.0"), "<=2.0.0"},
		"a wider range":    {needing("1.2.x"), needing(">=1.0.0 <3.0.0"), ""},
		"a CRD":            {bundle{}, bundle{spec: "customresourcedefinitions: {required: [{name: dbs.db.io, version: v1, kind: DB}]}"}, "DB (db.io/v1)"},
		"a built-in API":   {bundle{}, bundle{spec: "nativeAPIs: [{group: apps, version: v1, kind: StatefulSet}]"}, ""},
	})
	check(t, InstallModeRemoved, map[string]upgrade{"a mode": {bundle{}, bundle{modes: []string{"AllNamespaces"}}, "OwnNamespace"}})
	check(t, APIRemoved, map[string]upgrade{
		"an owned CRD":  {bundle{}.owning("pots.acme.io"), bundle{}, "CRD pots.acme.io"},
		"an APIService": {bundle{spec: "apiservicedefinitions: {owned: [{group: acme.io, version: v1, kind: Pot}]}"}, bundle{}, "APIService for Pot"},
	})
}

func TestClaimsToAPIs(t *testing.T) {
	owner := bundle{}.owning("pots.acme.io")
	check(t, NewRights, map[string]upgrade{
		"a CRD in its group":   {owner, bundle{}.owning("pots.acme.io", "pans.acme.io"), ""},
		"another's CRD":        {owner, bundle{}.owning("pots.acme.io", "issuers.cert-manager.io"), "issuers.cert-manager.io"},
		"shipped and no more":  {owner, shipping(crdOf("subscriptions.operators.coreos.com", "version: v1")).owning("pots.acme.io"), "subscriptions"},
		"one that it had then": {bundle{}.owning("jugs.config.openshift.io"), bundle{}.owning("jugs.config.openshift.io"), ""},
	})
	serving := func(apis string) bundle { return bundle{spec: "apiservicedefinitions: {owned: [" + apis + "]}"} }
	const pods, nodes = "{group: metrics.k8s.io, version: v1beta1, kind: PodMetrics}", "{group: metrics.k8s.io, version: v1beta1, kind: NodeMetrics}"
	check(t, NewWebhook, map[string]upgrade{
		"an APIService":      {bundle{}, serving(pods), "metrics.k8s.io/v1beta1"},
		"another kind in it": {serving(pods), serving(pods + "," + nodes), ""},
	})
}

func TestRegistries(t *testing.T) {
	check(t, NewRegistry, map[string]upgrade{
		"another repository":   {bundle{}, bundle{image: "quay.io/acme/other:2"}, ""},
		"another organization": {bundle{}, bundle{image: "quay.io/acne/op:1"}, "quay.io/acne"},
		"a short name":         {bundle{image: "docker.io/acme/op"}, bundle{image: "acme/op:2"}, ""},
		"in the environment":   {bundle{}, bundle{container: "env: [{name: DB_IMAGE, value: 'ghcr.io/db/db:1'}]"}, "ghcr.io/db"},
		"in a flag":            {bundle{}, bundle{container: "args: ['--db-image=ghcr.io/db/db:1']"}, "ghcr.io/db"},
	})
}

func TestARebuildSaysWhatDiffers(t *testing.T) {
	const first, second = "{kind: Secret, metadata: {name: twice}}", "{kind: Secret, metadata: {name: twice}, data: {}}"
	from := shipping(first, second, "{kind: ConfigMap, metadata: {name: a}}", "{kind: Service, metadata: {name: b}}")
	to := shipping(first, second, "{kind: ConfigMap, metadata: {name: a}, data: {k: v}}")
	to.image = "quay.io/acme/op:2"
	to.spec = "description: new, minKubeVersion: 1.30.0"
	want := Report{Risks: []Risk{}, Changes: []Change{
		{Topic: TopicImages, Message: "Images: quay.io/acme/op:2 replaces :1"},
		{Topic: TopicClusterVersions, Message: "Supported clusters: oldest Kubernetes 1.30.0 (was not set)"},
		{Topic: TopicObjects, Message: "Manifests: the CSV differs in spec.description, spec.install.spec.deployments, spec.minKubeVersion; " +
			"ConfigMap a differs; drops Service b"},
	}}
	if got := Compare(from.read(t), to.read(t)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAFirstInstallListsTheGravestFirst(t *testing.T) {
	b := everywhere(rule("", `"pods\e[2J\n"`, "get"))
	b.pod = "hostPID: true"
	var got []string
	for _, risk := range Compare(nil, b.read(t)).Risks {
		got = append(got, risk.Message)
	}
	want := []string{
		"Pods have privileges: deployment op sees the node's processes",
		"ServiceAccount op has, cluster-wide: get on pods [2J",
		"Runs images from: quay.io/acme (as in quay.io/acme/op)",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func numbered(count int, format string) string {
	words := make([]string, count)
	for i := range words {
		words[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(words, ", ")
}

func TestWhatCannotBeJudgedIsARisk(t *testing.T) {
	wide := func(prefix string) bundle { return everywhere(rule("", numbered(6000, prefix+"%d"), "get")) }
	many := numbered(1000, "w%d")
	rules := fmt.Sprintf("[{apiGroups: [%s], apiVersions: [%[1]s], resources: [%[1]s], operations: [CREATE]}]", many)
	hook := bundle{spec: "webhookdefinitions: [{rules: " + rules + "}]"}
	deep := strings.Repeat("{items: ", 300) + "{}" + strings.Repeat("}", 300)
	check(t, Unreviewed, map[string]upgrade{
		"many rights":     {wide("a"), wide("b"), "the rules of the roles"},
		"many requests":   {hook, hook, "the rules of the webhooks"},
		"a deep schema":   {withSchema("{}"), withSchema(deep), "nested too deeply"},
		"a broken schema": {withSchema("{}"), withSchema("{required: yes}"), "does not parse"},
		"a missing CRD":   {bundle{}, bundle{spec: "customresourcedefinitions: {owned: [{name: pots.acme.io}]}"}, "its manifest is missing"},
		"an unknown kind": {bundle{}, shipping("{kind: DaemonSet, metadata: {name: d}}"), "DaemonSet d"},
	})
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	many := numbered(1000, "w%d")
	huge := fmt.Sprintf("{apiGroups: [%s], resources: [%[1]s], verbs: [%[1]s], resourceNames: [%[1]s]}", many)
	csv := bundle{}.manifests(t)[0]
	for want, manifests := range map[string][][]byte{
		"no manifests":                nil,
		"not a ClusterServiceVersion": {[]byte(`{"kind":"Service"}`)},
		"not a JSON object":           {csv, []byte(`[]`)},
		"no kind":                     {csv, []byte(`{}`)},
		"unmarshal":                   {csv, []byte(`{"kind":"Role","rules":"all"}`)},
		"duplicate":                   {csv, []byte(`{"kind":"Role","rules":[],"Rules":[]}`)},
		"too many to review":          everywhere(huge).manifests(t),
	} {
		if _, err := Read(manifests, artifact.Needs{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error that says %q, got %v", want, err)
		}
	}
}

func TestManyGainsMakeFewLines(t *testing.T) {
	accounts := numbered(300, "{serviceAccountName: a%d, rules: ["+rule("", numbered(40, "r%d"), "get")+"]}")
	report := Compare(bundle{account: "a0"}.read(t), bundle{account: "a0", install: "permissions: [" + accounts + "]"}.read(t))
	data, err := json.Marshal(report)
	if err != nil || len(report.Risks) != 7 || len(data) > 100_000 {
		t.Errorf("%d risks in %d bytes: %v", len(report.Risks), len(data), err)
	}
}
