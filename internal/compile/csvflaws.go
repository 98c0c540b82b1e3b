package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/lists"
)

// olmSet is a set of OLM's generations.
type olmSet int

const (
	olmV0 olmSet = 1 << iota
	olmV1
)

// csvFlaw is something in a well-formed CSV that keeps it from being installed.
type csvFlaw struct {
	stops olmSet
	text  string
}

type csvFlaws []csvFlaw

func (f *csvFlaws) add(present bool, stops olmSet, format string, args ...any) {
	// The list is stored with the bundle, and a few reasons are enough to act on.
	const most = 10
	if present && len(*f) < most {
		*f = append(*f, csvFlaw{stops, fmt.Sprintf(format, args...)})
	}
}

func isSubdomain(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func findFlaws(name string, spec *v1alpha1.ClusterServiceVersionSpec) csvFlaws {
	var flaws csvFlaws
	flaws.add(!isSubdomain(name), olmV0, "metadata.name %.253q is not a DNS subdomain", name)
	flaws.add(spec.InstallStrategy.StrategyName != v1alpha1.InstallStrategyNameDeployment, olmV0, "spec.install.strategy is not `deployment`")
	_, err := v1alpha1.NewInstallModeSet(spec.InstallModes)
	flaws.add(err != nil, olmV0, "spec.installModes lists a mode twice")
	flaws.add(!slices.ContainsFunc(spec.InstallModes, func(m v1alpha1.InstallMode) bool { return m.Supported }), olmV0, "spec.installModes supports no mode")
	if spec.MinKubeVersion != "" {
		_, err := semver.Parse(strings.TrimPrefix(spec.MinKubeVersion, "v"))
		flaws.add(err != nil, olmV0, "spec.minKubeVersion %.40q is not a whole version, such as 1.30.0", spec.MinKubeVersion)
	}
	for i, required := range spec.CustomResourceDefinitions.Required {
		flaws.add(!strings.Contains(required.Name, "."), olmV0, "spec.customresourcedefinitions.required[%d].name %.253q is not PLURAL.GROUP", i, required.Name)
	}
	deployments := map[string]bool{}
	for i, deployment := range spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		flaws.add(!isSubdomain(deployment.Name), olmV0|olmV1, "spec.install.spec.deployments[%d].name %.253q is not a DNS subdomain", i, deployment.Name)
		flaws.add(deployments[deployment.Name], olmV1, "spec.install.spec.deployments[%d] repeats the name %.253q", i, deployment.Name)
		deployments[deployment.Name] = true
	}
	for i, service := range spec.APIServiceDefinitions.Owned {
		flaws.add(!deployments[service.DeploymentName], olmV0, "spec.apiservicedefinitions.owned[%d].deploymentName %.253q is none of its Deployments",
			i, service.DeploymentName)
	}
	flaws.addWebhooks(spec, deployments)
	return flaws
}

func (f *csvFlaws) addWebhooks(spec *v1alpha1.ClusterServiceVersionSpec, deployments map[string]bool) {
	otherModes := slices.ContainsFunc(spec.InstallModes, func(m v1alpha1.InstallMode) bool {
		return m.Supported && m.Type != v1alpha1.InstallModeTypeAllNamespaces
	})
	owned := lists.Set(spec.CustomResourceDefinitions.Owned, func(crd v1alpha1.CRDDescription) string { return crd.Name })
	converted := map[string]bool{}
	typesOf := map[string][]v1alpha1.WebhookAdmissionType{}
	for i, webhook := range spec.WebhookDefinitions {
		key, name := fmt.Sprintf("spec.webhookdefinitions[%d]", i), webhook.GenerateName
		f.add(!deployments[webhook.DeploymentName], olmV0|olmV1, "%s.deploymentName %.253q is none of its Deployments", key, webhook.DeploymentName)
		f.add(!isSubdomain(name), olmV1, "%s.generateName %.253q is not a DNS subdomain", key, name)
		// OLM v1 lets webhooks of different types share a name.
		if slices.Contains(typesOf[name], webhook.Type) {
			f.add(true, olmV0|olmV1, "%s repeats the name %.253q", key, name)
		} else {
			f.add(len(typesOf[name]) > 0, olmV0, "%s repeats the name %.253q", key, name)
			typesOf[name] = append(typesOf[name], webhook.Type)
		}
		if webhook.Type != v1alpha1.ConversionWebhook {
			f.addRules(key, webhook)
			continue
		}
		f.add(otherModes, olmV0|olmV1, "%s is a conversion webhook, which needs AllNamespaces as the only install mode", key)
		for _, crd := range webhook.ConversionCRDs {
			f.add(!owned[crd], olmV0|olmV1, "%s converts CRD %.253q, which the CSV does not own", key, crd)
			f.add(converted[crd], olmV1, "%s converts CRD %.253q a second time", key, crd)
			converted[crd] = true
		}
	}
}

// addRules finds the rules with which a broken webhook could block its own removal. Each OLM guards its own API group.
func (f *csvFlaws) addRules(key string, webhook v1alpha1.WebhookDescription) {
	guarded := map[string]olmSet{"*": olmV0 | olmV1, "operators.coreos.com": olmV0, "olm.operatorframework.io": olmV1}
	for i, rule := range webhook.Rules {
		for _, group := range rule.APIGroups {
			f.add(guarded[group] != 0, guarded[group], "%s.rules[%d] intercepts the API group %q", key, i, group)
		}
		if !slices.Contains(rule.APIGroups, "admissionregistration.k8s.io") {
			continue
		}
		for _, resource := range rule.Resources {
			stops := olmV1
			if slices.Contains([]string{"*", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}, resource) {
				stops |= olmV0
			}
			singular := strings.TrimSuffix(strings.ToLower(resource), "s")
			intercepts := resource == "*" || singular == "mutatingwebhookconfiguration" || singular == "validatingwebhookconfiguration"
			f.add(intercepts, stops, "%s.rules[%d] intercepts webhook configurations", key, i)
		}
	}
}
