package doctor

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

// group is an OperatorGroup.
type group struct {
	cluster.Object `json:"-"`
	Metadata       cluster.Metadata `json:"metadata"`
	Spec           struct {
		Targets  []string              `json:"targetNamespaces"`
		Selector *metav1.LabelSelector `json:"selector"`
		Account  string                `json:"serviceAccountName"`
		IsStatic bool                  `json:"staticProvidedAPIs"`
	} `json:"spec"`
	Status struct {
		Namespaces []string           `json:"namespaces"`
		Conditions cluster.Conditions `json:"conditions"`
	} `json:"status"`
	// Malformed is why the spec cannot be trusted. HasVariants is set if the files give it another spec too.
	Malformed   error `json:"-"`
	HasVariants bool  `json:"-"`
}

const installsNothing = "OLM installs nothing there."

func (x *examination) indexGroups() {
	x.groupsIn = map[string][]*group{}
	for _, o := range x.OperatorGroups {
		g := new(group)
		err := o.Decode(g)
		g.Object, g.Malformed = o, err
		if same := lists.First(x.groupsIn[o.Namespace], func(other *group) bool { return other.Name == o.Name }); same != nil {
			same.HasVariants = same.HasVariants || !reflect.DeepEqual(same.Spec, g.Spec)
		} else {
			x.groupsIn[o.Namespace] = append(x.groupsIn[o.Namespace], g)
		}
	}
}

// groupOf returns nil unless a namespace has one OperatorGroup, and that can be trusted.
func (x *examination) groupOf(namespace string) *group {
	if groups := x.groupsIn[namespace]; namespace != "" && len(groups) == 1 && groups[0].Malformed == nil && !groups[0].HasVariants {
		return groups[0]
	}
	return nil
}

// targetsOf returns the namespaces that a group's operators watch. As in OLM, the one name "" stands for all.
func (x *examination) targetsOf(g *group) (targets []string, isKnown bool) {
	selector, err := metav1.LabelSelectorAsSelector(g.Spec.Selector)
	switch {
	case err != nil || slices.Contains(g.Spec.Targets, metav1.NamespaceAll):
		return nil, true
	case len(g.Spec.Targets) > 0:
		return sorted(g.Spec.Targets), true
	case g.Spec.Selector == nil || selector.Empty():
		return []string{metav1.NamespaceAll}, true
	case !x.Listed(cluster.NamespaceKind, ""):
		return g.Status.Namespaces, g.IsFromCluster() && g.HasStatus()
	}
	for _, o := range x.Others {
		if o.Kind != cluster.NamespaceKind {
			continue
		}
		set := labels.Set{"kubernetes.io/metadata.name": o.Name}
		for key, value := range manifest.Field[manifest.Object](o.Manifest, "metadata", "labels") {
			set[key] = fmt.Sprint(value)
		}
		if selector.Matches(set) {
			targets = append(targets, o.Name)
		}
	}
	return sorted(targets), true
}

// examineGroup names a namespace in which OLM waits, mostly in silence, for exactly one OperatorGroup that it can use.
func (x *examination) examineGroup(namespace string) {
	groups := x.groupsIn[namespace]
	switch {
	case len(groups) == 0 && !x.hasAllGroupsOf(namespace):
		if x.Client == nil {
			x.report.NotInFiles = append(x.report.NotInFiles, cluster.OperatorGroupKind)
		}
	case len(groups) != 1:
		x.report.add(Risk{
			Code: "operator-group", Object: describeNamespace(namespace), Problem: fmt.Sprintf("It has Subscriptions, and %d OperatorGroups.", len(groups)),
			Consequence: installsNothing, Fix: "Give it exactly one OperatorGroup.",
		})
	case groups[0].Malformed != nil:
		x.report.add(malformed(groups[0].Object, groups[0].Malformed))
	case groups[0].HasVariants:
		x.report.skip("the checks that need %s, of which the files have several versions", groups[0].Object)
	default:
		x.examineTargets(groups[0])
		x.examineGroupAccount(groups[0])
	}
}

func (x *examination) examineTargets(g *group) {
	if targets, isKnown := x.targetsOf(g); !isKnown {
		x.report.skip("the checks that need the targets of %s, since only its cluster knows what its selector matches", g.Object)
	} else if len(targets) == 0 {
		x.report.add(Risk{
			Code: "operator-group", Object: g.String(), Problem: "It targets no namespace.", Consequence: installsNothing,
			Fix: "Name namespaces in spec.targetNamespaces, or mend spec.selector. To target all, leave out both.",
		})
	}
}

func (x *examination) examineGroupAccount(g *group) {
	if g.Spec.Account == "" {
		return
	}
	lacks, isKnown := x.lacksAccount(g.Namespace, g.Spec.Account)
	if !isKnown && g.IsFromCluster() && g.HasStatus() {
		_, lacks = g.Status.Conditions.Find("OperatorGroupServiceAccount", metav1.ConditionTrue)
	} else if !isKnown {
		x.report.skip("whether the ServiceAccount of %s exists", g.Object)
	}
	if lacks {
		x.report.add(Risk{
			Code: "group-account-missing", Object: g.String(), Problem: fmt.Sprintf("Its ServiceAccount, %s, does not exist.", g.Spec.Account),
			Consequence: "OLM installs nothing there, and says only that it finds no OperatorGroup.",
			Fix:         "Create the account with the rights that the operators need, or remove spec.serviceAccountName.",
		})
	}
}

// hidesGlobalCatalogs is false for nil.
func (g *group) hidesGlobalCatalogs() bool {
	return g != nil && g.Metadata.Annotations[hidesGlobals] == "true"
}

const hidesGlobals = "olm.operatorframework.io/exclude-global-namespace-resolution"
