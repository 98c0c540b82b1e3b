// Package convert carries manifests forward from APIs that Kubernetes has removed.
//
// It edits the manifest's own tree. The apiextensions library's conversion fails on a field of
// the wrong type, which old servers let through, and yields schemas that v1 refuses.
package convert

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"catalogsync/internal/manifest"
)

type object = manifest.Object

// removed gives the Kubernetes release from which an API version is no longer served.
var removed = map[string]string{
	"apps/v1beta1": "1.16", "apps/v1beta2": "1.16", "scheduling.k8s.io/v1alpha1": "1.23",
	"admissionregistration.k8s.io/v1beta1": "1.22", "apiextensions.k8s.io/v1beta1": "1.22",
	"apiregistration.k8s.io/v1beta1": "1.22", "authentication.k8s.io/v1beta1": "1.22",
	"authorization.k8s.io/v1beta1": "1.22", "certificates.k8s.io/v1beta1": "1.22",
	"coordination.k8s.io/v1beta1": "1.22", "extensions/v1beta1": "1.22", "networking.k8s.io/v1beta1": "1.22",
	"rbac.authorization.k8s.io/v1beta1": "1.22", "scheduling.k8s.io/v1beta1": "1.22",
	"autoscaling/v2beta1": "1.25", "batch/v1beta1": "1.25", "discovery.k8s.io/v1beta1": "1.25",
	"events.k8s.io/v1beta1": "1.25", "node.k8s.io/v1beta1": "1.25", "policy/v1beta1": "1.25",
	"autoscaling/v2beta2": "1.26", "storage.k8s.io/v1beta1": "1.27",
}

// RemovedIn returns the Kubernetes release that dropped an API version, or "".
func RemovedIn(apiVersion string) string { return removed[apiVersion] }

// Object rewrites a v1beta1 CRD or RBAC object as v1, in place, and leaves any other alone.
// It returns each place where validation had to be loosened.
func Object(o object) (converted bool, loosened []string) {
	switch o["apiVersion"] {
	case "rbac.authorization.k8s.io/v1beta1":
		o["apiVersion"] = "rbac.authorization.k8s.io/v1" // The fields are the same.
		return true, nil
	case "apiextensions.k8s.io/v1beta1":
		if spec := manifest.Field[object](o, "spec"); spec != nil {
			return true, crd(o, spec)
		}
	}
	return false, nil
}

func crd(o, spec object) []string {
	o["apiVersion"] = "apiextensions.k8s.io/v1"
	delete(o, "status")
	crdMetadata(manifest.Field[object](o, "metadata"), manifest.Field[string](spec, "group"))

	repair := repairer{keepUnknown: spec["preserveUnknownFields"] != false}
	shared := repair.root(manifest.Field[object](spec, "validation", "openAPIV3Schema"))
	var converted []any
	for _, version := range versions(spec) {
		schema := shared
		if own := manifest.Field[object](version, "schema", "openAPIV3Schema"); own != nil {
			schema = repair.root(own)
		}
		version["schema"] = object{"openAPIV3Schema": schema}
		inherit(version, spec, "subresources")
		inherit(version, spec, "additionalPrinterColumns")
		for _, column := range manifest.Objects(version, "additionalPrinterColumns") {
			rename(column, "JSONPath", "jsonPath")
		}
		converted = append(converted, version)
	}
	spec["versions"] = converted
	spec["scope"] = cmp.Or(manifest.Field[string](spec, "scope"), "Namespaced")
	webhookConversion(manifest.Field[object](spec, "conversion"))
	keepOnly(spec, "group", "names", "scope", "versions", "conversion")
	return slices.Compact(slices.Sorted(slices.Values(repair.loosened)))
}

func crdMetadata(metadata object, group string) {
	if metadata == nil {
		return
	}
	keepOnly(metadata, "name", "labels", "annotations")
	const approval = "api-approved.kubernetes.io"
	protected := strings.HasSuffix("."+group, ".k8s.io") || strings.HasSuffix("."+group, ".kubernetes.io")
	if protected && manifest.Field[string](metadata, "annotations", approval) == "" {
		child(metadata, "annotations")[approval] = "unapproved, converted from v1beta1"
	}
}

// versions applies v1beta1's defaults, under which `version` alone is a served storage version.
func versions(spec object) []object {
	list := manifest.Objects(spec, "versions")
	name := manifest.Field[string](spec, "version")
	if name != "" && !slices.ContainsFunc(list, func(v object) bool { return v["name"] == name }) {
		list = slices.Insert(list, 0, object{"name": name, "served": true})
	}
	stored := max(0, slices.IndexFunc(list, func(v object) bool { return v["storage"] == true }))
	for i, version := range list {
		version["storage"] = i == stored
		version["served"] = version["served"] == true
	}
	return list
}

func webhookConversion(conversion object) {
	if conversion["strategy"] == "Webhook" {
		reviewVersions := conversion["conversionReviewVersions"]
		if reviewVersions == nil {
			reviewVersions = []any{"v1beta1"}
		}
		conversion["webhook"] = object{"clientConfig": conversion["webhookClientConfig"], "conversionReviewVersions": reviewVersions}
	}
	keepOnly(conversion, "strategy", "webhook")
}

func inherit(version, spec object, key string) {
	if version[key] == nil && spec[key] != nil {
		version[key] = spec[key]
	}
}

func rename(o object, from, to string) {
	if value, ok := o[from]; ok {
		o[to] = value
		delete(o, from)
	}
}

func keepOnly(o object, keys ...string) {
	maps.DeleteFunc(o, func(key string, _ any) bool { return !slices.Contains(keys, key) })
}

// child returns the mapping under key, and makes it if need be.
func child(o object, key string) object {
	if manifest.Field[object](o, key) == nil {
		o[key] = object{}
	}
	return manifest.Field[object](o, key)
}
