package compile

import (
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/compile/convert"
	"catalogsync/internal/finding"
)

// installable are the kinds that OLM's InstallPlans can create.
var installable = []string{
	csvKind, crdKind, "Secret", "ConfigMap", "Service", "ServiceAccount", "Subscription",
	"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "NetworkPolicy",
	"PrometheusRule", "ServiceMonitor", "PodDisruptionBudget", "PriorityClass", "VerticalPodAutoscaler",
	"ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin",
}

func (c *compiler) checkBundle(objects []object) {
	csv := objects[0]
	c.checkName(csv.file, "the CSV name", csv.name)
	for _, name := range missingCRDs(objects) {
		c.Add(finding.MissingCRD, "%s: %s owns CRD %s, which is not in its folder", csv.file, csv.name, name)
	}
	for _, o := range objects {
		if o.apiVersion == "" {
			c.Add(finding.NotInstallable, "%s: %s %s has no apiVersion, so its InstallPlan will fail", o.file, o.kind, o.name)
		}
		if !slices.Contains(installable, o.kind) {
			c.Add(finding.NotInstallable, "%s: OLM cannot create a %s, so the InstallPlan will fail", o.file, o.kind)
		}
		if o.kind == "ServiceAccount" && slices.Contains(csv.csv.serviceAccounts, o.name) {
			c.Add(finding.DuplicateServiceAccount, "%s: OLM already creates ServiceAccount %s from the permissions of %s; a second copy can stall upgrades, so remove the file", o.file, o.name, csv.name)
		}
		if key := o.name + strings.Join(o.loosened, ""); len(o.loosened) > 0 && !c.loosenedCRDs[key] {
			c.loosenedCRDs[key] = true
			c.Add(finding.CRDLoosened, "%s: to serve CRD %s as v1, its validation was loosened at %s", o.file, o.name, firstFew(o.loosened))
		}
		c.checkAPIVersion(o.file, o.kind, o.apiVersion)
	}
	for _, gvk := range csv.csv.nativeAPIs {
		c.checkAPIVersion(csv.file, "its nativeAPIs entry "+gvk.Kind, gvk.Group+"/"+gvk.Version)
	}
}

// checkAPIVersion is silent without conversion, which is turned off for clusters that still have the old APIs.
func (c *compiler) checkAPIVersion(file, what, apiVersion string) {
	if release := convert.RemovedIn(apiVersion); release != "" && c.options.ConvertCRDs {
		c.Add(finding.RemovedAPI, "%s: %s needs %s, which Kubernetes %s removed", file, what, apiVersion, release)
	}
}

func missingCRDs(objects []object) []string {
	return slices.DeleteFunc(slices.Clone(objects[0].csv.ownedCRDs), func(name string) bool {
		return slices.ContainsFunc(objects, func(o object) bool { return o.kind == crdKind && o.name == name })
	})
}

func refusedByOLMv1(objects []object, header *api.Bundle) string {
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
	refuse(slices.ContainsFunc(objects, func(o object) bool { return !slices.Contains(installable, o.kind) }), "it holds an unsupported kind")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return convert.RemovedIn(o.apiVersion) != "" }), "it uses a removed API")
	return strings.Join(reasons, ", and ")
}
