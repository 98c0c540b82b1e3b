//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"catalogsync/internal/artifact"
	"catalogsync/internal/review"
	"catalogsync/test/cluster"
	"catalogsync/test/harness"
)

func TestRisksAgreeWithTheAPIServer(t *testing.T) {
	c := cluster.Start(t, cluster.Options{})
	t.Run("rights", func(t *testing.T) { checkRightsAgainstServer(t, c) })
	t.Run("stored versions", func(t *testing.T) { checkStoredVersionsAgainstServer(t, c) })
}

// risksBetween reviews two bundles that differ only in the objects beside their CSV.
func risksBetween(t *testing.T, from, to []string) []review.Risk {
	read := func(objects []string) *review.Profile {
		manifests := [][]byte{[]byte(`{"kind": "ClusterServiceVersion"}`), []byte(`{"kind": "ServiceAccount", "metadata": {"name": "operator"}}`)}
		for _, object := range objects {
			manifests = append(manifests, []byte(object))
		}
		profile, err := review.Read(manifests, artifact.Needs{})
		harness.Check(t, err)
		return profile
	}
	return review.Compare(read(from), read(to)).Risks
}

// boundRule is a rule in a ClusterRole of its own, which is bound in one namespace or in all.
type boundRule struct {
	rbacv1.PolicyRule
	isNamespaced bool
}

func someOf(random *rand.Rand, words ...string) []string {
	return slices.Compact([]string{words[random.IntN(len(words))], words[random.IntN(len(words))]})
}

func randomBoundRule(random *rand.Rand) boundRule {
	rule := boundRule{rbacv1.PolicyRule{Verbs: someOf(random, "get", "get", "delete", "*")}, random.IntN(3) == 0}
	if random.IntN(6) == 0 {
		rule.NonResourceURLs = someOf(random, "/x", "/x/y", "/x/*", "*")
		return rule
	}
	rule.APIGroups = someOf(random, "", "", "*")
	rule.Resources = someOf(random, "pods", "pods", "secrets", "pods/scale", "*/scale", "*")
	if random.IntN(4) == 0 {
		rule.ResourceNames = []string{"a"}
	}
	return rule
}

// randomSuccessor splits, rebinds, replaces and keeps rules, so that about half of the upgrades gain nothing.
func randomSuccessor(random *rand.Rand, rules []boundRule) (next []boundRule) {
	for _, rule := range slices.Backward(rules) {
		switch random.IntN(6) {
		case 0:
			for _, verb := range rule.Verbs {
				part := rule
				part.Verbs = []string{verb}
				next = append(next, part)
			}
			continue
		case 1:
			rule.isNamespaced = !rule.isNamespaced
		case 2:
			rule = randomBoundRule(random)
		case 3:
			rule.ResourceNames = nil
		}
		next = append(next, rule)
	}
	return next
}

// rbacManifests gives rules to the account `operator` of a namespace. The last binding lets it get /ready.
func rbacManifests(t *testing.T, namespace string, rules []boundRule) (manifests []string) {
	ready := boundRule{PolicyRule: rbacv1.PolicyRule{Verbs: []string{"get"}, NonResourceURLs: []string{"/ready"}}}
	for i, rule := range append(slices.Clone(rules), ready) {
		data, err := json.Marshal(rule.PolicyRule)
		harness.Check(t, err)
		name := fmt.Sprintf("%s-%d", namespace, i)
		const head = `"apiVersion": "rbac.authorization.k8s.io/v1", "kind"`
		metadata := fmt.Sprintf(`"ClusterRoleBinding", "metadata": {"name": %q}`, name)
		if rule.isNamespaced {
			metadata = fmt.Sprintf(`"RoleBinding", "metadata": {"name": %q, "namespace": "default"}`, name)
		}
		subject := fmt.Sprintf(`{"kind": "ServiceAccount", "name": "operator", "namespace": %q}`, namespace)
		manifests = append(manifests,
			fmt.Sprintf(`{%s: "ClusterRole", "metadata": {"name": %q}, "rules": [%s]}`, head, name, data),
			fmt.Sprintf(`{%s: %s, "roleRef": {"kind": "ClusterRole", "name": %q}, "subjects": [%s]}`, head, metadata, name, subject))
	}
	return manifests
}

// accessProbes has every word that the rules use, and another for each wildcard. So a gain of any right is a gain of one of these.
func accessProbes() (probes []authorizationv1.SubjectAccessReviewSpec) {
	for _, verb := range []string{"get", "delete", "other"} {
		for _, path := range []string{"/x", "/x/y", "/x/other", "/other"} {
			url := &authorizationv1.NonResourceAttributes{Verb: verb, Path: path}
			probes = append(probes, authorizationv1.SubjectAccessReviewSpec{NonResourceAttributes: url})
		}
		for _, namespace := range []string{"default", "other"} {
			for _, group := range []string{"", "other"} {
				for _, target := range []string{"pods", "secrets", "other", "pods/scale", "other/scale"} {
					for _, name := range []string{"a", "other"} {
						resource, subresource, _ := strings.Cut(target, "/")
						probes = append(probes, authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
							Verb: verb, Namespace: namespace, Group: group, Resource: resource, Subresource: subresource, Name: name,
						}})
					}
				}
			}
		}
	}
	return probes
}

func isAllowed(t *testing.T, c *cluster.Cluster, namespace string, probe authorizationv1.SubjectAccessReviewSpec) bool {
	probe.User = "system:serviceaccount:" + namespace + ":operator"
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&authorizationv1.SubjectAccessReview{Spec: probe})
	harness.Check(t, err)
	request := &unstructured.Unstructured{Object: fields}
	request.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SubjectAccessReview"))
	reviews := authorizationv1.SchemeGroupVersion.WithResource("subjectaccessreviews")
	reply, err := c.Client.Resource(reviews).Create(t.Context(), request, metav1.CreateOptions{})
	harness.Check(t, err)
	allowed, _, err := unstructured.NestedBool(reply.Object, "status", "allowed")
	harness.Check(t, err)
	return allowed
}

func checkRightsAgainstServer(t *testing.T, c *cluster.Cluster) {
	const pairs = 30
	random := rand.New(rand.NewPCG(1, 2))
	manifests := map[string][]string{}
	for i := range pairs {
		rules := []boundRule{randomBoundRule(random), randomBoundRule(random), randomBoundRule(random)}
		for namespace, rules := range map[string][]boundRule{fmt.Sprint("old", i): rules, fmt.Sprint("new", i): randomSuccessor(random, rules)} {
			manifests[namespace] = rbacManifests(t, namespace, rules)
			for _, manifest := range manifests[namespace] {
				var object metav1.TypeMeta
				harness.Check(t, json.Unmarshal([]byte(manifest), &object))
				c.Create(t, rbacv1.SchemeGroupVersion.WithResource(strings.ToLower(object.Kind)+"s"), manifest)
			}
		}
	}
	// The authorizer learns of each kind in order, so it knows all once it knows a last role and a last binding of each kind.
	last := rbacManifests(t, "last", []boundRule{{rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"pods"}}, true}})
	c.Apply(t, strings.Join(last, "\n---\n"))
	harness.Eventually(t, "the authorizer knows the roles", func() bool {
		inNamespace := &authorizationv1.ResourceAttributes{Verb: "get", Resource: "pods", Namespace: "default"}
		everywhere := &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/ready"}
		return isAllowed(t, c, "last", authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: inNamespace}) &&
			isAllowed(t, c, "last", authorizationv1.SubjectAccessReviewSpec{NonResourceAttributes: everywhere})
	})

	gaining := 0
	for i := range pairs {
		before, after := fmt.Sprint("old", i), fmt.Sprint("new", i)
		gains := slices.ContainsFunc(accessProbes(), func(probe authorizationv1.SubjectAccessReviewSpec) bool {
			return isAllowed(t, c, after, probe) && !isAllowed(t, c, before, probe)
		})
		risks := risksBetween(t, manifests[before], manifests[after])
		if gains != slices.ContainsFunc(risks, func(risk review.Risk) bool { return risk.Code == review.NewRights }) {
			t.Errorf("the server finds a gain: %t, but the risks are %v\nfrom %s\nto %s", gains, risks, manifests[before], manifests[after])
		}
		if gains {
			gaining++
		}
	}
	t.Logf("%d of %d upgrades gain rights", gaining, pairs)
	if gaining < pairs/5 || gaining > pairs*4/5 {
		t.Error("too few upgrades are of one of the two kinds")
	}
}

func checkStoredVersionsAgainstServer(t *testing.T, c *cluster.Cluster) {
	// The first version is the one that is stored.
	crd := func(group, scope string, names ...string) string {
		var versions []string
		for i, name := range names {
			const format = `{"name": %q, "served": true, "storage": %t, "schema": {"openAPIV3Schema": {"type": "object"}}}`
			versions = append(versions, fmt.Sprintf(format, name, i == 0))
		}
		return fmt.Sprintf(`{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "pots.%s"}, `+
			`"spec": {"group": %[1]q, "scope": %q, "names": {"kind": "Pot", "plural": "pots"}, "versions": [%s]}}`, group, scope, strings.Join(versions, ", "))
	}
	for i, next := range []struct {
		scope    string
		versions []string
		// serverSays and reviewSays are empty if the update is accepted.
		serverSays, reviewSays string
	}{
		{"Namespaced", []string{"v2"}, "storedVersions", "drops the stored version v1"},
		{"Cluster", []string{"v1", "v2"}, "immutable", "changes its scope"},
		{"Namespaced", []string{"v1"}, "", ""},
		{"Namespaced", []string{"v2", "v1"}, "", ""},
	} {
		group := fmt.Sprintf("n%d.example.com", i)
		before, after := crd(group, "Namespaced", "v1", "v2"), crd(group, next.scope, next.versions...)
		c.Create(t, crdResource, before)
		c.Kubectl(t, "wait", "--for", "condition=Established", "crd/pots."+group)
		_, err := c.Client.Resource(crdResource).Patch(t.Context(), "pots."+group, types.MergePatchType, []byte(after), metav1.PatchOptions{})
		if (err != nil) != (next.serverSays != "") || !strings.Contains(fmt.Sprint(err), next.serverSays) {
			t.Errorf("%v: the server says %v", next, err)
		}
		risks := fmt.Sprint(risksBetween(t, []string{before}, []string{after}))
		if strings.Contains(risks, "The API server refuses") != (err != nil) || !strings.Contains(risks, next.reviewSays) {
			t.Errorf("%v: the server says %v, and the review %s", next, err, risks)
		}
	}
}
