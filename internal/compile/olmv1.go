package compile

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/compile/convert"
	"catalogsync/internal/lists"
)

// refusedByOLMv1 follows operator-controller, with its alpha features off. It returns "" for a bundle that OLM v1 installs.
// untidyImage says that OLM v1 would pull an image whose manifests folder has more than readable manifests.
func refusedByOLMv1(objects []object, header *api.Bundle, untidyImage bool) string {
	csv := objects[0].csv
	reasons := refusedForDeclarations(csv.installModes, csv.ownedServices, header)
	definitions := lists.Filter(objects, func(o object) bool { return o.kind == crdKind })
	crds := lists.Map(definitions, func(o object) string { return o.name })
	refuse := reasons.add
	isMissing := func(owned v1alpha1.CRDDescription) bool { return !slices.Contains(crds, owned.Name) }
	refuse(slices.ContainsFunc(csv.ownedCRDs, isMissing), "an owned CRD is missing")
	refuse(len(slices.Compact(slices.Sorted(slices.Values(crds)))) < len(crds), "it holds a CRD twice")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return !supportedByOLMv1(o.kind) }), "it holds an unsupported kind")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return convert.RemovedIn(o.apiVersion) != "" }), "it uses a removed API")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return o.flaw != "" || o.apiVersion == "" }), "it holds a malformed manifest")
	refuse(untidyImage, "its manifests folder holds a folder, or a file that is no manifest")
	text, annotated := csv.annotations[propertiesAnnotation]
	refuse(annotated && json.Unmarshal([]byte(text), new([]property.Property)) != nil, "its olm.properties annotation is malformed")
	for _, flaw := range csv.flaws {
		refuse(flaw.stops&olmV1 != 0 && !slices.Contains(reasons, flaw.text), flaw.text)
	}
	return reasons.String()
}

// refusedForDeclarations is as much of refusedByOLMv1 as can be told without a bundle's manifests.
func refusedForDeclarations(modes []v1alpha1.InstallMode, ownedServices []v1alpha1.APIServiceDescription, header *api.Bundle) (reasons refusals) {
	allNamespaces := v1alpha1.InstallMode{Type: v1alpha1.InstallModeTypeAllNamespaces, Supported: true}
	reasons.add(!slices.Contains(modes, allNamespaces), "it has no AllNamespaces install mode")
	reasons.add(len(ownedServices) > 0, "it owns APIServices")
	hasConstraint := slices.ContainsFunc(header.Properties, func(p *api.Property) bool { return p.Type == property.TypeConstraint })
	reasons.add(len(header.Dependencies) > 0 || hasConstraint, "it has dependencies")
	return reasons
}

type refusals []string

func (r *refusals) add(refused bool, reason string) {
	if refused {
		*r = append(*r, reason)
	}
}

func (r refusals) String() string { return strings.Join(r, ", and ") }

// supportedByOLMv1 follows operator-registry's list of a bundle's kinds, which differs in two from what an InstallPlan can create.
func supportedByOLMv1(kind string) bool {
	return kind == "PodMonitor" || (kind != "Subscription" && slices.Contains(installable, kind))
}
