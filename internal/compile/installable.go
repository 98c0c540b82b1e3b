package compile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/compile/convert"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

// installable are the kinds that OLM's InstallPlans can create.
var installable = []string{
	csvKind, crdKind, "Secret", "ConfigMap", "Service", "ServiceAccount", "Subscription",
	"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "NetworkPolicy",
	"PrometheusRule", "ServiceMonitor", "PodDisruptionBudget", "PriorityClass", "VerticalPodAutoscaler",
	"ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin",
}

func (c *compiler) checkBundle(objects []object, header *api.Bundle) {
	csv := objects[0]
	c.checkCSV(csv, header)
	c.checkOwnedCRDs(objects)
	for _, o := range objects {
		if o.apiVersion == "" {
			c.AddAt(o.file, finding.NotInstallable, "%s %s has no apiVersion, so its InstallPlan will fail", o.kind, o.name)
		}
		if o.flaw != "" {
			c.AddAt(o.file, finding.NotInstallable, "in %s %s, %s, so the InstallPlan will fail", o.kind, o.name, o.flaw)
		}
		if !slices.Contains(installable, o.kind) {
			c.AddAt(o.file, finding.NotInstallable, "OLM cannot create a %s, so the InstallPlan will fail", o.kind)
		}
		if o.kind == "ServiceAccount" && slices.Contains(csv.csv.serviceAccounts, o.name) {
			c.AddAt(o.file, finding.DuplicateServiceAccount,
				"OLM already creates ServiceAccount %s from the permissions of %s; a second copy can stall upgrades, so remove the file", o.name, csv.name)
		}
		if key := o.name + strings.Join(o.loosened, ""); len(o.loosened) > 0 && !c.loosenedCRDs[key] {
			c.loosenedCRDs[key] = true
			c.AddAt(o.file, finding.CRDLoosened, "to serve CRD %s as v1, its validation was loosened at %s", o.name, redact.FirstFew(o.loosened))
		}
		c.checkAPIVersion(o.file, o.kind, o.apiVersion)
	}
}

// checkAPIVersion is silent without conversion, which is turned off for clusters that still have the old APIs.
func (c *compiler) checkAPIVersion(file, what, apiVersion string) {
	if release := convert.RemovedIn(apiVersion); release != "" && c.options.ConvertCRDs {
		c.AddAt(file, finding.RemovedAPI, "%s needs %s, which Kubernetes %s removed", what, apiVersion, release)
	}
}

// checkOwnedCRDs holds the CSV's list against the CRDs. opm wants each name, kind and version, and OLM waits until each version is served.
func (c *compiler) checkOwnedCRDs(objects []object) {
	csv, crds := objects[0], map[string]object{}
	for _, o := range objects {
		if o.kind != crdKind {
			continue
		}
		if first, repeated := crds[o.name]; repeated && first.Sum != o.Sum && c.isSingle() {
			c.AddAbout(finding.Subject{File: first.file}, finding.AmbiguousValue,
				"%s and %s both hold CRD %s, with different content, and OLM applies one over the other", first.file, o.file, o.name)
		}
		o.crd.provides = slices.Concat(crds[o.name].crd.provides, o.crd.provides)
		crds[o.name] = o
	}
	for i, owned := range csv.csv.ownedCRDs {
		o, present := crds[owned.Name]
		_, group, _ := strings.Cut(owned.Name, ".")
		key := fmt.Sprintf("spec.customresourcedefinitions.owned[%d]", i)
		switch {
		case !present:
			c.AddAt(csv.file, finding.MissingCRD, "%s owns CRD %s, which is not in its folder", csv.name, owned.Name)
		case !slices.ContainsFunc(o.crd.provides, func(gvk property.GVK) bool { return gvk.Version == owned.Version }):
			c.AddAt(csv.file, finding.MissingCRD, "%s owns version %q of CRD %s, which %s does not have, so the CSV would wait for ever",
				key, owned.Version, owned.Name, o.file)
		case slices.Contains(o.crd.unserved, owned.Version):
			c.AddAt(csv.file, finding.MissingCRD, "%s owns version %q of CRD %s, which %s does not serve, so the CSV would wait for ever",
				key, owned.Version, owned.Name, o.file)
		case !slices.Contains(o.crd.provides, property.GVK{Group: group, Kind: owned.Kind, Version: owned.Version}):
			c.AddAt(csv.file, finding.MissingCRD, "%s owns CRD %s as kind %q, while %s has kind %q in group %q, so opm refuses the bundle",
				key, owned.Name, owned.Kind, o.file, o.crd.provides[0].Kind, o.crd.provides[0].Group)
		}
	}
}

func (c *compiler) checkCSV(csv object, header *api.Bundle) {
	c.checkName(csv.file, "the CSV name", csv.name)
	if csv.repair != "" {
		c.AddAt(csv.file, finding.AmbiguousValue, "%s", csv.repair)
	}
	for _, flaw := range csv.csv.flaws {
		if flaw.stops&olmV0 != 0 {
			c.AddAt(csv.file, finding.NotInstallable, "%s, so OLM cannot install %s", flaw.text, csv.name)
		}
	}
	if _, err := semver.ParseTolerant(csv.csv.version); err != nil && csv.csv.version != "" && !c.isSingle() {
		c.AddAt(csv.file, finding.NotInstallable, "spec.version %q is not a semantic version, so OLM cannot install %s", csv.csv.version, csv.name)
	}
	size := propertiesSize(header)
	for key, value := range csv.csv.annotations {
		size += len(key) + len(value)
	}
	if size > validation.TotalAnnotationSizeLimitB {
		c.AddAt(csv.file, finding.NotInstallable,
			"metadata.annotations and the bundle's properties take %s, and Kubernetes stops at 256 KiB, so OLM cannot install %s", limit.Bytes(size), csv.name)
	}
	for _, image := range csv.csv.invalidImages {
		c.AddAt(csv.file, finding.NotInFBC, "%s has the image %q, which is no reference; the FBC leaves it out of the related images", image.Key, image.Image)
	}
	for _, gvk := range csv.csv.nativeAPIs {
		c.checkAPIVersion(csv.file, "its nativeAPIs entry "+gvk.Kind, gvk.Group+"/"+gvk.Version)
	}
}

// typeOfKind has the kinds that opm or OLM decode into a Go type. Of any other, only the metadata is checked.
var typeOfKind = map[string]reflect.Type{
	"Secret": reflect.TypeFor[corev1.Secret](), "ConfigMap": reflect.TypeFor[corev1.ConfigMap](),
	"Service": reflect.TypeFor[corev1.Service](), "ServiceAccount": reflect.TypeFor[corev1.ServiceAccount](),
	"Role": reflect.TypeFor[rbacv1.Role](), "RoleBinding": reflect.TypeFor[rbacv1.RoleBinding](),
	"ClusterRole": reflect.TypeFor[rbacv1.ClusterRole](), "ClusterRoleBinding": reflect.TypeFor[rbacv1.ClusterRoleBinding](),
	crdKind: reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](),
	// readCSV decodes the spec.
	csvKind: reflect.TypeFor[struct {
		Metadata metav1.ObjectMeta                    `json:"metadata"`
		Status   v1alpha1.ClusterServiceVersionStatus `json:"status"`
	}](),
}

// objectFlaw says why Kubernetes would refuse a manifest, or returns "".
func objectFlaw(o object, fields manifest.Object) string {
	want := typeOfKind[o.kind]
	// A v1beta1 CRD that is not converted has other fields than v1.
	if want == nil || (o.kind == crdKind && o.apiVersion != crdV1) {
		want = reflect.TypeFor[metav1.PartialObjectMetadata]()
	}
	if mismatch := manifest.CheckTypes(fields, want); mismatch != nil {
		return mismatch.String()
	}
	if o.kind == crdKind && o.apiVersion == crdV1 {
		return crdFlaw(fields)
	}
	if o.kind == crdKind && !slices.Contains([]string{crdV1, crdV1 + "beta1", ""}, o.apiVersion) {
		return "apiVersion must be " + crdV1
	}
	return ""
}
