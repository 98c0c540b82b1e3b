package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
)

// This file has OLM's rule that an API has one provider: in a namespace, and among OperatorGroups whose namespaces overlap.

const providedAPIs = "olm.providedAPIs"

// apiName is an API as an OperatorGroup's annotation spells it.
func apiName(api catalog.GVK) string { return api.Kind + "." + api.Version + "." + api.Group }

func kindOf(api catalog.GVK) metav1.GroupKind {
	return metav1.GroupKind{Group: api.Group, Kind: api.Kind}
}

// installedFirst puts the blame for a clash on the operator that comes later.
func installedFirst(operators []*operator) []*operator {
	return slices.SortedStableFunc(slices.Values(operators), func(a, b *operator) int { return lists.TrueFirst(a.isInstalled(), b.isInstalled()) })
}

// ownerRisks names the operators of a namespace that own one kind. The resolver compares versions too, but a CSV then fails on the CRD's name.
func (x *examination) ownerRisks(namespace string, operators []*operator) (risks []Risk) {
	owners := map[metav1.GroupKind]*operator{}
	for _, op := range installedFirst(slices.Concat(x.unsubscribed(namespace), operators)) {
		bundle, isNamed := op.latest(), false
		if bundle == nil {
			continue
		}
		for _, api := range bundle.Provides {
			kind := kindOf(api)
			owner := cmp.Or(owners[kind], op)
			owners[kind] = owner
			if owner.Package != op.Package && !isNamed {
				isNamed = true
				problem := fmt.Sprintf("%s provides %s, and so does %s of %s.", bundle.Name, kind.String(), owner.latest().Name, owner.object)
				risks = append(risks, op.risk("api-conflict", problem, "OLM does not install both in one namespace.",
					"Keep one of the two, or put them into namespaces whose OperatorGroups do not overlap."))
			}
		}
	}
	return risks
}

// unsubscribed returns the operators of a namespace that no Subscription names.
func (x *examination) unsubscribed(namespace string) (operators []*operator) {
	named := map[string]bool{}
	for _, s := range x.subscriptionsIn[namespace] {
		named[s.Status.InstalledCSV], named[s.Status.CurrentCSV] = true, true
	}
	for _, csv := range x.csvsIn[namespace] {
		if !named[csv.Name] && csv.HasStatus() && !csv.IsLeaving() {
			operators = append(operators, &operator{Install: csv.Install(), object: csv.Object, csv: csv})
		}
	}
	return operators
}

// claims has the groups that provide an API in a namespace. The namespace "" stands for all, and anywhere for any.
type claims map[claim][]*group

type claim struct{ api, namespace string }

const anywhere = "*"

func (c claims) add(api string, g *group, reach []string) {
	for _, namespace := range slices.Concat(reach, []string{anywhere}) {
		// Of two groups, one is always another than the one that asks.
		if key := (claim{api, namespace}); len(c[key]) < 2 && !slices.Contains(c[key], g) {
			c[key] = append(c[key], g)
		}
	}
}

// rival returns another group that provides the API where this one does, or nil.
func (c claims) rival(api string, g *group, reach []string) *group {
	if reach[0] == metav1.NamespaceAll {
		reach = []string{anywhere}
	}
	groups := lists.FlatMap(slices.Concat(reach, []string{metav1.NamespaceAll}), func(namespace string) []*group { return c[claim{api, namespace}] })
	return lists.First(groups, func(other *group) bool { return other != g })
}

// reachOf returns a group's targets with its own namespace, or nothing if they are not known.
func (x *examination) reachOf(g *group) []string {
	targets, _ := x.targetsOf(g)
	if len(targets) == 0 || targets[0] == metav1.NamespaceAll {
		return targets
	}
	return slices.Concat(targets, []string{g.Namespace})
}

// claimed returns the APIs that a group holds already. Unless it is static, OLM rewrites what a manifest says of them.
func (g *group) claimed() []string {
	if !g.Spec.IsStatic && !g.IsFromCluster() {
		return nil
	}
	return strings.FieldsFunc(g.Metadata.Annotations[providedAPIs], func(r rune) bool { return r == ',' || r == ' ' })
}

func (x *examination) examineSharedAPIs(operators []*operator) {
	taken, reaches := claims{}, map[*group][]string{}
	for _, namespace := range slices.Sorted(maps.Keys(x.groupsIn)) {
		if g := x.groupOf(namespace); g != nil {
			reaches[g] = x.reachOf(g)
			for _, api := range g.claimed() {
				taken.add(api, g, reaches[g])
			}
		}
	}
	for _, op := range installedFirst(operators) {
		g, bundle := x.groupOf(op.Namespace), op.latest()
		if bundle == nil || len(reaches[g]) == 0 {
			continue
		}
		apis := lists.Map(bundle.Provides, apiName)
		if risk, found := clashOf(op, g, apis, taken, reaches[g]); found && !op.hasPassed(g) {
			x.report.add(risk)
			continue
		}
		for _, api := range apis {
			taken.add(api, g, reaches[g])
		}
	}
}

func clashOf(op *operator, g *group, apis []string, taken claims, reach []string) (Risk, bool) {
	name := op.latest().Name
	for _, api := range apis {
		if rival := taken.rival(api, g, reach); rival != nil {
			problem := fmt.Sprintf("%s provides %s, and so does %s, whose namespaces overlap with those of its own group.", name, api, rival.Object)
			return op.risk("api-conflict", problem, "OLM fails the CSV that comes second, or never creates it.",
				"Install the operator once, or give the two "+cluster.OperatorGroupKind+"s namespaces that do not overlap. A group's own namespace counts."), true
		}
	}
	// A catalog lists each version of a CRD, and OLM wants only those that the CSV owns.
	claimed, provided := g.claimed(), op.latest().Provides
	isClaimed := lists.Set(lists.Filter(provided, func(api catalog.GVK) bool { return slices.Contains(claimed, apiName(api)) }), kindOf)
	missing := lists.Map(lists.Filter(provided, func(api catalog.GVK) bool { return !isClaimed[kindOf(api)] }), apiName)
	if g.Spec.IsStatic && len(missing) > 0 {
		problem := fmt.Sprintf("%s provides %s, and the static %s does not.", name, list(missing), g.Object)
		return op.risk("static-apis", problem, "OLM fails the CSV.",
			"Install it in another namespace, or add the APIs to the group's annotation "+providedAPIs+"."), true
	}
	return Risk{}, false
}
