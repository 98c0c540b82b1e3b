package compile

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/compile/convert"
)

// refusedByOLMv1 follows operator-controller, with its alpha features off. It returns "" for a bundle that OLM v1 installs.
// untidyImage says that OLM v1 would pull an image whose manifests folder has more than readable manifests.
func refusedByOLMv1(objects []object, header *api.Bundle, untidyImage bool) string {
	csv := objects[0].csv
	reasons := refusedForDeclarations(csv.allNamespaces, len(csv.ownedServices) > 0, header)
	var crds []string
	for _, o := range objects {
		if o.kind == crdKind {
			crds = append(crds, o.name)
		}
	}
	refuse := reasons.add
	refuse(slices.ContainsFunc(csv.ownedCRDs, func(owned ownedCRD) bool { return !slices.Contains(crds, owned.name) }), "an owned CRD is missing")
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

// refusedForMetadata is as much of refusedByOLMv1 as can be told without a bundle's manifests.
func refusedForMetadata(metadata *property.CSVMetadata, header *api.Bundle) string {
	return refusedForDeclarations(supportsAllNamespaces(metadata.InstallModes), len(metadata.APIServiceDefinitions.Owned) > 0, header).String()
}

func refusedForDeclarations(allNamespaces, ownsServices bool, header *api.Bundle) (reasons refusals) {
	reasons.add(!allNamespaces, "it has no AllNamespaces install mode")
	reasons.add(ownsServices, "it owns APIServices")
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
