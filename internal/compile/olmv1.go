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
	var reasons []string
	refuse := func(refused bool, reason string) {
		if refused {
			reasons = append(reasons, reason)
		}
	}
	csv := objects[0].csv
	refuse(!csv.allNamespaces, "it has no AllNamespaces install mode")
	refuse(len(csv.ownedServices) > 0, "it owns APIServices")
	refuse(len(header.Dependencies) > 0 || slices.ContainsFunc(header.Properties, func(p *api.Property) bool { return p.Type == property.TypeConstraint }), "it has dependencies")
	refuse(len(missingCRDs(objects)) > 0, "an owned CRD is missing")
	refuse(repeatsCRD(objects), "it holds a CRD twice")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return !supportedByOLMv1(o.kind) }), "it holds an unsupported kind")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return convert.RemovedIn(o.apiVersion) != "" }), "it uses a removed API")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return o.flaw != "" || o.apiVersion == "" }), "it holds a malformed manifest")
	refuse(untidyImage, "its manifests folder holds a folder, or a file that is no manifest")
	text, annotated := csv.annotations[propertiesAnnotation]
	refuse(annotated && json.Unmarshal([]byte(text), new([]property.Property)) != nil, "its olm.properties annotation is malformed")
	for _, flaw := range csv.flaws {
		refuse(flaw.stops&olmV1 != 0 && !slices.Contains(reasons, flaw.text), flaw.text)
	}
	return strings.Join(reasons, ", and ")
}

// supportedByOLMv1 follows operator-registry's list of a bundle's kinds, which differs in two from what an InstallPlan can create.
func supportedByOLMv1(kind string) bool {
	return kind == "PodMonitor" || (kind != "Subscription" && slices.Contains(installable, kind))
}

func repeatsCRD(objects []object) bool {
	seen := map[string]bool{}
	for _, o := range objects {
		if o.kind == crdKind {
			if seen[o.name] {
				return true
			}
			seen[o.name] = true
		}
	}
	return false
}
