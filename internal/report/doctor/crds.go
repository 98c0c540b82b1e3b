package doctor

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

const takesOverNoCRD = "OLM v1 takes over no CRD that it has not made for this extension, and fails it."

// examineCRDs names each extension that brings a CRD which another has, or an operator of OLM v0, or which is in the cluster already.
func (x *examination) examineCRDs(subscribed, extensions []*operator) {
	owners := map[metav1.GroupKind]*operator{}
	for _, op := range slices.Concat(lists.Filter(subscribed, (*operator).isInstalled), installedFirst(extensions)) {
		if op.latest() == nil {
			continue
		}
		kinds := lists.Map(op.latest().Provides, kindOf)
		if op.Kind == cluster.ExtensionKind && op.coming != nil {
			if risk, found := x.takenRisk(op, kinds, owners); found {
				x.report.add(risk)
				continue
			}
		}
		for _, kind := range kinds {
			owners[kind] = op
		}
	}
}

func (x *examination) takenRisk(op *operator, kinds []metav1.GroupKind, owners map[metav1.GroupKind]*operator) (risk Risk, found bool) {
	if x.Client != nil && !x.Listed(cluster.CRDKind, "") {
		x.report.skip("whether the CRDs that %s brings are in the cluster already, since CRDs could not be listed", op.object)
	}
	for _, kind := range kinds {
		crd, exists := x.crds[kind]
		owner := owners[kind]
		switch {
		case exists && op.mayTake(crd):
		// An extension that has arrived owns its CRDs, whoever else uses them.
		case owner != nil && (exists || !op.isInstalled() || owner.Kind == op.Kind):
			problem := fmt.Sprintf("%s provides %s, and so does %s.", op.coming.Name, kind.String(), owner.object)
			return op.risk("api-conflict", problem, takesOverNoCRD, "Keep one of the two."), true
		case exists:
			problem := fmt.Sprintf("%s brings the CRD %s, which is in the cluster already.", op.coming.Name, crd.Name)
			fix := fmt.Sprintf("If nothing else manages the CRD, hand it over with the label app.kubernetes.io/managed-by=Helm and the annotations "+
				"meta.helm.sh/release-name=%s and meta.helm.sh/release-namespace=%s. Deleting the CRD, or later the extension, deletes all its resources.",
				op.Name, op.Namespace)
			return op.risk("api-conflict", problem, takesOverNoCRD, fix), true
		}
	}
	return Risk{}, false
}

// mayTake reports whether the extension has made the CRD, or would adopt it. OLM v1 installs through Helm, and so follows Helm's marks.
func (op *operator) mayTake(crd cluster.Object) bool {
	label := func(key string) string { return manifest.Field[string](crd.Manifest, "metadata", "labels", key) }
	release := func(key string) string {
		return manifest.Field[string](crd.Manifest, "metadata", "annotations", "meta.helm.sh/release-"+key)
	}
	isHandedOver := label("app.kubernetes.io/managed-by") == "Helm" && release("name") == op.Name && release("namespace") == op.Namespace
	return isHandedOver || label("olm.operatorframework.io/owner-name") == op.Name
}
